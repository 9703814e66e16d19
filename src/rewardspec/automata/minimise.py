"""The minimal automaton, in a canonical layout."""

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton, Ints, Output
from rewardspec.automata.partition import Quotient, children_first, coarsest_quotient, quotient
from rewardspec.kernels import Cells, Given, Rows, in_place, kernel


def minimise(automaton: Automaton[Output], *, is_ordered: bool = False) -> Automaton[Output]:
    """The automaton with the fewest states and nodes that gives the same outputs.

    Automata that behave alike and have one order of variables come out equal, array for array.
    `is_ordered` promises that children precede their parents, which saves a look.
    """
    ordered = automaton if is_ordered else children_first(automaton)
    return _laid_out(automaton, coarsest_quotient(ordered), keep=1)


def merge_states(automaton: Automaton[Output], block: Ints, keep: int) -> Automaton[Output]:
    """Make one state of each block that the first `keep` states reach; those keep their numbers."""
    merged = quotient(children_first(automaton), block, automaton.num_states)
    if merged is None:
        raise ValueError("Two states of one block behave differently.")
    return _laid_out(automaton, merged, keep)


def _laid_out(automaton: Automaton[Output], merged: Quotient, keep: int) -> Automaton[Output]:
    blocks, nodes = len(merged.roots), len(merged.rows)
    sizes = (blocks, nodes, nodes, nodes, len(automaton.outputs))
    made = roots, level, low, high, outputs = [np.empty(size, np.int32) for size in sizes]
    numbers = [np.zeros(size, np.int32) for size in (blocks, nodes, len(outputs))]
    path = np.empty(len(automaton.variables) + 1, np.int32)
    states, nodes, used = in_place(_lay_out, nodes)(*merged, keep, *made, *numbers, path)
    kept = tuple([automaton.outputs[output] for output in outputs[:used].tolist()])
    arrays = roots[:states], level[:nodes], low[:nodes], high[:nodes]
    return Automaton(automaton.variables, kept, *arrays)


@kernel
def _lay_out(
    block: Given,
    block_roots: Given,
    rows: Rows,
    keep: int,
    roots: Cells,
    level: Cells,
    low: Cells,
    high: Cells,
    outputs: Cells,
    state_of: Cells,
    node_of: Cells,
    output_of: Cells,
    path: Cells,
) -> tuple[int, int, int]:
    """Number states, nodes and outputs as they first appear, and say how many there are.

    It goes breadth first through the states, and depth first through each diagram. `state_of`,
    `node_of` and `output_of` count from 1, so that 0 can mean none yet.
    """
    for state in range(keep):
        state_of[block[state]], roots[state] = state + 1, block_roots[block[state]]
    state, states, nodes, used = 0, keep, 0, 0
    while state < states:
        path[0] = roots[state]
        depth = -1 if node_of[path[0]] else 0
        while depth >= 0:
            row = path[depth]
            a, b = rows[row, 0], rows[row, 1]
            if rows[row, 2] == LEAF:
                if not state_of[a]:
                    state_of[a], roots[states] = states + 1, block_roots[a]
                    states += 1
                if not output_of[b]:
                    output_of[b], outputs[used] = used + 1, b
                    used += 1
                low[nodes], high[nodes] = state_of[a] - 1, output_of[b] - 1
            elif node_of[a] and node_of[b]:
                low[nodes], high[nodes] = node_of[a] - 1, node_of[b] - 1
            else:
                depth += 1
                path[depth] = b if node_of[a] else a
                continue
            level[nodes], node_of[row] = rows[row, 2], nodes + 1
            nodes, depth = nodes + 1, depth - 1
        roots[state] = node_of[path[0]] - 1
        state += 1
    return states, nodes, used
