"""Running automata in step (Camacho et al. 2019, section 5.3)."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import reduce
from math import prod
from typing import Any, TypeVar

import numpy as np

from rewardspec.automata.align import merged_order, with_order
from rewardspec.automata.automaton import LEAF, Automaton
from rewardspec.automata.diagrams import TRUE, Diagrams
from rewardspec.automata.explore import explore
from rewardspec.automata.interning import add, find, intern, slot_of, table
from rewardspec.automata.minimise import merge_states, minimise
from rewardspec.budget import current_limits, report_size
from rewardspec.kernels import Cells, Given, Rows, in_place, kernel

Left = TypeVar("Left", bound=Hashable)
Right = TypeVar("Right", bound=Hashable)
Both = TypeVar("Both", bound=Hashable)

# A table is laid out for a product so many times its factors, and has room for so many times that.
_GROWTH, _SLACK = 3, 8


def product(
    left: Automaton[Left], right: Automaton[Right], combine: Callable[[Left, Right], Both]
) -> Automaton[Both]:
    """The minimal automaton that outputs `combine` of what two minimal automata output."""
    if left.variables != right.variables:
        larger, smaller = (left, right) if left.num_nodes >= right.num_nodes else (right, left)
        variables = merged_order(larger.variables, smaller.variables)
        left, right = with_order(left, variables), with_order(right, variables)
    return minimise(_in_step(left, right, combine, starts=1), is_ordered=True)


def product_of(
    automata: Iterable[Automaton[Both]], combine: Callable[[Both, Both], Both]
) -> Automaton[Both]:
    """The product of one or more. `combine` must not care about order.

    Those that share variables constrain one another, so they meet early, which keeps products
    small. Each waits until its successors have grown to its size, so few products are large.
    """
    waiting: list[Automaton[Both]] = []
    for latest in _by_overlap(list(automata)):
        while waiting and waiting[-1].num_nodes <= latest.num_nodes:
            latest = product(waiting.pop(), latest, combine)
        waiting.append(latest)
    return reduce(lambda later, earlier: product(earlier, later, combine), reversed(waiting))


def _by_overlap(automata: list[Automaton[Both]]) -> Iterator[Automaton[Both]]:
    """Each time, the one with the fewest new variables, less those that it shares."""
    if len(automata) < 3:
        yield from automata
        return
    tested = [[a.variables[level] for level in set(a.level.tolist()) - {LEAF}] for a in automata]
    users = defaultdict(list)
    for index, names in enumerate(tested):
        for name in names:
            users[name].append(index)
    novelty = {index: len(names) for index, names in enumerate(tested)}
    heap = sorted((new, automata[index].num_states, index) for index, new in novelty.items())
    while novelty:
        *_, index = heapq.heappop(heap)
        if novelty.pop(index, None) is not None:
            yield automata[index]
            for other in (user for name in tested[index] for user in users.pop(name, ())):
                if other in novelty:
                    novelty[other] -= 2
                    heapq.heappush(heap, (novelty[other], automata[other].num_states, other))


def restrict(
    automaton: Automaton[Left], diagrams: Diagrams, allowed: int
) -> Automaton[Left | None]:
    """Output `None` on the labels outside a Boolean diagram. States keep their numbers."""
    if allowed == TRUE:
        return automaton
    verdict = diagrams.combine(lambda leaves: (leaves[0] == TRUE,) * 2, (allowed,))
    ruled_out = diagrams.leaf((False, False))
    judge = explore(diagrams, automaton.variables, True, lambda ok: verdict if ok else ruled_out)
    states = automaton.num_states
    judged = _in_step(automaton, judge, lambda output, ok: output if ok else None, states)
    # A ruled-out label has no next state to speak of; with one for all, their nodes merge.
    if None in judged.outputs:
        judged.low[judged.leaves[judged.leaf_outputs == judged.outputs.index(None)]] = 0
    return merge_states(judged, np.arange(judged.num_states, dtype=np.int32), keep=states)


def _in_step(
    left: Automaton[Any], right: Automaton[Any], combine: Callable[[Any, Any], Both], starts: int
) -> Automaton[Both]:
    """The pairs of nodes that the first `starts` left states reach with right state 0."""
    limits = current_limits()
    traps = (
        _deciding_trap(left, lambda mine: (combine(mine, other) for other in right.outputs)),
        _deciding_trap(right, lambda mine: (combine(other, mine) for other in left.outputs)),
    )
    given = (*left.arrays, *right.arrays, *traps, starts)
    path = np.empty((len(left.variables) + 2, 4), np.int32)
    sizes, kinds = (left.num_nodes, right.num_nodes), len(left.outputs) * len(right.outputs)
    expected = min(_GROWTH * sum(sizes), prod(sizes))
    while True:
        room = min(_SLACK * expected, limits.max_nodes + 1)
        most = max(min(room + starts, limits.max_states), starts) + 1
        expected = min(expected, room)
        roots, nodes = np.empty(most, np.int32), np.empty((3, room), np.int32)
        tables = *table(expected, room), *table(min(expected // 4, most), most)
        heads, met = table(min(expected, kinds), min(room, kinds))
        walk = in_place(_walk, expected // _GROWTH)
        states, size, used = walk(*given, roots, nodes, path, *tables, heads, met)
        report_size(states, size)
        if size < room:
            break
        expected = _SLACK * room // 2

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
    roots: Cells,
    made_nodes: Rows,
    path: Rows,
    node_heads: Cells,
    node_pairs: Rows,
    state_heads: Cells,
    state_pairs: Rows,
    output_heads: Cells,
    output_pairs: Rows,
) -> tuple[int, int, int]:
    """Make a node of each pair of nodes, children first, until `roots` or `made_nodes` is full.

    A pair of nodes, states or outputs is numbered by its row, less 1. Returns how many there are.
    """
    # Beside a trap the other side no longer matters, so one of its leaves stands for all of it.
    left_leaf = right_leaf = 0
    while left_level[left_leaf] != LEAF:
        left_leaf += 1
    while right_level[right_leaf] != LEAF:
        right_leaf += 1
    for state in range(starts):
        intern(state_heads, state_pairs, state + 1, state, 0, 0)
    state, states, nodes, outputs = 0, starts, 0, 0
    while state < states:
        u, v = left_roots[state_pairs[state + 1, 0]], right_roots[state_pairs[state + 1, 1]]
        depth = made = 0
        while not made:
            if u == left_trap:
                v = right_leaf
            elif v == right_trap:
                u = left_leaf
            slot = slot_of(len(node_heads), u, v, 0)
            made = find(node_heads, node_pairs, slot, u, v, 0)
            top = LEAF if made else min(left_level[u], right_level[v])
            if top != LEAF:
                path[depth, 0], path[depth, 1], path[depth, 2], path[depth, 3] = u, v, top, 0
                depth += 1
                u = left_low[u] if left_level[u] == top else u
                v = right_low[v] if right_level[v] == top else v
                continue
            a = b = 0
            if not made:
                a = intern(state_heads, state_pairs, states + 1, left_low[u], right_low[v], 0)
                b = intern(output_heads, output_pairs, outputs + 1, left_high[u], right_high[v], 0)
                states, outputs = max(states, a), max(outputs, b)
            # Make the leaf, and each node above that has only waited for its high child.
            while not made or (depth and path[depth - 1, 3]):
                if made:
                    depth -= 1
                    u, v, top, a, b = (
                        path[depth, 0],
                        path[depth, 1],
                        path[depth, 2],
                        path[depth, 3],
                        made,
                    )
                    slot = slot_of(len(node_heads), u, v, 0)
                made_nodes[0, nodes], made_nodes[1, nodes], made_nodes[2, nodes] = top, a - 1, b - 1
                made = nodes = nodes + 1
                add(node_heads, node_pairs, slot, made, u, v, 0)
                if nodes == made_nodes.shape[1] or states == len(roots):
                    return states, nodes, outputs
            if depth:
                u, v, top = path[depth - 1, 0], path[depth - 1, 1], path[depth - 1, 2]
                u = left_high[u] if left_level[u] == top else u
                v = right_high[v] if right_level[v] == top else v
                path[depth - 1, 3], made = made, 0
        roots[state] = made - 1
        state += 1
    return states, nodes, outputs
