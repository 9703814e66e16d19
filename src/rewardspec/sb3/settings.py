"""What an algorithm and its environments already know, so that nobody has to say it twice."""

import warnings
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from rewardspec.callers import callers
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.shaping import Shaping


def calling_algorithm() -> Any:
    """The algorithm at work, if there is one. It hands its replay buffer nothing but spaces."""
    owners = (frame.f_locals.get("self") for frame in callers())
    return next((owner for owner in owners if isinstance(owner, BaseAlgorithm)), None)


def details_of(info: dict[str, Any]) -> Any:
    if "rewardspec" not in info:
        raise SpecError("The step's info has no 'rewardspec'. Train on rs.wrap(env, ...).")
    return info["rewardspec"]


def wrapped_settings(algorithm: BaseAlgorithm, row: int | None = None) -> list[dict[str, Any]]:
    """What `rs.wrap` was given for each environment. Ask only once a step has shown it is there."""
    assert algorithm.env is not None
    return [sent.fn for sent in algorithm.env.get_attr("_rewardspec_settings", row)]


def warn_of_other_discount(shaping: Shaping | None, algorithm: Any) -> None:
    try:
        if shaping and algorithm:
            shaping.require_discount(algorithm.gamma)
    except SpecError as error:
        warnings.warn(str(error), RewardWarning, stacklevel=2)
