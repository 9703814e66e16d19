"""Other libraries' wrappers and habits that would go silently wrong with rewards of ours."""

import sys
import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from rewardspec.callers import callers
from rewardspec.errors import RewardWarning, SpecError

_EVALUATORS = ("stable_baselines3.common.evaluation", "sb3_contrib.common.maskable.evaluation")
_STATISTICS = {
    "Monitor": "Monitor(rs.wrap(...)), or make_vec_env(lambda: rs.wrap(...)) without wrapper_class",
    "RecordEpisodeStatistics": "RecordEpisodeStatistics(rs.wrap(...))",
}


def warn_of_statistics(inner_wrappers: Iterable[type], depth: int) -> None:
    names = {base.__name__ for kind in inner_wrappers for base in kind.__mro__}
    for name in names.intersection(_STATISTICS):
        warnings.warn(
            f"A {name} inside rs.wrap sees neither the machine's rewards nor the episodes that it "
            f"ends. Put it outside: {_STATISTICS[name]}.",
            RewardWarning,
            stacklevel=depth,
        )


def refuse_hindsight(wrapper: gym.Wrapper[Any, Any, Any, Any], name: str) -> None:
    """Hide a goal environment's `compute_reward`, which hindsight replay would find and trust."""
    if hasattr(wrapper.env, "has_wrapper_attr") and wrapper.env.has_wrapper_attr("compute_reward"):
        vars(wrapper)["compute_reward"] = partial(_no_hindsight, name)


def _no_hindsight(name: str, *_: Any, **__: Any) -> NoReturn:
    raise SpecError(
        f"Hindsight replay (HER, HerReplayBuffer) cannot be used with {name}: it would replace "
        "the rewards with those of the environment's own compute_reward. Use an ordinary replay "
        "buffer or, for a machine, rewardspec.sb3.CounterfactualReplayBuffer, which relabels "
        "machine states in place of goals. The environment's own function is still "
        "env.unwrapped.compute_reward."
    )


def is_being_scored() -> bool:
    """Whether SB3's `evaluate_policy` runs this episode, as it does for `EvalCallback`.

    It adds rewards up without a discount, and then shaping does not cancel: a policy that stands
    still would collect (γ − 1)Φ on every step, and beat the best one.
    """
    return _EVALUATORS[0] in sys.modules and any(
        frame.f_globals.get("__name__") in _EVALUATORS for frame in callers()
    )


def warn_of_scoring() -> None:
    warnings.warn(
        "Stable-Baselines3's evaluate_policy and EvalCallback add rewards up without a discount, "
        "by which a shaped environment can favour a policy that never finishes. So these episodes "
        "are paid without shaping. That cannot be done in a SubprocVecEnv: it is safer to evaluate "
        "on an environment without shaping, or with rewardspec.sb3.SuccessCallback.",
        RewardWarning,
        stacklevel=3,
    )


def own_reward(reward: Any, weight: float) -> Any:
    """The environment's reward as a float; or as it is, if it is a vector that does not count."""
    if np.size(reward) == 1:
        return float(np.asarray(reward).item())
    if weight:
        raise several_objectives(np.shape(reward))
    return reward


def several_objectives(shape: tuple[int, ...]) -> SpecError:
    return SpecError(
        f"The environment's reward is a vector, of shape {shape}, so nothing can be added to it. "
        "Make it one number first, as with mo_gymnasium.wrappers.LinearReward(env, weight)."
    )
