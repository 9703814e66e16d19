"""The walk of two automata in step, through pairs of their nodes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import prod
from typing import Any, TypeVar

import numpy as np

from rewardspec.automata.automaton import LEAF, Automaton
from rewardspec.automata.interning import add, find, intern, slot_of, table
from rewardspec.budget import current_limits, report_size
from rewardspec.kernels import Cells, Given, Rows, in_place, kernel

Both = TypeVar("Both", bound=Hashable)

# A table is laid out for a product so many times its factors, and has room for so many times that.
_GROWTH = _SLACK = 8
# A row of the path is a pair of nodes, its level, and its low child once that has been made.
_LEFT, _RIGHT, _LEVEL, _LOW = range(4)


def in_step(
    left: Automaton[Any],
    right: Automaton[Any],
    combine: Callable[[Any, Any], Both],
    starts: int = 1,
    optional: Sequence[bool] = (),
) -> Automaton[Both]:
    """The pairs of nodes that the first `starts` left states reach with right state 0.

    Both have one order of variables. At each level that is `optional`, the right one takes the
    variable as false unless the left one tests it. Children precede their parents in the result.
    """
    limits = current_limits()
    traps = (
        _deciding_trap(left, lambda mine: (combine(mine, other) for other in right.outputs)),
        _deciding_trap(right, lambda mine: (combine(other, mine) for other in left.outputs)),
    )
    given = (*left.arrays, *right.arrays, *traps, starts, np.array(optional, np.int32))
    path = np.empty((len(left.variables) + 2, 4), np.int32)
    sizes, kinds = (left.num_nodes, right.num_nodes), len(left.outputs) * len(right.outputs)
    ceiling = min(prod(sizes), limits.max_nodes) + 1
    expected, likely = _GROWTH * sum(sizes), max(sizes)
    # To start again with more room costs little, and spares the kernel from growing its arrays.
    while True:
        # Near the limit, a try that failed would double the wait for a refusal.
        room = ceiling if 4 * _SLACK * expected > ceiling else _SLACK * expected
        most = max(min(room + starts, limits.max_states), starts) + 1
        expected = min(max(expected, room // _SLACK), room)
        roots, nodes = np.empty(most, np.int32), np.empty((3, room), np.int32)
        tables = *table(expected, room), *table(min(expected // 4, most), most)
        heads, met = table(min(expected, kinds), min(room, kinds))
        walk = in_place(_walk, likely)
        states, size, used = walk(*given, roots, nodes, path, *tables, heads, met)
        report_size(states, size)
        if size < room:
            break
        expected = likely = _SLACK * room // 2

    outputs: dict[Both, int] = {}
    pairs = met[1 : used + 1, :2].tolist()
    combined = [combine(left.outputs[one], right.outputs[other]) for one, other in pairs]
    numbers = [outputs.setdefault(output, len(outputs)) for output in combined]
    level, low, high = nodes[0, :size], nodes[1, :size], nodes[2, :size]
    if len(outputs) < used:
        leaves = (level == LEAF).nonzero()
        high[leaves] = np.array(numbers, np.int32).take(high[leaves])
    return Automaton(left.variables, tuple(outputs), roots[:states], level, low, high)


def _deciding_trap(automaton: Automaton[Any], results: Callable[[Any], Iterable[Any]]) -> int:
    """A leaf after which the product's outputs are settled, as by `false` in an `and`; or -1."""
    roots, level, low, _ = automaton.arrays
    for state in (low[roots] == np.arange(len(roots))).nonzero()[0].tolist():
        if level[leaf := roots.item(state)] == LEAF:
            first = next(outputs := iter(results(automaton.edge(leaf)[1])))
            if all(output == first for output in outputs):
                return leaf
    return -1


@kernel
def _walk(
    left_roots: Given,
    left_level: Given,
    left_low: Given,
    left_high: Given,
    right_roots: Given,
    right_level: Given,
    right_low: Given,
    right_high: Given,
    left_trap: int,
    right_trap: int,
    starts: int,
    optional: Given,
    roots: Cells,
    nodes: Rows,
    path: Rows,
    node_heads: Cells,
    node_pairs: Rows,
    state_heads: Cells,
    state_pairs: Rows,
    output_heads: Cells,
    output_pairs: Rows,
) -> tuple[int, int, int]:
    """Make a node of each pair of nodes, depth first, until `roots` or `nodes` is full.

    A pair of states, nodes or outputs is numbered by its row, less 1. Returns how many there are.
    """
    # Beside a trap the other side no longer matters, so one of its leaves stands for all of it.
    left_leaf = right_leaf = 0
    while left_level[left_leaf] != LEAF:
        left_leaf += 1
    while right_level[right_leaf] != LEAF:
        right_leaf += 1
    for state in range(starts):
        intern(state_heads, state_pairs, state + 1, state, 0, 0)

    state, states, size, outputs = 0, starts, 0, 0
    while state < states:
        u, v = left_roots[state_pairs[state + 1, 0]], right_roots[state_pairs[state + 1, 1]]
        depth = made = 0
        while not made:
            while len(optional) and right_level[v] < left_level[u] and optional[right_level[v]]:
                v = right_low[v]
            if u == left_trap:
                v = right_leaf
            elif v == right_trap:
                u = left_leaf
            made = find(node_heads, node_pairs, slot_of(len(node_heads), u, v, 0), u, v, 0)
            top = LEAF if made else min(left_level[u], right_level[v])
            if top != LEAF:
                path[depth, _LEFT], path[depth, _RIGHT] = u, v
                path[depth, _LEVEL], path[depth, _LOW] = top, 0
                depth += 1
                u = left_low[u] if left_level[u] == top else u
                v = right_low[v] if right_level[v] == top else v
                continue

            # Make a new leaf, and then each node above that has waited only for its high child.
            while not made or (depth and path[depth - 1, _LOW]):
                if made:
                    depth -= 1
                    u, v, top = path[depth, _LEFT], path[depth, _RIGHT], path[depth, _LEVEL]
                    a, b = path[depth, _LOW], made
                else:
                    a = intern(state_heads, state_pairs, states + 1, left_low[u], right_low[v], 0)
                    b = intern(
                        output_heads, output_pairs, outputs + 1, left_high[u], right_high[v], 0
                    )
                    states, outputs = max(states, a), max(outputs, b)
                nodes[0, size], nodes[1, size], nodes[2, size] = top, a - 1, b - 1
                made = size = size + 1
                add(node_heads, node_pairs, slot_of(len(node_heads), u, v, 0), made, u, v, 0)
                if size == nodes.shape[1] or states == len(roots):
                    return states, size, outputs
            if depth:
                u, v, top = path[depth - 1, _LEFT], path[depth - 1, _RIGHT], path[depth - 1, _LEVEL]
                u = left_high[u] if left_level[u] == top else u
                v = right_high[v] if right_level[v] == top else v
                path[depth - 1, _LOW], made = made, 0
        roots[state] = made - 1
        state += 1
    return states, size, outputs
