"""The steps of training, each stored once with its label."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from rewardspec.agents.deep.features import Features
from rewardspec.arrays import Indices, Mask
from rewardspec.errors import LimitError, RewardWarning

MOST_LABELS = 256
_LONGEST_STRIDE, _STRIDES_IN_AN_EPISODE = 8, 20


class LabelTable:
    """Numbers the distinct labels in the order in which they are met.

    Attributes:
        truths: `[label, proposition]`.
        is_closed: Set once there is training to lose. Too many labels are then no error.
    """

    def __init__(self, names: int) -> None:
        self.truths, self.is_closed = np.zeros((0, names), bool), False
        self._numbers: dict[bytes, int] = {}

    def numbers(self, truths: Mask) -> Indices:
        known = self._numbers
        return np.array([known.get(row.tobytes()) or self._number(row) for row in truths])

    def _number(self, row: Mask) -> int:
        if (number := self._numbers.get(row.tobytes())) is not None:
            return number
        if len(self.truths) < MOST_LABELS:
            self.truths = np.vstack([self.truths, row])
            return self._numbers.setdefault(row.tobytes(), len(self.truths) - 1)
        problem = (
            f"The propositions hold in more than {MOST_LABELS} different combinations, which is "
            "the most that the universal agent tells apart."
        )
        if not self.is_closed:
            raise LimitError(f"{problem} Leave out those that no task will need.")
        warnings.warn(f"{problem} It takes each new one for the nearest.", RewardWarning, 2)
        return int((self.truths != row).sum(axis=1).argmin())


class Steps(NamedTuple):
    """Some steps, along the first axes. An observation is a list of arrays, as `Features` reads."""

    obs: list[Any]
    choices: Any
    next_obs: list[Any]
    label: Any
    terminated: Any


class StepStore:
    """A ring of observations. Each but the last of a run of steps also holds the step from it."""

    def __init__(self, features: Features, choices: int, size: int) -> None:
        self._obs = [np.zeros((size, *a.shape), a.dtype) for a in features.blank()]
        self._choices = np.zeros((size, choices), np.int32)
        self._label, self._terminated = np.zeros(size, np.int32), np.zeros(size, bool)
        self._is_step, self._written = np.zeros(size, bool), 0

    @property
    def places(self) -> Indices:
        return np.flatnonzero(self._is_step)

    @property
    def labels(self) -> Any:
        """For each of `places`."""
        return self._label[self._is_step]

    def add(self, run: Steps) -> None:
        """Steps that follow one another in an episode."""
        places = (self._written + np.arange(len(run.label) + 1)) % len(self._label)
        for stored, before, after in zip(self._obs, run.obs, run.next_obs, strict=True):
            stored[places[:-1]], stored[places[-1]] = before, after[-1]
        own = places[:-1]
        self._choices[own], self._label[own] = run.choices, run.label
        self._terminated[own], self._is_step[own] = run.terminated, True
        self._is_step[places[-1]] = False
        self._written += len(places)

    def natural_stride(self) -> int:
        """Half of a usual stay in a label, but a small part of an episode that the world ends."""
        labels = self.labels
        changes = np.flatnonzero(np.diff(labels)) + 1
        stays = np.diff(changes)[labels[changes[:-1]] != np.bincount(labels).argmax()]
        episode = len(labels) / max(self._terminated[self._is_step].sum(), 1)
        longest = min(np.median(stays) / 2 if len(stays) else 1, episode / _STRIDES_IN_AN_EPISODE)
        return int(np.clip(longest, 1, _LONGEST_STRIDE))

    def starts_of_strides(self, stride: int) -> Indices:
        """The places from which one action was held for so many steps, or until the world ended."""
        places = self.places
        is_held, is_over = np.ones(len(places), bool), self._terminated[places]
        for later in range(1, stride):
            at = (places + later) % len(self._label)
            is_same = self._is_step[at] & (self._choices[at] == self._choices[places]).all(axis=1)
            is_held &= is_over | is_same
            is_over = is_over | self._terminated[at]
        return places[is_held]

    def take_strides(self, places: Indices, stride: int) -> Steps:
        """As `take`, but `label` and `terminated` have a column for each step of the stride."""
        at = (places[:, None] + np.arange(stride)) % len(self._label)
        following = (places + stride) % len(self._label)
        return self.take(places)._replace(
            next_obs=[stored[following] for stored in self._obs],
            label=self._label[at],
            terminated=self._terminated[at],
        )

    def take(self, places: Indices) -> Steps:
        following = (places + 1) % len(self._label)
        return Steps(
            [stored[places] for stored in self._obs],
            self._choices[places],
            [stored[following] for stored in self._obs],
            self._label[places],
            self._terminated[places],
        )
