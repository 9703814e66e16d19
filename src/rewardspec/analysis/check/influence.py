"""Which propositions make a difference on the labels that can occur."""

from collections.abc import Collection
from typing import Any

import numpy as np

from rewardspec.atoms import as_comparison
from rewardspec.automata import LEAF, Automaton, Ints, minimise
from rewardspec.automata.graph import Graph
from rewardspec.machine import Fired, RewardMachine, feasible

_MOST_DISTANCES = 8


def without_influence(machine: RewardMachine, graph: Graph, levels: Collection[int]) -> set[int]:
    """Those of the levels whose variable alone never changes what is paid, now or later.

    `graph` is of `walkable(machine)`. It shows most variables to matter, which spares the far
    larger `feasible` one. Comparisons are left out: `x > 0` cannot change alone beside `x <= 0`.
    """
    variables = enumerate(graph.automaton.variables)
    doubtful = {level for level, name in variables if level in levels and not as_comparison(name)}
    # Leaves surely differ if their outputs do, or their next states' distances from a payment.
    doubtful -= _shown_by(graph, graph.output)
    for index in range(min(len(machine.rewards), _MOST_DISTANCES)):
        if doubtful:
            distances = graph.distances(graph.leaves_where({index}.intersection))
            doubtful -= _shown_by(graph, distances[graph.target])
    if not doubtful:
        return doubtful
    exact = Graph(minimise(feasible(machine)))
    doubtful -= _shown_by(exact, np.arange(exact.size, dtype=np.int32))
    return {level for level in doubtful if not _can_matter(exact.automaton, level)}


def all_false(automaton: Automaton[Any]) -> Ints:
    """The leaf to which each node leads if no further variable is true."""
    inner = automaton.level != LEAF
    leaf = np.where(inner, automaton.low, np.arange(automaton.num_nodes, dtype=np.int32))
    while inner[leaf].any():
        leaf = leaf[leaf]
    return leaf


def _shown_by(graph: Graph, trait: Ints) -> set[int]:
    """The levels of tests whose branches reach leaves of different traits, all else being false."""
    automaton, leaf = graph.automaton, all_false(graph.automaton)
    tests = np.flatnonzero(graph.is_reached & ~graph.is_leaf)
    low, high = leaf[automaton.low[tests]], leaf[automaton.high[tests]]
    is_possible = graph.leaves_where(lambda _: True)
    differs = is_possible[low] & is_possible[high] & (trait[low] != trait[high])
    return set(np.unique(automaton.level[tests[differs]]).tolist())


def _can_matter(automaton: Automaton[Fired | None], level: int) -> bool:
    """Whether two possible labels that differ in this variable alone reach different leaves."""
    levels, sides = automaton.level, (automaton.low, automaton.high)
    seen = set()
    for node in np.flatnonzero(levels == level):
        pending = [(automaton.low.item(node), automaton.high.item(node))]
        while pending:
            pair = pending.pop()
            leaves = [n for n in pair if levels[n] == LEAF]
            impossible = any(automaton.edge(n)[1] is None for n in leaves)
            if impossible or pair[0] == pair[1] or pair in seen:
                continue
            if len(leaves) == 2:
                return True
            seen.add(pair)
            top = min(levels[n] for n in pair)
            for side in sides:
                u, v = (side.item(n) if levels[n] == top else n for n in pair)
                pending.append((u, v))
    return False
