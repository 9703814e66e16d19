"""Bringing automata to one order of variables, and into one set of arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton, Output
from rewardspec.automata.diagrams import Diagrams
from rewardspec.automata.explore import as_diagrams, tabulate


def merged_order(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    """All the variables, in the first order and, as far as that allows, in the second too."""
    before: dict[str, list[str]] = {name: [] for name in first}
    new: list[str] = []
    for name in second:
        if name in before:
            before[name], new = new, []
        else:
            new.append(name)
    return (*(name for shared in first for name in (*before[shared], shared)), *new)


def with_order(automaton: Automaton[Output], variables: tuple[str, ...]) -> Automaton[Output]:
    """The same automaton over `variables`, which include its own. States keep their numbers."""
    if variables == automaton.variables:
        return automaton
    position = {name: level for level, name in enumerate(variables)}
    inner = automaton.level != LEAF
    level = automaton.level.copy()
    level[inner] = np.array([position[name] for name in automaton.variables])[level[inner]]
    renamed = replace(automaton, variables=variables, level=level)
    if np.all(level[inner] < np.minimum(level[automaton.low[inner]], level[automaton.high[inner]])):
        return renamed
    diagrams = Diagrams()
    transitions = as_diagrams(
        renamed, diagrams, lambda at, low, high: diagrams.ite(diagrams.variable(at), high, low)
    )
    return tabulate(diagrams, variables, range(automaton.num_states), transitions.__getitem__)


def without_unused(automaton: Automaton[Output]) -> Automaton[Output]:
    """The same automaton over only the variables that it tests."""
    inner = automaton.level != LEAF
    level = automaton.level.copy()
    tested, level[inner] = np.unique(level[inner], return_inverse=True)
    return replace(
        automaton, variables=tuple(automaton.variables[at] for at in tested), level=level
    )


def side_by_side(automata: Sequence[Automaton[Output]]) -> Automaton[Output]:
    """One automaton, not minimal, with the states of each in turn. Equal outputs become one."""
    variables = reduce(merged_order, (automaton.variables for automaton in automata))
    numbers: dict[Output, int] = {}
    parts, states, nodes = [], 0, 0
    for given in automata:
        automaton = with_order(given, variables)
        outputs = [numbers.setdefault(output, len(numbers)) for output in automaton.outputs]
        low, high = automaton.low + nodes, automaton.high + nodes
        low[automaton.leaves] = automaton.leaf_targets + states
        high[automaton.leaves] = np.array(outputs)[automaton.leaf_outputs]
        parts.append((automaton.roots + nodes, automaton.level, low, high))
        states, nodes = states + automaton.num_states, nodes + automaton.num_nodes
    return Automaton(variables, tuple(numbers), *map(np.concatenate, zip(*parts, strict=True)))
