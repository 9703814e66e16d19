"""Observations as the flat rows of numbers that a network reads."""

import reprlib
import warnings
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rewardspec.errors import RewardWarning, SpecError

_WIDEST_REAL_BOUND = 10_000  # Anything wider stands for "no limit", and says nothing of the scale.


class Part(NamedTuple):
    """One array within an observation, described in plain JSON values.

    Attributes:
        path: The keys and indices that lead to it.
        offset: Taken from each of its entries.
        span: What each entry is then divided by or, if `one_hot`, how many values it has.
    """

    path: Sequence[str | int]
    one_hot: bool
    offset: list[float]
    span: list[float]


class Features:
    """From an observation to its flat arrays, as a buffer keeps them, and on to a network's input.

    There, discrete entries are one-hot, and bounded ones lie in ±1.
    """

    def __init__(self, parts: Sequence[Part], dtypes: Sequence[Any] = ()) -> None:
        self.parts = parts
        self.size = sum(int(sum(part.span)) if part.one_hot else len(part.span) for part in parts)
        dtypes = dtypes or [np.int32 if part.one_hot else np.float32 for part in parts]
        self._arrays = [
            (part, np.dtype(dtype), np.array(part.offset), np.array(part.span))
            for part, dtype in zip(parts, dtypes, strict=True)
        ]
        self._identity = repr((parts, dtypes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Features) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @classmethod
    def of(cls, space: spaces.Space[Any]) -> "Features":
        parts = list(_parts(space, ()))
        features = cls(parts, [_dtype(reduce(getitem, part.path, space)) for part in parts])  # type: ignore[arg-type]
        if not features.size:
            raise SpecError(f"The observations ({space}) hold no numbers for a network to read.")
        return features

    def blank(self) -> list[jax.Array]:
        return [jnp.zeros(len(span), dtype) for _, dtype, _, span in self._arrays]

    def read(self, obs: Any, is_training: bool = False) -> list[NDArray[Any]]:
        try:
            with np.errstate(invalid="ignore", over="ignore"):
                arrays, fits = self.read_unchecked(obs, np)
            if not fits:
                raise ValueError("an entry is out of range, NaN, or not of the space's dtype")
        except (LookupError, TypeError, ValueError) as error:
            remedy = (
                "Training has stopped, and any checkpoint is whole. A simulation that gives NaN or "
                "infinity has become unstable: end its episodes before that, or limit its actions."
                if is_training
                else "Give the bare observation; after rs.wrap, that is all but obs['machine']."
            )
            raise SpecError(
                f"{reprlib.repr(obs)} is not in the observation space ({error}). {remedy}"
            ) from None
        return arrays

    def read_unchecked(self, obs: Any, xp: Any) -> tuple[list[Any], Any]:
        """The arrays, in the library `xp`, and whether they hold the observation faithfully."""
        arrays, fits = [], True
        for part, dtype, offset, span in self._arrays:
            given = xp.asarray(reduce(getitem, part.path, obs)).reshape(len(span))
            if xp is jnp and given.dtype.kind == "f" != dtype.kind and not part.one_hot:
                raise TypeError(f"the observation is {given.dtype}, but its space says {dtype}")
            arrays.append(kept := given.astype(dtype))
            is_kept = xp.isfinite(kept) if dtype.kind == "f" else kept == given
            if part.one_hot:
                is_kept &= (kept >= offset) & (kept < offset + span)
            fits &= is_kept.all()
        return arrays, fits

    def encode(self, arrays: Sequence[Any]) -> jax.Array:
        """`[..., feature]`."""
        pieces = []
        for (part, _, offset, span), array in zip(self._arrays, arrays, strict=True):
            if part.one_hot:
                entry = np.repeat(np.arange(len(span)), span)
                value = np.arange(len(entry)) - (span.cumsum() - span - offset)[entry]
                pieces.append(array[..., entry] == value)
            else:
                pieces.append((array - offset) / span)
        return jnp.concatenate(pieces, axis=-1, dtype=jnp.float32)


def has_limits(space: spaces.Box) -> Any:
    return (_reach(space) > 0) & (_reach(space) <= _WIDEST_REAL_BOUND)


def _reach(space: spaces.Box) -> Any:
    return np.abs([space.low, space.high], dtype=float).max(axis=0)


def _dtype(space: Any) -> Any:
    """The space's own, within the 32 bits that JAX works in."""
    if space.dtype.itemsize <= 4:
        return space.dtype
    return np.float32 if isinstance(space, spaces.Box) else np.int32


def _parts(space: spaces.Space[Any], path: tuple[str | int, ...]) -> Iterator[Part]:
    def part(one_hot: bool, offset: Any, span: Any) -> Part:
        return Part(path, one_hot, np.ravel(offset).tolist(), np.ravel(span).tolist())

    match space:
        case spaces.Dict():
            for key, inner in space.items():
                yield from _parts(inner, (*path, key))
        case spaces.Tuple():
            for index, inner in enumerate(space.spaces):
                yield from _parts(inner, (*path, index))
        case spaces.Discrete():
            yield part(True, space.start, space.n)
        case spaces.MultiDiscrete():
            yield part(True, space.start, space.nvec)
        case spaces.MultiBinary():
            yield part(False, np.zeros(space.shape), np.ones(space.shape))
        case spaces.Box():
            yield part(False, np.zeros(space.shape), np.where(has_limits(space), _reach(space), 1))
        case _ if space.dtype is not None and np.issubdtype(space.dtype, np.str_):
            place = "".join(f"[{key!r}]" for key in path)
            warnings.warn(f"The network leaves out obs{place}, which is text.", RewardWarning, 2)
        case _:
            raise SpecError(
                f"A network cannot read a {type(space).__name__} space. Turn it into arrays of a "
                "fixed shape with gymnasium.wrappers.TransformObservation."
            )
