"""Mistakes in the labels that show only as episodes run. Each is warned of once."""

import warnings
import weakref
from typing import Any

from rewardspec.errors import RewardWarning
from rewardspec.labels import Labeller
from rewardspec.machine import Machine

_MANY_EPISODES = 100
_MOST_REMEMBERED = 4096
# By the `id` of a label object, which its user keeps alive.
_LATEST_USERS: "weakref.WeakValueDictionary[int, LabelWatch]" = weakref.WeakValueDictionary()


class LabelWatch:
    """Looks at the labels of one wrapped environment.

    Attributes:
        known: Labels that have been noted already, which the caller may skip.
    """

    def __init__(self, machine: Machine, labeller: Labeller) -> None:
        self.known: set[frozenset[str]] = set()
        self._labeller, self._never_true = labeller, set(machine.propositions)
        self._groups: Any = getattr(machine, "exclusive", ())
        self._episodes, self._is_shared = 0, False

    def note(self, true: frozenset[str]) -> None:
        if len(self.known) < _MOST_REMEMBERED:
            self.known.add(true)
        self._never_true -= true
        for group in self._groups:
            if len(together := sorted(true.intersection(group))) > 1:
                self._groups = ()
                return warnings.warn(
                    f"{' and '.join(map(repr, together))} are true on one step, although the task "
                    "declares them exclusive. Rewards are right, but shaping, checks and drawings "
                    "assume that this cannot happen. Mend the labels, or the `exclusive` setting.",
                    RewardWarning,
                    stacklevel=3,
                )

    def claim(self) -> None:
        """The label objects have been reset for this environment."""
        _LATEST_USERS.update((id(label), self) for label in self._labeller.resettable)

    def check_claim(self) -> None:
        users = (_LATEST_USERS.get(id(label), self) for label in self._labeller.resettable)
        if not self._is_shared and any(user is not self for user in users):
            self._is_shared = True
            warnings.warn(
                "Another environment has reset a label object in the middle of this one's "
                "episode, so what the label remembers is mixed up. Give each environment its "
                "own: create the labels inside the function that makes the environment.",
                RewardWarning,
                stacklevel=3,
            )

    def count_episodes(self, finished: int) -> None:
        before, self._episodes = self._episodes, self._episodes + finished
        if before < _MANY_EPISODES <= self._episodes and self._never_true:
            warnings.warn(
                self._labeller.never_true_message(self._never_true, f"{self._episodes} episodes")
                + " If they are just rare, or the policy avoids them, all is well.",
                RewardWarning,
                stacklevel=3,
            )


def warn_of_missed_end() -> None:
    warnings.warn(
        "An episode was reset before it had ended, so its pay='end' reward was not paid. Put any "
        "time limit inside the machine: rs.wrap(TimeLimit(env, ...), ...), or "
        "gymnasium.make(..., max_episode_steps=...).",
        RewardWarning,
        stacklevel=3,
    )
