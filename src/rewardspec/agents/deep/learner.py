"""An algorithm and a replay buffer put together, as pure functions that both loops compile."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from rewardspec.agents.deep.actions import Actions
from rewardspec.agents.deep.discount import Discount
from rewardspec.agents.deep.dqn import TrainState, when
from rewardspec.agents.deep.encoder import Encoder
from rewardspec.agents.deep.exploration import Exploration
from rewardspec.agents.deep.features import Features
from rewardspec.agents.deep.networks import Policy
from rewardspec.agents.deep.replay import Batch, Frame, Replay, Ring, StoredStep
from rewardspec.product.task_states import TaskStates

GENERATOR = "threefry2x32"
"""Whatever JAX's default, so that a seed and a checkpoint mean the same on every machine."""


class Memory(NamedTuple):
    """All that has been learned."""

    networks: Any
    buffer: Any


class Algorithm(Protocol):
    @property
    def policy(self) -> Policy: ...

    def begin(self, key: jax.Array) -> TrainState: ...

    def update(
        self, old: TrainState, batch: Batch, weights: Any, progress: Any, key: jax.Array
    ) -> tuple[TrainState, jax.Array]:
        """One gradient step, and how wrong each step of the batch was."""


@dataclass(frozen=True)
class DeepLearner:
    """All that stays fixed in a run. It is hashable, so runs that are alike share compiled code.

    Attributes:
        encoder: That of the policy, whose running moments the learner keeps up.
    """

    algorithm: Algorithm
    replay: Replay
    exploration: Exploration
    discount: Discount
    features: Features
    encoder: Encoder | None
    states: TaskStates
    steps: int
    batch_size: int
    warm_up: int
    update_every: int

    @property
    def actions(self) -> Actions:
        return self.exploration.actions

    def begin(self, key: jax.Array) -> Memory:
        states, number, flag = self.states, jnp.int32(0), jnp.bool_(False)
        frame = Frame(self.features.blank(), jnp.zeros(states.frame_size))
        label = jnp.zeros(math.ceil(len(states.propositions) / 8), jnp.uint8)
        amounts = jnp.zeros(len(states.functions))
        example = StoredStep(frame, self.actions.blank(), frame, number, label, amounts, flag, flag)
        return Memory(self.algorithm.begin(key), self.replay.begin(example))

    def act(self, online: Any, arrays: Any, state: Any, noise: Any = 0) -> Any:
        """The policy's action for one observation."""
        features = self.features.encode(arrays)[None]
        return self.algorithm.policy.act(online, features, jnp.atleast_1d(state), noise)[0]

    def try_out(self, online: Any, arrays: Any, state: Any, noise: Any, borrowed: Any) -> Any:
        """The action in training, where it is not a random one."""
        task = self.states.task
        first, end = (
            jnp.asarray(task.searchsorted(task, side))[state] for side in ("left", "right")
        )
        other = first + jnp.minimum(jnp.int32(borrowed * (end - first)), end - first - 1)
        return self.act(online, arrays, jnp.where(borrowed < 0, state, other), noise)

    def learn(self, memory: Memory, steps: StoredStep, key: jax.Array, done: Any) -> Memory:
        """Remember some steps and, after the warm-up, update the networks once."""
        buffer, _ = jax.lax.scan(lambda *a: (self.replay.add(*a), None), memory.buffer, steps)
        memory = Memory(memory.networks, buffer)
        return when(done > self.warm_up, lambda old: self.update(old, key, done), memory)

    def update(self, memory: Memory, key: jax.Array, done: Any) -> Memory:
        progress = done / self.steps
        places, batch, weights = self.replay.sample(memory.buffer, key, self.batch_size, progress)
        networks, batch = memory.networks, self.discount.applied(batch, progress)
        if self.encoder:
            old = networks.online.encoder.moments
            moments = self.encoder.observe(old, batch.features, batch.rewards, progress)
            online, target = (
                own._replace(encoder=own.encoder._replace(moments=moments)) for own in networks[:2]
            )
            networks = networks._replace(online=online, target=target)
            if self.algorithm.policy.readout.bounds is None:
                batch = batch._replace(rewards=batch.rewards / moments.reward_scale)
        own_key = jax.random.fold_in(key, 1)
        networks, errors = self.algorithm.update(networks, batch, weights, progress, own_key)
        return Memory(networks, self.replay.reprioritise(memory.buffer, places, errors))

    def stacked(self, online: Any) -> Any:
        """Parameters as an agent holds them: one set for all tasks, or one for each."""
        return jax.tree.map(lambda array: array[None], online)


class LearnerPerTask(DeepLearner):
    """The paper's DQN baseline: each task has networks and a buffer of its own, in a stack."""

    def begin(self, key: jax.Array) -> Memory:
        return jax.vmap(super().begin)(jax.random.split(key, len(self.states.tasks)))

    def act(self, online: Any, arrays: Any, state: Any, noise: Any = 0) -> Any:
        return super().act(_of_task(online, self._task(state)), arrays, state, noise)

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


def key_of(seed: int) -> jax.Array:
    """A key from a seed of any size."""
    words = jnp.asarray(np.random.SeedSequence(seed).generate_state(2))
    return jax.random.wrap_key_data(words, impl=GENERATOR)  # type: ignore[no-any-return]
