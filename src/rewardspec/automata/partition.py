"""Which states behave alike: partition refinement on the diagrams themselves.

Each node gets a signature that stands for its function from labels to (block of the next state,
output). States stay in one block while their roots have one signature. After the first round,
only the nodes above a state that changed block are signed again; and when a block splits, its
largest part stays, so a state changes block at most log n times (Hopcroft's rule).
"""

from typing import Any

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton, Ints
from rewardspec.automata.interning import intern, table_size
from rewardspec.budget import report_size
from rewardspec.kernels import compiled, kernel

_SIGNATURES_PER_CALL = 1 << 26  # Python regains control this often, for progress and Ctrl-C.


def equivalent_states(automaton: Automaton[Any]) -> Ints:
    """A block number for each state, equal for the states that no trace tells apart."""
    states, nodes = automaton.num_states, automaton.num_nodes
    # One graph holds the nodes, then the states, in layers: leaves, each level upwards, states.
    top = len(automaton.variables) + 1
    is_leaf = automaton.level == LEAF
    layer = np.concatenate(
        [np.where(is_leaf, 0, top - 1 - automaton.level), np.full(states, top, np.int32)]
    )
    low = np.concatenate([np.where(is_leaf, automaton.low + nodes, automaton.low), automaton.roots])
    block = np.zeros(states, np.int32)
    refine = compiled(_refine, nodes + top)
    while not refine(layer, low, automaton.high, np.bincount(layer).astype(np.int32), block):
        report_size(states, nodes)
    return block


@kernel
def _refine(layer: Ints, low: Ints, high: Ints, layer_size: Ints, block: Ints) -> bool:
    """Refine `block` in place, and say whether it is stable. If not, call again."""
    nodes, states, top = len(high), len(block), len(layer_size) - 1
    first_parent, parents = _parents(layer, low, high)

    # Each layer has its own stretch of `queue`, for those in it that wait to be signed.
    queue = np.empty(len(layer), np.int32)
    start = np.zeros(top + 1, np.int32)
    waiting = np.zeros(top + 1, np.int32)
    is_waiting = np.zeros(len(layer), np.int8)
    widest = 0
    for at in range(top + 1):
        start[at] = start[at - 1] + layer_size[at - 1] if at else 0
        widest = max(widest, layer_size[at])
    for node in range(len(layer)):
        _enqueue(node, layer, queue, start, waiting, is_waiting)

    members = np.full((states, _COLUMNS), -1, np.int32)
    members[:, _SIZE] = 0
    blocks = 0
    for state in range(states):
        _link(members, state, block[state])
        blocks = max(blocks, block[state] + 1)

    signature = np.empty(len(layer), np.int32)
    table = np.empty(table_size(widest), np.int32)
    rows = np.empty((widest, 3), np.int32)
    moved = np.empty(states, np.int32)
    signed = 0
    while blocks < states and waiting[0]:
        if signed > _SIGNATURES_PER_CALL:
            return False
        for at in range(top + 1):
            count = 0  # Where only unreachable nodes change, no state is signed.
            if waiting[at] == 0:
                continue
            # These all reach a block that is new, so they can only equal one another.
            slots = table_size(waiting[at])
            table[:slots] = -1
            for place in range(start[at], start[at] + waiting[at]):
                node = queue[place]
                if at == top:
                    a, b = block[node - nodes], signature[low[node]]
                elif at == 0:
                    a, b = block[low[node] - nodes], high[node]
                else:
                    a, b = signature[low[node]], signature[high[node]]
                if 0 < at < top and a == b:
                    signature[node] = a
                else:
                    row = intern(table, slots, rows, count, a, b, 0)
                    count = max(count, row + 1)
                    signature[node] = row if at == top else signed + row
                if at < top:
                    is_waiting[node] = 0
                    for link in range(first_parent[node], first_parent[node + 1]):
                        _enqueue(parents[link], layer, queue, start, waiting, is_waiting)
            signed += waiting[at]
            if at < top:
                waiting[at] = 0

        changed = queue[start[top] : start[top] + waiting[top]]
        blocks, moves = _split(
            changed, nodes, signature, is_waiting, rows[:count], block, blocks, members, moved
        )
        for node in changed:
            is_waiting[node] = 0
        waiting[top] = 0
        for state in moved[:moves]:
            for link in range(first_parent[nodes + state], first_parent[nodes + state + 1]):
                _enqueue(parents[link], layer, queue, start, waiting, is_waiting)
    return True


