"""Automata over infinite traces. The output `True` is a lap, and a run is accepted if laps go on.

One that cannot be deterministic reads one more variable, `GUESS`, which the agent sets. Until the
guess there are no laps, and after it the variable is ignored. So the automaton is
limit-deterministic, and its one choice is when to guess.
"""

from collections.abc import Callable, Hashable, Sequence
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
