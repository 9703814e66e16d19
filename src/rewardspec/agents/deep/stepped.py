"""The loop that calls `env.step`, for any environment. Acting and learning are compiled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, cycle, islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.batches import FirstRow, LabelledStep, Rows
from rewardspec.agents.deep.actions import Choices
from rewardspec.agents.deep.agent import DeepAgent
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.learner import DeepLearner, Memory, key_of
from rewardspec.agents.deep.replay import Frame, StoredStep
from rewardspec.agents.deep.settings import DeepSettings
from rewardspec.agents.run import TrainingRun
from rewardspec.errors import SpecError
from rewardspec.evaluation.rollouts import Scores
from rewardspec.product.environments import episode_limit, snapshot
from rewardspec.product.guess import labelled, split
from rewardspec.rewards import Experience

_STEPS_IN_A_CALL = 16  # To call compiled code costs as much as a small update.
_DRAWS_AT_ONCE = 256
_PIECE_LENGTHS, _MOST_STEPS_WAITING = (8, 32), 256


@dataclass
class _Episode:
    frame: Frame
    state: int
    length: int = 0
    is_over: bool = False


class SteppedLoop:
    """One run. It keeps nothing of the environment, so to resume starts a new episode."""

    episode = starts = None
    evaluates_apart = False

    def __init__(self, learner: DeepLearner, run: TrainingRun, settings: DeepSettings) -> None:
        self._learner, self._run, self._key = learner, run, key_of(run.seed)
        self._settings, self._features = settings, learner.features
        self._limit = episode_limit(run.env, settings.max_episode_steps)
        begin, self._draw, self._act, self._act_in_rows, self._learn = _compiled(learner)
        rounds = min(_STEPS_IN_A_CALL, run.steps // 100) // learner.update_every
        # Runs from before version 4 of the checkpoint are plain, and must resume as they began.
        self._is_plain = (settings.hold, settings.borrow, type(learner.actions)) == (1, 0, Choices)
        self._shape = 1 if self._is_plain else max(rounds, 1), learner.update_every
        self._guesses, self._random = run.guesses, np.random.default_rng([run.seed, 0, 1])
        self._stream: Iterator[StoredStep] | None = None
        self._waiting: list[StoredStep] = []
        self.memory: Memory = begin(jax.random.fold_in(self._key, 0))

    def advance(self, done: int, until: int) -> None:
        if self._stream is None:
            world = self._run.env.unwrapped
            is_vector = isinstance(world, FirstRow)
            self._stream = self._steps_of_rows(world.rows, done) if is_vector else self._steps(done)  # type: ignore[attr-defined]
        for number, step in enumerate(islice(self._stream, until - done), done + 1):
            self._waiting.append(step)
            if len(self._waiting) == self._shape[0] * self._shape[1]:
                rounds, self._waiting = _stacked(self._waiting, self._shape), []
                self.memory = self._learn(self.memory, rounds, self._key, number)

    def evaluate(self, online: Any) -> list[Scores]:
        agent = DeepAgent.of(self._learner, self._learner.stacked(online))
        return [self._run.evaluate(agent.act, self._settings)]

    def parameters(self, online: Any) -> Any:
        online = jax.tree.map(np.array, online)
        return jax.tree.map(lambda array: array[None], self._learner.stacked(online))

    def _steps(self, done: int) -> Iterator[StoredStep]:
        """Every step from here on. The tasks take turns, an episode each."""
        run, states = self._run, self._learner.states
        seed: int | None = run.seed + done
        draws = self._plain_draws(done) if self._is_plain else self._draws(done)
        for start in cycle(states.starts.tolist()):
            run.between_episodes()
            (obs, info), seed = run.env.reset(seed=seed), None
            run.labeller.reset()
            obs, values = snapshot(obs), run.labeller.measure_start(obs, info, states.variables)
            episode = _Episode(self._frame(obs, info, values), start)
            while not episode.is_over:
                explores, chosen, *chances = next(draws)
                if not explores:
                    seen = self.memory.networks.online, episode.frame.arrays, episode.state
                    chosen = np.asarray(self._act(*seen, *chances))
                chosen = self._allowed(chosen, episode)
                action, guess = self._for_env(chosen)
                next_obs, reward, terminated, truncated, info = run.env.step(action)
                experience = Experience(obs, action, snapshot(next_obs), info)
                reading = run.labeller.measure(experience, states.variables)
                ending, obs = (bool(terminated), bool(truncated)), experience.next_obs
                step = LabelledStep(experience, *reading, reward, *ending)
                yield self._take(episode, chosen, guess, step)

    def _steps_of_rows(self, rows: Rows, done: int) -> Iterator[StoredStep]:
        """The same for a vector environment.

        The buffer keeps a frame once only if its steps follow one another, so each row's steps wait
        until they make a piece of some length.
        """
        starts = cycle(self._learner.states.starts.tolist())
        draws = [self._draws(done, row, rows.count) for row in range(rows.count)]
        length = int(np.clip(_MOST_STEPS_WAITING // rows.count, *_PIECE_LENGTHS))
        pieces: list[list[StoredStep]] = [[] for _ in draws]
        episodes: list[Any] = [None] * rows.count
        rows.reset(self._run.seed + done)
        while True:
            if self._run.between_episodes():
                rows.reset(None)
            for row, (episode, piece) in enumerate(zip(episodes, pieces, strict=True)):
                is_new = rows.is_new[row] or episode.is_over
                if piece and (is_new or len(piece) == length):
                    yield from [piece[0]._replace(is_first=True), *piece[1:]]
                    piece.clear()
                if rows.is_new[row] or (episode.is_over and not rows.is_due[row]):
                    frame = self._frame(rows.obs[row], rows.info_of(row), rows.values[row])
                    episodes[row] = _Episode(frame, next(starts))
            explores, random, *chances = map(np.array, zip(*map(next, draws), strict=True))
            seen = _stacked([(each.frame.arrays, each.state) for each in episodes], (rows.count,))
            chosen = np.array(self._act_in_rows(self.memory.networks.online, *seen, *chances))
            chosen[explores] = random[explores]
            chosen[:] = list(map(self._allowed, chosen, episodes))
            actions, guesses = zip(*map(self._for_env, chosen), strict=True)
            for row, step in enumerate(rows.step(actions)):
                if step:
                    pieces[row].append(self._take(episodes[row], chosen[row], guesses[row], step))
            rows.restart(np.array([episode.is_over for episode in episodes]))

    def _allowed(self, chosen: Any, episode: _Episode) -> Any:
        """A random action that is masked is drawn again."""
        mask = episode.frame.arrays[-1]
        if not self._run.view or mask[chosen % len(mask)]:
            return chosen
        return np.int32(chosen - chosen % len(mask) + self._random.choice(np.flatnonzero(mask)))

    def _for_env(self, chosen: Any) -> tuple[Any, Any]:
        """The environment's action, and whether it comes with the guess."""
        action = self._learner.actions.for_env(chosen)
        return split(self._run.env.action_space, action) if self._guesses else (action, False)

    def _take(self, episode: _Episode, chosen: Any, guess: Any, step: LabelledStep) -> StoredStep:
        """Move an episode on by a step, and give that as the buffer keeps it."""
        states, (experience, true, values, reward, terminated, truncated) = (
            self._learner.states,
            step,
        )
        self._run.seen.update(true)
        episode.length += 1
        truncated = truncated or episode.length == self._limit
        true = states.marked(labelled(true, guess), terminated or truncated)
        label = np.packbits(np.array([name in true for name in states.propositions], bool))
        amounts = np.array(states.amounts(true, experience, env_reward=reward))
        frame, state, is_first = episode.frame, episode.state, episode.length == 1
        episode.frame = self._frame(
            experience.next_obs, experience.info, values, terminated, truncated
        )
        next_state, episode.is_over = states.follow(state, true, terminated, truncated)
        episode.state = state if episode.is_over else next_state
        return StoredStep(frame, chosen, episode.frame, state, label, amounts, terminated, is_first)

    def _draws(self, done: int, row: int = 0, rows: int = 1) -> Iterator[tuple[Any, ...]]:
        """For each step: whether it explores, with which action; and else, what `try_out` takes."""
        key = jax.random.fold_in(self._key, row) if row else self._key
        for first in count(done // rows, _DRAWS_AT_ONCE):
            yield from zip(*jax.device_get(self._draw(key, first, rows)), strict=True)

    def _plain_draws(self, done: int) -> Iterator[tuple[Any, ...]]:
        random, actions = np.random.default_rng([self._run.seed, done]), self._learner.actions
        for number in count(done):
            explores = self._learner.exploration.explores(random.random(), number)
            yield explores, np.int32(random.integers(len(actions.table)) if explores else 0), 0, -1

    def _frame(
        self, obs: Any, info: Any, values: Any, terminated: bool = False, truncated: bool = False
    ) -> Frame:
        states = self._learner.states
        extra = np.zeros(states.frame_size) if terminated else states.extra(obs, values)
        return Frame(self._read(self._run.see(obs, info, terminated or truncated)), extra)

    def _read(self, obs: Any) -> Any:
        try:
            return self._features.read(obs)
        except SpecError:
            # Some environments declare integers and give fractions. The buffer then takes floats.
            self._features = Features(self._features.parts)
            arrays = self._features.read(obs, is_training=True)
        like = jax.eval_shape(replace(self._learner, features=self._features).begin, self._key)
        self.memory = jax.tree.map(lambda old, new: old.astype(new.dtype), self.memory, like)
        return arrays


def _stacked(trees: list[Any], shape: tuple[int, ...]) -> Any:
    """One tree, whose arrays have the first axes of this shape."""
    structure, leaves = jax.tree.structure(trees[0]), map(jax.tree.leaves, trees)
    columns = map(np.array, zip(*leaves, strict=True))
    return jax.tree.unflatten(
        structure, [each.reshape(*shape, *each.shape[1:]) for each in columns]
    )


@lru_cache(maxsize=8)
def _compiled(learner: DeepLearner) -> tuple[Callable[..., Any], ...]:
    def draw(key: jax.Array, first: Any, rows: Any) -> Any:
        span = key, first, _DRAWS_AT_ONCE, rows * (first + jnp.arange(_DRAWS_AT_ONCE))
        return *learner.exploration.draw(*span), *learner.exploration.manner(*span)

    def learn(memory: Memory, rounds: StoredStep, key: jax.Array, done: int) -> Memory:
        def one_round(memory: Memory, own: Any) -> tuple[Memory, None]:
            steps, done = own
            return learner.learn(memory, steps, jax.random.fold_in(key, done), done), None

        ends = done - learner.update_every * jnp.arange(len(rounds.state))[::-1]
        return jax.lax.scan(one_round, memory, (rounds, ends))[0]

    plain: Any = learner.begin, draw, learner.try_out, jax.vmap(learner.try_out, (None, 0, 0, 0, 0))
    return *map(jax.jit, plain), jax.jit(learn, donate_argnums=0)
