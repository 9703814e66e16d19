"""An automaton's diagrams as one graph, in which a walk spells a trace of possible labels.

An inner node offers two free moves. A leaf ends a step and moves to the root of its next state.
A label with the output `None` is impossible, and no walk takes it. Every search here visits a node
once, however many labels and edges there are.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.automata.align import side_by_side
from rewardspec.automata.automaton import LEAF, Automaton, Ints
from rewardspec.budget import check_limit, current_limits
from rewardspec.kernels import compiled, kernel

Truths = frozenset[str]
"""The propositions that are true on one step, comparisons included."""

NOWHERE = -1
FAR = 2**31 - 1
"""The distance of a node that has no way to the goal."""


def moves_of(automaton: Automaton[Any]) -> Ints:
    """`[node, 2]`: where a node leads if its variable is false and if it is true.

    A leaf has only the first move. A missing or impossible move is `NOWHERE`.
    """
    leaves, impossible = automaton.leaves, np.zeros(automaton.num_nodes, dtype=bool)
    impossible[leaves] = np.array([o is None for o in automaton.outputs])[automaton.leaf_outputs]
    moves = np.stack([automaton.low, automaton.high], axis=1)
    moves[leaves] = automaton.roots[automaton.leaf_targets, None]
    moves[impossible[moves]] = moves[leaves, 1] = NOWHERE
    return moves


def arrivals_of(moves: Ints) -> tuple[Ints, Ints]:
    """The moves, as `2 * node + side`, sorted by target; and where each target's begin."""
    targets = moves.ravel()
    first = np.bincount(targets + 1, minlength=len(moves) + 1).cumsum()
    return np.argsort(targets).astype(np.int32), first.astype(np.int32)


class Graph:
    """The walks from an automaton's initial state.

    Attributes:
        target: Each leaf's next state; `NOWHERE` for an inner node.
        output: Each leaf's index into the automaton's `outputs`; `NOWHERE` for an inner node.
        reached: The leaves that some trace reaches, nearest first.
    """

    def __init__(self, automaton: Automaton[Any]) -> None:
        self.automaton, self.size, self.moves = automaton, automaton.num_nodes, moves_of(automaton)
        self.start = int(automaton.roots[0])
        self.is_leaf: Mask = automaton.level == LEAF
        self.target: Ints = np.where(self.is_leaf, automaton.low, NOWHERE)
        self.output: Ints = np.where(self.is_leaf, automaton.high, NOWHERE)
        search = compiled(_breadth_first, self.size)
        self.reached, self._parent, self._steps = search(self.moves, self.is_leaf, self.start)

    def leaves_where(self, test: Callable[[Any], object]) -> Mask:
        """For each node, whether it is a possible leaf whose output passes a test."""
        passes = [output is not None and bool(test(output)) for output in self.automaton.outputs]
        return np.append(passes, False)[self.output]

    def leaves_into(self, states: Mask) -> Mask:
        return np.append(states, False)[self.target]

    def nearest(self, leaves: Mask) -> int | None:
        """The one of these leaves that the shortest trace reaches."""
        found = self.reached[leaves[self.reached]]
        return int(found[0]) if found.size else None

    @cached_property
    def is_reached(self) -> Mask:
        is_reached: Mask = self._steps != FAR
        return is_reached

    @cached_property
    def entry(self) -> Ints:
        """For each state, the nearest leaf that leads to it, or `NOWHERE`."""
        entry = np.full(self.automaton.num_states, NOWHERE, dtype=np.int32)
        states, first = np.unique(self.target[self.reached], return_index=True)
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
        return _truths_along(self.automaton.variables, [*trail, LEAF])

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
    def component(self) -> Ints:
        """Each reachable node's strongly connected component. No move leads to a higher number."""
        return compiled(_components, self.size)(self.moves, self.start)

    @cached_property
    def _arrivals(self) -> tuple[Ints, Ints]:
        return arrivals_of(self.moves)


