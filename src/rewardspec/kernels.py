"""The one way into numba: mark a function with `@kernel`, and call `compiled(function)(...)`.

A kernel is plain Python in the subset that numba compiles, and may call other kernels. Loading
numba takes a good part of a second, and compiling takes several seconds the first time on a
machine. A small specification should pay for neither, so on small input a kernel runs as it is.

The compiler's own kernels are called as `in_place(function, nodes)(...)`.
They allocate nothing. So numba compiles them quickly, and plain Python can run them on
memoryviews, which it indexes several times faster than arrays.

numba's cache notices a change to the outermost kernel's own file only. After editing one that is
called from another file, delete the `.nbi` files in `__pycache__`.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Annotated, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# What an `in_place` kernel may take beside `int`, each with numba's name for it.
Given = Annotated[NDArray[np.int32], "Array(int32, 1, 'C', readonly=True)"]
Cells = Annotated[NDArray[np.int32], "int32[::1]"]
WideCells = Annotated[NDArray[np.int64], "int64[::1]"]
Rows = Annotated[NDArray[np.int32], "int32[:, ::1]"]

_SMALL = 1_000  # A call on fewer nodes is never the reason to load numba.
_PATIENCE = 30_000  # Plain Python gets through this many nodes while numba would load.
_PATIENCE_IN_PLACE = 100_000
# Counting references to its arrays would be most of the cost of a learner's loop.
_WITHOUT_ALLOCATION = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_may_compile = ContextVar("may_compile", default=True)
_lock = threading.Lock()
_unregistered: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Any] = {}
_nodes_seen = _nodes_in_place = 0


def kernel(function: Function) -> Function:
    _unregistered.append(function)
    return function


def compiled(function: Function, nodes: int | None = None, *, allocates: bool = True) -> Function:
    """A kernel as machine code; or as it is, while the `nodes` of input so far are too few."""
    if function not in _compiled:
        if nodes is not None and not _is_worth_compiling(nodes):
            return function
        _compile(function, None, {} if allocates else _WITHOUT_ALLOCATION)
    return cast(Function, _compiled[function])


def in_place(function: Callable[..., Result], nodes: int) -> Callable[..., Result]:
    """A kernel that allocates nothing, for a call on about so many nodes.

    Small calls add up here, as when a task is drawn for each episode.
    """
    if function not in _compiled:
        if not (_may_compile.get() and _has_added_up(nodes)):
            return partial(_on_views, function)
        # With its types stated, a kernel is not compiled again for a machine's read-only arrays.
        hints = (given.annotation for given in inspect.signature(function).parameters.values())
        types = ("int64" if hint is int else hint.__metadata__[0] for hint in hints)
        _compile(function, f"({', '.join(types)},)", _WITHOUT_ALLOCATION)
    machine_code: Callable[..., Result] = _compiled[function]
    return machine_code


@contextmanager
def without_waiting() -> Iterator[None]:
    """Have `in_place` compile nothing, for a moment's work that is not worth the seconds."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


def _on_views(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*[a.data if isinstance(a, np.ndarray) else a for a in arguments])


def _compile(function: Callable[..., Any], signature: str | None, options: dict[str, Any]) -> None:
    import numba
    from numba.extending import register_jitable

    with _lock:
        while _unregistered:
            register_jitable(forceinline=True)(_unregistered.pop())
        if function not in _compiled:
            jit = partial(numba.njit, signature, nogil=True, **options)
            try:
                _compiled[function] = jit(cache=True)(function)
            except RuntimeError:  # numba has found no folder in which it may write.
                _compiled[function] = jit()(function)


def _is_worth_compiling(nodes: int) -> bool:
    global _nodes_seen
    _nodes_seen += nodes if nodes > _SMALL else 0
    return nodes > _SMALL and _nodes_seen > _PATIENCE


def _has_added_up(nodes: int) -> bool:
    global _nodes_in_place
    _nodes_in_place += nodes
    return _nodes_in_place > _PATIENCE_IN_PLACE
