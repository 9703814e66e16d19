"""The 1999 paper's two recipes for a potential (section 4). Both estimate the optimal value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rewardspec.arguments import finite, function_of, positive, whole_number
from rewardspec.errors import SpecError

Potential = Callable[..., float]
"""A function of the observation. It accepts and ignores a machine state, to serve as `extra`."""


def distance_potential(
    distance: Callable[[Any], float], *, speed: float = 1.0, step_cost: float = 1.0
) -> Potential:
    """A shaping potential from the distance to a goal: −step_cost · distance(obs) / speed.

    Args:
        distance: How far an observation is from the goal.
        speed: The distance that a good policy covers in one step; 0.8 in the paper's grids.
        step_cost: What one step costs, as a positive number.

    Returns:
        A function of the observation, for `rs.shape` or the `extra` of `rs.Shaping`.

    Example:
        >>> rs.distance_potential(lambda x: abs(10 - x), speed=0.5)(7)
        -6.0
    """
    function_of(distance, "distance", "obs")
    return _Distance(distance, positive(step_cost, "step_cost") / positive(speed, "speed"))


def subgoal_potential(
    achieved: Callable[[Any], int], *, subgoals: int, total_cost: float
) -> Potential:
    """A shaping potential from the number of subgoals achieved.

    After n subgoals it is −(subgoals − n − ½) / subgoals · total_cost, and after them all 0. So
    each subgoal before the last pays `total_cost / subgoals`.

    Args:
        achieved: How many subgoals have been achieved at an observation.
        subgoals: How many there are, the final goal included.
        total_cost: An estimate of what the whole task costs, as a positive number.

    Returns:
        A function of the observation, for `rs.shape` or the `extra` of `rs.Shaping`.

    Example:
        >>> rs.subgoal_potential(lambda obs: obs["flags"], subgoals=4, total_cost=80)({"flags": 1})
        -50.0
    """
    function_of(achieved, "achieved", "obs")
    return _Subgoals(
        achieved, whole_number(subgoals, "subgoals"), positive(total_cost, "total_cost")
    )


# These are classes, not closures, so that a shaped environment can be pickled.
@dataclass(frozen=True)
class _Distance:
    distance: Callable[[Any], float]
    cost_per_unit: float

    def __call__(self, obs: Any, q: int = 0) -> float:
        return -self.cost_per_unit * finite(self.distance(obs), "A distance")


@dataclass(frozen=True)
class _Subgoals:
    achieved: Callable[[Any], int]
    subgoals: int
    total_cost: float

    def __call__(self, obs: Any, q: int = 0) -> float:
        achieved = finite(self.achieved(obs), "The number of subgoals achieved")
        if not 0 <= achieved <= self.subgoals:
            raise SpecError(f"achieved(obs) must be from 0 to {self.subgoals}, not {achieved:g}.")
        return min(achieved + 0.5 - self.subgoals, 0.0) / self.subgoals * self.total_cost
