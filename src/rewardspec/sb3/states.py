"""The machine states from which the buffer replays a step."""

import numpy as np

from rewardspec.arrays import Indices, Mask
from rewardspec.lazy import LazyMachine, are_terminal
from rewardspec.machine import Fired
from rewardspec.product.step import Rules


def counterfactual_states(rules: Rules) -> "_AnyLiveState | _FactorsRedrawn":
    is_lazy = isinstance(machine := rules.machine, LazyMachine)
    return _FactorsRedrawn(machine) if is_lazy else _AnyLiveState(rules)  # type: ignore[arg-type]


class _AnyLiveState:
    shape: tuple[int, ...] = ()

    def __init__(self, rules: Rules) -> None:
        self._rules, self._live = rules, np.union1d(rules.live_states, [rules.machine.initial])

    def draw(self, real: Indices) -> Indices:
        """One for each real state. Stable-Baselines3 seeds NumPy's global generator."""
        return np.random.choice(self._live, size=len(real))

    def may_pay(self, true: frozenset[str], is_last: bool) -> Mask:
        """For each reward, whether a state that may be drawn pays it on this label."""
        return np.asarray(self._rules.moves_from_all(true, is_last).paid[self._live].any(axis=0))


class _FactorsRedrawn:
    """Of twenty goals, an even draw would never leave just one to go, and so never be paid.

    So each sample has its own odds for a factor to keep its real state, take any, or be done.
    """

    def __init__(self, machine: LazyMachine) -> None:
        self._machine, stepper = machine, machine.stepper
        self.shape = stepper.sizes.shape
        live, done = [], []
        for number, own in enumerate(stepper.machines):
            states = np.arange(own.num_states)
            is_over, is_done = states == own.terminal, stepper.met[number]
            if stepper.conjunction_of[number] < 0 and stepper.can_end[number]:
                is_done = is_over
            live.append(states[~is_over] if len(states) > 1 else states)
            done.append(states[is_done] if is_done.any() else live[-1])
        self._choices = np.concatenate([*live, *done])
        self._counts = np.array([list(map(len, live)), list(map(len, done))])
        self._starts = (self._counts.cumsum() - self._counts.ravel()).reshape(2, -1)

    def draw(self, real: Indices) -> Indices:
        odds = np.random.dirichlet([0.5] * 3, len(real)).cumsum(axis=1)
        lots, places = np.random.random((2, *real.shape))
        kind, factors = (lots > odds[:, :1]).astype(int), np.arange(real.shape[1])
        drawn = self._starts[kind, factors] + (places * self._counts[kind, factors]).astype(int)
        states = self._machine.stepper.closed(
            np.where(lots > odds[:, 1:2], real, self._choices[drawn])
        )
        return np.where(are_terminal(self._machine, states)[:, None], real, states)

    def may_pay(self, true: frozenset[str], is_last: bool) -> Mask:
        stepper = self._machine.stepper
        paid = (own.advance_all(true)[1].any(axis=0) for own in stepper.machines)
        claimed = stepper.claimed_by_all([Fired(np.flatnonzero(own).tolist()) for own in paid])
        return np.isin(np.arange(len(self._machine.rewards)), list(claimed))
