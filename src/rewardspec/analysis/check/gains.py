"""Walks that gain the most, undiscounted, and loops that gain without end."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardspec.analysis.traces import total
from rewardspec.arrays import Mask
from rewardspec.automata import Ints
from rewardspec.automata.graph import NOWHERE, Graph, Truths
from rewardspec.kernels import compiled, kernel
from rewardspec.machine import Fired
from rewardspec.rewards import Reward

Gains = NDArray[np.int64]

UNREACHED = -(2**63) + 1
_DIGITS = 12
_PATIENCE = 500_000
"""The nodes and steps that `shortest_walk` may try: unlike the rest, it is not linear."""


def whole_gains(
    graph: Graph, rewards: Sequence[Reward], leaves: Mask, *counted: Fired
) -> list[Gains]:
    """For each set of counted rewards, what these leaves pay, as whole numbers in one unit.

    Sums are then exact. Rounding is downward, so a loop that breaks even never seems to gain.
    """
    used, index = np.unique(graph.output[leaves], return_inverse=True)
    outputs = [graph.automaton.outputs[output] or Fired() for output in used]
    amounts = [[total(rewards[i] for i in fired & some) for fired in outputs] for some in counted]
    largest = max((abs(amount) for row in amounts for amount in row), default=Decimal())
    shift = _DIGITS - 1 - largest.adjusted()
    gains = [np.zeros(graph.size, dtype=np.int64) for _ in counted]
    for gain, row in zip(gains, amounts, strict=True):
        gain[leaves] = np.array([math.floor(amount.scaleb(shift)) for amount in row])[index]
    return gains


class BestWalks(NamedTuple):
    """The most that can be gained before each node, and the node's parent on such a walk.

    If `loop` is not empty, it lists the nodes of a loop that gains, and the rest means nothing.
    """

    before: Gains
    parent: Ints
    loop: list[int]


def best_walks(graph: Graph, moves: Ints, gains: Gains) -> BestWalks:
    """The best walks from the start that keep to `moves`, which are among the graph's."""
    search = compiled(_bellman_ford, graph.size)
    before, parent, on_loop = search(moves, graph.is_leaf, graph.component, gains, graph.start)
    loop = [] if on_loop == NOWHERE else [int(on_loop)]
    while loop and (node := parent.item(loop[-1])) != on_loop:
        loop.append(node)
    return BestWalks(before, parent, loop[::-1])


class _Prefix(NamedTuple):
    gain: int
    last: Truths
    earlier: "_Prefix | None"

    def steps(self) -> list[Truths]:
        walk, steps = self, []
        while walk.earlier:
            steps.append(walk.last)
            walk = walk.earlier
        return steps[::-1]


def shortest_walk(
    graph: Graph,
    gains: Gains,
    starts: Iterable[int],
    allows: Callable[[int, int], bool],
    is_goal: Callable[[int, int, int], bool],
) -> tuple[int, list[Truths]] | None:
    """A start state and a walk from it, shortest when the way to that state counts too.

    The walk takes only leaves that `allows(start, leaf)`, and ends when `is_goal(start, leaf,
    gain)`, which more gain must not undo. The result is `None` if the search grows too large.
    """
    starts_at = defaultdict(list)
    for start in starts:
        starts_at[graph.depth.item(start)].append(start)
    choices: dict[int, dict[int, Truths]] = {}
    best: dict[tuple[int, int], int] = {}
    walks: dict[tuple[int, int], _Prefix] = {}
    tried, length = 0, min(starts_at)
    while walks or starts_at:
        walks |= {(start, start): _Prefix(0, Truths(), None) for start in starts_at.pop(length, ())}
        longer = {}
        for (start, state), walk in walks.items():
            if tried > _PATIENCE:
                return None
            if state not in choices:
                choices[state], nodes = graph.steps_from(state)
                tried += nodes
            tried += len(choices[state])
            for leaf, true in choices[state].items():
                if not allows(start, leaf):
                    continue
                step = _Prefix(walk.gain + gains.item(leaf), true, walk)
                if is_goal(start, leaf, step.gain):
                    return start, step.steps()
                arrival = start, graph.target.item(leaf)
                if step.gain > best.get(arrival, UNREACHED):
                    best[arrival], longer[arrival] = step.gain, step
        walks, length = longer, length + 1
    return None


@kernel
def _bellman_ford(
    moves: Ints, is_leaf: Mask, component: Ints, gains: Gains, start: int
) -> tuple[Gains, Ints, int]:
    """Bellman and Ford's search, a component at a time, with Tarjan's subtree disassembly.

    When a node improves, its subtree is dropped, so that stale gains never spread. A node that
    improves on itself from within its subtree is on a loop that gains, and is returned at once.
    """
    size = len(moves)
    before = np.full(size, UNREACHED, np.int64)
    parent = np.full(size, NOWHERE, np.int32)
    queued = np.zeros(size, np.bool_)
    # The tree is a ring of its nodes in preorder. Nodes outside it have the depth 0.
    depth = np.zeros(size, np.int32)
    ahead, behind = np.full(size, start, np.int32), np.full(size, start, np.int32)
    before[start], depth[start] = 0, 1
    # Parents come after their children, so within a step the highest node goes first.
    queue: list[Any] = [(0, 0, -start)]
    while queue:
        _, step, negated = heapq.heappop(queue)
        node = -negated
        queued[node] = False
        gain = before[node] + gains[node]
        for target in moves[node]:
            if depth[node] == 0 or target == NOWHERE or gain <= before[target]:
                continue
            before[target], parent[target] = gain, node
            if depth[target] > 0:
                dropped, top = target, depth[target]
                while depth[dropped] > top or dropped == target:
                    if dropped == node:
                        return before, parent, int(target)
                    depth[dropped], dropped = 0, ahead[dropped]
                ahead[behind[target]], behind[dropped] = dropped, behind[target]
            ahead[target], behind[target] = ahead[node], node
            behind[ahead[node]] = target
            ahead[node], depth[target] = target, depth[node] + 1
            if not queued[target]:
                queued[target] = True
                later = step + int(is_leaf[node]) if component[target] == component[node] else 0
                heapq.heappush(queue, (-np.int64(component[target]), later, -np.int64(target)))
    return before, parent, NOWHERE
