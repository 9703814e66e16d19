"""A goal that never ends: its discounts, and what becomes of it when an episode does end."""

from typing import Any, NamedTuple

import numpy as np

from rewardspec.arrays import Floats, Indices, Mask
from rewardspec.automata.buchi import GUESS
from rewardspec.errors import SpecError
from rewardspec.machine import Fired, Machine

# Beyond these, rounding would decide whether it pays to wait.
_HIGHEST_GAMMA, _LEAST_LOSS_ON_A_STEP = 1 - 1e-6, 1e-10


class Repeats:
    """An environment that ends an episode is taken to repeat its last label for ever."""

    def __init__(self, machine: Machine, laps: Fired) -> None:
        self._machine, self._laps = machine, sorted(laps)
        self._known: dict[frozenset[str], Any] = {}

    def accepted(self, true: frozenset[str]) -> Mask:
        """For each state, whether the laps would then go on, with a guess at the best time."""
        true -= {GUESS}
        if true not in self._known:
            following, paid = self._machine.advance_all(true)
            is_paid, far = _sooner_or_later(following, paid[:, self._laps])
            after_guess = is_paid[far][self._machine.advance_all(true | {GUESS})[0]]
            self._known[true] = _sooner_or_later(following, after_guess)[0].all(axis=1)
        return np.asarray(self._known[true])


def _sooner_or_later(following: Indices, holds: Mask) -> tuple[Mask, Indices]:
    """Whether something holds anywhere on the way from each state, and a state of its cycle."""
    for _ in range(len(following).bit_length()):
        holds, following = holds | holds[following], following[following]
    return holds, following


class LapDiscount(NamedTuple):
    """The discounts under which the best policy is the one most likely to satisfy the formula.

    With one discount, a risky way to quick laps would beat a safe way to slow ones. So only a lap
    is discounted by γ, and any other step by 1 − (1 − γ)², which is just enough to make dithering
    lose (Bozkurt et al. 2020). Laps without end are then worth about `forever` at any pace.
    """

    lap: float
    step: float
    forever: float
    repeats: Repeats

    @classmethod
    def of(cls, machine: Machine, gamma: float, env_reward: float = 0.0) -> "LapDiscount | None":
        """`None` unless the laps of one goal are all that is paid."""
        paying = [reward for reward in machine.rewards if reward.payment]
        if env_reward or len(paying) != 1 or not paying[0].laps or paying[0].constant <= 0:
            return None
        if gamma > _HIGHEST_GAMMA:
            raise SpecError(
                f"For a goal that never ends, gamma is the discount of a lap, and at most "
                f"{_HIGHEST_GAMMA:g}; not {gamma:.9g}. rs.satisfaction needs no discount."
            )
        repeats = Repeats(machine, Fired([machine.rewards.index(paying[0])]))
        step = 1 - max((1 - gamma) ** 2, _LEAST_LOSS_ON_A_STEP)
        return cls(gamma, step, paying[0].constant / (1 - gamma), repeats)

    def of_steps(self, earned: Floats) -> Floats:
        """The discount of all that follows each step, given what it earned."""
        return np.where(earned > 0, self.lap, self.step)

    def after_the_end(self, true: frozenset[str]) -> Floats:
        """What each state is worth, once the environment has ended on this label."""
        return np.where(self.repeats.accepted(true), self.forever, 0.0)
