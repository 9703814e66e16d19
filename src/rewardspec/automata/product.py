"""Running automata in step (Camacho et al. 2019, section 5.3)."""

import heapq
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from rewardspec.automata.align import merged_order, with_order
from rewardspec.automata.automaton import LEAF, Automaton, Ints
from rewardspec.automata.diagrams import TRUE, Diagrams
from rewardspec.automata.explore import explore
from rewardspec.automata.interning import intern, table_size
from rewardspec.automata.minimise import merge_states, minimise
from rewardspec.budget import current_limits, report_size
from rewardspec.kernels import compiled, kernel

Left = TypeVar("Left", bound=Hashable)
Right = TypeVar("Right", bound=Hashable)
Both = TypeVar("Both", bound=Hashable)


def product(
    left: Automaton[Left], right: Automaton[Right], combine: Callable[[Left, Right], Both]
) -> Automaton[Both]:
    """The minimal automaton that outputs `combine` of what two minimal automata output."""
    if left.variables != right.variables:
        larger, smaller = (left, right) if left.num_nodes >= right.num_nodes else (right, left)
        variables = merged_order(larger.variables, smaller.variables)
        left, right = with_order(left, variables), with_order(right, variables)
    return minimise(_in_step(left, right, combine, starts=1))


def product_of(
    automata: Iterable[Automaton[Both]], combine: Callable[[Both, Both], Both]
) -> Automaton[Both]:
    """The product of one or more, smallest first. `combine` must not care about order."""
    heap = [(automaton.num_nodes, tie, automaton) for tie, automaton in enumerate(automata)]
    heapq.heapify(heap)
    while len(heap) > 1:
        (_, tie, left), (_, _, right) = heapq.heappop(heap), heapq.heappop(heap)
        both = product(left, right, combine)
        heapq.heappush(heap, (both.num_nodes, tie, both))
    return heap[0][2]


def restrict(
    automaton: Automaton[Left], diagrams: Diagrams, allowed: int
) -> Automaton[Left | None]:
    """Output `None` on the labels outside a Boolean diagram. States keep their numbers."""
    if allowed == TRUE:
        return automaton
    verdict = diagrams.combine(lambda leaves: (0, leaves[0] == TRUE), (allowed,))
    judge = explore(diagrams, automaton.variables, 0, lambda _: verdict)
    states = automaton.num_states
    judged = _in_step(automaton, judge, lambda output, ok: output if ok else None, states)
    # A ruled-out label has no next state to speak of; with one for all, their nodes merge.
    if None in judged.outputs:
        judged.low[judged.leaves[judged.leaf_outputs == judged.outputs.index(None)]] = 0
    return merge_states(judged, np.arange(states, dtype=np.int32), keep=states)


def _in_step(
    left: Automaton[Any], right: Automaton[Any], combine: Callable[[Any, Any], Both], starts: int
) -> Automaton[Both]:
    """The pairs of nodes that the first `starts` left states reach with right state 0."""
    pairs = np.zeros((starts, 3), np.int32)
    pairs[:, 0], pairs[:, 1] = left.roots[:starts], right.roots[0]
    nodes = np.empty((0, 3), np.int32)
    done, count = 0, starts
    room = left.num_nodes + right.num_nodes
    while done < count:
        room = min(4 * room, max(current_limits().max_nodes, count) + 3)
        pairs, nodes = _with_room(pairs, room), _with_room(nodes, room)
        done, count = compiled(_walk, room // 4)(
            _arrays(left), _arrays(right), pairs, nodes, done, count
        )
        leaves = np.flatnonzero(nodes[:done, 0] == LEAF)
        is_root = np.zeros(count, bool)
        is_root[:starts] = is_root[nodes[leaves, 1]] = True
        report_size(int(np.count_nonzero(is_root)), count)

    level, low, high = nodes[:count].T.copy()
    low[leaves] = np.cumsum(is_root, dtype=np.int32)[low[leaves]] - 1
    width = len(right.outputs)
    codes = left.high[pairs[leaves, 0]].astype(np.int64) * width + right.high[pairs[leaves, 1]]
    met, index = np.unique(codes, return_inverse=True)
    outputs: dict[Both, int] = {}
    combined = (combine(left.outputs[code // width], right.outputs[code % width]) for code in met)
    numbers = [outputs.setdefault(output, len(outputs)) for output in combined]
    high[leaves] = np.array(numbers)[index]
    roots = np.flatnonzero(is_root).astype(np.int32)
    return Automaton(left.variables, tuple(outputs), roots, level, low, high)


def _arrays(automaton: Automaton[Any]) -> tuple[Ints, Ints, Ints, Ints]:
    # numba compiles apart for read-only arrays, so it gets those alone.
    views = [a.view() for a in (automaton.roots, automaton.level, automaton.low, automaton.high)]
    for view in views:
        view.flags.writeable = False
    return views[0], views[1], views[2], views[3]


def _with_room(rows: Ints, room: int) -> Ints:
    larger = np.empty((room, 3), np.int32)
    larger[: len(rows)] = rows
    return larger


@kernel
def _walk(
    left: tuple[Ints, Ints, Ints, Ints],
    right: tuple[Ints, Ints, Ints, Ints],
    pairs: Ints,
    nodes: Ints,
    done: int,
    count: int,
) -> tuple[int, int]:
    """Make a node of each pair in turn, until none is left or there is no room for new pairs.

    A state is known by its root, so a leaf's `low` is the pair of its next states' roots.
    """
    left_roots, left_level, left_low, left_high = left
    right_roots, right_level, right_low, right_high = right
    slots = table_size(len(pairs))
    table = np.full(slots, -1, np.int32)
    for pair in range(count):
        intern(table, slots, pairs, pair, pairs[pair, 0], pairs[pair, 1], 0)

    while done < count < len(pairs) - 1:
        u, v = pairs[done, 0], pairs[done, 1]
        level = nodes[done, 0] = min(left_level[u], right_level[v])
        for branch in range(1, 2 if level == LEAF else 3):
            if level == LEAF:
                a, b = left_roots[left_low[u]], right_roots[right_low[v]]
            else:
                a, b = u, v
                if left_level[u] == level:
                    a = left_low[u] if branch == 1 else left_high[u]
                if right_level[v] == level:
                    b = right_low[v] if branch == 1 else right_high[v]
            pair = intern(table, slots, pairs, count, a, b, 0)
            nodes[done, branch], count = pair, max(count, pair + 1)
        done += 1
    return done, count
