"""What an environment is beneath its wrappers, and what it offers in place of its own `step`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.experimental.functional import FuncEnv

from rewardspec.errors import Error, SpecError, import_extra

_EPISODE_WITHOUT_LIMIT = 1000
_TRANSPARENT = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def with_step(env: Any) -> Any:
    """A `FuncEnv` or a gymnax environment as an ordinary one, and anything else as it is."""
    parts = env if isinstance(env, tuple) and len(env) == 2 else (env,)  # As `gymnax.make` gives.
    if hasattr(parts[0], "step_env") and hasattr(parts[0], "default_params"):
        from rewardspec.product.gymnax import from_gymnax

        return from_gymnax(*parts)
    if not isinstance(env, FuncEnv):
        return env
    adapters = import_extra("gymnasium.envs.functional_jax_env", "deep", "A FuncEnv")
    return adapters.FunctionalJaxEnv(env)


def explain_step(error: ValueError) -> None:
    """Name the adapter, if this error came of a `step` that does not return five values."""
    if not isinstance(error, Error) and "values to unpack (expected 5" in str(error):
        raise SpecError(
            f"The environment's step must return Gymnasium's five values ({error}). For the six of "
            "Safety-Gymnasium, wrap it in safety_gymnasium.wrappers.SafetyGymnasium2Gymnasium, "
            "which moves the cost to info['cost']; for the four of Gym, in "
            "shimmy.GymV21CompatibilityV0."
        ) from error


@contextmanager
def explaining_steps() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        explain_step(error)
        raise


def wrappers_of(env: gym.Env[Any, Any]) -> Iterator[gym.Env[Any, Any]]:
    """The environment's wrappers, from the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def episode_limit(env: gym.Env[Any, Any], max_episode_steps: int | None) -> int:
    """Where to cut an episode short: at the lowest limit that anyone set, or else a default."""
    limits = [
        wrapper._max_episode_steps
        for wrapper in wrappers_of(env)
        if isinstance(wrapper, gym.wrappers.TimeLimit)
    ]
    limits += [max_episode_steps] if max_episode_steps else []
    return min(limits, default=_EPISODE_WITHOUT_LIMIT)


def is_plain(env: gym.Env[Any, Any]) -> bool:
    """Whether to follow a model that the environment offers is the same as to step it.

    A model describes the `step` and `reset` that were written with it. So it is not used beneath a
    wrapper that may do more than count steps, nor where one of the two has been overridden.
    """
    wrappers, world = list(wrappers_of(env)), env.unwrapped
    owners = [world, *wrappers, *(base for base in type(world).__mro__ if base is not gym.Env)]
    is_overridden = any(sum(name in vars(o) for o in owners) > 1 for name in ("step", "reset"))
    return not is_overridden and all(type(wrapper) in _TRANSPARENT for wrapper in wrappers)


def snapshot(obs: Any) -> Any:
    """A copy of an observation that stays as it is when an environment reuses its buffers."""
    if type(obs) is int:  # The commonest case, and the one in which a step's time is shortest.
        return obs
    if isinstance(obs, np.ndarray):
        return obs.copy()
    if isinstance(obs, dict):
        return {key: snapshot(part) for key, part in obs.items()}
    if type(obs) in (tuple, list):
        return type(obs)(map(snapshot, obs))
    return obs
