"""Potentials of a machine's states (Camacho et al. 2019, section 6.1).

An automaton's graph is a deterministic decision problem as it stands, in which a leaf pays and
discounts. Algorithm 1 sweeps over everything until a tolerance is met, which takes about
1 / (1 − γ) sweeps. The same fixed point is reached here in a few passes, whatever γ is: backups
spread only from the nodes that changed, and the paths chosen so far are summed in closed form.
"""

import math
import warnings
from collections.abc import Hashable
from typing import Literal, get_args

import numpy as np

from rewardspec.arguments import discount_factor, instance_of
from rewardspec.arrays import Floats
from rewardspec.automata import Automaton, Ints
from rewardspec.automata.graph import NOWHERE, arrivals_of, moves_of
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.kernels import compiled, kernel
from rewardspec.machine import Fired, RewardMachine, feasible, with_last_step

PotentialKind = Literal["-value", "+value", "distance"]

_RULER = 1 - 1e-6
"""A discount under which a value of γⁿ tells n, for any n that a machine can have."""

_TOLERANCE = 1e-13
_PASSES = 4
"""Backups per node in one round, after which cycles are left to the closed form."""
_NEARLY_ONE = 1 - 1e-9
"""Stands in for 1 while choosing: undiscounted, to idle for ever ties with any other choice."""


def potentials(machine: RewardMachine, gamma: float, *, kind: PotentialKind = "-value") -> Floats:
    """Compute the shaping potential Φ of each state of a reward machine.

    v* is the best discounted return of an agent that may choose every label, among those that
    `exclusive` and the comparisons allow, and when to collect a reward with `pay="end"`. A reward
    that is a function counts as 0, with a warning.

    Args:
        machine: The task.
        gamma: The learner's discount.
        kind: `"-value"` is −v* (Algorithm 1) and `"+value"` is v*. `"distance"` is minus the
            fewest steps to the next positive payment, or 0 where none is left.

    Returns:
        An array with the potential of each machine state. A terminal state has 0.

    Example:
        >>> task = rs.compile("F(key & F door)", pay="once", exclusive=True)
        >>> rs.potentials(task, 0.9).tolist()
        [-0.9, -1.0, 0.0]
    """
    instance_of(machine, RewardMachine, "Potentials need a machine, such as rs.compile('F a')")
    gamma, kind = discount_factor(gamma), known_kind(kind)
    if functions := [reward.name for reward in machine.rewards if callable(reward.value)]:
        warnings.warn(
            f"The potentials count the rewards {functions} as 0, because their values are "
            "functions. Shaping stays safe, but does not lead towards them.",
            RewardWarning,
            stacklevel=2,
        )
    automaton = feasible(with_last_step(machine))
    if kind == "distance":
        potential = -_distances(machine, automaton)
    else:
        potential = _values(machine, automaton, gamma) * (1 if kind == "+value" else -1)
    return potential[: machine.num_states] + 0.0  # This turns -0.0 into 0.0.


def known_kind(kind: PotentialKind) -> PotentialKind:
    kinds = get_args(PotentialKind)
    if kind not in kinds:
        hint = did_you_mean(str(kind), kinds)
        raise SpecError(f"The kinds of potential are {list(kinds)}, not {kind!r}.{hint}")
    return kind


def _values(machine: RewardMachine, automaton: Automaton[Fired | None], gamma: float) -> Floats:
    payments = [
        math.fsum(machine.rewards[index].constant for index in fired or ())
        for fired in automaton.outputs
    ]
    values = _best_values(automaton, np.array(payments), np.full(len(payments), gamma))
    if not np.isfinite(values).all():
        raise SpecError(
            f"With gamma={gamma}, state {np.isfinite(values).argmin()} of this machine has no "
            "finite value, since its rewards can go on for ever. Use a smaller gamma, rewards "
            "that stop (pay='once', ends=True), or kind='distance'."
        )
    return values


def _distances(machine: RewardMachine, automaton: Automaton[Fired | None]) -> Floats:
    positive = {index for index, reward in enumerate(machine.rewards) if reward.constant > 0}
    pays = np.array([bool(positive.intersection(fired or ())) for fired in automaton.outputs])
    closeness = _best_values(automaton, np.where(pays, _RULER, 0.0), np.where(pays, 0.0, _RULER))
    return np.rint(np.log(np.where(closeness > 0, closeness, 1.0)) / math.log(_RULER))


def _best_values(automaton: Automaton[Hashable], payments: Floats, discounts: Floats) -> Floats:
    """The best return from each state, which is infinite where undiscounted payments never stop.

    Args:
        automaton: Its labels with the output `None` cannot be chosen.
        payments: What each of its outputs pays.
        discounts: By how much each of its outputs discounts all that follows.
    """
    size, leaves = automaton.num_nodes, automaton.leaves
    reward, discount = np.zeros(size), np.ones(size)
    reward[leaves] = payments[automaton.leaf_outputs]
    discount[leaves] = discounts[automaton.leaf_outputs]
    searching = discount.copy()
    searching[leaves] = np.minimum(discount[leaves], _NEARLY_ONE)

    moves = moves_of(automaton)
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
