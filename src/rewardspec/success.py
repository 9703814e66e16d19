"""When an episode counts as a success."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rewardspec.machine import Fired, Machine


def goals(machine: Machine) -> Fired:
    """The rewards that a successful episode collects, once or at its end."""
    return Fired(
        index
        for index, reward in enumerate(machine.rewards)
        if reward.pay != "every"
        and (reward.constant > 0 or (reward.required and not reward.constant))
    )


def prizes(machine: Machine) -> Fired:
    """The rewards worth aiming for. A task of costs alone aims for an end that costs nothing."""
    rewards = list(enumerate(machine.rewards))
    gains = Fired(i for i, reward in rewards if callable(reward.value) or reward.value > 0)
    return gains or Fired(i for i, reward in rewards if reward.ends and reward.value == 0)


class Success:
    """Every goal has been paid, and every standing rule is kept.

    Attributes:
        goals: As `goals` gives them.
        standing: The `required` rewards that pay on every step. They must have been paid on the
            latest step that the machine took before it stopped.
        needs_payment: Whether, for want of goals, the latest step must pay something positive.
    """

    def __init__(self, machine: Machine) -> None:
        rewards = dict(enumerate(machine.rewards))
        self.goals = goals(machine)
        self.standing = Fired(
            i for i, r in rewards.items() if r.required and r.pay == "every" and r.constant >= 0
        )
        has_prize = any(r.constant > 0 for i, r in rewards.items() if i not in self.standing)
        self.needs_payment = not self.goals and (has_prize or not self.standing)
        self._wanted, self._terminal = self.goals | self.standing, machine.terminal

    def collect(self, collected: Fired, state: int, paid: Fired) -> Fired:
        """What an episode has to its credit after one more step, which began in `state`."""
        if self.standing and state != self._terminal:
            collected -= self.standing
        return collected | paid

    def holds(self, collected: Fired, latest_amounts: Iterable[float]) -> bool:
        if self.needs_payment and not any(amount > 0 for amount in latest_amounts):
            return False
        return self._wanted <= collected

    def collect_batch(self, collected: Any, state: Any, paid: Any) -> Any:
        """`collect` for rows of episodes, with masks over the rewards."""
        lapses = np.isin(np.arange(paid.shape[1]), list(self.standing))
        return collected & ~np.outer(state != self._terminal, lapses) | paid

    def holds_batch(self, collected: Any, latest_amounts: Any) -> Any:
        is_paid = (latest_amounts > 0).any(axis=1) if self.needs_payment else True
        return collected[:, sorted(self._wanted)].all(axis=1) & is_paid
