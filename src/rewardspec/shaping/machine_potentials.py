"""Potentials of a machine's states (Camacho et al. 2019, section 6.1)."""

import math
import warnings
from functools import partial
from typing import Literal, get_args

import numpy as np

from rewardspec.arguments import discount_factor, instance_of
from rewardspec.arrays import Floats
from rewardspec.automata import Automaton
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.lazy import LazyMachine
from rewardspec.machine import Fired, RewardMachine, essentials, walkable, with_last_step
from rewardspec.shaping.factors import by_factor
from rewardspec.shaping.margins import Margins
from rewardspec.shaping.values import best_values, payments_of

PotentialKind = Literal["-value", "+value", "distance", "margin"]

_RULER = 1 - 1e-6
"""A discount under which a value of γⁿ tells n, for any n that a machine can have."""


def potentials(machine: RewardMachine, gamma: float, *, kind: PotentialKind = "-value") -> Floats:
    """Compute the shaping potential Φ of each state of a reward machine.

    v* is the best discounted return of an agent that may choose every label, among those that
    `exclusive` and the comparisons allow, and when to collect a reward with `pay="end"`. A reward
    that is a function counts as 0, with a warning.

    Args:
        machine: The task.
        gamma: The learner's discount.
        kind: `"-value"` is −v* (Algorithm 1) and `"+value"` is v*. `"distance"` is minus the
            fewest steps to the next positive payment, or 0 where none is left. `"margin"` depends
            on the values of the variables too; this gives it where none of them is known.

    Returns:
        An array with the potential of each machine state. A terminal state has 0. For a lazy
        machine, a list with such an array for each factor; Φ is the sum of their entries.

    Example:
        >>> task = rs.compile("F(key & F door)", pay="once", exclusive=True)
        >>> rs.potentials(task, 0.9).tolist()
        [-0.9, -1.0, 0.0]
    """
    instance_of(machine, RewardMachine, "Potentials need a machine, such as rs.compile('F a')")
    gamma, kind = discount_factor(gamma), known_kind(kind)
    functions = [reward.name for reward in machine.rewards if callable(reward.payment)]
    # Beside a prize, a function is most often a running cost, to which margins should not lead.
    if functions and not (kind == "margin" and any(r.constant > 0 for r in machine.rewards)):
        warnings.warn(
            f"The potentials count the rewards {functions} as 0, because their values are "
            "functions. Shaping stays safe, but does not lead towards them.",
            RewardWarning,
            stacklevel=2,
        )
    if isinstance(machine, LazyMachine):
        return by_factor(machine, gamma, kind, partial(_potentials, gamma=gamma, kind=kind))  # type: ignore[return-value]
    return _potentials(essentials(machine), gamma, kind)


def _potentials(machine: RewardMachine, gamma: float, kind: PotentialKind) -> Floats:
    if kind == "margin":
        margins = Margins(machine, gamma)
        return margins.of_all(np.full(len(margins.variables), np.nan))  # type: ignore[no-any-return]
    automaton = walkable(with_last_step(machine))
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
    payments = payments_of(machine, automaton)[automaton.leaf_outputs]
    values = best_values(automaton, payments, np.full(len(payments), gamma))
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
    pays = pays[automaton.leaf_outputs]
    closeness = best_values(automaton, np.where(pays, _RULER, 0.0), np.where(pays, 0.0, _RULER))
    return np.rint(np.log(np.where(closeness > 0, closeness, 1.0)) / math.log(_RULER))
