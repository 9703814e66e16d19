"""An algorithm and a replay buffer put together, as pure functions that both loops compile."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.actions import actions_of
from rewardspec.agents.deep.dqn import DoubleDQN, when
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.networks import (
    NetworkPerState,
    QFunction,
    ReturnRange,
    SharedTrunk,
    StateAsInput,
)
from rewardspec.agents.deep.replay import Frame, Relabeller, Replay, Ring, StoredStep
from rewardspec.agents.deep.settings import DeepSettings
from rewardspec.agents.run import TrainingRun
from rewardspec.errors import LimitError, SpecError
from rewardspec.product.task_states import TaskStates

GENERATOR = "threefry2x32"
"""Whatever JAX's default, so that a seed and a checkpoint mean the same on every machine."""


class Memory(NamedTuple):
    """All that has been learned."""

    networks: Any
    buffer: Any


@dataclass(frozen=True)
class DeepLearner:
    """All that stays fixed in a run. It is hashable, so runs that are alike share compiled code.

    Attributes:
        falling_steps: The steps over which ε falls from 1 to `epsilon`.
    """

    algorithm: DoubleDQN
    replay: Replay
    features: Features
    states: TaskStates
    steps: int
    batch_size: int
    warm_up: int
    update_every: int
    epsilon: float
    falling_steps: float

    def begin(self, key: jax.Array) -> Memory:
        states, number, flag = self.states, jnp.int32(0), jnp.bool_(False)
        frame = Frame(self.features.blank(), jnp.zeros(len(states.extra_at)))
        label = jnp.zeros(math.ceil(len(states.propositions) / 8), jnp.uint8)
        amounts = jnp.zeros(len(states.functions))
        example = StoredStep(frame, number, frame, number, label, amounts, flag, flag)
        return Memory(self.algorithm.begin(key), self.replay.begin(example))

    def explores(self, draw: Any, done: Any) -> Any:
        """Whether a number drawn from 0 to 1 calls for a random action, after `done` steps."""
        return (draw < self.epsilon) | (draw < 1 - (done + 1) / max(self.falling_steps, 1))

    def act(self, online: Any, arrays: Any, state: Any) -> Any:
        """The number of the greedy action."""
        return self.algorithm.q.greedy(online, self.features.encode(arrays), state)[0]

    def learn(self, memory: Memory, steps: StoredStep, key: jax.Array, done: Any) -> Memory:
        """Remember some steps and, after the warm-up, update the networks once."""
        buffer, _ = jax.lax.scan(lambda *a: (self.replay.add(*a), None), memory.buffer, steps)
        memory = Memory(memory.networks, buffer)
        return when(done > self.warm_up, lambda old: self.update(old, key, done), memory)

    def update(self, memory: Memory, key: jax.Array, done: Any) -> Memory:
        progress = done / self.steps
        places, batch, weights = self.replay.sample(memory.buffer, key, self.batch_size, progress)
        networks, errors = self.algorithm.update(memory.networks, batch, weights, progress)
        return Memory(networks, self.replay.reprioritise(memory.buffer, places, errors))

    def stacked(self, online: Any) -> Any:
        """Parameters as an agent holds them: one set for all tasks, or one for each."""
        return jax.tree.map(lambda array: array[None], online)


class LearnerPerTask(DeepLearner):
    """The paper's DQN baseline: each task has networks and a buffer of its own, in a stack."""

    def begin(self, key: jax.Array) -> Memory:
        return jax.vmap(super().begin)(jax.random.split(key, len(self.states.tasks)))

    def act(self, online: Any, arrays: Any, state: Any) -> Any:
        return super().act(_of_task(online, self._task(state)), arrays, state)

    def learn(self, memory: Memory, steps: StoredStep, key: jax.Array, done: Any) -> Memory:
        def add(buffers: Any, step: StoredStep) -> tuple[Any, None]:
            own = self._task(step.state)
            return _with_task(buffers, own, self.replay.add(_of_task(buffers, own), step)), None

        def update(stack: Memory) -> Any:
            return _with_task(stack, task, self.update(_of_task(stack, task), key, done))

        task, (buffers, _) = self._task(steps.state[-1]), jax.lax.scan(add, memory.buffer, steps)
        return when(buffers.added[task] > self.warm_up, update, Memory(memory.networks, buffers))

    def stacked(self, online: Any) -> Any:
        return online

    def _task(self, state: Any) -> Any:
        return jnp.asarray(self.states.task)[state]


