"""Double DQN (van Hasselt et al. 2016) on the states of a batch. On all, it is deep QRM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax

from rewardspec.agents.deep.hope import Hope
from rewardspec.agents.deep.networks import QFunction
from rewardspec.agents.deep.replay import Batch

_LONGEST_GRADIENT = 10.0

Tree = TypeVar("Tree")


class TrainState(NamedTuple):
    online: Any
    target: Any
    optimiser: optax.OptState
    updates: Any


@dataclass(frozen=True)
class Descent:
    """Adam on the online parameters, which the target parameters follow."""

    learning_rate: float
    anneal: bool
    clip: bool
    target_every: int
    target_rate: float

    def begin(self, online: Any) -> TrainState:
        return TrainState(online, online, self.optimiser(0.0).init(online), jnp.int32(0))

    def optimiser(self, progress: Any) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(_LONGEST_GRADIENT) if self.clip else optax.identity(),
            optax.scale_by_adam(),
            optax.scale(-self.learning_rate * (1 - self.anneal * progress)),
        )

    def step(self, old: TrainState, gradient: Any, progress: Any) -> TrainState:
        change, optimiser = self.optimiser(progress).update(gradient, old.optimiser, old.online)
        online, updates = optax.apply_updates(old.online, change), old.updates + 1
        target = when(
            self.target_every == 1 or updates % self.target_every == 0,
            lambda target: optax.incremental_update(online, target, self.target_rate),
            old.target,
        )
        return TrainState(online, target, optimiser, updates)


@dataclass(frozen=True)
class DoubleDQN:
    """An algorithm: `begin` and `update` are pure, and the agent acts on `policy` with `online`."""

    policy: QFunction
    descent: Descent
    hope: Hope | None = None

    def begin(self, key: jax.Array) -> TrainState:
        return self.descent.begin(self.policy.begin(key))

    def update(
        self, old: TrainState, batch: Batch, weights: Any, progress: Any, key: jax.Array
    ) -> tuple[TrainState, jax.Array]:
        """One gradient step; and for each step of the batch, its largest error in any state."""
        targets = self.targets(old, batch, progress)
        gradient, errors = jax.grad(self.loss, has_aux=True)(old.online, batch, targets, weights)
        return self.descent.step(old, gradient, progress), abs(errors).max(axis=1)

    def loss(self, online: Any, batch: Batch, targets: jax.Array, weights: Any) -> tuple[Any, Any]:
        outputs = self.policy.network.outputs(online, batch.features, batch.state)
        taken = (outputs * jax.nn.one_hot(batch.action, outputs.shape[-1])[:, None]).sum(axis=-1)
        states = jnp.arange(taken.shape[1]) if batch.state is None else batch.state[:, None]
        losses, errors = self.policy.readout.loss(taken, targets, states)
        return (weights * losses.sum(axis=1)).mean(), errors

    def targets(self, networks: TrainState, batch: Batch, progress: Any = 1.0) -> jax.Array:
        """r + γQ(s′, u′, a′), where the online network picks a′ and the target one values it."""
        next_states = jnp.where(batch.terminated, 0, batch.next_states)
        only = None if batch.state is None else next_states[:, 0]
        picks = self.policy.allowed(networks.online, batch.next_features, only).argmax(axis=-1)
        outputs = self.policy.network.outputs(networks.target, batch.next_features, only)
        best = jnp.take_along_axis(outputs, picks[..., None], axis=-1)[..., 0]
        if only is None:
            best = jnp.take_along_axis(best, next_states, axis=1)
        future = jnp.where(batch.terminated, 0, self.policy.readout.values(best, next_states))
        if self.hope:
            future = self.hope.raised(future, batch, progress)
        return jnp.asarray(batch.rewards + batch.gamma * future)


def when(condition: Any, change: Callable[[Tree], Tree], value: Tree) -> Tree:
    """`lax.cond`, as a loop of one turn or none: that works in place, where cond copies."""
    if condition is True:
        return change(value)
    return jax.lax.fori_loop(0, jnp.int32(condition), lambda _, old: change(old), value)  # type: ignore[no-any-return]
