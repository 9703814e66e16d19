"""What `rs.train` hands to a learner, and the checks on a learner's settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from rewardspec.errors import SpecError, did_you_mean
from rewardspec.labels import Labeller, Labels
from rewardspec.machine import RewardMachine
from rewardspec.shaping import Shaping

_PROGRESS_REPORTS = 100


@dataclass(frozen=True)
class Lesson:
    """The checked arguments of `rs.train`, and what the learner notes while it runs.

    Attributes:
        seen: The learner adds each proposition that is true on a training step.
        tests: For each greedy test, the steps before it and the return on each task.
    """

    env: gym.Env[Any, Any]
    tasks: tuple[RewardMachine, ...]
    labels: Labels
    labeller: Labeller
    method: str
    steps: int
    gamma: float
    shaping: Shaping | None
    seed: int
    evaluate_every: int | None
    progress: Callable[[int, int], None] | None
    seen: set[str] = field(default_factory=set)
    tests: dict[int, Sequence[float]] = field(default_factory=dict)

    def stretches(self, test: Callable[[int], Sequence[float]]) -> Iterator[int]:
        """The numbers of steps to take in turn. Between them come tests and progress reports.

        `test` is given the steps taken so far, and returns the greedy return on each task.
        """
        every = self.evaluate_every or self.steps
        longest = min(-(-self.steps // _PROGRESS_REPORTS), 1_000_000)
        done = 0
        while done < self.steps:
            stretch = min(longest, every - done % every, self.steps - done)
            yield stretch
            done += stretch
            if self.evaluate_every and (done % every == 0 or done == self.steps):
                self.tests[done] = test(done)
            if self.progress:
                self.progress(done, self.steps)


def require_known(given: Mapping[str, Any], known: Iterable[str], method: str) -> None:
    """Refuse a setting that a method does not have."""
    known = sorted(known)
    for name in given:
        if name not in known:
            hint = did_you_mean(name, [*known, "steps", "gamma", "shaping", "evaluate_every"])
            raise SpecError(
                f"The method {method!r} has no setting {name!r}.{hint} "
                f"Its settings are {', '.join(known)}."
            )
