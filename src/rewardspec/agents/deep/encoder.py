"""What comes before a network: running normalisation, and convolutions for images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from rewardspec.agents.deep.features import Part, has_limits
from rewardspec.agents.deep.networks import Layers, Network

_FARTHEST = 6.0  # Standard deviations.
_LEAST_DEVIATION = 0.02  # As a share of an entry's limits. One without has next to none.
_WIDEST_TRUSTED = 5.0  # Wider limits are often placeholders, far from any real value.
_SLOWEST_RATE = 0.002
_SMALLEST_IMAGE, _SMALLEST_GREY_IMAGE = 5, 16
_CELLS_ACROSS = 8
_CHANNELS = (16, 32)


class Image(NamedTuple):
    """A part of the features, from `start` on. Its rows and columns are two neighbouring axes."""

    start: int
    shape: tuple[int, ...]
    row_axis: int

    @property
    def sides(self) -> tuple[int, ...]:
        return self.shape[self.row_axis : self.row_axis + 2]

    @property
    def channels(self) -> int:
        return math.prod(self.shape) // math.prod(self.sides)

    @property
    def strides(self) -> tuple[int, int]:
        """Of the two layers, which leave a grid of about `_CELLS_ACROSS` cells a side."""
        shrink = math.sqrt(math.prod(self.sides)) / _CELLS_ACROSS
        return (math.ceil(shrink / 2), 2) if shrink > 1.5 else (1, 1)

    @property
    def cells(self) -> tuple[int, ...]:
        return tuple(math.ceil(side / math.prod(self.strides)) for side in self.sides)

    def of(self, features: Any) -> Any:
        """`[..., row, column, channel]`."""
        batch = features.shape[:-1]
        flat = features[..., self.start : self.start + math.prod(self.shape)]
        axes = len(batch) + self.row_axis, len(batch) + self.row_axis + 1
        pixels = jnp.moveaxis(flat.reshape(*batch, *self.shape), axes, (len(batch), len(batch) + 1))
        return pixels.reshape(*batch, *self.sides, self.channels)


class Moments(NamedTuple):
    """Of each feature, but for those whose `floor` is 1; and the mean square of the rewards."""

    count: Any
    mean: Any
    variance: Any
    floor: Any
    reward_power: Any

    @property
    def reward_scale(self) -> Any:
        """The unit in which values are learned, where no range is known."""
        return jnp.where(self.reward_power > 0, jnp.sqrt(self.reward_power), 1)


class EncoderState(NamedTuple):
    moments: Moments
    convolutions: list[Layers]


@dataclass(frozen=True)
class Encoder:
    """From `Features.encode` to a network's inputs.

    Attributes:
        floors: Runs of features: how many there are, and the least deviation that they count with.
    """

    floors: tuple[tuple[int, float], ...]
    images: tuple[Image, ...]

    @classmethod
    def of(cls, space: spaces.Space[Any], parts: Sequence[Part]) -> "Encoder":
        floors, images = list[float](), []
        for part in parts:
            own: Any = reduce(getitem, part.path, space)  # type: ignore[arg-type]
            if not isinstance(own, spaces.Box):
                floors += [1.0] * int(sum(part.span))
                continue
            if (row_axis := _row_axis(own.shape)) is not None:
                images.append(Image(len(floors), own.shape, row_axis))
            least = _LEAST_DEVIATION * np.minimum(_WIDEST_TRUSTED / np.array(part.span), 1)
            floors += np.where(has_limits(own).ravel(), least, 1e-6).tolist()
        runs = np.split(floors, np.flatnonzero(np.diff(floors)) + 1)
        return cls(tuple((len(run), run.item(0)) for run in runs), tuple(images))

    @classmethod
    def described(cls, stored: dict[str, Any]) -> "Encoder":
        """From its `vars`, as JSON keeps them."""
        images = (Image(start, tuple(shape), axis) for start, shape, axis in stored["images"])
        return cls(tuple(map(tuple, stored["floors"])), tuple(images))

    @property
    def size(self) -> int:
        return len(self._others) + sum(math.prod(i.cells) * _CHANNELS[-1] for i in self.images)

    @property
    def _others(self) -> Any:
        is_other = np.ones(sum(count for count, _ in self.floors), bool)
        for start, shape, _ in self.images:
            is_other[start : start + math.prod(shape)] = False
        return np.flatnonzero(is_other)

    def begin(self, key: jax.Array) -> EncoderState:
        counts, values = zip(*self.floors, strict=True)
        floor = jnp.asarray(np.repeat(values, counts), jnp.float32)
        convolutions: list[Layers] = []
        for image in self.images:
            convolutions.append([])
            widths = zip(image.strides, (image.channels, *_CHANNELS), _CHANNELS, strict=False)
            for stride, before, after in widths:
                key, own = jax.random.split(key)
                weights = jax.nn.initializers.he_normal()(own, (stride**2 * before, after))
                convolutions[-1].append((weights, jnp.zeros(after)))
        zeros = jnp.zeros_like(floor)
        return EncoderState(
            Moments(jnp.float32(0), zeros, zeros + 1, floor, jnp.float32(0)), convolutions
        )

    def observe(self, old: Moments, features: jax.Array, rewards: Any, progress: Any) -> Moments:
        """With one more batch. Old ones fade, ever more slowly, so that the inputs settle."""
        rate = jnp.maximum(1 / (old.count + 1), _SLOWEST_RATE * (1 - progress))
        mean = old.mean + rate * (features.mean(axis=0) - old.mean)
        spread = ((features - mean) ** 2).mean(axis=0)
        variance = (1 - rate) * (old.variance + (mean - old.mean) ** 2) + rate * spread
        power = old.reward_power + ((rewards**2).mean() - old.reward_power) / (old.count + 1)
        return Moments(old.count + 1, mean, variance, old.floor, power)

    def __call__(self, state: EncoderState, features: jax.Array) -> jax.Array:
        others, pixels = self.standardised(state, features)
        grids = map(convolved, self.images, state.convolutions, pixels)
        return jnp.concatenate([others, *(g.reshape(len(features), -1) for g in grids)], axis=-1)

    def standardised(self, state: EncoderState, features: jax.Array) -> tuple[Any, list[Any]]:
        """The features that belong to no image, and each image's pixels."""
        _, mean, variance, floor, _ = jax.lax.stop_gradient(state.moments)

        def standard(values: Any, mean: Any, variance: Any, floor: Any) -> Any:
            return ((values - mean) / jnp.maximum(jnp.sqrt(variance), floor)).clip(
                -_FARTHEST, _FARTHEST
            )

        plain = features, jnp.where(floor < 1, mean, 0), variance, floor
        others = standard(*(each[..., self._others] if self.images else each for each in plain))
        pixels = []
        for image in self.images:
            # Each pixel has its own mean, which takes the background out; a channel has one scale.
            pooled = image.of(variance).mean(axis=(0, 1))
            pixels.append(standard(image.of(features), image.of(mean), pooled, floor[image.start]))
        return others, pixels


