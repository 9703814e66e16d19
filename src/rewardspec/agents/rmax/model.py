"""What R-max knows of a world: how often each action has had each outcome. It knows no task."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.tabular.memory import grown
from rewardspec.labels import Labeller, Labels
from rewardspec.rewards import Experience

Reading = frozenset[tuple[str, bool | int | float | str | None]]
"""All that the labels said of a step, as (name, value), whether or not a task asked for it."""

OUTCOME = np.dtype(
    [
        *((name, "<i8") for name in ("state", "action", "next_state", "count", "truncations")),
        ("terminated", "?"),
    ]
)
"""As saved agents hold it. Its `state` and `next_state` are the numbers of observations."""


class WorldModel:
    """The distinct outcomes seen so far.

    Attributes:
        readings: For each outcome, its first reading.
        samples: For each outcome, its first experience. A saved model has none.
        limit: The steps after which an episode is cut.
    """

    limit = 1000  # For stored models that have none.

    def __init__(self, outcomes: NDArray[np.void], readings: list[Reading], limit: int) -> None:
        self._outcomes, self.readings, self.limit = outcomes, readings, limit
        self.samples: list[Experience] = []
        self._numbers: dict[Hashable, int] = {}
        self._labels: dict[Hashable, int] = {}
        self._distinct: dict[Reading, Reading] = {}

    @property
    def outcomes(self) -> NDArray[Any]:
        return self._outcomes[: len(self.readings)]

    def record(
        self,
        move: tuple[int, int, int],
        ending: tuple[bool, bool],
        true: frozenset[str],
        reading: Reading,
        experience: Experience,
    ) -> int:
        """Count a (obs, action, next obs) that (terminated, truncated); return its number."""
        terminated, truncated = ending
        # A noisy number would make every step a new outcome, so numbers count only through `true`.
        flags = frozenset(name for name, value in reading if value == 1)
        label = self._labels.setdefault((true, flags), len(self._labels))
        number = self._numbers.setdefault((*move, terminated, label), len(self.readings))
        if number == len(self.readings):
            if number == len(self._outcomes):
                self._outcomes = grown(self._outcomes, 2 * number + 16)
            self._outcomes[number] = (*move, 0, 0, terminated)
            self.readings.append(self._distinct.setdefault(reading, reading))
            self.samples.append(experience._replace(info=dict(experience.info)))
        self._outcomes["count"][number] += 1
        if truncated:
            self._outcomes["truncations"][number] += 1
        return number


class Reader:
    """Reads all of the labels, so that a later task can use names that today's tasks do not."""

    def __init__(self, labels: Labels, labeller: Labeller) -> None:
        self._labeller = labeller
        self._others = {
            name: function
            for name, function in (labels.items() if isinstance(labels, Mapping) else ())
            if name not in (labeller.functions or ())
        }
        self._true_in = lru_cache(4096)(lambda reading: labeller.true_in(dict(reading)))

    def __call__(self, experience: Experience) -> tuple[Reading, frozenset[str]]:
        """The reading of a step, and the tasks' propositions that it makes true."""
        labeller = self._labeller
        if labeller.functions is None:
            label = labeller.label_of(experience)
            if isinstance(label, Iterable) and not isinstance(label, Mapping | str):
                label = tuple(label)
            true = labeller.true_in(label)
            return _reading(
                label if isinstance(label, Mapping) else dict.fromkeys(label, True)
            ), true
        values = labeller.mapping_of(experience)
        for name, function in self._others.items():
            # No task needs this one yet, so its failure must not stop the training.
            values[name] = None
            with suppress(Exception):
                values[name] = function(experience)
        reading = _reading(values)
        return reading, self._true_in(reading)


def _reading(values: Mapping[Any, Any]) -> Reading:
    return frozenset((str(name), _plain(value)) for name, value in values.items())


def _plain(value: Any) -> bool | int | float | str | None:
    if getattr(value, "size", None) == 1:
        value = value.item()
    return value if isinstance(value, int | float | str) else None
