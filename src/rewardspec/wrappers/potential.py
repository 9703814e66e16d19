"""Potential-based shaping for any environment, with no machine."""

from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium as gym

from rewardspec.arguments import finite, function_of
from rewardspec.errors import SpecError
from rewardspec.product.environments import explain_step, snapshot, wrappers_of
from rewardspec.rewards import Experience
from rewardspec.shaping import Shaping
from rewardspec.wrappers.neighbours import (
    is_being_scored,
    own_reward,
    refuse_hindsight,
    warn_of_scoring,
)


def shape(
    env: gym.Env[Any, Any],
    potential: Callable[[Any], float],
    *,
    gamma: float,
    duration: Callable[[Experience], float] | None = None,
    undiscounted: bool = False,
) -> "PotentialShaping":
    """Add γΦ(next_obs) − Φ(obs) to an environment's rewards, which keeps its optimal policies.

    Φ counts as 0 after a termination, and is kept on truncation. `info["shaping"]` is the amount
    that was added.

    Args:
        env: Any Gymnasium environment.
        potential: Φ, a function of the observation: best, an estimate of its optimal value. See
            `rs.distance_potential` and `rs.subgoal_potential`.
        gamma: The learner's discount; 1 for an undiscounted problem whose episodes all end.
        duration: For actions that take time, how long a step took. The term is then
            γ^duration · Φ(next_obs) − Φ(obs), with `gamma` the discount for one unit of time.
        undiscounted: As in `rs.Shaping`.

    Returns:
        The environment with the shaped rewards.

    Example:
        >>> env = rs.shape(gym.make("FrozenLake-v1", is_slippery=False), lambda obs: obs, gamma=0.5)
        >>> obs, info = env.reset(seed=0)
        >>> env.step(1)[1]  # down, from cell 0 to cell 4: 0.5 * 4 - 0
        2.0
    """
    return PotentialShaping(env, potential, gamma, duration, undiscounted)


class PotentialShaping(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The wrapper that `rs.shape` returns."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        potential: Callable[[Any], float],
        gamma: float,
        duration: Callable[[Experience], float] | None,
        undiscounted: bool,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise SpecError(
                f"rs.shape takes one Gymnasium environment, not {env!r}. For a vector "
                "environment, shape each part: gym.make_vec(..., wrappers=[...])."
            )
        if any(isinstance(layer, gym.wrappers.Autoreset) for layer in wrappers_of(env)):
            raise SpecError("rs.shape must see each reset. Put Autoreset outside it.")
        function_of(potential, "potential", "obs")
        if duration is not None:
            function_of(duration, "duration", "experience")
        gym.utils.RecordConstructorArgs.__init__(
            self,
            potential=potential,
            gamma=gamma,
            duration=duration,
            undiscounted=undiscounted,
            _disable_deepcopy=True,
        )
        gym.Wrapper.__init__(self, env)
        self._shaping = Shaping(gamma, kind=None, undiscounted=undiscounted)
        self._potential = potential
        self._duration = duration
        self._current: tuple[Any, float] | None = None
        self._is_scored = False
        refuse_hindsight(self, "rs.shape")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._current, self._is_scored = (snapshot(obs), self._potential_of(obs)), is_being_scored()
        if self._is_scored:
            warn_of_scoring()
        return obs, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._current is None:
            raise gym.error.ResetNeeded("Call reset() on the shaped environment before step().")
        obs, potential = self._current
        try:
            next_obs, reward, terminated, truncated, info = self.env.step(action)
        except ValueError as error:
            explain_step(error)
            raise
        next_potential = 0.0 if terminated else self._potential_of(next_obs)
        duration = self._duration_of(Experience(obs, action, next_obs, info))
        term = self._shaping.term(potential, next_potential, bool(terminated), duration)
        self._current = snapshot(next_obs), next_potential
        if self._is_scored and is_being_scored():
            term = 0.0
        reward = own_reward(reward, weight=1) + term
        return next_obs, reward, terminated, truncated, {**info, "shaping": term}

    def _potential_of(self, obs: Any) -> float:
        return finite(self._potential(obs), "A potential")

    def _duration_of(self, experience: Experience) -> float:
        duration = finite(self._duration(experience), "A duration") if self._duration else 1
        if duration < 0:
            raise SpecError(f"A duration cannot be negative, but one was {duration}.")
        return duration


def require_discount(env: gym.Env[Any, Any], learner_gamma: float) -> None:
    """Raise a `SpecError` if `rs.shape` has shaped an environment for another discount."""
    for layer in wrappers_of(env):
        if isinstance(layer, PotentialShaping):
            layer._shaping.require_discount(learner_gamma)
