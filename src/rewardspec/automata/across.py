"""Which states of different automata behave alike."""

from collections.abc import Hashable, Sequence
from functools import reduce

import numpy as np

from rewardspec.automata.align import merged_order
from rewardspec.automata.automaton import LEAF, Automaton, Ints
from rewardspec.automata.diagrams import Diagrams
from rewardspec.automata.partition import equivalent_states


def equivalent_across(automata: Sequence[Automaton[Hashable]]) -> Ints:
    """For the states of all the automata in turn, a number that is equal where they behave alike."""
    variables = reduce(merged_order, (automaton.variables for automaton in automata))
    diagrams, roots = Diagrams(), list[int]()
    for automaton in automata:
        tests = [diagrams.variable(variables.index(name)) for name in automaton.variables]
        copies: list[int] = []
        for level, low, high in np.c_[automaton.level, automaton.low, automaton.high].tolist():
            if level == LEAF:
                copies.append(diagrams.leaf((len(roots) + low, automaton.outputs[high])))
            else:
                copies.append(diagrams.ite(tests[level], copies[high], copies[low]))
        roots += [copies[root] for root in automaton.roots]

    nodes: list[tuple[int, int, int]] = []
    outputs: dict[Hashable, int] = {}

    def add_node(level: int, low: int, high: int) -> int:
        nodes.append((level, low, high))
        return len(nodes) - 1

    def add_leaf(leaf: int) -> int:
        state, output = diagrams.value(leaf)
        return add_node(LEAF, state, outputs.setdefault(output, len(outputs)))

    added: dict[int, int] = {}
    roots = [diagrams.fold(root, add_leaf, add_node, added) for root in roots]
    columns = np.array(nodes, np.int32).T.copy()
    return equivalent_states(
        Automaton(variables, tuple(outputs), np.array(roots, np.int32), *columns)
    )