def shortest_difference(left: Automaton[Any], right: Automaton[Any]) -> list[Truths]:
    """A shortest trace on whose last step two automata differ; empty if there is none."""
    both = side_by_side([left, right])
    impossible = both.outputs.index(None) if None in both.outputs else NOWHERE
    search = compiled(_first_difference, both.num_nodes)
    trail, pairs = search(*both.arrays, left.num_states, impossible, current_limits().max_nodes)
    check_limit("max_nodes", pairs)
    return _truths_along(both.variables, trail)


def _truths_along(variables: Sequence[str], trail: Iterable[int]) -> list[Truths]:
    """The steps of a trail: the level of each true variable, with `LEAF` after each step."""
    steps: list[Truths] = []
    true: list[str] = []
    for level in trail:
        if level == LEAF:
            steps.append(frozenset(true))
            true.clear()
        else:
            true.append(variables[level])
    return steps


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


@kernel
def _components(moves: Ints, start: int) -> Ints:
    """Tarjan's algorithm. `lowest` is the earliest open node that a node is known to reach."""
    component = np.full(len(moves), NOWHERE, np.int32)
    place = np.full(len(moves), NOWHERE, np.int32)
    lowest = np.zeros(len(moves), np.int32)
    tried = np.zeros(len(moves), np.int8)
    path: list[Any] = [start]
    still_open, count = path[:], 0
    place[start] = 0
    while path:
        node = path[-1]
        if tried[node] < 2:
            target = np.int64(moves[node, tried[node]])
            if target != NOWHERE and place[target] == NOWHERE:
                place[target] = lowest[target] = len(still_open)
                path.append(target)
                still_open.append(target)
                continue
            if target != NOWHERE and component[target] == NOWHERE:
                lowest[node] = min(lowest[node], lowest[target])
            tried[node] += 1
        elif lowest[path.pop()] == place[node]:
            while len(still_open) > place[node]:
                component[still_open.pop()] = count
            count += 1
    return component


@kernel
def _leader(leaders: Ints, state: int) -> int:
    while leaders[state] != state:
        leaders[state] = leaders[leaders[state]]
        state = int(leaders[state])
    return state


@kernel
def _first_difference(
    roots: Ints, level: Ints, low: Ints, high: Ints, second: int, impossible: int, max_pairs: int
) -> tuple[list[int], int]:
    """Walk pairs of nodes, breadth first by steps. Gives a trail, and the number of pairs met.

    It compares the states 0 and `second`. As in Hopcroft and Karp's test, two states are not
    compared if their equality would follow from the pairs before them. So there are fewer pairs
    of states than states.
    """
    leaders = np.arange(len(roots)).astype(np.int32)
    leaders[second] = 0
    # An entry is two nodes, the pair that they were reached from, and what that adds to a trail.
    starts: list[Any] = [(np.int64(roots[0]), np.int64(roots[second]), -1, -1)]
    origins = [(-1, -1)][:0]
    seen = {np.int64(-1)}
    trail = [0][:0]
    done = 0
    while done < len(starts):
        pending = [starts[done]]
        done += 1
        while pending and len(origins) <= max_pairs:
            u, v, origin, mark = pending.pop()
            if u * len(level) + v in seen:
                continue
            seen.add(u * len(level) + v)
            pair = len(origins)
            origins.append((origin, mark))
            top = min(level[u], level[v])
            if top != LEAF:
                for side, mark in ((high, np.int64(top)), (low, np.int64(-1))):
                    next_u = np.int64(side[u]) if level[u] == top else u
                    next_v = np.int64(side[v]) if level[v] == top else v
                    pending.append((next_u, next_v, pair, mark))
            elif high[u] != high[v]:
                trail.append(LEAF)
                while pair >= 0:
                    pair, mark = origins[pair]
                    if mark >= 0:
                        trail.append(mark)
                return trail[::-1], len(origins)
            elif high[u] != impossible:
                one, other = _leader(leaders, low[u]), _leader(leaders, low[v])
                if one != other:
                    leaders[other] = one
                    starts.append((np.int64(roots[low[u]]), np.int64(roots[low[v]]), pair, LEAF))
    return trail, len(origins)
