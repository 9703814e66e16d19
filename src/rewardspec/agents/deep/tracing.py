"""A Gymnasium `FuncEnv`, with the user's labels and functions, as one step that JAX can compile."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.envs.functional_jax_env import FunctionalJaxEnv
from gymnasium.vector.utils import CloudpickleWrapper

from rewardspec.agents.deep.actions import Actions
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.learner import GENERATOR
from rewardspec.agents.deep.replay import Frame, StoredStep
from rewardspec.agents.run import TrainingRun
from rewardspec.atoms import as_comparison
from rewardspec.errors import RewardWarning, printable
from rewardspec.labels import Labeller
from rewardspec.product.environments import is_plain, wrappers_of
from rewardspec.product.step import ending
from rewardspec.product.task_states import TaskStates
from rewardspec.rewards import Experience

_TRACES = 100  # A function that is not pure may show it only now and then, as a rare noise does.
_CONSTANT = {"env", "func_env", "observation_space", "action_space"}


@contextmanager
def _reading_our_keys() -> Iterator[None]:
    """A world gets its keys as plain numbers, which JAX takes to be of its default generator."""
    with jax.default_prng_impl(GENERATOR):
        yield


class EpisodeState(NamedTuple):
    """Where an episode stands. `key` is the one from which the latest observation was drawn.

    Attributes:
        values: Those of the variables on the latest step, if the potential needs any.
    """

    world: Any
    key: Any
    state: Any
    length: Any
    values: Any = None


class TracedStep(NamedTuple):
    """`earned` is unshaped. `is_valid` is false where Python code would have raised an error."""

    stored: StoredStep
    truths: Any
    earned: Any
    done: Any
    is_valid: Any


class Reader(Protocol):
    """How a learner reads a world."""

    @property
    def features(self) -> Features: ...
    @property
    def states(self) -> TaskStates: ...
    @property
    def actions(self) -> Actions: ...


class TracedWorld:
    """Does what `FunctionalJaxEnv` and the stepped loop do together, as pure functions.

    `params` is `()`, or holds the one value that the `FuncEnv` is to be given. Two of these are
    equal if they compile to the same program, so that no run gets stale code from JAX's cache.
    """

    @_reading_our_keys()
    def __init__(self, run: TrainingRun, learner: Reader, limit: int, params: Any) -> None:
        self._env, self._limit = func_env_of(run.env), limit
        self._features, self._states = learner.features, learner.states
        self._actions = learner.actions
        self._some_action = self._actions.for_env(self._actions.blank())
        # An environment with a `step` of its own may give the user's functions another `info`.
        self._shares_info = isinstance(run.env.unwrapped, FunctionalJaxEnv)

        def one_step(key: Any, state: Any, params: Any, action: Any) -> Any:
            def step(episode: EpisodeState, _: None) -> Any:
                return self.step(episode, lambda *_: action, key, params)

            return jax.lax.scan(step, self.begin(key, state, params), length=1)

        # Tracing freezes whatever a function remembers, draws, or reads from the environment
        # object. So first a copy is traced, with that object out of sight, and must never vary.
        extra = run.shaping and run.shaping.extra
        functions = (
            run.labels,
            [r.value for r in learner.states.functions if callable(r.value)],
            extra,
        )
        examples = jax.random.PRNGKey(0), jnp.int32(0), params
        state = jax.eval_shape(self.begin, *examples).world
        obs = jax.eval_shape(self._env.observation, state, examples[0], *params)
        step = state, obs, self._some_action, state, obs, params
        with _out_of_sight(run.env):
            self._use(run, *(copies := _copy_with_references(functions)))
            programs = {_program(one_step, *examples, self._actions.blank()) for _ in range(2)}
            traces = range(_TRACES if any(functions) else 0)
            readings = {_jaxpr(self._read, *step) for _ in traces}
            self._require_indices_in_range(state, obs, params)
            _copy_with_references(copies)  # This fails if one has kept a traced value.
        self._use(run, *functions)
        self._program = programs.pop()
        if programs or len(readings) > 1:
            raise ValueError("a function does not always do the same with the same arguments")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TracedWorld) and self._program == other._program

    def __hash__(self) -> int:
        return hash(self._program)

    @_reading_our_keys()
    def begin(self, key: Any, state: Any, params: Any) -> EpisodeState:
        start = self._env.initial(key, *params)
        action = self._actions.for_traced_env(self._actions.blank())
        after = self._env.transition(start, action, key, *params)
        # A loop needs the types and shapes of later states from the first.
        start = jax.tree.map(lambda first, later: jnp.where(True, first, later), start, after)
        return EpisodeState(start, key, jnp.int32(state), jnp.int32(0), self._values_in({}))

    @_reading_our_keys()
    def observe(self, episode: EpisodeState, params: Any) -> list[Any]:
        """The arrays of the observation on which the next step will act."""
        obs = self._env.observation(episode.world, episode.key, *params)
        return self._features.read_unchecked(obs, jnp)[0]

    @_reading_our_keys()
    def step(
        self, episode: EpisodeState, policy: Callable[[Any, Any], Any], key: Any, params: Any
    ) -> tuple[EpisodeState, TracedStep]:
        env, states, (world, _, state, length, _) = self._env, self._states, episode
        obs = env.observation(world, episode.key, *params)
        arrays, fits = self._features.read_unchecked(obs, jnp)
        chosen = policy(arrays, state).astype(self._actions.blank().dtype)
        action = self._actions.for_traced_env(chosen)
        after = env.transition(world, action, key, *params)
        next_obs = env.observation(after, key, *params)
        terminated = jnp.asarray(env.terminal(after, key, *params), bool).reshape(())

        reading = self._read(world, obs, action, after, next_obs, params)
        truths, values, amounts, extras, is_valid = reading
        if states.env_reward:
            own = _number(env.reward(world, action, after, key, *params))
            amounts = jnp.append(amounts, states.env_reward * own)
        if states.variables:
            before = jnp.where(
                length == 0, self._values_at_start(world, obs, params), episode.values
            )
            extras = [jnp.append(extras[0], before), jnp.append(extras[1], values)]
        if states.pays_at_end:
            truths = jnp.append(truths, terminated | (length + 1 >= self._limit))
        moves = states.moves_batch(truths, jnp)
        next_states, earned, rewards = states.step_all(moves, amounts, terminated, extras, jnp)
        next_arrays, next_fits = self._features.read_unchecked(next_obs, jnp)
        is_valid &= fits & next_fits & jnp.isfinite(rewards).all()
        frame, next_frame = Frame(arrays, extras[0]), Frame(next_arrays, extras[1])
        label, next_state = jnp.packbits(truths), next_states[state]
        is_first = length == 0
        stored = StoredStep(frame, chosen, next_frame, state, label, amounts, terminated, is_first)
        _, done = ending(next_state == states.end, terminated, length + 1 >= self._limit)
        step = TracedStep(stored, truths, earned[state], done, is_valid)
        return EpisodeState(after, key, next_state, length + 1, values), step

    def _require_indices_in_range(self, state: Any, obs: Any, params: Any) -> None:
        """JAX would clamp the index in `e.next_obs[99]`, so read once with NumPy, which refuses."""
        zeros = jax.tree.map(lambda part: np.zeros(part.shape, part.dtype), obs)
        try:
            with np.errstate(all="ignore"):
                _jaxpr(
                    lambda at: self._read(at, zeros, self._some_action, at, zeros, params), state
                )
        except Exception as error:
            if isinstance(error.__cause__ or error, IndexError):
                raise

    def _use(self, run: TrainingRun, labels: Any, values: list[Any], extra: Any) -> None:
        self._labeller = run.labeller if labels is run.labels else Labeller(labels, run.tasks)
        self._values, self._extra, self._reads_info = values, extra, labels is None

    def _read(
        self, world: Any, obs: Any, action: Any, after: Any, next_obs: Any, params: Any
    ) -> tuple[Any, ...]:
        """The propositions, the variables, the function values, the user's potentials, a check."""
        info = self._env.transition_info(world, action, after, *params)
        experience: Any = Experience(obs, action, next_obs, info)
        for_users = experience if self._shares_info else experience._replace(info=None)
        label = self._labeller.mapping_of(experience if self._reads_info else for_users)
        if not isinstance(label, Mapping):
            raise TypeError("a label must be a mapping from each name to its value")
        truths, is_valid = [], jnp.bool_(True)
        for atom in self._labeller.propositions:
            if atom not in label and (comparison := as_comparison(atom)):
                value = _number(label[comparison.variable])
                other = _number(
                    label[comparison.other] if comparison.other else comparison.constant
                )
                truths.append(comparison.relate(value, other))
                is_valid &= (value == value) & (other == other)
            else:
                value = _number(label.get(atom, False))
                truths.append(value == 1)
                is_valid &= (value == 0) | (value == 1)
        amounts = jnp.array([_number(value(for_users)) for value in self._values], float)
        extras = [
            jnp.array([_number(self._extra(each, q)) for q in self._states.extra_at], float)
            for each in (obs, next_obs)
        ]
        return jnp.array(truths, bool), self._values_in(label), amounts, extras, is_valid

    def _values_in(self, label: Mapping[str, Any]) -> Any:
        values = [_number(label.get(name, jnp.nan)) for name in self._states.variables]
        return jnp.array(values, float) if values else None

    def _values_at_start(self, world: Any, obs: Any, params: Any) -> Any:
        info = self._env.state_info(world, *params)
        label = self._labeller.at_start(obs, info, self._states.variables)
        return self._values_in(label if isinstance(label, Mapping) else {})


