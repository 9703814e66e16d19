"""A short digest of a setting that JSON cannot hold, to tell whether it changed between runs.

It must come out the same in every process, which a pickle does not; and it must see into a
function, since the commonest change is an edit to a label function.
"""

import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Set
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rewardspec.formats.machine_json import identity_json
from rewardspec.machine import RewardMachine

_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_PLAIN = (str, bytes, int, float, complex, range, np.generic, type(None), type(...))


def fingerprint(setting: object) -> str:
    """Twelve hex digits that depend on all the data and user's code that the setting reaches."""
    digest = hashlib.sha256()
    stack = [setting]
    # Each object is kept alive beside its number, so that no id is used twice.
    seen: dict[int, tuple[int, object]] = {}
    while stack:
        value = stack.pop()
        if isinstance(value, _PLAIN):
            digest.update(f"{value!r},".encode())
        elif id(value) in seen:
            digest.update(f"#{seen[id(value)][0]},".encode())
        else:
            # Python shares equal constants or not, as it likes; and those cannot form a cycle.
            if not isinstance(value, tuple | frozenset):
                seen[id(value)] = (len(seen), value)
            parts = list(_parts(value))
            digest.update(f"{type(value).__name__}:{len(parts)},".encode())
            stack += parts
    return digest.hexdigest()[:12]


def _parts(value: Any) -> Iterable[Any]:
    match value:
        case RewardMachine():
            return [identity_json(value), *(reward.value for reward in value.rewards)]
        case np.ndarray():
            return [value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        case np.random.Generator() | np.random.RandomState():
            return []  # Every run seeds its environment afresh.
        case Mapping():
            return value.items()
        case Set():
            # The first key is blind to the order in which a set inside this one prints.
            return sorted(value, key=lambda member: (sorted(repr(member)), repr(member)))
        case list() | tuple():
            return value
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case ModuleType():
            return [value.__name__]
        case FunctionType() if _is_users(value.__module__):
            return _function_parts(value)
        case type() if _is_users(value.__module__):
            own = [item for item in vars(value).items() if not _is_bookkeeping(*item)]
            return [value.__bases__, own]
        case FunctionType():
            return [value.__qualname__, _closed_over(value)]
        case type():
            return [value.__qualname__]
        case _ if hasattr(type(value), "tolist"):
            return [value.tolist()]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # Objects that cannot be pickled refuse in many ways.
        return [getattr(value, name, None) for name in ("__func__", "fget")]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _function_parts(function: FunctionType) -> list[Any]:
    codes = [function.__code__]
    names: list[str] = []
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        names += code.co_names
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [each for each in used if isinstance(each, ModuleType) and _is_users(each.__name__)]
    used += [vars(module).get(name) for module in modules for name in names]
    defaults = (function.__defaults__, function.__kwdefaults__)
    return [function.__code__, defaults, _closed_over(function), used]


def _closed_over(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]


def _is_bookkeeping(name: str, value: object) -> bool:
    return name.startswith(("__", "_abc_")) and not isinstance(value, FunctionType)


def _is_users(module: str | None) -> bool:
    """Whether a module is the user's own, and not an installed package, which has a version."""
    package = (module or "").partition(".")[0]
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    installed = package in sys.stdlib_module_names or path.startswith(_INSTALLED)
    return package == "__main__" or not (installed or package == "rewardspec")
