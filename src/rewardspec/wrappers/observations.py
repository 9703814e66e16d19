"""The wrapped observation: one flat `Dict` of the environment's parts and the machine's state."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardspec.errors import SpecError
from rewardspec.product.outlook import Outlook, description_size

_Path = tuple[str | int, ...]


class Observations:
    """Adds the machine's state to the observations of one space, singly or in batches."""

    def __init__(self, space: spaces.Space[Any], states: spaces.Space[Any]) -> None:
        self._bare = space
        self._is_whole = not isinstance(space, spaces.Dict | spaces.Tuple)
        prefix = () if isinstance(space, spaces.Dict) else ("observation",)
        self._paths: dict[str, _Path] = {}
        for path in _paths(space):
            key = "_".join(map(str, prefix + path))
            if key == "machine":
                raise SpecError(
                    "The environment's observations already have the key 'machine'. Rename it; "
                    "or, for a second task, wrap the bare environment once with a + b."
                )
            if self._paths.setdefault(key, path) != path:
                raise SpecError(
                    f"The nested observation's parts {list(self._paths[key])} and {list(path)} "
                    f"would both be named {key!r}. Rename one of them."
                )
        self.space = self.space_with(space, states)

    def space_with(self, space: spaces.Space[Any], states: spaces.Space[Any]) -> spaces.Dict:
        """The wrapped form of the space, or of a batch of it."""
        parts = {key: _part(space, path) for key, path in self._paths.items()}
        return spaces.Dict([*parts.items(), ("machine", states)])

    def join(self, obs: Any, state: Any) -> dict[str, Any]:
        """The wrapped form of an observation, or of a batch of them."""
        if self._is_whole:
            return {"observation": obs, "machine": state}
        joined = {key: _part(obs, path) for key, path in self._paths.items()}
        joined["machine"] = state
        return joined

    def bare(self, joined: dict[str, Any]) -> Any:
        """The environment's own part of one wrapped observation."""
        parts = {path: joined[key] for key, path in self._paths.items()}

        def rebuilt(space: spaces.Space[Any], path: _Path) -> Any:
            if isinstance(space, spaces.Dict):
                return {key: rebuilt(part, (*path, key)) for key, part in space.spaces.items()}
            if isinstance(space, spaces.Tuple):
                return tuple(rebuilt(part, (*path, n)) for n, part in enumerate(space.spaces))
            return parts[path]

        return rebuilt(self._bare, ())


class DescribedObservations(Observations):
    """For many tasks: what is left to do takes the place of the machine's state.

    Attributes:
        outlook: Describes the states that `join` is given. Without one, it takes descriptions.
    """

    outlook: Outlook | None = None

    def __init__(self, space: spaces.Space[Any], propositions: Sequence[str]) -> None:
        super().__init__(space, spaces.Box(-1, 1, (description_size(propositions),), np.float32))

    def join(self, obs: Any, state: Any) -> dict[str, Any]:
        return super().join(obs, self.outlook(state) if self.outlook else state)


def _part(whole: Any, path: _Path) -> Any:
    return reduce(getitem, path, whole)


def _paths(space: spaces.Space[Any]) -> Iterator[_Path]:
    """The keys and indices that lead to each part of a space."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield ()
        return
    parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    for key, part in parts:
        yield from ((key, *path) for path in _paths(part))
