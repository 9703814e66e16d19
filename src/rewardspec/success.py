"""When an episode counts as a success."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from rewardspec.laps import Repeats
from rewardspec.lazy import LazyMachine, are_terminal
from rewardspec.machine import Fired, Machine, payable
from rewardspec.rewards import Reward


def goals(machine: Machine) -> Fired:
    """The rewards that a successful episode collects, all of them."""
    return _aims(machine)[0]


def prizes(machine: Machine) -> Fired:
    """The rewards worth aiming for. A task of costs alone aims for an end that costs nothing."""
    return _where(machine, _may_gain) or _where(machine, lambda r: r.ends and r.value == 0)


class Success:
    """Every goal has been paid, and one of the choices, and every standing rule is kept.

    Attributes:
        goals: As `goals` gives them.
        choices: Rewards of which one is enough. A function value counts if it came to more than 0.
        standing: The `required` rewards that pay on every step. They must have been paid on the
            latest step that the machine took before it stopped.
        laps: For want of goals and choices, the goals that never end. Each must have had a lap, and
            be able to have more. If the environment has ended, its last label decides.
        needs_payment: Whether, for want of goals and choices, the latest step must pay something
            positive.
        needs_finish: Whether that step must also stop the machine.
        is_possible: Whether any rewards could meet all this. In a task of costs alone, none may.
    """

    def __init__(self, machine: Machine) -> None:
        self.goals, self.choices = _aims(machine)
        has_aims, laps = self.goals or self.choices, _where(machine, lambda r: r.laps)
        wanted = prizes(machine) or _where(machine, lambda r: r.value == 0)
        self.laps = Fired() if has_aims else laps & wanted
        self.standing = _where(machine, lambda r: _is_demanded(r) and not _is_one_time(r)) - laps
        has_prize = bool(_where(machine, lambda r: r.constant > 0) - self.standing)
        self.needs_payment = not (has_aims or self.laps) and (has_prize or not self.standing)
        if self.laps:
            self._repeats = Repeats(machine, self.laps)
            self._can_lap: Any = payable(machine)[:, sorted(self.laps)].all(axis=1)  # type: ignore[arg-type]
        self.needs_finish = self.needs_payment and _is_finished_by_hand(machine)
        self.is_possible = not self.needs_payment or bool(prizes(machine))
        self._wanted, self._terminal = self.goals | self.standing, machine.terminal
        self._are_terminal = partial(are_terminal, machine)
        rewards = ((index, machine.rewards[index]) for index in self.choices)
        self._unsigned = {index: reward.name for index, reward in rewards if callable(reward.value)}

    def collect(
        self, collected: Fired, state: int, paid: Fired, amounts: Mapping[str, float]
    ) -> Fired:
        """What an episode has to its credit after one more step, which began in `state`."""
        if self.standing and state != self._terminal:
            collected -= self.standing
        if self._unsigned:
            paid -= {i for i, name in self._unsigned.items() if amounts.get(name, 0) <= 0}
        return collected if paid <= collected else collected | paid

    def holds(
        self,
        collected: Fired,
        state: int,
        amounts: Mapping[str, float],
        final: frozenset[str] | None = None,
    ) -> bool:
        """Whether an episode is a success, after a step that led to `state` and paid `amounts`.

        `final` is that step's label, if the environment ended the episode there.
        """
        if not self._wanted <= collected:
            return False
        if self.laps and final is not None:
            return bool(self._repeats.accepted(final)[state])
        if self.laps:
            return self.laps <= collected and bool(self._can_lap[state])
        if self.needs_payment:
            is_paid = any(amount > 0 for amount in amounts.values())
            return is_paid and (state == self._terminal or not self.needs_finish)
        return not self.choices or not self.choices.isdisjoint(collected)

    def collect_batch(self, collected: Any, state: Any, paid: Any, amounts: Any) -> Any:
        """`collect` for rows of episodes, with the rewards along the second axis."""
        rewards = np.arange(paid.shape[1])
        lapses, unsigned = (np.isin(rewards, list(r)) for r in (self.standing, self._unsigned))
        counts = paid & ((amounts > 0) | ~unsigned)
        return collected & ~np.outer(~self._are_terminal(state), lapses) | counts

    def holds_batch(
        self, collected: Any, state: Any, amounts: Any, finals: Mapping[int, frozenset[str]]
    ) -> Any:
        """`holds` for rows of episodes. `finals` has the rows that the environment has ended."""
        holds = collected[:, sorted(self._wanted)].all(axis=1)
        if self.laps:
            goes_on = collected[:, sorted(self.laps)].all(axis=1) & self._can_lap[state]
            for row, final in finals.items():
                goes_on[row] = self._repeats.accepted(final)[state[row]]
            holds &= goes_on
        if self.needs_payment:
            holds &= (amounts > 0).any(axis=1) & (
                self._are_terminal(state) | (not self.needs_finish)
            )
        return holds & collected[:, sorted(self.choices)].any(axis=1) if self.choices else holds


def _aims(machine: Machine) -> tuple[Fired, Fired]:
    """The goals and the choices."""
    one_time, ending = _where(machine, _is_one_time), _where(machine, lambda r: r.ends)
    demanded = one_time & _where(machine, _is_demanded)
    if demanded & ending:
        return demanded, Fired()  # Its author has said what finishes the task. The rest is a bonus.
    positive = one_time & _where(machine, lambda r: r.constant > 0)
    if positive or demanded:
        # The first of several that end the task rules out the others.
        rivals = positive & ending if len(positive & ending) > 1 else Fired()
        return (positive - rivals) | demanded, rivals
    return Fired(), one_time & prizes(machine)


def _is_finished_by_hand(machine: Any) -> bool:
    """Whether its prizes are on edges, and one of those leads to the terminal state."""
    gains = _where(machine, _may_gain)
    if any(machine.rewards[index].language for index in gains) or not hasattr(machine, "core"):
        return False
    if isinstance(machine, LazyMachine):
        stops_all = all(machine.stepper.can_end) or any(
            machine.rewards[index].ends for index in gains
        )
        return stops_all and any(map(_is_finished_by_hand, machine.factors))
    automaton = machine.core
    outputs = np.unique(automaton.leaf_outputs[automaton.leaf_targets == machine.terminal])
    return any(gains & automaton.outputs[output] for output in outputs)


def _is_one_time(reward: Reward) -> bool:
    return reward.pay != "every" or reward.ends


def _is_demanded(reward: Reward) -> bool:
    return reward.required and reward.constant >= 0


def _may_gain(reward: Reward) -> bool:
    return callable(reward.value) or reward.value > 0


def _where(machine: Machine, test: Callable[[Reward], bool]) -> Fired:
    """A cost has no say in success."""
    return Fired(i for i, reward in enumerate(machine.rewards) if not reward.cost and test(reward))
