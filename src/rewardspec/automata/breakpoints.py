"""Any Büchi automaton as a limit-deterministic one whose guess can always be put off.

Until the guess, a state is the set of the runs' states. An accepted run ends up inside one strongly
connected component. So after the guess, each of those states is followed on its own, within its
component, by the breakpoint construction (Courcoubetis and Yannakakis 1995). A lap of any is a lap.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from rewardspec.automata.automaton import Automaton
from rewardspec.automata.buchi import explore_laps
from rewardspec.automata.diagrams import Diagrams

States = frozenset[Any]
Arrivals = frozenset[tuple[Any, bool]]
"""The states that one label may lead to, each with whether that edge is marked."""

_Track = tuple[States, States]
"""The states of some runs, and those of them that have passed a mark in this lap."""


def limit_deterministic(
    diagrams: Diagrams,
    variables: Sequence[str],
    starts: Iterable[Hashable],
    successors: Callable[[Any], int],
) -> Automaton[bool]:
    """`successors` gives a state's diagram, from level 1 on, whose leaves hold `Arrivals`."""
    runs = _Runs(diagrams, frozenset(starts), successors)
    if runs.are_deterministic:
        return explore_laps(diagrams, variables, runs.starts, runs.one_run)
    return explore_laps(diagrams, variables, (False, runs.starts), runs.with_guess)


class _Runs:
    def __init__(
        self, diagrams: Diagrams, starts: States, successors: Callable[[Any], int]
    ) -> None:
        self.starts, self._diagrams = starts, diagrams
        self._roots: dict[Any, int] = {}
        self.are_deterministic = len(starts) < 2
        edges, todo = list[tuple[Any, Any, bool]](), list(starts)
        while todo:
            if (state := todo.pop()) not in self._roots:
                self._roots[state] = root = successors(state)
                for leaf in diagrams.fold(root, lambda n: {n}, lambda _, low, high: low | high):
                    arrivals = diagrams.value(leaf)
                    self.are_deterministic &= len({target for target, _ in arrivals}) < 2
                    edges += [(state, *arrival) for arrival in arrivals]
                    todo += [target for target, _ in arrivals]
        self._home = _components(list(self._roots), edges)
        self._lapping = {
            self._home[source]
            for source, target, is_marked in edges
            if is_marked and self._home[source] == self._home[target]
        }

    def one_run(self, states: States) -> int:
        def edge(arrivals: dict[Any, Arrivals]) -> Hashable:
            moves = [move for own in arrivals.values() for move in own]
            return frozenset(target for target, _ in moves), any(marked for _, marked in moves)

        return self._step(states, edge)

    def with_guess(self, state: tuple[bool, frozenset[Any]]) -> int:
        has_guessed, members = state
        if has_guessed:
            return self._follow(members)

        def edge(arrivals: dict[Any, Arrivals]) -> Hashable:
            return (False, frozenset(to for own in arrivals.values() for to, _ in own)), False

        hopeful = (each for each in members if self._home[each] in self._lapping)
        tracks = frozenset((States([each]), States()) for each in hopeful)
        return self._diagrams.node(0, self._step(members, edge), self._follow(tracks))

    def _follow(self, tracks: frozenset[_Track]) -> int:
        def edge(arrivals: dict[Any, Arrivals]) -> Hashable:
            later, is_lap = set[_Track](), False
            for states, passed in tracks:
                moves = [
                    (target, is_marked or source in passed)
                    for source in states
                    for target, is_marked in arrivals[source]
                    if self._home[target] == self._home[source]
                ]
                self._diagrams.spend(len(moves) // 4)
                entered, marked = States(to for to, _ in moves), States(to for to, m in moves if m)
                if entered:
                    later.add((entered, States() if marked == entered else marked))
                    is_lap |= marked == entered
            return (True, frozenset(later)), is_lap

        return self._step(States().union(*(states for states, _ in tracks)), edge)

    def _step(self, states: States, edge: Callable[[dict[Any, Arrivals]], Hashable]) -> int:
        diagrams, order = self._diagrams, tuple(states)

        def at_leaves(leaves: tuple[int, ...]) -> Hashable:
            return edge(dict(zip(order, map(diagrams.value, leaves), strict=True)))

        return diagrams.combine(at_leaves, tuple(self._roots[state] for state in order))


def _components(states: list[Any], edges: list[tuple[Any, Any, bool]]) -> dict[Any, int]:
    number = {state: place for place, state in enumerate(states)}
    ends = np.array([(number[source], number[to]) for source, to, _ in edges], int).reshape(-1, 2)
    graph = csr_matrix((np.ones(len(ends)), tuple(ends.T)), (len(states) + 1,) * 2)
    return dict(zip(states, connected_components(graph, connection="strong")[1], strict=False))
