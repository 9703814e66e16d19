"""The one way into numba: mark a function with `@kernel`, and call `compiled(function)(...)`.

A kernel is plain Python in the subset that numba compiles, and may call other kernels. Loading
numba takes a good part of a second, and compiling takes several seconds the first time on a
machine. A small specification should pay for neither, so on small input a kernel runs as it is.

numba's cache notices a change to the outermost kernel's own file only. After editing one that is
called from another file, delete the `.nbi` files in `__pycache__`.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_SMALL = 1_000  # A call on fewer nodes is never the reason to load numba.
_PATIENCE = 30_000  # Plain Python gets through this many nodes while numba would load.
# Counting references to its arrays would be most of the cost of a learner's loop.
_WITHOUT_ALLOCATION = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_lock = threading.Lock()
_unregistered: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Any] = {}
_nodes_seen = 0


def kernel(function: Function) -> Function:
    _unregistered.append(function)
    return function


def compiled(function: Function, nodes: int | None = None, *, allocates: bool = True) -> Function:
    """A kernel as machine code; or as it is, while the `nodes` of input so far are too few."""
    if function not in _compiled:
        if nodes is not None and not _is_worth_compiling(nodes):
            return function
        import numba
        from numba.extending import register_jitable

        with _lock:
            while _unregistered:
                register_jitable(forceinline=True)(_unregistered.pop())
            options = {} if allocates else _WITHOUT_ALLOCATION
            try:
                machine_code = numba.njit(cache=True, nogil=True, **options)(function)
            except RuntimeError:  # numba has found no folder in which it may write.
                machine_code = numba.njit(nogil=True, **options)(function)
            _compiled.setdefault(function, machine_code)
    return cast(Function, _compiled[function])


def _is_worth_compiling(nodes: int) -> bool:
    global _nodes_seen
    _nodes_seen += nodes if nodes > _SMALL else 0
    return nodes > _SMALL and _nodes_seen > _PATIENCE
