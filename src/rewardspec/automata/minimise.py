"""The minimal automaton, in a canonical layout."""

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton, Ints, Output
from rewardspec.automata.interning import intern, table_size
from rewardspec.automata.partition import equivalent_states
from rewardspec.kernels import compiled, kernel


def minimise(automaton: Automaton[Output]) -> Automaton[Output]:
    """The automaton with the fewest states and nodes that gives the same outputs.

    Automata that behave alike and have one order of variables come out equal, array for array.
    """
    return merge_states(automaton, equivalent_states(automaton), keep=1)


def merge_states(automaton: Automaton[Output], block: Ints, keep: int) -> Automaton[Output]:
    """Make one state of each block that the first `keep` states reach; those keep their numbers."""
    roots, nodes = compiled(_rebuild, automaton.num_nodes)(
        automaton.roots, automaton.level, automaton.low, automaton.high, block, keep
    )
    level, low, high = nodes.T.copy()
    # Outputs are numbered as they first appear, like states and nodes.
    is_leaf = level == LEAF
    used, first, index = np.unique(high[is_leaf], return_index=True, return_inverse=True)
    order = np.argsort(first)
    high[is_leaf] = np.argsort(order)[index]
    outputs = tuple(automaton.outputs[output] for output in used[order])
    return Automaton(automaton.variables, outputs, roots.copy(), level, low, high)


@kernel
def _rebuild(
    roots: Ints, level: Ints, low: Ints, high: Ints, block: Ints, keep: int
) -> tuple[Ints, Ints]:
    """Copy breadth first through the states and depth first through each diagram, reducing it."""
    number = np.full(len(roots), -1, np.int32)
    new_roots = np.empty(len(roots), np.int32)
    for state in range(keep):
        number[block[state]], new_roots[state] = state, roots[state]

    slots = table_size(len(level))
    table = np.full(slots, -1, np.int32)
    nodes = np.empty((len(level), 3), np.int32)
    copy = np.full(len(level), -1, np.int32)
    path = np.empty(len(level), np.int32)
    state, states, count = 0, keep, 0
    while state < states:
        path[0], depth = new_roots[state], 0
        while copy[path[0]] < 0:
            node = path[depth]
            if level[node] == LEAF:
                target = block[low[node]]
                if number[target] < 0:
                    number[target], new_roots[states] = states, roots[low[node]]
                    states += 1
                a, b = number[target], high[node]
            else:
                a, b = copy[low[node]], copy[high[node]]
                if a < 0 or b < 0:
                    depth += 1
                    path[depth] = low[node] if a < 0 else high[node]
                    continue
            if a == b and level[node] != LEAF:
                copy[node] = a
            else:
                row = intern(table, slots, nodes, count, level[node], a, b)
                copy[node], count = row, max(count, row + 1)
            depth -= 1
        new_roots[state] = copy[path[0]]
        state += 1
    return new_roots[:states], nodes[:count]
