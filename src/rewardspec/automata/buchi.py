"""Automata over infinite traces. The output `True` is a lap, and a run is accepted if laps go on.

One that cannot be deterministic reads one more variable, `GUESS`, which the agent sets. Until the
guess there are no laps, and after it the variable is ignored. So the automaton is
limit-deterministic, and its one choice is when to guess.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rewardspec.arrays import Mask
from rewardspec.automata.align import with_order
from rewardspec.automata.automaton import LEAF, Automaton
from rewardspec.automata.diagrams import Diagrams
from rewardspec.automata.explore import as_diagrams, explore, tabulate
from rewardspec.automata.graph import FAR, NOWHERE, Graph

GUESS = "guess"

State = TypeVar("State", bound=Hashable)
Arrivals = frozenset[tuple[Hashable, bool]]
"""The states that a nondeterministic automaton may enter, each with whether that edge is marked."""

_LOST = -1


def explore_laps(
    diagrams: Diagrams, variables: Sequence[str], start: State, successors: Callable[[State], int]
) -> Automaton[bool]:
    """As `explore`, where level 0 is the guess and the `variables` follow it.

    Whatever can no longer be accepted becomes one silent state. A guess that would lead there at
    once is ignored, and an automaton that never needs the guess lacks its variable.
    """
    whole = tabulate(diagrams, (GUESS, *variables), [start], successors)
    is_live, copies = can_go_on(Graph(whole), bool).tolist(), Diagrams(diagrams.steps)
    roots, known = as_diagrams(whole, copies, copies.node), dict[tuple[int, ...], int]()

    def edge(leaves: tuple[int, ...]) -> tuple[int, bool]:
        edges = map(copies.value, leaves)
        return next((edge for edge in edges if is_live[edge[0]]), (_LOST, False))

    def trimmed(state: int) -> int:
        if state == _LOST:
            return copies.leaf((_LOST, False))
        waits, guesses = _sides(copies, roots[state], 0)
        orders = (waits,), (guesses, waits)
        return copies.node(0, *(copies.combine(edge, order, memo=known) for order in orders))

    laps = explore(copies, whole.variables, 0, trimmed)
    if (laps.level == 0).any():
        return laps
    level = np.where(laps.level == LEAF, LEAF, laps.level - 1).astype(np.int32)
    return replace(laps, variables=laps.variables[1:], level=level)


def by_guess(
    automaton: Automaton[Any], diagrams: Diagrams
) -> tuple[list[str], list[tuple[int, int]]]:
    """The other variables; and over those, each state's diagram without the guess and with it."""
    names = [name for name in automaton.variables if name != GUESS]
    first = automaton if automaton.variables[0] == GUESS else with_order(automaton, (GUESS, *names))
    roots = as_diagrams(first, diagrams, lambda level, *sides: diagrams.node(level - 1, *sides))
    return names, [_sides(diagrams, root, -1) for root in roots]


def _sides(diagrams: Diagrams, root: int, level: int) -> tuple[int, int]:
    is_tested = diagrams.level[root] == level
    return (diagrams.low[root], diagrams.high[root]) if is_tested else (root, root)


def can_go_on(graph: Graph, is_lap: Callable[[Any], object]) -> Mask:
    """For each state, whether some trace from it has laps without end."""
    component = graph.component
    on_a_cycle = (component != NOWHERE) & (component == component[graph.moves[:, 0]])
    return np.asarray(graph.distances(graph.leaves_where(is_lap) & on_a_cycle) != FAR)


def limit_deterministic(
    diagrams: Diagrams,
    variables: Sequence[str],
    starts: Iterable[Hashable],
    successors: Callable[[Any], int],
) -> Automaton[bool]:
    """The automaton for any Büchi automaton, such that the guess can always be put off.

    `successors` gives a state's diagram, from level 1 on, whose leaves hold `Arrivals`. Until the
    guess, a state is the set of the runs' states. Then each of those is followed on its own by
    the breakpoint construction (Courcoubetis and Yannakakis 1995), and a lap of any is a lap.
    """
    start = frozenset(starts)
    if len(start) == 1 and _is_deterministic(diagrams, *start, successors):
        return explore_laps(diagrams, variables, start, _one_run(diagrams, successors))

    def step(states: frozenset[Any], edge: Callable[[dict[Any, Arrivals]], Hashable]) -> int:
        order = tuple(states)

        def at_leaves(leaves: tuple[int, ...]) -> Hashable:
            diagrams.spend(len(leaves))
            return edge(dict(zip(order, map(diagrams.value, leaves), strict=True)))

        return diagrams.combine(at_leaves, tuple(map(successors, order)))

    def following(tracks: frozenset[tuple[frozenset[Any], frozenset[Any]]]) -> int:
        """A track is some runs' states, and those of them that have passed a mark in this lap."""

        def edge(arrivals: dict[Any, Arrivals]) -> Hashable:
            later, is_lap = set(), False
            for states, passed in tracks:
                moves = [(t, m or s in passed) for s in states for t, m in arrivals[s]]
                entered, marked = (
                    frozenset(t for t, _ in moves),
                    frozenset(t for t, m in moves if m),
                )
                diagrams.spend(len(moves) // 4)
                if entered:
                    later.add((entered, marked if marked != entered else frozenset()))
                    is_lap |= marked == entered
            return (True, frozenset(later)), is_lap

        return step(frozenset().union(*(states for states, _ in tracks)), edge)

    def transitions(state: tuple[bool, frozenset[Any]]) -> int:
        has_guessed, members = state
        if has_guessed:
            return following(members)

        def edge(arrivals: dict[Any, Arrivals]) -> Hashable:
            return (False, frozenset(t for each in arrivals.values() for t, _ in each)), False

        tracks = frozenset((frozenset([each]), frozenset[Any]()) for each in members)
        return diagrams.node(0, step(members, edge), following(tracks))

    return explore_laps(diagrams, variables, (False, start), transitions)


def _is_deterministic(diagrams: Diagrams, start: Any, successors: Callable[[Any], int]) -> bool:
    states, seen, widest = [start], {start}, dict[int, int]()

    def at_leaf(leaf: int) -> int:
        targets = {target for target, _ in diagrams.value(leaf)}
        states.extend(targets - seen)
        seen.update(targets)
        return len(targets)

    counts = (
        diagrams.fold(successors(s), at_leaf, lambda _, *two: max(two), widest) for s in states
    )
    return all(count < 2 for count in counts)


def _one_run(diagrams: Diagrams, successors: Callable[[Any], int]) -> Callable[[Any], int]:
    def edge(leaves: tuple[int, ...]) -> Hashable:
        arrivals = [arrival for leaf in leaves for arrival in diagrams.value(leaf)]
        return frozenset(t for t, _ in arrivals), any(is_marked for _, is_marked in arrivals)

    return lambda states: diagrams.combine(edge, tuple(map(successors, states)))