# Columns of `members`. The first two are a state's neighbours in its block's linked list; the
# others describe the block with that row's number.
_NEXT, _PREVIOUS, _FIRST, _SIZE, _UNCHANGED, _LARGEST, _COLUMNS = range(7)
# Columns of a group: the changed states that share a block and a signature.
_BLOCK, _TARGET, _COUNT = range(3)


@kernel
def _split(
    changed: Ints,
    nodes: int,
    group_of: Ints,
    is_changed: Any,
    groups: Ints,
    block: Ints,
    blocks: int,
    members: Ints,
    moved: Ints,
) -> tuple[int, int]:
    """Give all but the largest part of each block a new number. Returns (blocks, moved states)."""
    for node in changed:
        groups[group_of[node], _COUNT] += 1
    for group in range(len(groups)):
        old = groups[group, _BLOCK]
        members[old, _UNCHANGED], members[old, _LARGEST] = members[old, _SIZE], group
    for group in range(len(groups)):
        old = groups[group, _BLOCK]
        members[old, _UNCHANGED] -= groups[group, _COUNT]
        if groups[group, _COUNT] > groups[members[old, _LARGEST], _COUNT]:
            members[old, _LARGEST] = group

    moves = 0
    for group in range(len(groups)):
        old = groups[group, _BLOCK]
        unchanged = members[old, _UNCHANGED]
        stays = members[old, _LARGEST] == group and groups[group, _COUNT] > unchanged
        groups[group, _TARGET] = old if stays else blocks
        state = members[old, _FIRST] if stays and unchanged else -1
        while state >= 0:
            following = members[state, _NEXT]
            if not is_changed[nodes + state]:
                moves = _move(state, blocks, block, members, moved, moves)
            state = following
        if unchanged or not stays:
            blocks += 1
    for node in changed:
        target = groups[group_of[node], _TARGET]
        if target != block[node - nodes]:
            moves = _move(node - nodes, target, block, members, moved, moves)
    return blocks, moves


@kernel
def _move(state: int, target: int, block: Ints, members: Ints, moved: Ints, moves: int) -> int:
    following, previous = members[state, _NEXT], members[state, _PREVIOUS]
    if following >= 0:
        members[following, _PREVIOUS] = previous
    if previous >= 0:
        members[previous, _NEXT] = following
    else:
        members[block[state], _FIRST] = following
    members[block[state], _SIZE] -= 1
    _link(members, state, target)
    block[state], moved[moves] = target, state
    return moves + 1


@kernel
def _link(members: Ints, state: int, target: int) -> None:
    first = members[target, _FIRST]
    members[state, _NEXT], members[state, _PREVIOUS] = first, -1
    if first >= 0:
        members[first, _PREVIOUS] = state
    members[target, _FIRST] = state
    members[target, _SIZE] += 1


@kernel
def _enqueue(
    node: int, layer: Ints, queue: Ints, start: Ints, waiting: Ints, is_waiting: Any
) -> None:
    if not is_waiting[node]:
        is_waiting[node] = 1
        queue[start[layer[node]] + waiting[layer[node]]] = node
        waiting[layer[node]] += 1


@kernel
def _parents(layer: Ints, low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """The links reversed: n's parents are `parents[first[n] : first[n + 1]]`."""
    first = np.zeros(len(layer) + 1, np.int32)
    for node in range(len(layer)):
        first[low[node]] += 1
        if node < len(high) and layer[node]:
            first[high[node]] += 1
    for node in range(len(layer)):
        first[node + 1] += first[node]
    parents = np.empty(first[-1], np.int32)
    for node in range(len(layer)):
        first[low[node]] -= 1
        parents[first[low[node]]] = node
        if node < len(high) and layer[node]:
            first[high[node]] -= 1
            parents[first[high[node]]] = node
    return first, parents
