"""Potentials of a machine's states (Camacho et al. 2019, section 6.1)."""

import math
import warnings
from typing import Literal, get_args

import numpy as np

from rewardspec.arguments import discount_factor
from rewardspec.arrays import Floats
from rewardspec.automata import Automaton
from rewardspec.errors import RewardWarning, SpecError, did_you_mean
from rewardspec.machine import Fired, RewardMachine, feasible
from rewardspec.shaping.best_paths import best_values

Kind = Literal["-value", "+value", "distance"]

_RULER = 1 - 1e-6
"""A discount under which a value of γⁿ tells n, for any n that a machine can have."""


def potentials(machine: RewardMachine, gamma: float, *, kind: Kind = "-value") -> Floats:
    """The potential Φ of each state of a machine, as an array. A terminal state has 0.

    v* is the best discounted return of an agent that may choose every label, among those that
    `exclusive` and the comparisons allow. A reward that is a function counts as 0, with a warning.

    Args:
        machine: The task.
        gamma: The learner's discount.
        kind: `"-value"` is −v* (Algorithm 1) and `"+value"` is v*. `"distance"` is minus the
            fewest steps to the next positive payment, or 0 where none is left.
    """
    if not isinstance(machine, RewardMachine):
        raise SpecError(f"Potentials need a machine, such as rs.compile('F a'); not {machine!r}.")
    gamma, kind = discount_factor(gamma), known_kind(kind)
    if functions := [reward.name for reward in machine.rewards if callable(reward.value)]:
        warnings.warn(
            f"The potentials count the rewards {functions} as 0, because their values are "
            "functions. Shaping stays safe, but does not lead towards them.",
            RewardWarning,
            stacklevel=2,
        )
    automaton = feasible(machine)
    # Adding 0.0 turns -0.0 into 0.0.
    if kind == "distance":
        return -_distances(machine, automaton) + 0.0
    return _values(machine, automaton, gamma) * (1 if kind == "+value" else -1) + 0.0


def known_kind(kind: Kind) -> Kind:
    kinds = get_args(Kind)
    if kind not in kinds:
        hint = did_you_mean(str(kind), kinds)
        raise SpecError(f"The kinds of potential are {list(kinds)}, not {kind!r}.{hint}")
    return kind


def _values(machine: RewardMachine, automaton: Automaton[Fired | None], gamma: float) -> Floats:
    payments = [
        math.fsum(machine.rewards[index].constant for index in fired or ())
        for fired in automaton.outputs
    ]
    values = best_values(automaton, np.array(payments), np.full(len(payments), gamma))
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
    closeness = best_values(automaton, np.where(pays, _RULER, 0.0), np.where(pays, 0.0, _RULER))
    return np.rint(np.log(np.where(closeness > 0, closeness, 1.0)) / math.log(_RULER))