class _RingOfTask(NamedTuple):
    """Reads and writes one task's ring where it lies in the stack: a slice would be a copy."""

    arrays: Any
    task: Any

    def read(self, numbers: Any) -> Any:
        return jax.tree.map(lambda rings: rings[self._at(rings, numbers)], self.arrays)

    def write(self, number: Any, entry: Any) -> "_RingOfTask":
        arrays = jax.tree.map(lambda r, e: r.at[self._at(r, number)].set(e), self.arrays, entry)
        return _RingOfTask(arrays, self.task)

    def _at(self, rings: jax.Array, numbers: Any) -> tuple[Any, Any]:
        return self.task, numbers % rings.shape[1]


def _of_task(stack: Any, task: Any) -> Any:
    def own(part: Any) -> Any:
        return _RingOfTask(part.arrays, task) if isinstance(part, Ring) else part[task]

    return jax.tree.map(own, stack, is_leaf=lambda part: isinstance(part, Ring))


def _with_task(stack: Any, task: Any, changed: Any) -> Any:
    def put(part: Any, own: Any) -> Any:
        return Ring(own.arrays) if isinstance(part, Ring) else part.at[task].set(own)

    return jax.tree.map(put, stack, changed, is_leaf=lambda part: isinstance(part, Ring))


def learner_for(run: TrainingRun, settings: DeepSettings) -> DeepLearner:
    """Choose the parts."""
    for number, task in enumerate(run.tasks):
        if task.initial == task.terminal:
            raise SpecError(f"Task {number} never pays anything, so there is nothing to learn.")
    states, features = TaskStates(run.tasks, run.shaping), Features.of(run.env.observation_space)
    counterfactual, is_shared = run.method == "deep-qrm", settings.network == "shared"
    design = SharedTrunk if is_shared else NetworkPerState if counterfactual else StateAsInput
    actions = len(actions_of(run.env.action_space))
    network = design(features.size, settings.hidden, states.end, actions)
    per_task = design is StateAsInput and len(run.tasks) > 1
    return (LearnerPerTask if per_task else DeepLearner)(
        DoubleDQN(
            QFunction(network, ReturnRange.of(states, run.gamma) if settings.bounded else None),
            run.gamma,
            settings.learning_rate,
            settings.anneal,
            settings.clip,
            settings.target_every,
            settings.target_rate,
        ),
        Replay(
            min(settings.buffer_size, run.steps),
            settings.prioritised,
            Relabeller(features, states, counterfactual),
        ),
        features,
        states,
        run.steps,
        settings.batch_size,
        settings.warm_up,
        settings.update_every,
        settings.epsilon,
        settings.epsilon_fall * run.steps,
    )


def require_memory(learner: DeepLearner, runs: int, most: int) -> None:
    """Raise a `LimitError` unless this many runs fit."""
    networks, buffer = (
        runs * sum(math.prod(a.shape) * a.dtype.itemsize for a in jax.tree.leaves(part))
        for part in jax.eval_shape(learner.begin, key_of(0))
    )
    networks += networks // 2  # The gradient and the change, beside four copies that are kept.
    if networks + buffer > most:
        raise LimitError(
            f"With {learner.features.size:,} numbers in an observation and {learner.states.end:,} "
            f"machine states, training{f' {runs} seeds at once' * (runs > 1)} would need at least "
            f"{(networks + buffer) / 1e9:.3g} GB, past the limit max_memory = {most / 1e9:.3g} GB. "
            f"Lower {'buffer_size' if networks <= most else 'the widths in hidden'}, or raise "
            "max_memory (in bytes)."
        )


def key_of(seed: int) -> jax.Array:
    """A key from a seed of any size."""
    words = jnp.asarray(np.random.SeedSequence(seed).generate_state(2))
    return jax.random.wrap_key_data(words, impl=GENERATOR)  # type: ignore[no-any-return]
