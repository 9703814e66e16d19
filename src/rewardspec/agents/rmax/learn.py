"""The training loop of R-max, which explores to learn its model, whatever the tasks."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from rewardspec.agents.rmax.agent import ModelAgent
from rewardspec.agents.rmax.explorer import Explorer
from rewardspec.agents.rmax.model import OUTCOME, Reader, WorldModel
from rewardspec.agents.rmax.planning import plan
from rewardspec.agents.run import Settings, TrainingRun, settings_of
from rewardspec.agents.tabular.agent import by_task
from rewardspec.agents.tabular.exploration import is_stale
from rewardspec.agents.tabular.greedy import GreedyScores, greedy_policy
from rewardspec.agents.tabular.memory import grown, require_memory
from rewardspec.agents.tabular.observations import declared_observations
from rewardspec.agents.tabular.world import NumberedWorld, below_one
from rewardspec.arrays import Floats
from rewardspec.product.guess import labelled
from rewardspec.product.laps import Laps
from rewardspec.product.task_states import TaskStates
from rewardspec.rewards import Experience

_GROWTH_BETWEEN_PLANS = 1.05
_BYTES_FOR_AN_OUTCOME = 1000  # With its sample, its reading and its place in a dictionary.


def learn(run: TrainingRun, **given: Any) -> ModelAgent:
    """Shaping is accepted and has no effect: it cannot change an exact plan."""
    settings = settings_of(Settings, run.method, given)
    world, states = NumberedWorld(run, settings), TaskStates(run.tasks, env_reward=run.env_reward)
    learner = _RMax(run, world, states, settings.max_memory)
    scores = GreedyScores(run, world, states, settings)

    exploration = learner.explore()
    for start, stop in run.stretches():
        for _ in islice(exploration, stop - start):
            pass
        if run.is_evaluated(stop):
            scores.note(stop, learner.plan())

    run.seen.update(*learner.truths)
    policies = by_task(*greedy_policy(learner.plan(), None, states), states.of_task)
    agent = ModelAgent(run.tasks, world.observations, world.actions, policies)
    agent._model = learner.model
    if run.env_reward:
        agent._env_rewards = learner.mean_amounts()[:, -1]
    return run.finish(agent)


class _RMax:
    """A model of the world, with what each of its outcomes means to the tasks in training."""

    def __init__(
        self, run: TrainingRun, world: NumberedWorld, states: TaskStates, max_memory: int
    ) -> None:
        self._run, self._world, self._states, self._max_memory = run, world, states, max_memory
        self.model = WorldModel(np.zeros(0, OUTCOME), [], world.max_episode_steps)
        self.truths: list[frozenset[str]] = []
        self._totals = np.zeros((0, len(states.functions)))
        self._explorer = Explorer(self.model, len(world.actions), run.seed)
        laps = Laps.of(states, below_one(run.gamma))
        self._cuts_stale = laps is not None and laps.are_all
        self._read = Reader(run.labels, run.labeller)
        self._require_room(declared_observations(run.env.observation_space))

    def explore(self) -> Iterator[None]:
        """Take one step for each item.

        In a world of chance, half of the steps follow the plan, from any state of any task, since
        a few lucky outcomes can make a poor route look best until it is tried more.
        """
        random = np.random.default_rng([self._run.seed, 2])
        steps, steps_following, next_plan, q = 0, 0, 0.0, None
        while True:
            follows = not self._explorer.is_deterministic and 2 * steps_following < steps
            if follows and steps >= next_plan:
                q, next_plan = self.plan(), steps * _GROWTH_BETWEEN_PLANS
            state = int(random.integers(max(self._states.end, 1)))
            for _ in self._episode(q if follows else None, state):
                steps, steps_following = steps + 1, steps_following + follows
                yield

    def _episode(self, q: Floats | None, state: int) -> Iterator[None]:
        """Follow `q` from a state until its task is over. Without `q`, no task ends the episode."""
        world, explorer, limit = self._world, self._explorer, self._world.max_episode_steps
        obs = world.reset()
        explorer.begin(obs)
        taken, fresh_at = set[tuple[int, int]](), 0
        for length in range(limit):
            explorer.mask(obs, world.mask)
            values = q[obs, :, state].tolist() if q is not None and obs < len(q) else [0]
            guess, wanted = divmod(values.index(max(values)), len(world.actions))
            preferred = wanted if max(values) > min(values) else None
            action = explorer.choose(obs, limit - length, length == 0, preferred)
            if action is None or (self._cuts_stale and is_stale(length, fresh_at)):
                return
            if self._cuts_stale and (obs, action) not in taken:
                fresh_at = length + 1
                taken.add((obs, action))
            experience, next_obs, terminated, truncated = world.step(action)
            if truncated:
                self.model.limit = min(self.model.limit, length + 1)
            move, obs = (obs, action, next_obs), next_obs
            true = self._record(move, (terminated, truncated), experience)
            explorer.observe(*move, terminated)
            yield
            done = terminated or truncated
            if q is not None:
                state, done = self._states.follow(
                    state, labelled(true, guess), terminated, truncated
                )
            if done:
                return

    def _record(
        self, move: tuple[int, int, int], ending: tuple[bool, bool], experience: Experience
    ) -> frozenset[str]:
        reading, true = self._read(experience)
        outcome = self.model.record(move, ending, true, reading, experience)
        if outcome == len(self.truths):
            if outcome == len(self._totals):
                self._totals = grown(self._totals, 2 * outcome + 16)
            self.truths.append(true)
            self._require_room(len(self._world.observations))
        if self._states.functions:
            self._totals[outcome] += self._states.amounts(
                self._states.marked(true, True), experience, env_reward=self._world.reward
            )
        return true

    def mean_amounts(self) -> Floats:
        counts = self.model.outcomes["count"]
        return self._totals[: len(counts)] / counts[:, None]  # type: ignore[no-any-return]

    def plan(self) -> Floats:
        outcomes, amounts = self.model.outcomes, self.mean_amounts()
        shape = len(self._world.observations), len(self._world.actions)
        gamma = below_one(self._run.gamma)
        return plan(outcomes, self.truths, amounts, self._states, shape, gamma, self.model.limit)

    def _require_room(self, observations: int) -> None:
        actions, states = len(self._world.actions), self._states.end + 1
        bytes_each = actions * (8 * states + _BYTES_FOR_AN_OUTCOME) + 32 * states
        require_memory(observations, "observations", bytes_each, self._max_memory)
