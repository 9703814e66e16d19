"""Putting an environment's state back as it was, in place, so that every reference to it holds."""

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any

import numpy as np

_NOT_STATE = ("P", "tables", "spec")
_MOST_PARTS = 10_000
_LARGEST_ARRAY = 2**24


@contextmanager
def kept_as_is(layers: list[Any]) -> Iterator[None]:
    """Undo what happens inside to an environment, its wrappers and the global random generators."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        for restore in _restorers(layers):
            undo.callback(restore)
        yield


def package_of(thing: object) -> str:
    return type(thing).__module__.partition(".")[0]


def _restorers(layers: list[Any]) -> Iterator[Callable[[], object]]:
    """For the layers and what they hold, nearest first, a function that undoes any change.

    Objects of other libraries, such as files and windows, are left alone.
    """
    packages = {"gymnasium", *map(package_of, layers)}
    parts, met = list(layers), set(map(id, layers))
    for part in parts:
        inside: Any = ()
        if isinstance(part, np.random.Generator):
            yield partial(setattr, part.bit_generator, "state", part.bit_generator.state)
        elif isinstance(part, np.random.RandomState):
            yield partial(part.set_state, part.get_state())
        elif isinstance(part, random.Random) and not isinstance(part, random.SystemRandom):
            yield partial(part.setstate, part.getstate())
        elif isinstance(part, np.ndarray):
            if part.flags.writeable and part.nbytes <= _LARGEST_ARRAY:
                yield partial(np.copyto, part, part.copy())
        elif isinstance(part, dict):
            yield partial(_refill, part, part.update, dict(part))
            inside = [value for name, value in part.items() if name not in _NOT_STATE]
        elif isinstance(part, list | deque):
            yield partial(_refill, part, part.extend, inside := list(part))
        elif isinstance(part, set):
            yield partial(_refill, part, part.update, set(part))
        elif isinstance(part, tuple):
            inside = part
        elif package_of(part) in packages or isinstance(part, SimpleNamespace):
            inside = [getattr(part, "__dict__", None)]
        for each in inside:
            if len(parts) < _MOST_PARTS and id(each) not in met and not np.isscalar(each):
                met.add(id(each))
                parts.append(each)


def _refill(container: Any, fill: Callable[[Any], None], contents: Any) -> None:
    pairs = zip_longest(_flat(container), _flat(contents), fillvalue=object())
    if any(now is not before for now, before in pairs):
        container.clear()
        fill(contents)


def _flat(container: Any) -> Iterable[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else container
