"""The user's own environment, with its wrappers, as the check of a model steps it.

A copy would not do: labels may look at the original, and some environments rebuild themselves.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.analysis.solver.dynamics import has_tables
from rewardspec.analysis.solver.keeping import kept_as_is, package_of
from rewardspec.errors import SpecError
from rewardspec.product.environments import episode_limit, snapshot, wrappers_of

_TRANSFORMING = (gym.ObservationWrapper, gym.ActionWrapper, gym.RewardWrapper)
_COUNTING = {"OrderEnforcing", "RecordEpisodeStatistics", "TimeLimit"}
_WATCHING = {"HumanRendering", "Monitor", "PassiveEnvChecker", "RecordVideo", "RenderCollection"}
"""Wrappers that change no step, and write to a file or a screen. Steps pass them by."""


class CannotStepError(SpecError):
    """The environment's `reset` or `step` failed. With no message, it was never written."""


class RealWorld:
    """Seeded episodes of an environment. It refuses a wrapper that is sure to change the model.

    Attributes:
        unknown_wrappers: The names of those that may change a step.
    """

    def __init__(self, env: Any, rewards_count: bool = True) -> None:
        self._env, self._seeds = env, count()
        self._wrappers: list[Any] = list(wrappers_of(env))
        self.unwrapped = self._wrappers[-1].env if self._wrappers else env
        for wrapper in self._wrappers:
            if rewards_count or not isinstance(wrapper, gym.RewardWrapper):
                _require_same_spaces(wrapper)
        self.unknown_wrappers = self._overriding("step")
        is_timed = any(isinstance(each, gym.wrappers.TimeLimit) for each in self._wrappers)
        self.time_limit = episode_limit(env, None) if is_timed else None

    @property
    def remedy(self) -> str:
        """What to do about a model that says otherwise than the environment does."""
        model = "`tables`" if has_tables(self.unwrapped) else "`P` and `initial_state_distrib`"
        advice = f"Make {model} say what {type(self.unwrapped).__name__}'s reset and step do."
        if names := dict.fromkeys(self.unknown_wrappers + self._overriding("reset")):
            advice += (
                f" If the wrapper {' or '.join(names)} makes the difference, move its change into "
                "the model, or pass env.unwrapped to solve the problem without it."
            )
        return advice

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Inside, the environment is freshly reset and nothing is shown or recorded."""
        if not self._has("reset"):
            yield
            return
        with kept_as_is([*self._wrappers, self.unwrapped]):
            for wrapper in reversed(self._wrappers):
                if _is_one_of(wrapper, _WATCHING):
                    vars(wrapper).update(step=wrapper.env.step, reset=wrapper.env.reset)
            if getattr(self.unwrapped, "render_mode", None) == "human":
                vars(self.unwrapped)["render_mode"] = None
            with suppress(CannotStepError):
                self.reset()
            yield

    def only_start(self) -> dict[Any, float]:
        """The start distribution of an environment that states none."""
        try:
            starts, problem = (
                {name_of(self.reset()) for _ in range(32)},
                "starts in different states",
            )
        except CannotStepError as error:
            starts, problem = set(), f"has no reset that works ({str(error) or 'none is written'})"
        if len(starts) != 1:
            raise SpecError(
                f"The environment {problem}. Give it `initial_state_distrib`, the probability of "
                "each start, as Gymnasium's toy-text environments have."
            )
        return dict.fromkeys(starts, 1.0)

    @property
    def can_step(self) -> bool:
        return self._has("reset") and self._has("step")

    def reset(self) -> Any:
        """The first observation of a new episode."""
        try:
            obs, _ = _written(self._env.reset(seed=next(self._seeds)))
        except Exception as error:
            raise _failure("reset", error) from error
        return snapshot(obs)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        try:
            obs, reward, terminated, truncated, info = _written(self._env.step(action))
            return snapshot(obs), reward, bool(terminated), bool(truncated), info
        except Exception as error:
            raise _failure(f"step({action!r})", error) from error

    def _has(self, method: str) -> bool:
        return _overrides(self.unwrapped, method, gym.Env)

    def _overriding(self, method: str) -> list[str]:
        return [
            type(wrapper).__name__
            for wrapper in self._wrappers
            if not _is_one_of(wrapper, _COUNTING | _WATCHING)
            and _overrides(wrapper, method, gym.Wrapper)
        ]


def name_of(obs: Any) -> Hashable:
    """An observation as a table would have it for a key."""
    if type(obs) is int:
        return obs
    if isinstance(obs, np.ndarray | np.generic):
        obs = obs.tolist()
    if isinstance(obs, list | tuple):
        return tuple(map(name_of, obs))
    return obs if isinstance(obs, Hashable) else repr(obs)


def _require_same_spaces(wrapper: Any) -> None:
    outer, inner = ((env.observation_space, env.action_space) for env in (wrapper, wrapper.env))
    if isinstance(wrapper, _TRANSFORMING) or outer != inner:
        raise SpecError(
            f"The wrapper {type(wrapper).__name__} changes the environment, so its model no longer "
            "describes it. Pass env.unwrapped, with any machine and labels as separate arguments."
        )


def _is_one_of(wrapper: Any, names: set[str]) -> bool:
    is_from_library = package_of(wrapper) in ("gymnasium", "stable_baselines3")
    return is_from_library and type(wrapper).__name__ in names


def _overrides(layer: Any, method: str, base: type) -> bool:
    bound = getattr(layer, method, None)
    return bound is not None and getattr(bound, "__func__", None) is not getattr(base, method)


def _written(result: Any) -> Any:
    if result is None:
        raise NotImplementedError
    return result


def _failure(call: str, error: Exception) -> CannotStepError:
    if isinstance(error, NotImplementedError):
        return CannotStepError("")
    return CannotStepError(f"{call} raised {type(error).__name__}: {error}")
