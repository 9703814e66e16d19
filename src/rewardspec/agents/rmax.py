"""R-max for many tasks: learn the world once, through `env.step` alone, and plan each task."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from rewardspec.agents.explorer import Explorer
from rewardspec.agents.greedy import GreedyTests, greedy_policy
from rewardspec.agents.lesson import Lesson
from rewardspec.agents.memory import grown, require_memory
from rewardspec.agents.model_agent import ModelAgent
from rewardspec.agents.planning import plan
from rewardspec.agents.rows import Rows
from rewardspec.agents.settings import Settings, settings_of
from rewardspec.agents.spaces import declared_observations
from rewardspec.agents.stream import Stream
from rewardspec.agents.table_agent import by_task
from rewardspec.agents.world_model import OUTCOME, Reader, WorldModel
from rewardspec.arrays import Floats
from rewardspec.rewards import Experience

_GROWTH_BETWEEN_PLANS = 1.05
_BYTES_FOR_AN_OUTCOME = 1000  # With its sample, its reading and its place in a dictionary.


def learn(lesson: Lesson, **given: Any) -> ModelAgent:
    """Shaping is accepted and has no effect: it cannot change an exact plan."""
    settings = settings_of(Settings, lesson, given)
    stream, rows = Stream(lesson, settings), Rows(lesson.tasks)
    learner = _Learner(stream, rows, settings.max_memory)
    tests = GreedyTests(stream, rows, settings)

    exploration = learner.explore()
    for steps in lesson.stretches(lambda _: tests.returns(learner.plan())):
        for _ in islice(exploration, steps):
            pass

    lesson.seen.update(*learner.truths)
    actions, values = greedy_policy(learner.plan(), None, len(stream.observations), len(rows))
    policies = by_task(actions, values, rows.of_task)
    agent = ModelAgent(lesson.tasks, stream.observations, stream.actions, policies)
    agent._model = learner.model
    return agent


class _Learner:
    """A model of the world, with what each of its outcomes means to the tasks in training."""

    def __init__(self, stream: Stream, rows: Rows, max_memory: int) -> None:
        self._stream, self._rows, self._max_memory = stream, rows, max_memory
        self.model = WorldModel(np.zeros(0, OUTCOME), [])
        self.truths: list[frozenset[str]] = []
        self._totals = np.zeros((0, len(rows.functions)))
        self._explorer = Explorer(self.model, len(stream.actions), stream.lesson.seed)
        self._read = Reader(stream.lesson.labels, stream.lesson.labeller)
        self._require_room(declared_observations(stream.lesson.env.observation_space))

    def explore(self) -> Iterator[None]:
        """Take one step for each item.

        In a world of chance, half of the steps follow the plan, from any state of any task, since
        a few lucky outcomes can make a poor route look best until it is tried more.
        """
        random = np.random.default_rng([self._stream.lesson.seed, 2])
        steps, steps_following, next_plan, q = 0, 0, 0.0, None
        while True:
            follows = not self._explorer.is_deterministic and 2 * steps_following < steps
            if follows and steps >= next_plan:
                q, next_plan = self.plan(), steps * _GROWTH_BETWEEN_PLANS
            row = int(random.integers(max(self._rows.terminal, 1)))
            for _ in self._episode(q if follows else None, row):
                steps, steps_following = steps + 1, steps_following + follows
                yield

    def _episode(self, q: Floats | None, row: int) -> Iterator[None]:
        """Follow `q` from a row until its task is over. Without `q`, no task ends the episode."""
        stream, explorer, limit = self._stream, self._explorer, self._stream.max_episode_steps
        state = stream.reset()
        explorer.begin(state)
        for length in range(limit):
            values = q[state, :, row].tolist() if q is not None and state < len(q) else [0]
            wanted = values.index(max(values)) if max(values) > min(values) else None
            action = explorer.choose(state, limit - length, length == 0, wanted)
            if action is None:
                return
            experience, next_state, terminated, truncated = stream.step(action)
            move = state, action, next_state
            true = self._record(move, (terminated, truncated), experience)
            explorer.observe(*move, terminated)
            yield
            if q is not None:
                row = self._rows.remembered_moves(true).next.item(row)
            if terminated or truncated or (q is not None and row == self._rows.terminal):
                return
            state = next_state

    def _record(
        self, move: tuple[int, int, int], ending: tuple[bool, bool], experience: Experience
    ) -> frozenset[str]:
        reading, true = self._read(experience)
        outcome = self.model.record(move, ending, true, reading, experience)
        if outcome == len(self.truths):
            self._add_outcome(true)
        if self._rows.functions:
            self._totals[outcome] += self._rows.amounts(true, experience)
        return true

    def plan(self) -> Floats:
        stream, outcomes = self._stream, self.model.outcomes
        amounts = self._totals[: len(outcomes)] / outcomes["count"][:, None]
        shape = len(stream.observations), len(stream.actions)
        return plan(outcomes, self.truths, amounts, self._rows, shape, stream.gamma)

    def _add_outcome(self, true: frozenset[str]) -> None:
        if len(self.truths) == len(self._totals):
            self._totals = grown(self._totals, 2 * len(self.truths) + 16)
        self.truths.append(true)
        self._require_room(len(self._stream.observations))

    def _require_room(self, observations: int) -> None:
        actions, rows = len(self._stream.actions), len(self._rows)
        bytes_each = actions * (8 * rows + _BYTES_FOR_AN_OUTCOME) + 32 * rows
        require_memory(observations, "observations", bytes_each, self._max_memory)
