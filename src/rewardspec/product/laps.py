"""The discounts of goals that never end, as tables over the states of several tasks."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rewardspec.arrays import Floats
from rewardspec.laps import LapDiscount
from rewardspec.product.task_states import TaskStates


class LapTables(NamedTuple):
    """`[label, state]`, or `[state]` for one label.

    Attributes:
        discount: That of all that follows the step.
        after_the_end: What the next state is worth, if the environment ends the episode there.
    """

    discount: Floats
    after_the_end: Floats


class Laps:
    """Tasks that have no `LapDiscount` keep γ.

    Attributes:
        states: For each state and `end`, whether its task has one.
        are_all: Whether every task has.
    """

    def __init__(self, states: TaskStates, gamma: float, each: list[LapDiscount | None]) -> None:
        self.tasks, self.gamma, self._each, self.are_all = states, gamma, each, all(each)
        self.states = np.append(np.array(list(map(bool, each)))[states.task], False)

    @classmethod
    def of(cls, states: TaskStates, gamma: float) -> Self | None:
        each = [LapDiscount.of(task, gamma, states.env_reward) for task in states.tasks]
        return cls(states, gamma, each) if any(each) else None

    def on(self, true: frozenset[str]) -> LapTables:
        states, moves = self.tasks, self.tasks.moves(true)
        discount, worth = np.full(states.end + 1, self.gamma), np.zeros(states.end + 1)
        for task, laps in enumerate(self._each):
            if laps:
                own = np.flatnonzero(states.task == task)
                discount[own] = laps.of_steps(moves.reward[own])
                worth[own] = laps.after_the_end(true)[states.q[own]]
        return LapTables(discount, worth[moves.next])

    def on_each(self, labels: Sequence[frozenset[str]]) -> LapTables:
        return LapTables(*map(np.stack, zip(*map(self.on, labels), strict=True)))
