"""A short digest of data that JSON cannot hold, to tell whether it changed between runs.

It comes out the same in every process, which a pickle does not. Code counts by its name alone.
Stored folders hold these digests, so those of machines and plain data must never change.
"""

import hashlib
import random
from collections.abc import Iterable, Iterator, Mapping, Set
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium.utils import EzPickle

from rewardspec.formats.machine_json import identity_json
from rewardspec.machine import RewardMachine

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_PLAIN = (str, bytes, int, float, complex, range, np.generic, type(None), type(...))


def fingerprint(data: object) -> str:
    """Twelve hex digits that depend on all that a value holds."""
    text = "".join(token for token, _ in _walk(data))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def objects_in(data: object) -> list[Any]:
    """All that a value holds, other than numbers and text."""
    return [value for _, value in _walk(data) if not isinstance(value, _PLAIN)]


def _walk(data: object) -> Iterator[tuple[str, object]]:
    stack = [data]
    # Each object is kept alive beside its number, so that no id is used twice.
    seen: dict[int, tuple[int, object]] = {}
    while stack:
        value = stack.pop()
        if isinstance(value, _PLAIN):
            yield f"{value!r},", value
        elif id(value) in seen:
            yield f"#{seen[id(value)][0]},", None
        else:
            # Python shares equal constants or not, as it likes; and those cannot form a cycle.
            if not isinstance(value, tuple | frozenset):
                seen[id(value)] = (len(seen), value)
            parts = list(_parts(value))
            yield f"{type(value).__name__}:{len(parts)},", value
            stack += parts


def _parts(value: Any) -> Iterable[Any]:
    match value:
        case RewardMachine():
            return [identity_json(value), *(reward.constant for reward in value.rewards)]
        case np.ndarray():
            return [value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        case _ if isinstance(value, GENERATORS):
            return []  # Every run seeds its environment afresh.
        case Mapping():
            return value.items()
        case Set():
            # The first key is blind to the order in which a set inside this one prints.
            return sorted(value, key=lambda member: (sorted(repr(member)), repr(member)))
        case list() | tuple():
            return value
        case FunctionType():  # Every dataclass holds one. Stored digests count an empty list too.
            return [value.__name__, []]
        case ModuleType() | type():
            return [value.__name__]
        case EzPickle():  # Its pickle holds only the arguments that it was made with.
            return [type(value), vars(value)]
        case _ if hasattr(type(value), "tolist"):
            return [value.tolist()]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # Objects that cannot be pickled refuse in many ways.
        return []
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
