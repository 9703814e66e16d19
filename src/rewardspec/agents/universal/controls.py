"""Any actions as a few independent choices, so that one algorithm learns them all."""

from typing import Any

import numpy as np

from rewardspec.agents.deep.actions import Actions, Ranges

_LEVELS = np.array([0, -1, -0.35, 0.35, 1], np.float32)


def controls_of(actions: Actions) -> tuple[int, int]:
    """How many choices make an action, and among how many alternatives each is.

    Each entry of a continuous action is a choice among a few levels, as in Seyde et al. (2023).
    """
    if isinstance(actions, Ranges):
        return actions.table[0].size, len(_LEVELS)
    return 1, len(actions.table)


def joint_shape(actions: Actions) -> tuple[int, ...]:
    choices, alternatives = controls_of(actions)
    return (alternatives,) * choices


def as_action(actions: Actions, choices: Any) -> Any:
    """From `[..., choice]` to what `actions.for_env` takes."""
    return _LEVELS[choices] if isinstance(actions, Ranges) else choices[..., 0]
