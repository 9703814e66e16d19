"""Where each episode's task comes from."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rewardspec.analysis.check import check
from rewardspec.arguments import function_of, instance_of
from rewardspec.errors import LimitError, RewardWarning
from rewardspec.labels import Labels
from rewardspec.lazy import require_whole
from rewardspec.machine import RewardMachine
from rewardspec.product.guess import refuse_guess
from rewardspec.product.outlook import Outlook
from rewardspec.product.step import Rules
from rewardspec.rewards import Reward
from rewardspec.samplers import Sampler
from rewardspec.shaping import Shaping
from rewardspec.spec import compile
from rewardspec.tasks import Tasks, drawn_by, listed_tasks, require_within
from rewardspec.wrappers.many.names import shared_propositions

_CHECKED = 10  # A check costs more than a short episode, and a family's tasks have like faults.
_KEPT = 64  # Besides those of a list.


class Task(NamedTuple):
    """A machine, ready for an episode."""

    machine: RewardMachine
    rules: Rules
    outlook: Outlook


class Vocabulary(NamedTuple):
    """Stands for all the tasks, to the labels and to the warnings about them."""

    propositions: tuple[str, ...]
    rewards: tuple[Reward, ...]
    exclusive: tuple[tuple[str, ...], ...]


class TaskSupply:
    """Draws tasks, and keeps the latest ones ready.

    Attributes:
        blank: A task that pays nothing, to stand in until the first reset.
    """

    def __init__(
        self,
        env: Any,
        tasks: Tasks | RewardMachine,
        labels: Labels,
        propositions: Iterable[str] | None,
        shaping: Shaping | None,
        env_reward: float,
        terminate: bool,
    ) -> None:
        self._settings = shaping, env_reward, terminate
        self._function = tasks if callable(tasks) else None
        self._listed = []
        if self._function is None:
            self._listed = listed_tasks([tasks] if isinstance(tasks, RewardMachine) else tasks)
        else:
            function_of(self._function, "What draws the tasks", "rng")
        for machine in self._listed:
            refuse_guess(machine, "An environment with many tasks")
        names = shared_propositions(env, self._listed, self._function, labels, propositions)
        groups = {group for machine in self._listed for group in machine.exclusive}
        if isinstance(tasks, Sampler) and tasks.exclusive:
            groups.add(tasks.propositions)
        rewards = tuple(reward for machine in self._listed for reward in machine.rewards)
        self.vocabulary = Vocabulary(names, rewards, tuple(sorted(groups)))
        self.blank = self._prepared(compile("false"))
        self._ready: dict[RewardMachine, Task] = {}
        # A random formula often has a part that another implies, which is nobody's mistake.
        self._checked, self._reported = 0, {"unused-proposition"} if self._function else set()
        for machine in self._listed[:_CHECKED]:
            self.task(machine)

    def draw(self, random: np.random.Generator) -> RewardMachine:
        if self._function is None:
            return self._listed[random.integers(len(self._listed))]
        return drawn_by(self._function, random)

    def task(self, machine: RewardMachine) -> Task:
        """The machine, made ready. The one that was used longest ago is forgotten."""
        instance_of(machine, RewardMachine, "options['task'] is a machine, as from rs.compile")
        if (task := self._ready.pop(machine, None)) is None:
            require_whole(machine, "An environment with many tasks")
            require_within(machine, self.vocabulary.propositions)
            refuse_guess(machine, "An environment with many tasks")
            task = self._prepared(machine)
            if self._checked < _CHECKED:
                self._check(machine)
        self._ready[machine] = task
        if len(self._ready) > _KEPT + len(self._listed):
            del self._ready[next(iter(self._ready))]
        return task._replace(machine=machine)

    def _check(self, machine: RewardMachine) -> None:
        """Warn of each kind of finding once, for all the tasks."""
        self._checked += 1
        shaping, env_reward, terminate = self._settings
        with suppress(LimitError):
            for finding in check(machine, shaping, env_reward=env_reward):
                matters = terminate or finding.code != "failure-goes-on"
                if matters and finding.code not in self._reported:
                    self._reported.add(finding.code)
                    task = " + ".join(reward.text or reward.name for reward in machine.rewards)
                    warnings.warn(
                        f"{finding}\n  This is in the task {task!r:.200}, and may be in others. If "
                        f"it is intended, give the reward ignore=[{finding.code!r}].",
                        RewardWarning,
                        stacklevel=4,
                    )

    def _prepared(self, machine: RewardMachine) -> Task:
        outlook = Outlook(machine, self.vocabulary.propositions)
        return Task(machine, Rules(machine, *self._settings), outlook)


def task_generator(seed: int | None) -> np.random.Generator:
    """With the seed alone, it would draw the same numbers as the environment."""
    return np.random.default_rng(None if seed is None else [seed, 3])


def without_task(options: dict[str, Any] | None) -> tuple[Any, dict[str, Any] | None]:
    """The task in a reset's options, if any, and the options for the environment."""
    if not options or "task" not in options:
        return None, options
    return options["task"], {key: value for key, value in options.items() if key != "task"} or None
