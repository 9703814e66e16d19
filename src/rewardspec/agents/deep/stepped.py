"""The loop that calls `env.step`, for any environment. Acting and learning are compiled."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice
from typing import Any

import jax
import numpy as np

from rewardspec.agents.actions import action_at, actions_of
from rewardspec.agents.deep.agent import DeepAgent
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.learner import DeepLearner, Memory, key_of
from rewardspec.agents.deep.replay import Frame, StoredStep
from rewardspec.agents.deep.settings import DeepSettings
from rewardspec.agents.run import TrainingRun
from rewardspec.errors import SpecError
from rewardspec.evaluation.rollouts import Scores
from rewardspec.product.environments import episode_limit, snapshot
from rewardspec.rewards import Experience


class SteppedLoop:
    """One run. It keeps nothing of the environment, so to resume starts a new episode."""

    episode = starts = None
    evaluates_apart = False

    def __init__(self, learner: DeepLearner, run: TrainingRun, settings: DeepSettings) -> None:
        self._learner, self._run, self._key = learner, run, key_of(run.seed)
        self._settings = settings
        self._actions, self._features = actions_of(run.env.action_space), learner.features
        self._limit = episode_limit(run.env, settings.max_episode_steps)
        begin, self._act, self._learn = _compiled(learner)
        self._stream: Iterator[StoredStep] | None = None
        self._round: list[StoredStep] = []
        self.memory: Memory = begin(jax.random.fold_in(self._key, 0))

    def advance(self, done: int, until: int) -> None:
        self._stream = self._stream or self._steps(done)
        for count, step in enumerate(islice(self._stream, until - done), done + 1):
            self._round.append(step)
            if len(self._round) == self._learner.update_every:
                steps, self._round = jax.tree.map(lambda *parts: np.array(parts), *self._round), []
                self.memory = self._learn(self.memory, steps, self._key, count)

    def evaluate(self, online: Any) -> list[Scores]:
        agent = DeepAgent.of(self._learner, self._actions, self._learner.stacked(online))
        return [self._run.evaluate(agent.act, self._settings)]

    def parameters(self, online: Any) -> Any:
        online = jax.tree.map(np.array, online)
        return jax.tree.map(lambda array: array[None], self._learner.stacked(online))

    def _steps(self, done: int) -> Iterator[StoredStep]:
        """Every step from here on. The tasks take turns, an episode each."""
        learner, run, states = self._learner, self._run, self._learner.states
        random = np.random.default_rng([run.seed, done])
        seed: int | None = run.seed + done
        for state in cycle(states.starts.tolist()):
            run.between_episodes()
            obs, seed = snapshot(run.env.reset(seed=seed)[0]), None
            run.labeller.reset()
            frame, length, is_over = self._frame(obs), 0, False
            while not is_over:
                if learner.explores(random.random(), done):
                    number = int(random.integers(len(self._actions)))
                else:
                    number = int(self._act(self.memory.networks.online, frame.arrays, state))
                action = action_at(self._actions, number)
                next_obs, _, terminated, truncated, info = run.env.step(action)
                experience = Experience(obs, action, snapshot(next_obs), info)
                true, terminated = run.labeller(experience), bool(terminated)
                run.seen.update(true)
                truncated = bool(truncated) or length + 1 == self._limit
                true = states.marked(true, terminated or truncated)
                label = np.packbits(np.array([name in true for name in states.propositions], bool))
                amounts = np.array(states.amounts(true, experience))
                after = self._frame(experience.next_obs, terminated)
                is_first = length == 0
                yield StoredStep(frame, number, after, state, label, amounts, terminated, is_first)
                obs, frame, length, done = experience.next_obs, after, length + 1, done + 1
                state, is_over = states.follow(state, true, terminated, truncated)

    def _frame(self, obs: Any, terminated: bool = False) -> Frame:
        states = self._learner.states
        extra = np.zeros(len(states.extra_at)) if terminated else states.extra(obs)
        return Frame(self._read(obs), extra)

    def _read(self, obs: Any) -> Any:
        try:
            return self._features.read(obs)
        except SpecError:
            # Some environments declare integers and give fractions. The buffer then takes floats.
            self._features = Features(self._features.parts)
            arrays = self._features.read(obs)
        like = jax.eval_shape(replace(self._learner, features=self._features).begin, self._key)
        self.memory = jax.tree.map(lambda old, new: old.astype(new.dtype), self.memory, like)
        return arrays


@lru_cache(maxsize=8)
def _compiled(learner: DeepLearner) -> tuple[Callable[..., Any], ...]:
    def learn(memory: Memory, steps: StoredStep, key: jax.Array, done: int) -> Memory:
        return learner.learn(memory, steps, jax.random.fold_in(key, done), done)

    return jax.jit(learner.begin), jax.jit(learner.act), jax.jit(learn, donate_argnums=0)
