"""A machine's diagrams as one graph, in which a walk spells a trace of possible labels.

An inner node offers two free moves. A leaf ends a step and moves to the root of its next state.
Every search here visits a node once, however many labels and edges there are.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from rewardspec.analysis.traces import Truths, truths_along
from rewardspec.arrays import Mask
from rewardspec.automata import LEAF, Ints
from rewardspec.kernels import compiled, kernel
from rewardspec.machine import Fired, RewardMachine, feasible

NOWHERE = -1
FAR = 2**31 - 1
"""The distance of a node that has no way to the goal."""


class Graph:
    """The moves that `exclusive` and the comparisons allow.

    Attributes:
        moves: `[node, 2]`: where a node leads if its variable is false and if it is true. A leaf
            has only the first. A missing or impossible move is `NOWHERE`.
        reached: The leaves that some trace reaches, nearest first.
    """

    def __init__(self, machine: RewardMachine) -> None:
        self.machine = machine
        self.automaton = automaton = feasible(machine)
        self.size = automaton.num_nodes
        self.is_leaf: Mask = automaton.level == LEAF
        possible = ~self.is_leaf | self.leaves_where(lambda _: True)
        leaves = automaton.leaves
        moves = np.stack([automaton.low, automaton.high], axis=1)
        moves[leaves] = automaton.roots[automaton.low[leaves], None]
        moves[~possible[moves]] = moves[leaves, 1] = moves[~possible] = NOWHERE
        self.moves: Ints = moves
        search = compiled(_breadth_first, self.size)
        self.reached, self._parent, self._steps = search(moves, self.is_leaf, self.start)

    @property
    def start(self) -> int:
        return int(self.automaton.roots[0])

    def leaves_where(self, test: Callable[[Fired], object]) -> Mask:
        """For each node, whether it is a possible leaf whose rewards pass a test."""
        passes = [fired is not None and bool(test(fired)) for fired in self.automaton.outputs]
        mask = np.zeros(self.size, dtype=bool)
        mask[self.is_leaf] = np.array(passes)[self.automaton.high[self.is_leaf]]
        return mask

    def leaves_into(self, states: Mask) -> Mask:
        mask = np.zeros(self.size, dtype=bool)
        mask[self.is_leaf] = states[self.automaton.low[self.is_leaf]]
        return mask

    def nearest(self, leaves: Mask) -> int | None:
        """The one of these leaves that the shortest trace reaches."""
        found = self.reached[leaves[self.reached]]
        return int(found[0]) if found.size else None

    @cached_property
    def entry(self) -> Ints:
        """For each state, the nearest leaf that leads to it, or `NOWHERE`."""
        entry = np.full(self.machine.num_states, NOWHERE, dtype=np.int32)
        states, first = np.unique(self.automaton.low[self.reached], return_index=True)
        entry[states] = self.reached[first]
        return entry

    @cached_property
    def depth(self) -> Ints:
        """The fewest steps to each state, or `FAR`."""
        depth = np.where(self.entry == NOWHERE, FAR, self._steps[self.entry] + 1)
        depth[0] = 0
        return depth

    def trace_to(self, leaf: int, parent: Ints | None = None) -> list[Truths]:
        """A shortest trace whose last step is this leaf; or the one that other parents give."""
        parent = self._parent if parent is None else parent
        walk = [leaf]
        while (node := parent.item(walk[-1])) != NOWHERE:
            walk.append(node)
        return self.spell(walk[::-1])

    def trace_to_state(self, state: int) -> list[Truths]:
        return self.trace_to(int(self.entry[state])) if state else []

    def spell(self, walk: Sequence[int]) -> list[Truths]:
        """The trace of a walk from a root to a leaf."""
        level, high = self.automaton.level, self.automaton.high
        trail = [
            level.item(node)
            for node, following in pairwise(walk)
            if level.item(node) == LEAF or high.item(node) == following
        ]
        return truths_along(self.automaton.variables, [*trail, LEAF])

    def steps_from(self, state: int) -> tuple[dict[int, Truths], int]:
        """Each possible leaf of a state with a small label for it, and the nodes that this took."""
        automaton, steps, seen = self.automaton, {}, {NOWHERE}
        pending = [(automaton.roots.item(state), Truths())]
        while pending:
            node, true = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            if self.is_leaf[node]:
                steps[node] = true
            else:
                low, high = self.moves[node].tolist()
                pending += (high, true | {automaton.variables[automaton.level[node]]}), (low, true)
        return steps, len(seen)

    def distances(self, goals: Mask, *, stops: Mask | None = None, effort: bool = False) -> Ints:
        """For each state, the fewest steps that end on one of the `goals`, or `FAR`.

        No walk goes on from a leaf in `stops`. With `effort`, each true proposition counts too.
        """
        stops = np.zeros(self.size, dtype=bool) if stops is None else stops
        search = compiled(_backwards, self.size)
        return search(*self._arrivals, self.is_leaf, goals, stops, effort)[self.automaton.roots]

    @cached_property
    def _arrivals(self) -> tuple[Ints, Ints]:
        """The moves, as `2 * node + side`, sorted by target; and where each target's begin."""
        targets = self.moves.ravel()
        first = np.bincount(targets + 1, minlength=self.size + 1).cumsum()
        return np.argsort(targets).astype(np.int32), first.astype(np.int32)


@kernel
def _breadth_first(moves: Ints, is_leaf: Mask, start: int) -> tuple[Ints, Ints, Ints]:
    """The leaves in the order found; each node's parent, and the steps before it.

    Within a step it goes depth first and false first, so that labels are small.
    """
    parent = np.full(len(moves), NOWHERE, np.int32)
    steps = np.full(len(moves), FAR, np.int32)
    found = np.empty(len(moves), np.int32)
    done, count = 0, 0
    pending: list[tuple[Any, Any, Any]] = [(start, NOWHERE, 0)]
    while pending or done < count:
        if not pending:
            leaf = found[done]
            pending.append((np.int64(moves[leaf, 0]), np.int64(leaf), steps[leaf] + 1))
            done += 1
        node, origin, before = pending.pop()
        if node == NOWHERE or steps[node] != FAR:
            continue
        parent[node], steps[node] = origin, before
        if is_leaf[node]:
            found[count] = node
            count += 1
        else:
            pending.append((np.int64(moves[node, 1]), node, before))
            pending.append((np.int64(moves[node, 0]), node, before))
    return found[:count], parent, steps


@kernel
def _backwards(
    arrivals: Ints, first: Ints, is_leaf: Mask, goals: Mask, stops: Mask, effort: bool
) -> Ints:
    distance = np.full(len(goals), FAR, np.int32)
    layer, length = list(np.flatnonzero(goals)), 1
    while layer:
        further = layer[:0]
        while layer:
            node = layer.pop()
            if distance[node] != FAR:
                continue
            distance[node] = length
            for move in arrivals[first[node] : first[node + 1]]:
                source = np.int64(move // 2)
                if not stops[source]:
                    costs = is_leaf[source] or (effort and move % 2 == 1)
                    (further if costs else layer).append(source)
        layer, length = further, length + 1
    return distance
