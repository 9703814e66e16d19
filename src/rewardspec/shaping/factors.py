"""The potential of a lazy machine: a sum over its factors.

A conjunct counts as a task of its own, for an equal share of its reward.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rewardspec.arrays import Floats, Indices
from rewardspec.lazy import LazyMachine
from rewardspec.machine import RewardMachine
from rewardspec.shaping.margins import Margins, variables_of


def by_factor(
    machine: LazyMachine, gamma: float, kind: str, own: Callable[[RewardMachine], Floats]
) -> list[Floats]:
    """Each factor's part of Φ, given the `own` potentials of a whole machine."""
    found = []
    for number, goal in enumerate(machine.goals):
        potential = own(goal)
        if machine.stepper.conjunction_of[number] >= 0:
            # Where Φ is what is still to come, a conjunct that is met has its share in store.
            kept = _share(goal) if kind in ("+value", "margin") else 0.0
            unmet = potential * (gamma if kind == "+value" else 1)
            potential = np.where(machine.stepper.met[number], kept, unmet)
        found.append(potential)
    return found


class SummedPotentials:
    """Indexed by states `[..., factor]`, as a whole machine's potentials are by its states."""

    def __init__(self, parts: list[Floats]) -> None:
        self._table = np.concatenate(parts)
        self._starts = np.cumsum([0, *map(len, parts[:-1])])

    def __getitem__(self, states: Indices) -> Any:
        return self._table[states + self._starts].sum(axis=-1)

    def item(self, state: Any) -> float:
        return float(self[getattr(state, "array", state)])


class SummedMargins:
    """`Margins` for states `[..., factor]`."""

    def __init__(self, machine: LazyMachine, gamma: float) -> None:
        self.variables, self._met = variables_of(machine), machine.stepper.met
        self._shares = list(map(_share, machine.goals))
        self._margins = [Margins(goal, gamma) for goal in machine.goals]
        self._places = [list(map(self.variables.index, each.variables)) for each in self._margins]

    def of(self, values: Any, q: Any) -> float:
        return float(self.of_each(np.asarray(values)[None], np.asarray(q)[None]).item())

    def of_each(self, values: Floats, states: Indices) -> Floats:
        total = np.zeros(len(states))
        for number, margins in enumerate(self._margins):
            own = margins.of_each(values[:, self._places[number]], states[:, number])
            total += np.where(self._met[number][states[:, number]], self._shares[number], own)
        return total


def _share(goal: RewardMachine) -> float:
    return max(sum(reward.constant for reward in goal.rewards), 0.0)
