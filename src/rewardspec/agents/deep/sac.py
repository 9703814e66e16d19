"""Soft actor-critic (Haarnoja et al. 2018) on the states of a batch. On all, it is deep QRM.

The best action differs from state to state, so no single pass gives every target, as it does for
discrete actions. Each sampled step is replayed in one state, and an update costs the same for a
machine of any size.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rewardspec.agents.deep.dqn import Descent, TrainState
from rewardspec.agents.deep.encoder import Encoder, EncoderState
from rewardspec.agents.deep.networks import Layers, Readout
from rewardspec.agents.deep.replay import Batch

_OWN_STATE = 0.25  # The share of a batch that is replayed in the state that it was taken in.
# Adam moves every parameter at one pace, and these few have much further to go than a weight.
_STATE_GAIN, _LEVEL_GAIN, _TEMPERATURE_GAIN = 10.0, 30.0, 3.0
_FIRST_TEMPERATURE = 0.01
_ENTROPY = -1.0  # For each entry of an action.
_LOG_DEVIATIONS = (-5.0, 1.0)


class Conditioned(NamedTuple):
    """A perceptron's layers, and how each machine state shifts the first and scales the last.

    Those start at 0, so the states of a deadline, which are much alike, share what they learn.
    """

    layers: Layers
    shifts: jax.Array
    scales: jax.Array

    @classmethod
    def of(cls, key: jax.Array, widths: list[int], states: int) -> "Conditioned":
        shapes = list(pairwise(widths))
        gains = [*[1.0] * (len(shapes) - 1), 0.01]
        layers = [
            (gain * jax.nn.initializers.lecun_normal()(own, shape), jnp.zeros(shape[1]))
            for own, shape, gain in zip(
                jax.random.split(key, len(shapes)), shapes, gains, strict=True
            )
        ]
        return cls(layers, jnp.zeros((states, widths[1])), jnp.zeros((states, widths[-2])))

    def __call__(self, inputs: jax.Array, states: jax.Array) -> Any:
        which = _STATE_GAIN * jax.nn.one_hot(states, len(self.shifts))
        (weights, biases), *rest = self.layers
        rows = inputs @ weights + biases + which @ self.shifts
        for depth, (weights, biases) in enumerate(rest, 1):
            rows = jax.nn.relu(jax.nn.standardize(rows))
            rows = (
                rows * (1 + which @ self.scales) if depth == len(rest) else rows
            ) @ weights + biases
        return rows


class Parameters(NamedTuple):
    """`levels` has a number for each machine state, which is added to the critics' outputs."""

    encoder: EncoderState
    actor: Conditioned
    critics: tuple[Conditioned, Conditioned]
    levels: Any
    log_temperature: Any


@dataclass(frozen=True)
class ActorCritic:
    """A squashed Gaussian policy and two critics, behind an encoder that only the critics train."""

    encoder: Encoder
    hidden: tuple[int, ...]
    states: int
    actions: int
    readout: Readout

    def begin(self, key: jax.Array) -> Parameters:
        for_encoder, for_actor, one, other = jax.random.split(key, 4)
        size = self.encoder.size
        actor = Conditioned.of(for_actor, [size, *self.hidden, 2 * self.actions], self.states)
        widths = [size + self.actions, *self.hidden, 1]
        critics = (
            Conditioned.of(one, widths, self.states),
            Conditioned.of(other, widths, self.states),
        )
        return Parameters(
            self.encoder.begin(for_encoder), actor, critics, jnp.zeros(self.states), jnp.zeros(())
        )

    def act(self, parameters: Parameters, features: jax.Array, states: Any, noise: Any = 0) -> Any:
        inputs = self.encoder(parameters.encoder, features)
        return self.sample(parameters.actor, inputs, states, noise)[0]

    def value(self, parameters: Parameters, features: jax.Array, states: Any) -> jax.Array:
        inputs = self.encoder(parameters.encoder, features)
        outputs = self.outputs(parameters, inputs, states, self.act(parameters, features, states))
        return self.readout.values(outputs.mean(axis=0), states)

    def sample(self, actor: Conditioned, inputs: Any, states: Any, noise: Any) -> tuple[Any, Any]:
        """The actions for this standard normal noise, and their log densities."""
        mean, raw = jnp.split(actor(inputs, states), 2, axis=-1)
        low, high = _LOG_DEVIATIONS
        log_deviation = low + (high - low) * jax.nn.sigmoid(raw + 1)
        free = mean + jnp.exp(log_deviation) * noise
        log_slope = 2 * (math.log(2) - free - jax.nn.softplus(-2 * free))  # Of tanh.
        density = -(noise**2 + math.log(2 * math.pi)) / 2 - log_deviation - log_slope
        return jnp.tanh(free), density.sum(axis=-1)

    def outputs(self, parameters: Parameters, inputs: Any, states: Any, actions: Any) -> Any:
        """`[critic, batch]`."""
        both = jnp.concatenate([inputs, actions], axis=-1)
        own = jnp.stack([critic(both, states)[:, 0] for critic in parameters.critics])
        return own + _LEVEL_GAIN * parameters.levels[states]


