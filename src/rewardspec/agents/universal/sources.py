"""Where steps come from: one environment, a vector of them, or a compiled `FuncEnv`."""

from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.batches import FirstRow, Rows
from rewardspec.agents.deep.actions import Actions
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.learner import key_of
from rewardspec.agents.deep.tracing import EpisodeState, TracedWorld, trace
from rewardspec.agents.run import TrainingRun
from rewardspec.arrays import Mask
from rewardspec.errors import SpecError
from rewardspec.product.environments import snapshot
from rewardspec.product.task_states import TaskStates
from rewardspec.rewards import Experience

_MOST_ROWS, _EPISODES_IN_A_ROW = 32, 10


class Outcome(NamedTuple):
    """Of one step in each row. A row that was only reset has not `stepped`."""

    next_obs: list[Any]
    truths: Mask
    terminated: Mask
    done: Mask
    stepped: Mask


class Source(Protocol):
    """Rows of episodes, each of which starts again by itself. `obs` is where they stand."""

    obs: list[Any]
    is_compiled: bool

    def step(self, actions: Any) -> Outcome: ...


class _Reader(NamedTuple):
    features: Features
    states: TaskStates
    actions: Actions


def source_for(run: TrainingRun, features: Features, actions: Actions, limit: int) -> Source:
    """The run has one task, which names the propositions and never ends."""
    reader = _Reader(features, TaskStates(run.tasks), actions)
    if isinstance(first := run.env.unwrapped, FirstRow):
        return _Vector(run, reader, first.rows, limit)
    if world := trace(run, reader, limit, ()):
        rows = int(np.clip(run.steps // (_EPISODES_IN_A_ROW * limit), 1, _MOST_ROWS))
        return _Compiled(world, run.seed, rows)
    return _Single(run, reader, limit)


class _Single:
    is_compiled = False

    def __init__(self, run: TrainingRun, reader: _Reader, limit: int) -> None:
        self._run, self._reader, self._limit = run, reader, limit
        self._length = 0
        self._start(run.seed)

    def step(self, actions: Any) -> Outcome:
        run, action = self._run, self._reader.actions.for_env(actions[0])
        obs, _, terminated, truncated, info = run.env.step(action)
        before, self._length = self._raw, self._length + 1
        self._arrive(obs, info, terminated or truncated)
        true = run.labeller(Experience(before, action, self._raw, info))
        truths = np.array([[name in true for name in run.labeller.propositions]])
        done = terminated or truncated or self._length == self._limit
        outcome = Outcome(self.obs, truths, *np.array([[terminated], [done], [True]], bool))
        if done:
            run.between_episodes()
            self._start(None)
        return outcome

    def _start(self, seed: int | None) -> None:
        self._arrive(*self._run.env.reset(seed=seed))
        self._run.labeller.reset()
        self._length = 0

    def _arrive(self, obs: Any, info: dict[str, Any], is_last: Any = False) -> None:
        self._raw = snapshot(obs)
        self.obs = _read(self._reader.features, [self._run.see(obs, info, is_last)])


class _Vector:
    is_compiled = False

    def __init__(self, run: TrainingRun, reader: _Reader, rows: Rows, limit: int) -> None:
        self._run, self._reader, self._rows, self._limit = run, reader, rows, limit
        self._lengths = np.zeros(rows.count, int)
        rows.reset(run.seed)
        self.obs = _read(reader.features, self._seen())

    def step(self, actions: Any) -> Outcome:
        rows, features = self._rows, self._reader.features
        steps = rows.step(list(map(self._reader.actions.for_env, actions)))
        after = [
            self._run.see(*s.experience[2:], s.terminated or s.truncated) if s else seen
            for s, seen in zip(steps, self._seen(), strict=True)
        ]
        names = self._run.labeller.propositions
        truths = np.array([[bool(step and name in step.true) for name in names] for step in steps])
        flags = [(step.terminated, step.truncated, True) if step else (0, 0, 0) for step in steps]
        terminated, truncated, stepped = np.array(flags, bool).T
        next_obs = _read(features, after)
        self._lengths += stepped
        done = terminated | truncated | (self._lengths == self._limit)
        rows.restart(done)
        if done.any() and self._run.between_episodes():
            rows.reset(None)
            done[:] = True
        self._lengths[done] = 0
        self.obs = _read(features, self._seen()) if done.any() else next_obs
        return Outcome(next_obs, truths, terminated, done, stepped)

    def _seen(self) -> list[Any]:
        rows, see = self._rows, self._run.see
        if not self._run.view:
            return rows.obs
        return [see(obs, rows.info_of(row), rows.is_due[row]) for row, obs in enumerate(rows.obs)]


class _Compiled:
    is_compiled = True

    def __init__(self, world: TracedWorld, seed: int, rows: int) -> None:
        self._world, self._key, self._time = world, jax.random.fold_in(key_of(seed), 1), 0
        self._episodes, obs = _begin(world, self._key, rows)
        self.obs = list(map(np.asarray, obs))

    def step(self, actions: Any) -> Outcome:
        self._time += 1
        self._episodes, *plain = _step(self._world, self._episodes, actions, self._key, self._time)
        self.obs, outcome, is_valid = jax.tree.map(np.asarray, plain)
        if not is_valid:
            raise SpecError(
                "A label was NaN, a proposition was neither true nor false, or an observation was "
                "outside its space. To see where, train through env.step: "
                "rs.train(gym.Wrapper(env), ...)."
            )
        return outcome  # type: ignore[no-any-return]


def _read(features: Features, observations: list[Any]) -> list[Any]:
    rows = (features.read(obs, is_training=True) for obs in observations)
    return list(map(np.array, zip(*rows, strict=True)))


@partial(jax.jit, static_argnums=(0, 2))
def _begin(world: TracedWorld, key: jax.Array, rows: int) -> tuple[EpisodeState, Any]:
    keys = jax.random.key_data(jax.random.split(jax.random.fold_in(key, 0), rows))
    episodes = jax.vmap(lambda own: world.begin(own, 0, ()))(keys)
    return episodes, jax.vmap(lambda episode: world.observe(episode, ()))(episodes)


@partial(jax.jit, static_argnums=0)
def _step(world: TracedWorld, episodes: EpisodeState, actions: Any, key: Any, time: int) -> Any:
    key, rows = jax.random.fold_in(key, time), len(actions)

    def one(episode: EpisodeState, action: Any, own: Any) -> Any:
        return world.step(episode, lambda *_: action, own, ())

    keys = jax.random.key_data(jax.random.split(jax.random.fold_in(key, 1), rows))
    episodes, steps = jax.vmap(one)(episodes, actions, keys)
    next_obs = steps.stored.next_frame.arrays

    def restarted() -> Any:
        pick = jax.vmap(lambda done, *both: jax.tree.map(partial(jnp.where, done), *both))
        return pick(steps.done, _begin(world, key, rows), (episodes, next_obs))  # type: ignore[no-untyped-call]

    episodes, obs = jax.lax.cond(steps.done.any(), restarted, lambda: (episodes, next_obs))
    ending: Any = steps.stored.terminated, steps.done, jnp.ones(rows, bool)
    return episodes, obs, Outcome(next_obs, steps.truths, *ending), steps.is_valid.all()
