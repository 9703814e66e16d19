"""Adam along the principal axes of each layer's inputs, as on one side of SOAP (Vyas et al. 2024).

A layer's inputs are strongly correlated, so plain Adam learns fine detail very slowly.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from rewardspec.agents.universal.network import Weights

_ADAM = optax.scale_by_adam(b2=0.99)
_MOST_INPUTS = 1024  # To find the axes of a wider layer would cost more than it saves.
_DECAY, _PRUNING = 0.1, 0.05


class OptimiserState(NamedTuple):
    """`axes` has a rotation for each layer, or `None`. The layers' moments are along those."""

    moments: Any
    axes: list[Any]


def begin(weights: Weights) -> OptimiserState:
    sizes = [len(matrix) for matrix, _ in weights.layers]
    axes = [jnp.eye(size + 1) if size <= _MOST_INPUTS else None for size in sizes]
    return OptimiserState(_ADAM.init(_with_biases(weights)), axes)


def realigned(state: OptimiserState, inputs: list[Any]) -> OptimiserState:
    """With the axes of these rows of each layer's inputs."""
    axes, moments = list(state.axes), state.moments
    means, squares = list(moments.mu.layers), list(moments.nu.layers)
    for layer, old in enumerate(state.axes):
        if old is not None:
            rows = jnp.pad(inputs[layer], ((0, 0), (0, 1)), constant_values=1)
            axes[layer] = jnp.linalg.eigh(rows.T @ rows)[1]
            turn = axes[layer].T @ old
            means[layer], squares[layer] = turn @ means[layer], turn**2 @ squares[layer]
    mu, nu = moments.mu._replace(layers=means), moments.nu._replace(layers=squares)
    return OptimiserState(moments._replace(mu=mu, nu=nu), axes)


def descend(
    weights: Weights, gradient: Weights, state: OptimiserState, rate: float
) -> tuple[Weights, OptimiserState]:
    def turned(rotations: list[Any], tree: Weights) -> Weights:
        pairs = zip(rotations, tree.layers, strict=True)
        return tree._replace(layers=[m if turn is None else turn @ m for turn, m in pairs])

    along_axes = turned(jax.tree.map(jnp.transpose, state.axes), _with_biases(gradient))
    direction, moments = _ADAM.update(along_axes, state.moments)
    direction = turned(state.axes, direction)
    direction = direction._replace(layers=[(both[:-1], both[-1]) for both in direction.layers])
    weights = jax.tree.map(lambda old, change: old - rate * change, weights, direction)
    return _regularised(weights, rate), state._replace(moments=moments)


def _regularised(weights: Weights, rate: float) -> Weights:
    """Most inputs are about other labels than a view's own, so a group lasso drops them."""

    def pruned(rows: Any) -> Any:
        size = jnp.sqrt(jnp.square(rows).mean(axis=-1, keepdims=True))
        return rows * jnp.maximum(1 - rate * _PRUNING / (size + 1e-12), 0)

    (first, biases), *others = [(m * (1 - rate * _DECAY), b) for m, b in weights.layers]
    direct = weights.views.shape[1]
    first = first.at[:direct].set(pruned(first[:direct]))
    return weights._replace(views=pruned(weights.views), layers=[(first, biases), *others])


def _with_biases(weights: Weights) -> Weights:
    return weights._replace(layers=[jnp.vstack(layer) for layer in weights.layers])
