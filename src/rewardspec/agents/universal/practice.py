"""Which options are practised: random ones, and those that the sample tasks turn out to use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rewardspec.agents.run import TrainingRun
from rewardspec.agents.universal.agent import require_plannable
from rewardspec.agents.universal.guesses import guessing_states, with_guesses_made
from rewardspec.agents.universal.options import Option, joined, random_options
from rewardspec.agents.universal.planning import Route
from rewardspec.agents.universal.policy import stages_of, windows_of
from rewardspec.agents.universal.skills import Skills
from rewardspec.arrays import Mask
from rewardspec.lazy import LazyMachine
from rewardspec.product.task_states import TaskStates
from rewardspec.tasks import drawn_by, require_within

_OPTIONS, _FROM_TASKS = 8192, 0.3
_TASKS_AT_ONCE, _MOST_STATES = 5, 300


class Practice:
    def __init__(self, run: TrainingRun, random: np.random.Generator) -> None:
        self._listed, self._sampler = run.tasks, run.later and run.later.sampler
        self._random, self._routes = random, dict[Route, None]()

    def options(self, truths: Mask, slots: int) -> Option:
        """A fresh lot, over the labels that the network has slots for."""
        # A few tasks use few options, which must not crowd out all the others.
        known = min(int(_FROM_TASKS * _OPTIONS), 30 * len(self._routes))
        options = random_options(truths[:slots], slots, _OPTIONS - known, self._random)
        if not known:
            return options
        used = joined([route.option(slots) for route in self._routes], np.stack)
        return joined([options, used.take(self._random.integers(len(used.goal), size=known))])

    def plan_some(self, skills_now: Callable[[], Skills]) -> None:
        if self._sampler:
            tasks = [drawn_by(self._sampler, self._random) for _ in range(_TASKS_AT_ONCE)]
        else:
            order = self._random.permutation(len(self._listed))
            tasks = [self._listed[number] for number in order[:_TASKS_AT_ONCE]]
        if not tasks:
            return
        skills = skills_now()
        for task in tasks:
            require_plannable(task)
            require_within(task, skills.propositions)
            small: Any = task
            if isinstance(task, LazyMachine):
                small = windows_of(skills, task).around(task.initial)
            if small.num_states <= _MOST_STATES:
                guessing = guessing_states(small, skills.labels_for(task.propositions))
                states = TaskStates([with_guesses_made(small, guessing)])
                for stage in stages_of(skills, states).values():
                    self._routes |= dict.fromkeys(stage.routes)
