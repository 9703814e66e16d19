"""The loop that never leaves compiled code. Several runs are one batched computation."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.deep.agent import DeepAgent
from rewardspec.agents.deep.learner import DeepLearner, Memory, key_of
from rewardspec.agents.deep.settings import DeepSettings
from rewardspec.agents.deep.tracing import EpisodeState, TracedWorld
from rewardspec.agents.run import TrainingRun
from rewardspec.errors import SpecError
from rewardspec.evaluation.rollouts import Scores

_ROUNDS_IN_A_CALL = 500  # Ctrl-C is heard only between calls.
# Each round has the key of its own number, so these are counted down from the top.
_FOR_THE_START, _FOR_EVALUATION = 2**32 - 1, 2**32 - 2


class CompiledLoop:
    """Runs in one world. `memory`, `episode` and `params` have the run as their first axis.

    Attributes:
        starts: The world's first state in each run, if no chance goes into it.
    """

    evaluates_apart = True

    def __init__(
        self,
        learner: DeepLearner,
        world: TracedWorld,
        runs: Sequence[TrainingRun],
        settings: DeepSettings,
        params: Any = (),
    ) -> None:
        self._learner, self._runs, self._settings = learner, runs, settings
        self._fixed = learner, world, jnp.stack([key_of(run.seed) for run in runs]), params
        self.memory, self.episode, other = _begin(*self._fixed)
        is_certain = jax.tree.all(jax.tree.map(np.array_equal, self.episode.world, other))
        self.starts = jax.device_get(other) if is_certain else None

    def advance(self, done: int, until: int) -> None:
        """Only whole rounds are run, since the steps of a part would not change the network."""
        first, last = (steps // self._learner.update_every for steps in (done, until))
        for begin in range(first, last, _ROUNDS_IN_A_CALL):
            span = begin, min(begin + _ROUNDS_IN_A_CALL, last)
            trained = _train(*self._fixed, span, self.memory, self.episode)
            self.memory, self.episode, seen, are_valid = trained
            if not np.all(are_valid):
                raise SpecError(
                    f"Within {until:,} steps, a label, a reward or a potential was NaN, a "
                    "proposition was neither true nor false, or an observation was outside its "
                    "space. To see where, train through env.step: rs.train(gym.Wrapper(env), ...)."
                )
            for run, own in zip(self._runs, np.asarray(seen), strict=True):
                run.seen.update(compress(self._learner.states.propositions, own))

    def evaluate(self, online: Any) -> list[Scores]:
        if self._runs[0].has_laps:  # Whether those count as a success is more than a table says.
            stacked = self.parameters(online)
            own = (jax.tree.map(itemgetter(number), stacked) for number in range(len(self._runs)))
            agents = (DeepAgent.of(self._learner, parameters) for parameters in own)
            pairs = zip(self._runs, agents, strict=True)
            return [run.evaluate(agent.act, self._settings) for run, agent in pairs]
        episodes = self._settings.evaluate_episodes
        returns, successes = jax.device_get(_evaluate(*self._fixed, episodes, online))
        return list(map(Scores, returns.tolist(), (successes / episodes).tolist()))

    def parameters(self, online: Any) -> Any:
        return jax.tree.map(np.array, jax.vmap(self._learner.stacked)(online))


@partial(jax.jit, static_argnums=(0, 1))
def _begin(learner: DeepLearner, world: TracedWorld, keys: jax.Array, params: Any) -> Any:
    def begin(key: jax.Array, params: Any) -> Any:
        starts = _world_keys(jax.random.fold_in(key, _FOR_THE_START), 2)
        episode, other = (world.begin(each, learner.states.starts[0], params) for each in starts)
        return learner.begin(jax.random.fold_in(key, 0)), episode, other.world

    return _for_each_run(begin, keys, params)


@partial(jax.jit, static_argnums=(0, 1), donate_argnames="memories")
def _train(
    learner: DeepLearner,
    world: TracedWorld,
    keys: jax.Array,
    params: Any,
    span: tuple[int, int],
    memories: Memory,
    episodes: EpisodeState,
) -> Any:
    """The rounds in a span. A round is `update_every` steps, and then an update."""
    length, states, exploration = learner.update_every, learner.states, learner.exploration
    # The tasks take turns, an episode each.
    next_start = jnp.asarray(np.roll(states.starts, -1)[states.task])

    def one_round(number: Any, carried: Any, key: jax.Array, params: Any) -> Any:
        def one_step(episode: EpisodeState, chance: Any) -> Any:
            explores, random_action, noise, borrowed, (for_step, for_start) = chance

            def policy(arrays: Any, state: Any) -> Any:
                chosen = learner.try_out(memory.networks.online, arrays, state, noise, borrowed)
                return jnp.where(explores, random_action, chosen)

            same, step = world.step(episode, policy, for_step, params)
            fresh = world.begin(for_start, next_start[episode.state], params)
            return jax.tree.map(partial(jnp.where, step.done), fresh, same), step

        memory, episode, seen, is_valid = carried
        *_, for_batch, for_world = jax.random.split(jax.random.fold_in(key, number), 4)
        span = key, number * length, length, number * length
        for_steps = _world_keys(for_world, (length, 2))
        chances = *exploration.draw(*span), *exploration.manner(*span), for_steps
        episode, steps = jax.lax.scan(one_step, episode, chances)
        memory = learner.learn(memory, steps.stored, for_batch, (number + 1) * length)
        return memory, episode, seen | steps.truths.any(axis=0), is_valid & steps.is_valid.all()

    def rounds(key: jax.Array, params: Any, memory: Memory, episode: EpisodeState) -> Any:
        carried = memory, episode, jnp.zeros(len(states.propositions), bool), jnp.bool_(True)
        return jax.lax.fori_loop(*span, partial(one_round, key=key, params=params), carried)

    return _for_each_run(rounds, keys, params, memories, episodes)


@partial(jax.jit, static_argnums=(0, 1, 4))
def _evaluate(
    learner: DeepLearner, world: TracedWorld, keys: jax.Array, params: Any, count: int, online: Any
) -> Any:
    """`vmap` batches only what depends on the keys, so a world with no chance is played once."""

    states = learner.states

    def scores(key: jax.Array, params: Any, online: Any) -> Any:
        def play(key: jax.Array, start: Any, goals: Any) -> Any:
            def one_step(carried: Any) -> Any:
                episode, total, missing, chosen, *_ = carried
                for_step = _world_keys(jax.random.fold_in(key, episode.length + 1), ())
                after, step = world.step(episode, partial(learner.act, online), for_step, params)
                total += learner.discount.gamma**episode.length * step.earned
                credits = states.credits_batch(step.truths, step.stored.amounts, jnp)
                paid, chooses, holds = (part[episode.state] for part in credits)
                return after, total, missing - paid, chosen | chooses, holds, step.done

            episode = world.begin(_world_keys(jax.random.fold_in(key, 0), ()), start, params)
            fresh = episode, 0.0, goals, False, False, False
            _, total, missing, chosen, holds, _ = jax.lax.while_loop(
                lambda c: ~c[-1], one_step, fresh
            )
            return total, holds & chosen & (missing == 0)

        episodes = jax.random.split(jax.random.fold_in(key, _FOR_EVALUATION), count)
        on_all = jax.vmap(jax.vmap(play, (None, 0, 0)), (0, None, None))
        returns, successes = on_all(episodes, states.starts, states.goals)
        return returns.mean(axis=0), successes.sum(axis=0)

    return _for_each_run(scores, keys, params, online)


def _world_keys(key: jax.Array, shape: Any) -> jax.Array:
    """Keys as plain numbers, which is how Gymnasium hands them to a `FuncEnv`."""
    return jax.random.key_data(jax.random.split(key, shape))


def _for_each_run(function: Callable[..., Any], *batches: Any) -> Any:
    """`vmap`. A lone run does without it, since its scatters are much slower on a CPU."""
    if len(batches[0]) > 1:
        return jax.vmap(function)(*batches)
    result = function(*jax.tree.map(lambda batch: batch[0], batches))
    return jax.tree.map(lambda part: part[None], result)
