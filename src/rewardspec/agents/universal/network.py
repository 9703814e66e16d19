"""The network that gives each action's value to any option."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rewardspec.agents.deep.encoder import Encoder, EncoderState, Image, convolved
from rewardspec.agents.deep.features import Features
from rewardspec.agents.universal.options import NO_GOAL, Option

_VIEW, _ROLES, _COMMON_PLANES = 32, len(Option._fields), 2
_MOST_COLOURS = 4
# What reads the observation starts small, since most of it has nothing to do with any one option.
_SMALL, _SMALLER = 0.3, 0.1
_FIRST_LOGIT, _MASKED_LOGIT = -2.0, -1e4


class Weights(NamedTuple):
    """`views`, `marks` and `planes` have the label as their first axis."""

    encoder: EncoderState
    views: Any
    marks: Any
    planes: list[Any]
    common_planes: list[Any]
    layers: list[Any]


@dataclass(frozen=True)
class OptionNetwork:
    """Each label has its own learned view of the observation. The layers are given the views of
    the goals and of what is avoided, so what they learn of one label serves all the others.

    The view of an image is a mixture of its planes. That of other numbers is one small layer.

    Attributes:
        slots: How many labels it has room for.
        controls: How many choices make an action, and among how many alternatives each is.
        masked: Whether the last part of an observation is an action mask.
    """

    features: Features
    encoder: Encoder
    hidden: tuple[int, ...]
    slots: int
    controls: tuple[int, int]
    masked: bool = False

    def begin(self, key: jax.Array) -> Weights:
        keys = iter(jax.random.split(key, 4 + 2 * len(self.encoder.images) + len(self.hidden)))

        def noise(scale: float, *shape: int) -> jax.Array:
            return scale * jax.random.normal(next(keys), shape)

        encoder, blank = self.encoder.begin(next(keys)), [a[None] for a in self.features.blank()]
        numbers, grids = jax.eval_shape(self._read, encoder, blank)
        size, planes, common = numbers.shape[1], [], []
        inputs = size + _ROLES * _VIEW + 2
        for image, grid in zip(self.encoder.images, grids, strict=True):
            each, (_, cells, depth) = 1 if _has_planes(image) else 2, grid.shape
            planes.append(noise(_SMALL * depth**-0.5, self.slots, each, depth))
            common.append(noise(_SMALL * depth**-0.5, each * _COMMON_PLANES, depth))
            inputs += cells * each * (_ROLES + _COMMON_PLANES)
        widths = list(pairwise([inputs, *self.hidden, 1 + math.prod(self.controls)]))
        scales = [math.sqrt(2 / before) for before, _ in widths[:-1]] + [0.01]
        layers = [(noise(s, *w), jnp.zeros(w[1])) for s, w in zip(scales, widths, strict=True)]
        layers[0] = layers[0][0].at[:size].multiply(_SMALLER), layers[0][1]
        layers[-1] = layers[-1][0], layers[-1][1].at[0].set(_FIRST_LOGIT)
        views = noise(_SMALL * max(size, 1) ** -0.5, self.slots, size, _VIEW)
        return Weights(encoder, views, noise(_SMALL, self.slots, _VIEW), planes, common, layers)

    def best(self, weights: Weights, arrays: list[Any], option: Option) -> tuple[Any, Any]:
        """For each row, the best action's choices and its value."""
        level, advantages = self.outputs(weights, arrays, option)
        return advantages.argmax(axis=-1), value_from(level, advantages)

    def outputs(self, weights: Weights, arrays: list[Any], option: Option) -> tuple[Any, Any]:
        """`[row]` and `[row, choice, alternative]`. The logit of an action's value is the first,
        plus the second for each of its choices."""
        matrix, biases = weights.layers[-1]
        last = self.activations(weights, arrays, option)[-1] @ matrix + biases
        advantages = last[:, 1:].reshape(len(last), *self.controls)
        advantages -= advantages.mean(axis=-1, keepdims=True)
        if self.masked:
            advantages = jnp.where(arrays[-1][:, None] > 0, advantages, _MASKED_LOGIT)
        return last[:, 0], advantages

    def activations(self, weights: Weights, arrays: list[Any], option: Option) -> list[Any]:
        """The input of each layer."""
        found = [self._as_seen(weights, *self._read(weights.encoder, arrays), option)]
        for matrix, biases in weights.layers[:-1]:
            found.append(jax.nn.relu(found[-1] @ matrix + biases))
        return found

    def _as_seen(self, weights: Weights, numbers: Any, grids: list[Any], option: Option) -> Any:
        goals = [jax.nn.one_hot(label, self.slots) for label in (option.goal, option.then)]
        # The root makes a small penalty stand out from none.
        avoided = [jnp.sqrt(1 - keep) for keep in (option.keep, option.then_keep)]
        roles, rows = jnp.stack([*goals, *avoided], axis=1), len(numbers)
        if numbers.shape[1]:
            views = jax.nn.relu(jnp.einsum("bn,lnv->blv", numbers, weights.views) + weights.marks)
            seen = jnp.einsum("brl,blv->brv", roles, views)
        else:
            seen = roles @ weights.marks
        kinds = jnp.stack([option.goal == NO_GOAL, option.then != NO_GOAL], axis=1)
        inputs = [numbers, seen.reshape(rows, -1), kinds]
        for grid, planes, common in zip(grids, weights.planes, weights.common_planes, strict=True):
            own = (roles @ planes.reshape(self.slots, -1)).reshape(rows, -1, grid.shape[-1])
            mixtures = jnp.concatenate([own, jnp.broadcast_to(common, (rows, *common.shape))], 1)
            inputs.append(jnp.einsum("bpd,bcd->bpc", mixtures, grid).reshape(rows, -1))
        return jnp.concatenate(inputs, axis=1)

    def _read(self, state: EncoderState, arrays: list[Any]) -> tuple[Any, list[Any]]:
        """`[row, number]`, and `[row, cell, plane]` for each image."""
        numbers, pixels = self.encoder.standardised(state, self.features.encode(arrays))
        images = zip(self.encoder.images, state.convolutions, pixels, strict=True)
        grids = [own if _has_planes(i) else convolved(i, layers, own) for i, layers, own in images]
        return numbers, [grid.reshape(len(grid), -1, grid.shape[-1]) for grid in grids]


def value_from(level: Any, advantages: Any) -> Any:
    """That of the best action, given the network's outputs."""
    return jax.nn.sigmoid(level + advantages.max(axis=-1).sum(axis=-1))


def _has_planes(image: Image) -> bool:
    """Whether it is a small grid with a plane for each kind of thing, and not a picture."""
    return image.strides == (1, 1) and image.channels > _MOST_COLOURS


best = jax.jit(OptionNetwork.best, static_argnums=0)
