"""From the arguments of `rs.train` to all that stays fixed while a network learns."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.learner import Learner, Policy
from rewardspec.agents.deep.networks import Network
from rewardspec.agents.deep.outputs import known_range
from rewardspec.agents.deep.settings import DeepSettings
from rewardspec.agents.layers import episode_limit
from rewardspec.agents.lesson import Lesson
from rewardspec.agents.rows import Rows
from rewardspec.agents.spaces import actions_of
from rewardspec.arrays import Floats
from rewardspec.errors import LimitError, SpecError

_COPIES_OF_THE_LAYERS = 6  # Online, target, Adam's two moments, the gradient and the change.


class Plan:
    """The learner for a lesson, and the translation between its arrays and the user's objects.

    Attributes:
        rows: Numbers the live states of all the tasks. Each is a head of the network.
        potential: The machines' part of the shaping potential, for each row.
    """

    def __init__(self, lesson: Lesson, settings: DeepSettings) -> None:
        self.lesson, self.settings = lesson, settings
        for number, task in enumerate(lesson.tasks):
            if task.is_terminal(task.initial):
                raise SpecError(f"Task {number} never pays anything, so there is nothing to learn.")
        self.rows = rows = Rows(lesson.tasks)
        self.features = Features.of(lesson.env.observation_space)
        self.actions = actions_of(lesson.env.action_space)
        self.episode_limit = episode_limit(lesson.env, settings.max_episode_steps)
        self.potential: Floats = np.zeros(len(rows))
        if shaping := lesson.shaping:
            self.potential = rows.gather([shaping.machine_potentials(t) for t in lesson.tasks])

        counterfactual = lesson.method == "deep-qrm"
        separate: Any = "per state" if counterfactual else "per task"
        design = separate if settings.network == "separate" else settings.network
        network = Network(
            design, self.features.size, settings.hidden, rows.terminal, len(self.actions)
        )
        tasks = rows.gather([np.full(t.num_states, n) for n, t in enumerate(lesson.tasks)])
        self.task_of_row: tuple[int, ...] = tuple(tasks.tolist())
        lanes = self.task_of_row if design == "per task" else (0,) * len(rows)
        bounds = known_range(lesson, rows, self.potential) if settings.bounded else None
        self.learner = Learner(
            Policy(network, lanes, bounds),
            replace(settings, keep_best=None, checkpoint=None, checkpoint_every=None),
            counterfactual,
            lesson.gamma,
            lesson.steps,
        )
        self._require_memory()

    def _require_memory(self) -> None:
        policy, most = self.learner.policy, self.settings.max_memory
        layers = 4 * _COPIES_OF_THE_LAYERS * policy.network.size * policy.num_lanes
        buffer = 0
        if layers <= most:
            replay = jax.eval_shape(self.learner.begin, jax.random.key(0)).replay
            buffer = sum(array.size * array.dtype.itemsize for array in jax.tree.leaves(replay))
        if layers + buffer > most:
            raise LimitError(
                f"With {policy.network.features:,} numbers in an observation and "
                f"{policy.network.heads:,} machine states, training would need at least "
                f"{(layers + buffer) / 1e9:.3g} GB, past the limit max_memory = {most / 1e9:.3g} "
                f"GB. Lower {'buffer_size' if buffer else 'the widths in hidden'}, or raise "
                "max_memory (in bytes)."
            )
