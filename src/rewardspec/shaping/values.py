"""The best return from each state of an automaton, for an agent that may choose every label.

An automaton's graph is a deterministic decision problem as it stands, in which a leaf pays and
discounts. Algorithm 1 sweeps over everything until a tolerance is met, which takes about
1 / (1 − γ) sweeps. The same fixed point is reached here in a few passes, whatever γ is: backups
spread only from the nodes that changed, and the paths chosen so far are summed in closed form.
"""

import math
from typing import Any

import numpy as np

from rewardspec.arrays import Floats
from rewardspec.automata import LEAF, Automaton, Ints
from rewardspec.automata.graph import NOWHERE, arrivals_of, moves_of
from rewardspec.kernels import compiled, kernel
from rewardspec.machine import Fired, RewardMachine

_TOLERANCE = 1e-13
_PASSES = 4
"""Backups per node in one round, after which cycles are left to the closed form."""
_NEARLY_ONE = 1 - 1e-9
"""Stands in for 1 while choosing: undiscounted, to idle for ever ties with any other choice."""


def payments_of(machine: RewardMachine, automaton: Automaton[Fired | None]) -> Floats:
    """What each output pays."""
    amounts = (
        [machine.rewards[index].constant for index in fired or ()] for fired in automaton.outputs
    )
    return np.array(list(map(math.fsum, amounts)))


def best_values(
    automaton: Automaton[Any], payments: Floats, discounts: Floats, for_each_truth: float = 1.0
) -> Floats:
    """The best return from each state, which is infinite where undiscounted payments never stop.

    Args:
        automaton: Its labels with the output `None` cannot be chosen.
        payments: What each of its leaves pays.
        discounts: By how much each of its leaves discounts all that follows.
        for_each_truth: One more discount, for each proposition that is made true.
    """
    size, leaves = automaton.num_nodes, automaton.leaves
    reward, discount = np.zeros(size), np.ones(size)
    reward[leaves], discount[leaves], moves = payments, discounts, moves_of(automaton)
    if for_each_truth != 1:
        # A discount belongs to a node, so each true branch passes through one of its own.
        tests = np.flatnonzero((automaton.level != LEAF) & (moves[:, 1] != NOWHERE))
        moves = np.concatenate([moves, moves[tests][:, [1, 1]]])
        moves[tests, 1], size = size + np.arange(len(tests)), len(moves)
        reward = np.pad(reward, (0, len(tests)))
        discount = np.pad(discount, (0, len(tests)), constant_values=for_each_truth)
    searching = discount.copy()
    searching[leaves] = np.minimum(discount[leaves], _NEARLY_ONE)

    moves = np.where(moves == NOWHERE, moves[:, ::-1], moves)  # An only move is listed twice.
    arrivals, first_parent = arrivals_of(moves)
    parents = arrivals // 2
    choice, value = moves[:, 0].copy(), np.full(size, -np.inf)
    follow, improve = compiled(_follow, _PASSES * size), compiled(_improve, _PASSES * size)
    with np.errstate(all="ignore"):
        improved = True
        while improved:
            value = np.maximum(value, follow(choice, reward, searching))
            improved = improve(moves, parents, first_parent, reward, searching, choice, value)
        return follow(choice, reward, discount)[automaton.roots]


@kernel
def _improve(
    moves: Ints,
    parents: Ints,
    first_parent: Ints,
    reward: Floats,
    discount: Floats,
    choice: Ints,
    value: Floats,
) -> bool:
    """Back up every node, then the parents of each that gains. Says whether any did."""
    size = len(value)
    queue, queued = np.arange(size), np.ones(size, dtype=np.bool_)
    head, tail, improved = 0, size, False
    while head < min(tail, _PASSES * size):
        node = queue[head % size]
        head += 1
        queued[node] = False
        best = moves[node, int(value[moves[node, 1]] > value[moves[node, 0]])]
        backup = reward[node] + discount[node] * value[best]
        if backup > value[node] + _TOLERANCE * abs(backup) + 1e-300:
            value[node], choice[node], improved = backup, best, True
            for parent in parents[first_parent[node] : first_parent[node + 1]]:
                if not queued[parent]:
                    queue[tail % size], queued[parent] = parent, True
                    tail += 1
    return improved


@kernel
def _follow(choice: Ints, reward: Floats, discount: Floats) -> Floats:
    """The exact return of following `choice` from each node. Every such path ends in a cycle."""
    size = len(choice)
    value, walk_of, path = np.zeros(size), np.full(size, -1), np.empty(size, dtype=np.int32)
    for start in range(size):
        node, length = start, 0
        while walk_of[node] < 0:
            walk_of[node], path[length] = start, node
            node, length = choice[node], length + 1
        if length and walk_of[node] == start:
            lap, shrink, pays, at = reward[node], discount[node], reward[node] != 0, choice[node]
            while at != node:
                lap, shrink = lap + shrink * reward[at], shrink * discount[at]
                pays, at = pays or reward[at] != 0, choice[at]
            value[node] = lap / (1 - shrink) if shrink < 1 else np.inf if pays else 0.0
        for index in range(length - 1, -1, -1):
            node = path[index]
            value[node] = reward[node] + discount[node] * value[choice[node]]
    return value
