"""Partition refinement on the diagrams themselves, by hashed signatures.

A node's signature is a hash of its function from labels to (block of the next state, output).
States stay in one block while their roots have one signature. A hash needs no table, so a round is
one sweep through the arrays, and most automata need only a few. In a long refinement, only the
nodes above a state that changed block are signed again; and when a block splits, its largest part
stays, so a state changes block at most log n times (Hopcroft's rule).
"""

from typing import Any

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton, Ints
from rewardspec.automata.interning import intern, slot_of, table
from rewardspec.budget import report_size
from rewardspec.kernels import Cells, Given, Rows, WideCells, in_place, kernel

_SIGNATURES_PER_CALL = 1 << 27  # Python regains control this often, for progress and Ctrl-C.
_SWEEPS = 8  # To reverse the links costs about as much as this many.
_FEW = 16  # Following the links pays if at most one state in so many has moved.
_BITS = 2**62 - 1

# The columns of `members`. The first three describe the state of that number: its neighbours in
# its block's linked list, and its group or 0. The others describe the block of that number.
_NEXT, _PREVIOUS, _GROUP, _FIRST, _SIZE, _UNCHANGED, _LARGEST, _COLUMNS = range(8)
# A group is the states that were signed again, and share a block and a signature.
_COUNT, _TARGET = range(2)
# `links` has a row for each node and then for each state. A link is twice the row that it comes
# from, plus 1 for a high child. Columns 0 and 1 chain it to the next link with the same target.
_FIRST_LINK, _WAITING = 2, 3
_NONE = -1


def likely_blocks(automaton: Automaton[Any], salt: int) -> tuple[Ints, int]:
    """A block number for each state, and the number of blocks. Children must precede parents.

    States that behave alike share a block. Others do so only if hashes of 62 bits collide, and
    another `salt` gives other hashes.
    """
    states, nodes = automaton.num_states, automaton.num_nodes
    block, blocks = np.zeros(states, np.int32), 1
    given = (*automaton.arrays, salt, block)
    while True:
        signature, members = np.empty(nodes, np.int64), np.empty((states, _COLUMNS), np.int32)
        lists = np.empty(states, np.int32), np.empty(states, np.int32)
        groups = *table(states, states), np.empty((states + 1, 2), np.int32)
        links = np.empty((nodes + states, 4), np.int32), np.empty(nodes + states, np.int32)
        refine = in_place(_refine, 2 * nodes)
        blocks, is_stable = refine(*given, blocks, signature, members, *lists, *groups, *links)
        if is_stable:
            return block, blocks
        report_size(states, nodes)


@kernel
def _refine(
    roots: Given,
    level: Given,
    low: Given,
    high: Given,
    salt: int,
    block: Cells,
    blocks: int,
    signature: WideCells,
    members: Rows,
    changed: Cells,
    moved: Cells,
    heads: Cells,
    keys: Rows,
    groups: Rows,
    links: Rows,
    queue: Cells,
) -> tuple[int, bool]:
    """Refine `block`. Returns the number of blocks, and whether they are stable."""
    states, nodes = len(roots), len(level)
    for state in range(states):
        members[state, _FIRST], members[state, _SIZE], members[state, _GROUP] = _NONE, 0, 0
    for state in range(states):
        _link(members, state, block[state])

    rounds, signed, moves, is_reversed = 0, 0, states, False
    while moves and blocks < states:
        if signed > max(_SIGNATURES_PER_CALL, 4 * _SWEEPS * nodes):
            return blocks, False
        rounds += 1
        if rounds <= _SWEEPS or moves * _FEW > states:
            for node in range(nodes):
                _sign(node, level, low, high, salt, block, signature)
            signed, changes = signed + nodes, 0
            for state in range(states):
                if members[block[state], _SIZE] > 1:
                    changed[changes] = state
                    changes += 1
        else:
            if not is_reversed:
                _reverse(roots, level, low, high, links)
                is_reversed = True
            end, changes = _above(moved, moves, nodes, links, queue, changed)
            for place in range(moves, end):
                _sign(queue[place], level, low, high, salt, block, signature)
            signed += end

        found = 0
        for place in range(changes):
            state = changed[place]
            key = signature[roots[state]]
            group = intern(heads, keys, found + 1, block[state], key >> 31, key & (2**31 - 1))
            if group > found:
                found, groups[group, _COUNT] = group, 0
            members[state, _GROUP] = group
            groups[group, _COUNT] += 1
        blocks, moves = _split(changed, changes, keys, groups, found, block, blocks, members, moved)
        for group in range(1, found + 1):
            heads[slot_of(len(heads), keys[group, 0], keys[group, 1], keys[group, 2])] = 0
    return blocks, True


