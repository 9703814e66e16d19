"""What an agent earns by doing nothing."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.automata.graph import Truths
from rewardspec.machine import Fired, RewardMachine, end_rewards


class Waiting:
    """What a machine pays if one label comes again and again.

    Attributes:
        first: For each reward paid from the initial state, the number of the step that does it.
        endless: Those of them that are paid again and again.
    """

    def __init__(self, machine: RewardMachine, label: Truths) -> None:
        self._outputs = machine.automaton.outputs
        self._next, self._output = machine.automaton.step_all(label)
        self.first: dict[int, int] = {}
        visited: dict[int, int] = {}
        state = machine.initial
        while state not in visited:
            visited[state] = len(visited)
            for index in self._outputs[self._output.item(state)]:
                self.first.setdefault(index, len(visited))
            state = self._next.item(state)
        self.endless = self._paid_from(list(visited)[visited[state] :]) - end_rewards(machine)

    def always(self, test: Callable[[Fired], object]) -> Mask:
        """For each state, whether the rewards of every step from there on pass a test."""
        passes: Mask = np.array([bool(test(fired)) for fired in self._outputs])[self._output]
        jump = self._next
        while not (passes <= passes[jump]).all():
            passes, jump = passes & passes[jump], jump[jump]
        return passes

    @cached_property
    def ever_paid(self) -> Fired:
        return self._paid_from(list(range(len(self._next))))

    def _paid_from(self, states: list[int]) -> Fired:
        return Fired().union(*(self._outputs[output] for output in np.unique(self._output[states])))
