"""Training through `env.step`, on any environment. Acting and learning are compiled."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import jax
import numpy as np

from rewardspec.agents.deep.agent import DeepAgent, greedy
from rewardspec.agents.deep.compiled import key_of
from rewardspec.agents.deep.learner import Learner, Memory
from rewardspec.agents.deep.networks import Layers
from rewardspec.agents.deep.plan import Plan
from rewardspec.agents.deep.replay import Step
from rewardspec.agents.evaluation import Rollouts
from rewardspec.agents.spaces import action_at
from rewardspec.arrays import Floats
from rewardspec.rewards import Experience
from rewardspec.wrappers.observations import snapshot


class SteppedLoop:
    """One run. Its `state` holds nothing of the environment, so to resume starts a new episode."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._key = plan, key_of(plan.lesson.seed)
        self._rollouts = Rollouts(plan.lesson, plan.settings.evaluate_episodes, plan.episode_limit)
        self._states = plan.rows.gather([np.arange(t.num_states) for t in plan.lesson.tasks])[:-1]
        self._stream: Iterator[Step] | None = None
        self._round: list[Step] = []
        self.state: Memory = _begin(plan.learner, self._key)

    def advance(self, done: int, until: int) -> None:
        self._stream = self._stream or self._steps(done)
        for count, step in enumerate(islice(self._stream, until - done), done + 1):
            self._round.append(step)
            if len(self._round) == self._plan.settings.update_every:
                steps, self._round = Step(*map(np.array, zip(*self._round, strict=True))), []
                self.state = _learn(self._plan.learner, self.state, steps, self._key, count)

    def test(self) -> list[float]:
        return self._rollouts.returns(DeepAgent.of(self._plan, self.state.models.online).act)

    def online(self) -> Layers:
        """Arrays that begin with `[run, lane]`, for the one run."""
        return jax.tree.map(lambda a: np.array(a)[None], self.state.models.online)  # type: ignore[no-any-return]

    def _steps(self, done: int) -> Iterator[Step]:
        """Every step from here on. The tasks take turns, an episode each."""
        plan, lesson = self._plan, self._plan.lesson
        random = np.random.default_rng([lesson.seed, done])
        seed: int | None = lesson.seed + done
        for head in cycle(plan.rows.starts.tolist()):
            obs, seed = snapshot(lesson.env.reset(seed=seed)[0]), None
            features, potential = plan.features(obs), self._potential(obs)
            for _ in range(plan.episode_limit):
                if plan.learner.explores(random.random(), done):
                    number = int(random.integers(len(plan.actions)))
                else:
                    online = self.state.models.online
                    number = int(greedy(plan.learner.policy, online, features, head)[0])
                action = action_at(plan.actions, number)
                next_obs, _, terminated, truncated, info = lesson.env.step(action)
                experience = Experience(obs, action, snapshot(next_obs), info)
                rewards, next_heads = self._outcomes(experience, terminated)
                next_features = plan.features(next_obs)
                if lesson.shaping:
                    after = np.zeros_like(potential) if terminated else self._potential(next_obs)
                    ended = next_heads == plan.rows.terminal
                    rewards += lesson.shaping.term(potential[:-1], after[next_heads], ended)
                    potential = after
                yield Step(features, number, next_features, head, rewards, next_heads)
                obs, features, head = experience.next_obs, next_features, next_heads.item(head)
                done += 1
                if truncated or head == plan.rows.terminal:
                    break

    def _outcomes(self, experience: Experience, terminated: bool) -> tuple[Floats, Any]:
        """What the step pays from each head before shaping, and where it leads."""
        lesson, rows = self._plan.lesson, self._plan.rows
        true = lesson.labeller(experience)
        lesson.seen.update(true)
        moves = rows.remembered_moves(true)
        rewards = moves.reward + moves.pays @ rows.amounts(true, experience)
        return rewards[:-1], np.where(terminated, rows.terminal, moves.next[:-1].astype(np.int32))

    def _potential(self, obs: Any) -> Floats:
        shaping = self._plan.lesson.shaping
        if shaping is None or shaping.extra is None:
            return self._plan.potential
        states = self._states.tolist()
        extra = {q: shaping.extra_potential(obs, q) for q in set(states)}
        return np.asarray(self._plan.potential + np.array([*map(extra.get, states), 0]))


_begin = jax.jit(Learner.begin, static_argnums=0)


@partial(jax.jit, static_argnums=0, donate_argnames="memory")
def _learn(learner: Learner, memory: Memory, steps: Step, key: jax.Array, done: int) -> Memory:
    return learner.learn(memory, steps, jax.random.fold_in(key, done), done)
