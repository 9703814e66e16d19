"""Limits on what one compilation may use, and reports of its progress.

Both live in context variables, so each thread has its own and no algorithm passes them around.
"""

import errno
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from rewardspec.arguments import whole_number
from rewardspec.errors import Error, LimitError


class OutOfMemoryError(Error, MemoryError):
    """It is no `LimitError`, on which some work is skipped: no answer may depend on free memory."""


@dataclass(frozen=True)
class Limits:
    """The limits in force. The defaults stop any input within about 10 seconds and 2 GB."""

    max_length: int = 1_000_000
    max_depth: int = 10_000
    max_states: int = 1_000_000
    max_nodes: int = 20_000_000


_UNITS = {
    "max_length": "characters",
    "max_depth": "levels of nesting",
    "max_states": "states",
    "max_nodes": "diagram nodes",
}
_DEFAULTS = Limits()
_limits = ContextVar("limits", default=_DEFAULTS)
_parts: ContextVar[tuple[Callable[[], str], ...]] = ContextVar("parts", default=())
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def limits(
    *,
    max_length: int | None = None,
    max_depth: int | None = None,
    max_states: int | None = None,
    max_nodes: int | None = None,
) -> Iterator[None]:
    """Change the limits for everything compiled, loaded or combined inside a `with` block.

    Args:
        max_length: Characters in a formula or a specification file, quantifiers expanded.
        max_depth: Levels of nesting in a formula.
        max_states: States of any automaton on the way to the machine.
        max_nodes: Decision-diagram nodes of any automaton on the way to the machine.

    Returns:
        A context manager. Past a limit, the work inside it raises a `LimitError`.

    Example:
        >>> with rs.limits(max_states=5_000_000):
        ...     machine = rs.compile("F[<=100] goal")
    """
    given = zip(_UNITS, (max_length, max_depth, max_states, max_nodes), strict=True)
    changes = {name: whole_number(value, name) for name, value in given if value is not None}
    with setting(_limits, replace(current_limits(), **changes)):
        yield


def current_limits() -> Limits:
    return _limits.get()


def check_limit(name: str, used: int) -> None:
    """Raise a `LimitError` if `used` is past the limit called `name`."""
    allowed = getattr(current_limits(), name)
    if used > allowed:
        raise LimitError(
            f"Past the limit {name} = {allowed:,} {_UNITS[name]}{_where()}.\n"
            f"Simplify that part, or raise the limit: {name}=N in rs.compile, in rs.limits or at "
            f"the top of a TOML file, or --{name.replace('_', '-')} N on the command line."
        )


@contextmanager
def working_on(part: str | Callable[[], str]) -> Iterator[None]:
    """Name the part of the input in hand, for errors. A function is called only if needed."""
    outer = _parts.get()
    # Inside other work a `MemoryError` stays as it is, so that no `except Error` there hides it.
    with (
        nullcontext() if outer else within_memory(part),
        setting(_parts, (*outer, part if callable(part) else lambda: part)),
    ):
        yield


@contextmanager
def within_memory(work: str | Callable[[], str]) -> Iterator[None]:
    """Turn a want of memory into an error of ours. It also serves as a decorator."""
    try:
        yield
    except Error:
        raise
    except (MemoryError, ImportError, OSError, RuntimeError) as error:
        if (cause := next(filter(_is_want_of_memory, (error, error.__context__)), None)) is None:
            raise
        traceback.clear_frames(error.__traceback__)  # They hold what filled the memory.
        raise OutOfMemoryError(
            f"Memory ran out, in {work() if callable(work) else work}"
            f"{f' ({cause})' if str(cause) else ''}. Give the "
            "process more memory, or make the task or the environment smaller."
        ) from error


def reporting_to(listener: Callable[[str], None]) -> AbstractContextManager[None]:
    """Send a line of text to `listener` now and then while a large automaton is being built."""
    return setting(_listener, listener)


def report_size(states: int, nodes: int) -> None:
    """Check an automaton under construction against the limits, and show its progress."""
    check_limit("max_states", states)
    check_limit("max_nodes", nodes)
    if listener := _listener.get():
        listener(f"{states:,} states, {nodes:,} nodes")


_SIGNS_OF_NO_MEMORY = ("failed to map segment", "RESOURCE_EXHAUSTED", "Out of memory allocating")


def _is_want_of_memory(error: BaseException | None) -> bool:
    """Python's, the system's, that of a library that cannot be loaded, or JAX's."""
    return (
        isinstance(error, MemoryError)
        or getattr(error, "errno", None) == errno.ENOMEM
        or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)
    )


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _where() -> str:
    parts = dict.fromkeys(describe() for describe in _parts.get())
    return "".join(f", in {part}" for part in parts)
