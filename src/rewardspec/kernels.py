"""The one way into numba: mark a function with `@kernel`, and call `compiled(function)(...)`.

A kernel is plain Python in the subset that numba compiles, and may call other kernels. Loading
numba takes a good part of a second, and compiling takes several seconds the first time on a
machine. A small specification should pay for neither, so on small input a kernel runs as it is.

The compiler's own kernels are called as `in_place(function, nodes)(...)`. They allocate nothing,
and take only `int` and the array types below. So numba compiles each just once, whatever its
callers pass; and plain Python runs them on memoryviews, which it indexes far faster than arrays.

numba's cache notices a change to the outermost kernel's own file only. After editing one that is
called from another file, delete the `.nbi` files in `__pycache__`.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, partial
from types import FunctionType
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

Given = Annotated[NDArray[np.int32], "Array(int32, 1, 'C', readonly=True)"]
Cells = Annotated[NDArray[np.int32], "int32[::1]"]
WideCells = Annotated[NDArray[np.int64], "int64[::1]"]
Rows = Annotated[NDArray[np.int32], "int32[:, ::1]"]

_SMALL = 1_000  # A call on fewer nodes is never the reason to load numba.
# Plain Python gets through this many nodes while numba would load; and more on memoryviews.
_PATIENCE, _PATIENCE_IN_PLACE = 30_000, 50_000
# Counting references to its arrays would be most of the cost of a learner's loop.
_WITHOUT_ALLOCATION = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_may_compile = ContextVar("may_compile", default=True)
_lock = threading.Lock()
_kernels: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Any] = {}
_registered = _nodes_seen = _nodes_in_place = 0


def kernel(function: Function) -> Function:
    _kernels.append(function)
    return function


def compiled(function: Function, nodes: int | None = None, *, allocates: bool = True) -> Function:
    """A kernel as machine code; or as it is, while the `nodes` of input so far are too few."""
    global _registered
    if function not in _compiled:
        if nodes is not None and not _is_worth_compiling(nodes):
            return function
        from numba.extending import register_jitable

        with _lock:
            for each in _kernels[_registered:]:
                register_jitable(forceinline=True)(each)
                _registered += 1
            options = {} if allocates else _WITHOUT_ALLOCATION
            _compiled.setdefault(function, _machine_code(function, None, options))
    return cast(Function, _compiled[function])


def in_place(function: Callable[..., Result], nodes: int) -> Callable[..., Result]:
    """A kernel that allocates nothing, for a call on about so many nodes.

    Small calls add up here, as when a task is drawn for each episode.
    """
    if function not in _compiled:
        if not (_may_compile.get() and _has_added_up(nodes)):
            return partial(_on_views, function)
        with _lock:
            if function not in _compiled:
                _compiled[function] = _machine_code(*_typed(function), _WITHOUT_ALLOCATION)
    machine_code: Callable[..., Result] = _compiled[function]
    return machine_code


def expect_many_calls() -> None:
    """Have `in_place` compile at once, since small calls are sure to add up."""
    _has_added_up(_PATIENCE_IN_PLACE)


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


def _machine_code(function: Callable[..., Any], types: str | None, options: dict[str, Any]) -> Any:
    import numba

    try:
        return numba.njit(types, cache=True, nogil=True, **options)(function)
    except RuntimeError:  # numba has found no folder in which it may write.
        return numba.njit(types, nogil=True, **options)(function)


def _typed(function: Callable[..., Any]) -> tuple[Callable[..., Any], str]:
    """A copy of a kernel that calls `_Callee`s, and the types that its annotations state."""

    def spelt(hint: Any) -> str:
        if get_origin(hint) is tuple:
            return f"Tuple(({', '.join(map(spelt, get_args(hint)))}))"
        return "int64" if hint is int else str(hint.__metadata__[0])

    names = function.__globals__
    called = [name for name in function.__code__.co_names if names.get(name) in _kernels]
    copy = FunctionType(function.__code__, names | {name: _callee(names[name]) for name in called})
    hints = (each.annotation for each in inspect.signature(function).parameters.values())
    return copy, f"({', '.join(map(spelt, hints))},)"


class _Callee:
    """A kernel that is compiled when numba asks for its type, which a cached caller never does."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _numba_type_(self) -> Any:
        import numba

        function, types = _typed(self._function)
        options = {"forceinline": True, "no_cpython_wrapper": True, **_WITHOUT_ALLOCATION}
        self._machine_code = numba.njit(types, **options)(function)  # The type holds it weakly.
        return numba.typeof(self._machine_code)


_callee = cache(_Callee)


def _is_worth_compiling(nodes: int) -> bool:
    global _nodes_seen
    _nodes_seen += nodes if nodes > _SMALL else 0
    return nodes > _SMALL and _nodes_seen > _PATIENCE


def _has_added_up(nodes: int) -> bool:
    global _nodes_in_place
    _nodes_in_place += nodes
    return _nodes_in_place > _PATIENCE_IN_PLACE
