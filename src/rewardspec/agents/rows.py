"""The states of all the tasks as the rows of one table, and what each label does to them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.remainders import equivalent_remainders, payment
from rewardspec.arrays import Floats
from rewardspec.automata import Ints
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Experience, Reward

_IDLE_DOUBLINGS = 10


class Moves(NamedTuple):
    """What a label does to each row. With one more axis in front, what each label does.

    Attributes:
        next: The row that follows.
        reward: The sum of the constant rewards that are paid.
        pays: `[row, function]`, how many times each function value is paid.
        output: Which of its machine's outputs the row gives.
        entered: Whether the label leads some row to this one.
    """

    next: NDArray[np.uint32]
    reward: Floats
    pays: Floats
    output: Ints
    entered: NDArray[np.bool_]


class Rows:
    """One row for each live state of each task, and a last one that all terminal states share.

    Attributes:
        of_task: For each task, the row of each of its states.
        starts: The row in which each task begins.
        functions: One reward for each distinct function value.
    """

    def __init__(self, tasks: Sequence[RewardMachine], share: bool = False) -> None:
        """With `share`, states that pay alike on every trace get one row, across tasks."""
        self.tasks = tasks
        functions = {id(r.value): r for task in tasks for r in task.rewards if callable(r.value)}
        self.functions: list[Reward] = list(functions.values())
        self._payments = [self._payments_of(task) for task in tasks]
        self.remembered_moves = lru_cache(256)(self.moves)

        is_live = np.concatenate([np.arange(task.num_states) != task.terminal for task in tasks])
        kind = equivalent_remainders(tasks) if share else np.arange(len(is_live))
        _, first, row = np.unique(kind[is_live], return_index=True, return_inverse=True)
        self.terminal = len(first)
        self._representatives = np.flatnonzero(is_live)[first]
        rows = np.full(len(is_live), self.terminal, np.int32)
        rows[is_live] = row
        self.of_task = np.split(rows, np.cumsum([task.num_states for task in tasks])[:-1])
        self.starts = np.array([of_task[0] for of_task in self.of_task])

    def __len__(self) -> int:
        return self.terminal + 1

    def gather(self, by_task: Sequence[NDArray[Any]], terminal: Any = 0) -> NDArray[Any]:
        """From a value for each state of each task, the value for each row."""
        live = np.concatenate(by_task)[self._representatives]
        return np.concatenate([live, np.full((1, *live.shape[1:]), terminal, live.dtype)])

    def moves(self, true: frozenset[str]) -> Moves:
        targets, outputs = zip(*(task.automaton.step_all(true) for task in self.tasks), strict=True)
        following = [rows[target] for rows, target in zip(self.of_task, targets, strict=True)]
        next_row = self.gather(following, self.terminal)
        paid = self.gather([pay[out] for pay, out in zip(self._payments, outputs, strict=True)])
        entered = np.bincount(next_row, minlength=len(self)) > 0
        return Moves(
            next_row.astype(np.uint32), paid[:, 0], paid[:, 1:], self.gather(outputs), entered
        )

    def moves_of(self, labels: Sequence[frozenset[str]]) -> Moves:
        """The moves of several labels, each along a new first axis."""
        return Moves(*map(np.stack, zip(*map(self.moves, labels), strict=True)))

    def amounts(
        self, true: frozenset[str], experience: Experience, row: int | None = None
    ) -> list[float]:
        """Each function value on a step. It is called only if some row, or this row, pays it."""
        pays = self.remembered_moves(true).pays
        are_paid: Any = pays.any(axis=0) if row is None else pays[row]
        return [
            reward.amount(experience) if is_paid else 0.0
            for reward, is_paid in zip(self.functions, are_paid, strict=True)
        ]

    def idle_values(self, gamma: float) -> Floats:
        """The return from each row if nothing is ever true again.

        Measured from here, a task with running costs looks like one with a prize at its end, and
        the scale of the rewards makes no difference. So it is where values start.
        """
        next_row, values, *_ = self.moves(frozenset())
        for _ in range(_IDLE_DOUBLINGS):
            values, next_row = values + gamma * values[next_row], next_row[next_row]
            gamma *= gamma
        return values

    def _payments_of(self, task: RewardMachine) -> Floats:
        """`[output, 1 + function]`: the constants' sum, then how often each function is paid."""
        table = []
        for fired in task.automaton.outputs:
            constant, calls = payment(task, fired)
            table.append([constant, *(calls.count(id(r.value)) for r in self.functions)])
        return np.array(table, float)
