"""Numbers for the observations that an environment really shows."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardspec.agents.actions import brief, count_between, integer_bounds
from rewardspec.errors import LimitError, SpecError

Key = tuple[Any, ...]
"""An observation as a flat tuple of whole numbers and text."""

Bounds = Sequence[Sequence[float] | None]
"""The least and the greatest value at each place of a key; `None` where it holds text."""

_MOST_NUMBERS = 4096  # A symbolic view of a grid is smaller, and a picture is larger.
_USE_DEEP = "Use method='deep-qrm', or rs.wrap with a deep RL library."


class ObservationNumbers:
    """Numbers observations in the order in which they are first seen."""

    def __init__(self, bounds: Bounds, keys: Sequence[Sequence[Any]] = ()) -> None:
        self.bounds = bounds
        self.numbers: dict[Key, int] = {tuple(key): number for number, key in enumerate(keys)}

    def __len__(self) -> int:
        return len(self.numbers)

    def number(self, obs: Any) -> int:
        return self.numbers.setdefault(key_of(obs), len(self.numbers))

    def find(self, obs: Any) -> int | None:
        """The number of an observation, or `None` if it is possible but was never seen."""
        key = key_of(obs)
        number = self.numbers.get(key)
        if number is None and not (
            len(key) == len(self.bounds) and all(map(_is_within, key, self.bounds))
        ):
            raise SpecError(
                f"{reprlib.repr(obs)} is not in the observation space that the agent learned in. "
                "Give the bare observation; after rs.wrap, that is everything but obs['machine']."
            )
        return number


def bounds_of(space: spaces.Space[Any]) -> Bounds:
    """The bounds of a space's keys. A space that no table can index is refused."""
    bounds: list[Sequence[float] | None] = []
    for part in _parts(space):
        if part.dtype is not None and np.issubdtype(part.dtype, np.str_):
            bounds.append(None)
            continue
        low, high = integer_bounds(part, f"The observations ({brief(part)})", _USE_DEEP)
        if isinstance(part, spaces.Box) and low.size > _MOST_NUMBERS:
            raise LimitError(
                f"An observation has {low.size:,} numbers ({brief(part)}), and a table takes at "
                f"most {_MOST_NUMBERS:,}. {_USE_DEEP}"
            )
        bounds += zip(low.ravel().tolist(), high.ravel().tolist(), strict=True)
    return bounds


def declared_observations(space: spaces.Space[Any]) -> int:
    """How many observations to reckon with before training.

    A discrete space says how many it has. The bounds of a `Box` or a text say little about the
    few values that occur, so those are counted as they come.
    """
    count = 1
    for part in _parts(space):
        if isinstance(part, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            count *= count_between(*integer_bounds(part, "", ""))
    return count


def key_of(obs: Any) -> Key:
    if isinstance(obs, int | str):
        return (obs,)
    if isinstance(obs, Mapping):
        obs = [obs[name] for name in sorted(obs, key=str)]
    if isinstance(obs, tuple | list):
        return sum(map(key_of, obs), ())
    return tuple(np.ravel(obs).tolist())


def _parts(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    """The parts of a space, in the order in which `key_of` puts them."""
    if isinstance(space, spaces.Dict):
        space = spaces.Tuple(space[name] for name in sorted(space.spaces, key=str))
    if isinstance(space, spaces.Tuple):
        for part in space.spaces:
            yield from _parts(part)
    else:
        yield space


def _is_within(value: Any, bounds: Sequence[float] | None) -> bool:
    if bounds is None:
        return isinstance(value, str)
    return isinstance(value, int | float) and bounds[0] <= value <= bounds[1] and value % 1 == 0