def func_env_of(env: gym.Env[Any, Any]) -> Any:
    """The `FuncEnv` that an environment says it is. One that it merely uses is not enough."""
    world = env.unwrapped
    if isinstance(world, FunctionalJaxEnv):
        return world.func_env
    return world.as_func_env() if hasattr(world, "as_func_env") else None


def trace(run: TrainingRun, learner: Reader, limit: int, params: Any) -> TracedWorld | None:
    """The run's world for the compiled loop, if it offers a `FuncEnv` and all of it is pure.

    That loop has no action mask and no guess.
    """
    if not (is_plain(run.env) and func_env_of(run.env)) or run.view or run.guesses:
        return None
    try:
        if run.labeller.has_memory:
            raise ValueError("a label has a reset(), so it remembers its episode")
        return TracedWorld(run, learner, limit, params)
    except Exception as error:
        # Whatever is really wrong shows again, in plain terms, when the environment is stepped.
        cause = error.__cause__ or error
        reason = printable(f"{type(cause).__name__}: {cause}".splitlines()[0])
        warnings.warn(
            f"Training goes through env.step, which is slower, because JAX cannot compile this "
            f"environment with its labels and functions ({reason}). To compile them, write pure "
            "functions of their arguments with jax.numpy: & for `and`, jnp.where for `if`.",
            RewardWarning,
            stacklevel=2,
        )
        return None


