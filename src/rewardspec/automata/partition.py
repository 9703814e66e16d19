"""Which states behave alike: found by hashes, and then proved."""

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton, Ints, Output
from rewardspec.automata.interning import intern, table
from rewardspec.automata.refinement import likely_blocks
from rewardspec.kernels import Cells, Given, Rows, in_place, kernel


class Quotient(NamedTuple):
    """An automaton with a state for each block, in reduced diagrams.

    Attributes:
        block: The block of each of the original states.
        roots: The row of each block's diagram.
        rows: A low, a high and a level in each row from 1 on. A leaf's low is a block.
    """

    block: Ints
    roots: Ints
    rows: Rows


def equivalent_states(automaton: Automaton[Any]) -> Ints:
    """A block number for each state, equal for the states that no trace tells apart."""
    return coarsest_quotient(children_first(automaton)).block


def coarsest_quotient(automaton: Automaton[Any]) -> Quotient:
    """The quotient with the fewest blocks. Children must precede parents."""
    attempts = (quotient(automaton, *likely_blocks(automaton, salt)) for salt in count())
    return next(filter(None, attempts))


def quotient(automaton: Automaton[Any], block: Ints, blocks: int) -> Quotient | None:
    """`None` if two states of one block differ. Children must precede parents."""
    nodes = automaton.num_nodes
    (heads, rows), roots = table(nodes, nodes), np.zeros(blocks, np.int32)
    copy = np.empty(nodes, np.int32)
    used = in_place(_reduce, nodes)(*automaton.arrays, block, heads, rows, copy, roots)
    return Quotient(block, roots, rows[: used + 1]) if used else None


def children_first(automaton: Automaton[Output]) -> Automaton[Output]:
    """The same automaton, in which no node comes before a child of its own."""
    roots, level, low, high = arrays = [np.ascontiguousarray(a, np.int32) for a in automaton.arrays]
    is_inner = level != LEAF
    if np.count_nonzero(is_inner & (np.maximum(low, high) >= np.arange(len(level)))):
        order = np.argsort(-level, kind="stable")
        place = np.argsort(order).astype(np.int32)
        low, high = (np.where(is_inner, place[side * is_inner], side) for side in (low, high))
        arrays = [place[roots], level[order], low[order], high[order]]
    return Automaton(automaton.variables, automaton.outputs, *arrays)


@kernel
def _reduce(
    roots: Given,
    level: Given,
    low: Given,
    high: Given,
    block: Given,
    heads: Cells,
    rows: Rows,
    copy: Cells,
    block_roots: Cells,
) -> int:
    """Copy each function from labels to blocks and outputs once. Returns the last row, or 0."""
    used = 0
    for node in range(len(level)):
        if level[node] == LEAF:
            a, b = block[low[node]], high[node]
        else:
            a, b = copy[low[node]], copy[high[node]]
            if a == b:
                copy[node] = a
                continue
        row = copy[node] = intern(heads, rows, used + 1, a, b, level[node])
        used = max(used, row)
    for state in range(len(roots)):
        block_roots[block[state]] = copy[roots[state]]
    for state in range(len(roots)):
        if block_roots[block[state]] != copy[roots[state]]:
            return 0
    return used
