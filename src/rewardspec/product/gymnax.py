"""A gymnax environment as a Gymnasium `FuncEnv`."""

from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from gymnasium.envs.functional_jax_env import FunctionalJaxEnv
from gymnasium.experimental.functional import FuncEnv


class _Moment(NamedTuple):
    """gymnax gives all of a step at once, so the state keeps the rest until it is asked for."""

    state: Any
    obs: Any
    reward: Any
    terminated: Any
    info: Any


class Gymnax(FuncEnv[Any, Any, Any, Any, Any, Any, Any]):
    def __init__(self, env: Any, params: Any) -> None:
        self._env, self._params = env, params
        self.observation_space = _converted(env.observation_space(params))
        self.action_space = _converted(env.action_space(params))
        self.initial, self.transition = jax.jit(self.initial), jax.jit(self.transition)  # type: ignore[method-assign]

    def initial(self, rng: Any, params: Any = None) -> _Moment:
        obs, state = self._env.reset_env(rng, self._params)
        start = _Moment(state, obs, None, None, None)
        action = jax.tree.map(jnp.asarray, self.action_space.sample())
        later = jax.eval_shape(self.transition, start, action, rng)
        blank = jax.tree.map(lambda part: jnp.zeros(part.shape, part.dtype), later)
        return blank._replace(state=state, obs=obs)  # type: ignore[no-any-return]

    def transition(self, state: _Moment, action: Any, rng: Any, params: Any = None) -> _Moment:
        obs, after, reward, done, info = self._env.step_env(rng, state.state, action, self._params)
        limit = getattr(self._params, "max_steps_in_episode", None)
        if limit is not None and not hasattr(self._env, "is_truncated"):
            done &= after.time < limit  # Before gymnax 1.0, `done` included the time limit.
        return _Moment(after, obs, jnp.reshape(reward, ()), jnp.reshape(done, ()), info)

    def observation(self, state: _Moment, rng: Any, params: Any = None) -> Any:
        return state.obs

    def reward(self, state: Any, action: Any, next_state: Any, rng: Any, params: Any = None) -> Any:
        return next_state.reward

    def terminal(self, state: _Moment, rng: Any, params: Any = None) -> Any:
        return state.terminated

    def transition_info(self, state: Any, action: Any, next_state: Any, params: Any = None) -> Any:
        return {**next_state.info, "state": next_state.state}


def from_gymnax(env: Any, params: Any = None) -> gym.Env[Any, Any]:
    params = env.default_params if params is None else params
    stepped: gym.Env[Any, Any] = FunctionalJaxEnv(Gymnax(env, params))
    limit = getattr(params, "max_steps_in_episode", None)
    return gym.wrappers.TimeLimit(stepped, int(limit)) if limit else stepped


def _converted(space: Any) -> spaces.Space[Any]:
    if isinstance(parts := getattr(space, "spaces", None), dict):
        return spaces.Dict({key: _converted(part) for key, part in parts.items()})
    if parts is not None:
        return spaces.Tuple(map(_converted, parts))
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    shape = tuple(np.ravel(space.shape).astype(int).tolist())
    low, high = (
        np.broadcast_to(side, shape).astype(space.dtype) for side in (space.low, space.high)
    )
    return spaces.Box(low, high, dtype=low.dtype.type)