def _copy_with_references(value: Any) -> Any:
    """Unlike `deepcopy` alone, this copies what a function refers to."""
    return copy.deepcopy(CloudpickleWrapper(value)).fn


def _number(value: Any) -> Any:
    """One number, wide enough for any constant that it is compared with."""
    return jnp.asarray(value).reshape(()) * jnp.int32(1)


def _program(function: Callable[..., Any], *examples: Any) -> str:
    """With every constant in it. A new function object is one that JAX has not cached."""
    return str(jax.jit(lambda *arguments: function(*arguments)).lower(*examples).as_text())


def _jaxpr(function: Callable[..., Any], *examples: Any) -> tuple[Any, ...]:
    """Far quicker than `_program`, but blind to the constants of a function under `jax.jit`."""
    traced = jax.make_jaxpr(lambda *arguments: function(*arguments))(*examples)
    return str(traced), *(np.asarray(constant).tobytes() for constant in traced.consts)


@contextmanager
def _out_of_sight(env: gym.Env[Any, Any]) -> Iterator[None]:
    """Take from the environment and its wrappers, for a while, all that a step could change."""
    hidden = [(each, vars(each)) for each in (*wrappers_of(env), env.unwrapped)]
    for each, attributes in hidden:
        each.__dict__ = {k: v for k, v in attributes.items() if k.lstrip("_") in _CONSTANT}
    try:
        yield
    finally:
        for each, attributes in hidden:
            each.__dict__ = attributes
