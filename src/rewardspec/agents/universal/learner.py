"""Double Q-learning of every option from every step."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from rewardspec.agents.universal import optimiser
from rewardspec.agents.universal.network import OptionNetwork, Weights, value_from
from rewardspec.agents.universal.options import NO_GOAL, Option

_TARGET_RATE, _ERROR_RATE = 0.05, 0.01
_WIDENING = 0.5


class Batch(NamedTuple):
    """Steps as they look to their options. See `after_steps`."""

    obs: list[Any]
    option: Option
    choices: Any
    earned: Any
    discount: Any
    next_obs: list[Any]
    rest: Option


class Progress(NamedTuple):
    """`error` is a running mean of the share by which options with two goals are off."""

    online: Weights
    target: Weights
    optimiser: optimiser.OptimiserState
    error: Any


@partial(jax.jit, static_argnums=0)
def begin(network: OptionNetwork, key: jax.Array) -> Progress:
    weights = network.begin(key)
    return Progress(weights, weights, optimiser.begin(weights), jnp.float32(1))


@partial(jax.jit, static_argnums=0)
def realign(network: OptionNetwork, progress: Progress, obs: list[Any], option: Option) -> Progress:
    inputs = network.activations(progress.online, obs, option)
    return progress._replace(optimiser=optimiser.realigned(progress.optimiser, inputs))


@partial(jax.jit, static_argnums=0)
def update(network: OptionNetwork, progress: Progress, batch: Batch, rate: float) -> Progress:
    online, target, state, error = progress
    greedy = network.best(online, batch.next_obs, batch.rest)[0]
    later = jax.nn.sigmoid(_logit(*network.outputs(target, batch.next_obs, batch.rest), greedy))
    wanted = batch.earned + batch.discount * later

    def loss(weights: Weights) -> Any:
        outputs = network.outputs(weights, batch.obs, batch.option)
        logits = _logit(*outputs, batch.choices)
        # Advantage learning (Baird 1995): a worse action is made to look worse still, so that a
        # small error cannot make it the best.
        share = jax.lax.stop_gradient(jax.nn.sigmoid(logits) / (value_from(*outputs) + 1e-30))
        widened = wanted * jnp.maximum(share, 0.5) ** _WIDENING
        return optax.sigmoid_binary_cross_entropy(logits, widened).mean(), jax.nn.sigmoid(
            logits
        ) - widened

    gradient, misses = jax.grad(loss, has_aux=True)(online)
    online, state = optimiser.descend(online, gradient, state, rate)
    looks_ahead = batch.option.then != NO_GOAL
    latest = (abs(misses) * looks_ahead).sum() / jnp.maximum((wanted * looks_ahead).sum(), 1e-30)
    error += _ERROR_RATE * (jnp.minimum(latest, 1) - error)
    return Progress(online, optax.incremental_update(online, target, _TARGET_RATE), state, error)


def _logit(level: Any, advantages: Any, choices: Any) -> Any:
    return level + jnp.take_along_axis(advantages, choices[..., None], axis=-1).sum(axis=(1, 2))
