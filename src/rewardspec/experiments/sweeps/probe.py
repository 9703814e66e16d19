"""A recording of the user's problem, against which copies, workers and stored runs are checked."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle

from rewardspec.errors import SpecError
from rewardspec.experiments.fingerprint import fingerprint, objects_in
from rewardspec.experiments.problem import PASS_A_MAKER, Copy, Problem, layers_of
from rewardspec.experiments.sweeps.recording import (
    OBSERVATIONS,
    Opener,
    Recording,
    Subject,
    differing,
    is_noisy,
    is_slight,
    joined,
    record,
    unequal,
)
from rewardspec.experiments.sweeps.sources import noting_files
from rewardspec.labels import Labeller
from rewardspec.rewards import Experience

Data = dict[str, dict[str, list[str]]]
"""By argument of `rs.sweep` and attribute, its digests before and after the recorded steps.

An attribute that ends otherwise in another take, such as a counter or a timestamp, is left out.
"""

_LEAST_STEPS, _MOST_STEPS = 500, 2000
_MOST_TAKES = 10
_OPENING_STEPS = 10
_READ_THE_STEP = "Let it read e.next_obs or e.info"


@dataclass(frozen=True)
class Probe:
    """What a problem did on the recorded steps, in the process that was given it.

    Attributes:
        steps: How many real steps a take has.
        files: Those of the functions that ran.
        watchers: The functions that read the user's environment, and never changed their value.
            Their values cannot show whether they see a worker's copy.
    """

    problem: Problem
    steps: int
    recording: Recording
    data: Data
    files: frozenset[str]
    watchers: Sequence[Subject]
    has_travelled: bool = False

    @classmethod
    def of(cls, problem: Problem, training_steps: int) -> "Probe":
        """Record a problem. It is refused if copies do not act as the user's own objects do."""
        steps = min(max(training_steps // 10, _LEAST_STEPS), _MOST_STEPS)
        files: set[str] = set()
        _try_labels(problem)
        copies = _Watched(problem.copied)
        first = record(partial(copies.opened, files), steps, take=0)
        recording = joined(first, record(copies.opened, steps, take=1))
        watchers = _watchers(problem, recording, steps)
        probe = cls(problem, steps, recording, copies.data(), frozenset(files), watchers)
        if isinstance(problem.env, gym.Env):
            probe._require_faithful_copies(copies.steady_parts())
        return probe

    def changed_since(self, before: Recording) -> list[Subject]:
        """The subjects in which an earlier recording differs from this one by more than noise."""
        return self._confirmed(before, self.recording, self.problem.copied)

    def require_same_here(self) -> None:
        """In a worker, refuse code that does not act as it did in the user's own process."""
        if not self.has_travelled:
            return
        copied = self.problem.copied
        found = self._differing_in(copied, record(copied, self.steps, take=0))
        if OBSERVATIONS in found:
            if isinstance(self.problem.env, gym.Env):
                raise SpecError(
                    "The environment gives other observations in a worker than in your process. "
                    f"Use workers=1 (--workers 1), or pass {PASS_A_MAKER}."
                )
            return  # A simulation may drift on another processor, and its labels with it.
        if self.watchers:
            found += {*self.watchers} - {*_watchers(self.problem, self.recording, self.steps)}
        for _, name in found[:1]:
            _try_labels(self.problem)  # An error, such as a failed import, says more.
            raise SpecError(
                f"In a worker, {name} does not act as in your process. A worker imports your "
                "modules afresh, so a module's own environment is not the one that is stepped, and "
                f"a change to a module's variable is lost. {_READ_THE_STEP}, or use workers=1 "
                "(--workers 1)."
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"has_travelled": True}

    def _require_faithful_copies(self, parts: Mapping[str, object]) -> None:
        itself = _Watched(self.problem.itself)
        first = record(itself.opened, self.steps, take=0)
        if OBSERVATIONS in unequal(self.recording, first) and self._has_history():
            is_close = np.isclose(first[OBSERVATIONS][0], self.recording[OBSERVATIONS][0])
            found = [] if is_close[:_OPENING_STEPS].all() else [OBSERVATIONS]
        else:
            found = self._differing_in(itself.opened, first)
        lost = [name for name, value in parts.items() if itself.parts[0].get(name, value) != value]
        if lost or OBSERVATIONS in found:
            what = f"has another {lost[0]}" if lost else "gives other observations"
            raise SpecError(
                f"Each run needs a copy of the environment, but a copy {what} than yours: it lacks "
                f"a change that was made after construction. Pass {PASS_A_MAKER}, and make the "
                "change in it."
            )
        for _, name in found[:1]:
            raise SpecError(
                f"Each run steps a copy of the environment, on which {name} does not act as on "
                f"yours. It may hold on to a part of yours. {_READ_THE_STEP}, or reach that part "
                "through the environment at each call."
            )

    def _has_history(self) -> bool:
        """Whether earlier episodes shift later ones, as they do in some physics engines."""
        if is_noisy(self.recording[OBSERVATIONS]):
            return False
        with self.problem.copied() as made:
            once, twice = (record(lambda: nullcontext(made), self.steps, take=0) for _ in range(2))
        return OBSERVATIONS in unequal(once, twice)

    def _differing_in(self, opened: Opener, first: Recording) -> list[Subject]:
        if not unequal(self.recording, first):
            return []
        second = record(opened, self.steps, take=1)
        return self._confirmed(self.recording, joined(first, second), opened)

    def _confirmed(self, before: Recording, now: Recording, opened: Opener) -> list[Subject]:
        """The differences that stand, once more takes have had the chance to show rare noise."""
        # A maker may lay out each environment at random, and then real steps prove nothing.
        unsteady = 0 if isinstance(self.problem.env, gym.Env) else self.steps
        found = differing(before, now, unsteady)
        for take in range(2, _MOST_TAKES):
            if not (found and all(is_slight(before, now, subject) for subject in found)):
                break
            again = differing(before, joined(now, record(opened, self.steps, take)), unsteady)
            found = [subject for subject in found if subject in again]
        return found


class _Watched:
    """Opens a problem for takes, and notes what its objects hold."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._digests: list[list[dict[Subject, str]]] = []
        self.parts: list[dict[str, object]] = []

    @contextmanager
    def opened(self, files: set[str] | None = None) -> Iterator[Copy]:
        with noting_files(files), self._opener() as made:
            before = _digests(made)
            yield made
            self._digests.append([before, _digests(made)])
            self.parts.append(_parts(made.env))

    def data(self) -> Data:
        (before, after), (_, again) = self._digests
        data: Data = {}
        for (argument, name), digest in after.items():
            if again.get((argument, name)) == digest:
                data.setdefault(argument, {})[name] = [before.get((argument, name), digest), digest]
        return data

    def steady_parts(self) -> dict[str, object]:
        first, second = self.parts
        return {name: value for name, value in first.items() if second.get(name) == value}


def _digests(made: Copy) -> dict[Subject, str]:
    """A digest of each attribute of the environment's layers and of the objects that are called."""
    held: dict[Subject, object] = {}
    for layer in layers_of(made.env):
        kind = type(layer).__name__
        held |= {("envs", f"{kind}.{k}"): value for k, value in vars(layer).items() if k != "env"}
    functions = Labeller(made.labels, made.tasks).functions
    called: dict[Subject, object] = {("labels", "labels"): made.labels}
    if functions is not None:
        called = {("labels", name): function for name, function in functions.items()}
    for number, task in enumerate(made.tasks, 1):
        called |= {("tasks", f"{each.name} of task {number}"): each.value for each in task.rewards}
    for (argument, name), function in called.items():
        if not inspect.isfunction(function):
            held[argument, name] = function
            attributes = getattr(getattr(function, "__self__", function), "__dict__", {})
            held |= {(argument, f"{name}.{k}"): value for k, value in attributes.items()}
    return {subject: fingerprint(value) for subject, value in held.items()}


def _parts(env: gym.Env[Any, Any]) -> dict[str, object]:
    """The numbers and text in the attributes of `EzPickle` objects, which copies may rebuild."""
    return {
        f"{name}.{field}": value
        for rebuilt in objects_in(env)
        if isinstance(rebuilt, EzPickle)
        for name, part in vars(rebuilt).items()
        for field, value in getattr(part, "__dict__", {}).items()
        if isinstance(value, str | int | float)
    }


def _watchers(problem: Problem, recording: Recording, steps: int) -> list[Subject]:
    """The constant subjects that fail once the user's own environment is emptied."""
    constant = [subject for subject, takes in recording.items() if np.ptp(takes) == 0]
    if not (constant and isinstance(problem.env, gym.Env)):
        return []
    try:
        blind = record(partial(problem.copied, blind=True), steps, take=0)
    except (AttributeError, SpecError):  # Not even a reset or a step does without it.
        return constant
    return [subject for subject in unequal(recording, blind) if subject in constant]


def _try_labels(problem: Problem) -> None:
    """Label one step here, where an error still knows the file that the function is in."""
    with problem.copied() as (env, tasks, labels):
        labeller = Labeller(labels, tasks)
        obs, _ = env.reset(seed=0)
        labeller.reset()
        env.action_space.seed(0)
        action = env.action_space.sample()
        next_obs, _, _, _, info = env.step(action)
        labeller(Experience(obs, action, next_obs, info))
