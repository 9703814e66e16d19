"""HalfCheetah's two tasks in Toro Icarte et al. (2022)."""

import numpy as np

from rewardspec.edges import from_edges
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Experience
from rewardspec.spec import compile

_PRIZE = 1000
_COST_OF_TORQUE = 0.1


def cheetah_tasks() -> dict[str, RewardMachine]:
    """Make the two tasks for `rewardspec/Cheetah-v0`, which needs the extra `mujoco`.

    A step pays 1,000 for a success, and otherwise the cost of its torques.

    Returns:
        `"course"`, which ends past x = 2, 4, 6, 8 and 10; and `"laps"`, which pays each time that
        the cheetah has been past x = 2 and then past x = −2.

    Example:
        >>> rs.worlds.cheetah_tasks()["laps"].propositions
        ('x < -2', 'x > 2')
    """
    out = [(0, 0, "!(x > 2)", control), (0, 1, "x > 2", control)]
    back = [(1, 1, "!(x < -2)", control), (1, 0, "x < -2", _PRIZE)]
    course = "F(x > 2 & F(x > 4 & F(x > 6 & F(x > 8 & F x > 10))))"
    return {"course": with_control_cost(course), "laps": from_edges([*out, *back])}


def with_control_cost(goal: str) -> RewardMachine:
    finish = compile(goal, pay="once", value=_PRIZE, name="finish", ends=True)
    return finish + compile(f"!({goal})", value=control, name="control")


def control(e: Experience) -> float:
    return -_COST_OF_TORQUE * float(np.square(e.action).sum())