@kernel
def _sign(
    node: int, level: Given, low: Given, high: Given, salt: int, block: Cells, signature: WideCells
) -> None:
    if level[node] == LEAF:
        a, b = block[low[node]], ~high[node]
    else:
        a, b = signature[low[node]], signature[high[node]]
    mixed = ((a + level[node]) * 0x2545F4914F6CDD1D + (b ^ salt) * 0x1E3779B97F4A7C15) & _BITS
    signature[node] = a if a == b else mixed ^ (mixed >> 29)


@kernel
def _split(
    changed: Cells,
    changes: int,
    keys: Rows,
    groups: Rows,
    found: int,
    block: Cells,
    blocks: int,
    members: Rows,
    moved: Cells,
) -> tuple[int, int]:
    """Give all but the largest part of each block a new number. Returns (blocks, moved states)."""
    for group in range(1, found + 1):
        old = keys[group, 0]
        members[old, _UNCHANGED], members[old, _LARGEST] = members[old, _SIZE], group
    for group in range(1, found + 1):
        old = keys[group, 0]
        members[old, _UNCHANGED] -= groups[group, _COUNT]
        if groups[group, _COUNT] > groups[members[old, _LARGEST], _COUNT]:
            members[old, _LARGEST] = group

    moves = 0
    for group in range(1, found + 1):
        old = keys[group, 0]
        unchanged = members[old, _UNCHANGED]
        stays = members[old, _LARGEST] == group and groups[group, _COUNT] > unchanged
        groups[group, _TARGET] = old if stays else blocks
        state = members[old, _FIRST] if stays and unchanged else _NONE
        while state != _NONE:
            following = members[state, _NEXT]
            if not members[state, _GROUP]:
                moves = _move(state, blocks, block, members, moved, moves)
            state = following
        if unchanged or not stays:
            blocks += 1
    for place in range(changes):
        state = changed[place]
        target, members[state, _GROUP] = groups[members[state, _GROUP], _TARGET], 0
        if target != block[state]:
            moves = _move(state, target, block, members, moved, moves)
    return blocks, moves


@kernel
def _move(state: int, target: int, block: Cells, members: Rows, moved: Cells, moves: int) -> int:
    following, previous = members[state, _NEXT], members[state, _PREVIOUS]
    if following != _NONE:
        members[following, _PREVIOUS] = previous
    if previous != _NONE:
        members[previous, _NEXT] = following
    else:
        members[block[state], _FIRST] = following
    members[block[state], _SIZE] -= 1
    _link(members, state, target)
    block[state], moved[moves] = target, state
    return moves + 1


@kernel
def _link(members: Rows, state: int, target: int) -> None:
    first = members[target, _FIRST]
    members[state, _NEXT], members[state, _PREVIOUS] = first, _NONE
    if first != _NONE:
        members[first, _PREVIOUS] = state
    members[target, _FIRST] = state
    members[target, _SIZE] += 1


@kernel
def _reverse(roots: Given, level: Given, low: Given, high: Given, links: Rows) -> None:
    """List the links into each node, from its parents and states; and into each state."""
    nodes = len(level)
    for row in range(len(links)):
        links[row, _FIRST_LINK], links[row, _WAITING] = _NONE, 0
    for row in range(len(links)):
        if row >= nodes:
            target = roots[row - nodes]
        elif level[row] == LEAF:
            target = nodes + low[row]
        else:
            target = low[row]
            links[row, 1], links[high[row], _FIRST_LINK] = (
                links[high[row], _FIRST_LINK],
                2 * row + 1,
            )
        links[row, 0], links[target, _FIRST_LINK] = links[target, _FIRST_LINK], 2 * row


@kernel
def _above(
    moved: Cells, moves: int, nodes: int, links: Rows, queue: Cells, changed: Cells
) -> tuple[int, int]:
    """Find the nodes above the moved states, children first, and the states with those roots.

    They are `queue[moves:end]` and `changed[:changes]`. One pass counts each node's children among
    them, and a second takes a node when the last of those has been taken.
    """
    for place in range(moves):
        queue[place] = nodes + moved[place]
    end = changes = 0
    for step in range(1, -2, -2):
        place, end, changes = 0, moves, 0
        while place < end:
            link = links[queue[place], _FIRST_LINK]
            while link != _NONE:
                row = link >> 1
                if row >= nodes:
                    changed[changes] = row - nodes
                    changes += 1
                else:
                    links[row, _WAITING] += step
                    if links[row, _WAITING] == max(step, 0):
                        queue[end] = row
                        end += 1
                link = links[row, link & 1]
            place += 1
    return end, changes