class EncodedState(NamedTuple):
    encoder: EncoderState
    network: Any


@dataclass(frozen=True)
class Encoded:
    """A network behind an encoder, with which it is trained."""

    encoder: Encoder
    network: Network

    def begin(self, key: jax.Array) -> EncodedState:
        return EncodedState(self.encoder.begin(jax.random.fold_in(key, 1)), self.network.begin(key))

    def outputs(self, parameters: Any, features: jax.Array, states: Any = None) -> jax.Array:
        inputs = self.encoder(parameters.encoder, features)
        return self.network.outputs(parameters.network, inputs, states)


def convolved(image: Image, layers: Layers, pixels: jax.Array) -> jax.Array:
    """Each kernel is as wide as its stride. A layer is then one matrix product, which a CPU does
    many times as fast as a general convolution."""
    shrink = math.prod(image.strides)
    missing = [
        (0, cells * shrink - side) for cells, side in zip(image.cells, image.sides, strict=True)
    ]
    pixels = jnp.pad(pixels, [(0, 0), *missing, (0, 0)])
    for stride, (weights, biases) in zip(image.strides, layers, strict=True):
        batch, rows, columns, channels = pixels.shape
        grid = batch, rows // stride, columns // stride
        patches = pixels.reshape(*grid[:2], stride, grid[2], stride * channels).swapaxes(2, 3)
        flat = patches.reshape(math.prod(grid), -1)
        pixels = jax.nn.relu(flat @ weights + biases).reshape(*grid, -1)
    return pixels


def _row_axis(shape: tuple[int, ...]) -> int | None:
    """Where an image's rows are. Its other axes, such as colours and stacked frames, are short."""
    if len(shape) < 2:
        return None
    axis = max(
        range(len(shape) - 1), key=lambda at: (min(shape[at : at + 2]), shape[at] == shape[at + 1])
    )
    least = _SMALLEST_GREY_IMAGE if len(shape) == 2 else _SMALLEST_IMAGE
    return axis if min(shape[axis : axis + 2]) >= least else None