@dataclass(frozen=True)
class SoftActorCritic:
    """An algorithm, as `DoubleDQN` is.

    Entropy is left out of the targets. It would pay the agent to put off a goal that ends the
    episode, and carry values out of the range that the machine fixes.
    """

    policy: ActorCritic
    descent: Descent

    def begin(self, key: jax.Array) -> TrainState:
        return self.descent.begin(self.policy.begin(key))

    def update(
        self, old: TrainState, batch: Batch, weights: Any, progress: Any, key: jax.Array
    ) -> tuple[TrainState, jax.Array]:
        for_states, for_noise = jax.random.split(key)
        batch = batch if batch.state is not None else self._in_one_state(batch, for_states)
        noise, next_noise = jax.random.normal(for_noise, (2, *batch.action.shape))
        targets = self.targets(old, batch, next_noise)
        gradient, errors = jax.grad(self.loss, has_aux=True)(
            old.online, batch, targets, weights, noise
        )
        return self.descent.step(old, gradient, progress), errors

    def targets(self, networks: TrainState, batch: Batch, noise: Any) -> jax.Array:
        """r + γQ(s′, u′, a′), where the actor draws a′ and the lower target critic values it."""
        policy, terminated = self.policy, batch.terminated[:, 0]
        states = jnp.where(terminated, 0, batch.next_states[:, 0])
        inputs = policy.encoder(networks.online.encoder, batch.next_features)
        actions, _ = policy.sample(networks.online.actor, inputs, states, noise)
        if policy.encoder.images:
            inputs = policy.encoder(networks.target.encoder, batch.next_features)
        outputs = policy.outputs(networks.target, inputs, states, actions).min(axis=0)
        future = jnp.where(terminated, 0, policy.readout.values(outputs, states))
        return jnp.asarray(batch.rewards[:, 0] + batch.gamma * future)

    def loss(
        self, online: Parameters, batch: Batch, targets: Any, weights: Any, noise: Any
    ) -> tuple[Any, Any]:
        """Those of the critics, the actor and the temperature, each of which moves only its own."""
        policy, fixed, states = self.policy, jax.lax.stop_gradient, batch.state
        inputs = policy.encoder(online.encoder, batch.features)
        outputs = policy.outputs(online, inputs, states, batch.action)
        losses, errors = policy.readout.loss(outputs, jnp.stack([targets] * 2), states)

        actions, densities = policy.sample(online.actor, fixed(inputs), states, noise)
        worth = policy.outputs(fixed(online), fixed(inputs), states, actions).min(axis=0)
        temperature = _FIRST_TEMPERATURE * jnp.exp(
            _TEMPERATURE_GAIN * fixed(online.log_temperature)
        )
        surplus = -fixed(densities.mean()) / policy.actions - _ENTROPY
        own = (temperature * densities - worth).mean() + online.log_temperature * surplus
        return (weights * losses.sum(axis=0)).mean() + own, abs(errors).max(axis=0)

    def _in_one_state(self, batch: Batch, key: jax.Array) -> Batch:
        """One that the step could have been taken in. In a state whose goal already holds, the best
        action is that of the next stage, and it would spill over to just short of the goal."""
        size, count = batch.rewards.shape
        rows = jnp.arange(size)
        drawn = batch.arrivals[rows, jax.random.randint(key, (size,), 0, count)]
        is_own = (rows < _OWN_STATE * size) | (drawn == count)
        return batch.only(jnp.where(is_own, batch.taken_in, drawn))
