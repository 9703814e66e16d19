"""Planning a lazy machine a few stages at a time, from wherever the episode has got to.

The states that are near make a small machine, which is planned as any other. A step out of it pays
an estimate of what is left, from how far each factor is from its reward, and from the dead ends
that two conjuncts make together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from rewardspec.arrays import Floats, Indices, Mask
from rewardspec.lazy import LazyMachine, are_terminal
from rewardspec.machine import LAST, Fired
from rewardspec.rewards import Reward

_MOST_STATES = 40
_MOST_PAIRS, _MOST_STATES_OF_A_PAIR = 500, 2_500


class Window:
    """A `Machine` that reads only some labels. It starts in the state that it was made around."""

    initial, guesses = 0, False

    def __init__(
        self,
        propositions: tuple[str, ...],
        rewards: tuple[Reward, ...],
        moves: dict[frozenset[str], tuple[Indices, Mask]],
    ) -> None:
        self.propositions, self.rewards, self._moves = propositions, rewards, moves
        self.num_states = len(moves[frozenset()][0])
        self.terminal = self.num_states - 1

    def advance(self, q: int, true: frozenset[str]) -> tuple[int, Fired]:
        after, paid = self.advance_all(true)
        return after.item(q), Fired(np.flatnonzero(paid[q]).tolist())

    def advance_all(self, true: frozenset[str]) -> tuple[Indices, Mask]:
        return self._moves[true - {LAST}]

    def advance_batch(self, *_: Any) -> Any:
        raise NotImplementedError("A window knows only the labels that it was made for.")


class Windows:
    """Makes those of one machine, for a world with these labels."""

    def __init__(
        self, machine: LazyMachine, labels: Sequence[frozenset[str]], gamma: float
    ) -> None:
        self._machine, self._gamma = machine, gamma
        self._labels = list(dict.fromkeys([frozenset[str](), *labels]))
        self._truths = {
            name: np.array([name in label for label in self._labels])
            for name in machine.propositions
        }
        self._tables: list[Any] = [
            tuple(map(np.array, zip(*map(factor.advance_all, labels), strict=True)))
            for factor in machine.stepper.machines
        ]
        self._distances = list(map(self._distances_in, range(len(machine.parts))))
        self._pairs = list(self._dead_ends())
        self._plain = tuple(replace(r, ends=False, required=False) for r in machine.rewards)

    def around(self, q: Any) -> Window:
        """Whole layers of states, breadth first, as long as they fit."""
        numbers, layer, steps = {tuple(q): 0}, [tuple(q)], []
        while layer:
            steps.append(self._machine.stepper.step_batch(np.array(layer)[:, None], self._truths))
            reached = dict.fromkeys(map(tuple, np.concatenate(steps[-1][0]).tolist()))
            layer = [
                each for each in reached if each not in numbers and each != self._machine.terminal
            ]
            if len(numbers) + len(layer) > _MOST_STATES:
                break
            numbers |= zip(layer, range(len(numbers), len(numbers) + len(layer)), strict=True)

        after, due = map(np.concatenate, zip(*steps, strict=True))
        end = len(numbers)
        target = np.array(
            [[numbers.get(tuple(each), end) for each in row] for row in after.tolist()]
        )
        leaves = (target == end) & ~are_terminal(self._machine, after)
        estimates, which = np.unique(self._gamma * self._worth(after[leaves]), return_inverse=True)
        estimated = np.zeros((*target.shape, len(estimates)), bool)
        estimated[(*leaves.nonzero(), which)] = True
        due[leaves] &= np.array([reward.pay != "end" for reward in self._plain])

        paid = np.pad(np.concatenate([due, estimated], axis=-1), [(0, 1), (0, 0), (0, 0)])
        target = np.pad(target, [(0, 1), (0, 0)], constant_values=end)
        moves = {label: (target[:, n], paid[:, n]) for n, label in enumerate(self._labels)}
        rewards = (*self._plain, *(Reward("estimate", value) for value in estimates.tolist()))
        return Window(self._machine.propositions, rewards, moves)

    def _worth(self, states: Indices) -> Floats:
        """What idling earns, and each other prize, discounted by the steps that it lacks."""
        machine, gamma = self._machine, self._gamma
        values = np.array([reward.constant for reward in machine.rewards])
        pay = np.array([reward.pay for reward in machine.rewards])
        ends = np.array([reward.ends for reward in machine.rewards])
        values = np.where((pay == "every") & ~ends, values / (1 - gamma), values)
        _, is_due = machine.stepper.step_batch(states, dict.fromkeys(machine.propositions, False))
        idle = is_due @ values
        steps = np.zeros(is_due.shape)
        for number, part in enumerate(machine.parts):
            steps[:, part.rewards] += self._distances[number][states[:, number]]
        for one, other, is_dead in self._pairs:
            conjunction = machine.stepper.conjunction_of[one]
            steps[is_dead[states[:, one], states[:, other]], conjunction] = np.inf
        # To end the task is also to be rid of its running costs.
        gains = np.maximum(values - ends * idle[:, None], 0) * ~is_due * gamma**steps
        # The prizes are won one after another.
        return np.asarray(idle + -np.sort(-gains) @ gamma ** np.arange(len(values)))

    def _distances_in(self, number: int) -> Floats:
        """`[q, its reward]`: the fewest steps until a factor claims it; 0 if it is met."""
        distances = _steps_to_pay(*self._tables[number])
        return np.where(self._machine.stepper.met[number][:, None], 0, distances)

    def _dead_ends(self) -> Iterator[tuple[int, int, Mask]]:
        """Conjuncts that share a proposition, and `[q, q]`: where they cannot both be met."""
        machine, sizes = self._machine, self._machine.stepper.sizes
        names = [set(part.automaton.variables) for part in machine.parts]
        # Goals that nothing can spoil can be met one after another.
        can_fail = machine.stepper.can_end
        pairs = (
            (one, other)
            for owners in machine.stepper.owners
            for one in owners
            if can_fail[one]
            for other in owners
            if (other > one or not can_fail[other]) and not names[one].isdisjoint(names[other])
            if sizes[one] * sizes[other] <= _MOST_STATES_OF_A_PAIR
        )
        for one, other in islice(pairs, _MOST_PAIRS):
            (left, left_due), (right, right_due) = self._tables[one], self._tables[other]
            after = (left[:, :, None] * sizes[other] + right[:, None]).reshape(len(left), -1)
            due = (left_due[:, :, None] & right_due[:, None]).reshape(len(left), -1, 1)
            yield one, other, np.isinf(_steps_to_pay(after, due)).reshape(sizes[one], sizes[other])


def _steps_to_pay(after: Indices, due: Mask) -> Floats:
    """`[q, reward]`, from the next states `[label, q]` and what is due `[label, q, reward]`."""
    sources, size = np.indices(after.shape)[1].ravel(), after.shape[1]
    backwards = csr_matrix((np.ones(after.size), (after.ravel(), sources)), (size, size))
    steps = np.full(due.shape[1:], np.inf)
    for reward, can_pay in enumerate(due.max(axis=0).T):
        if len(last := np.flatnonzero(can_pay)):
            steps[:, reward] = 1 + dijkstra(backwards, indices=last, unweighted=True, min_only=True)
    return steps
