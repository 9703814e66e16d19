"""A call on its way to a worker, with what it needs of this process: Gymnasium's registry."""

import importlib
import io
import os
import pickle
import pkgutil
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, NoReturn, TypeVar

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rewardspec.errors import Error, SpecError

T = TypeVar("T")

_CachedFunction = type(lru_cache(print))


class Registrations(NamedTuple):
    """What `gym.make` knows in this process.

    Attributes:
        own: The environments that a script defines. They go in one pickle with a call, so that
            they and the labels still share the script's variables.
        wrappers: The script's wrappers, which a registration can give by name only.
        others: The rest, each pickled apart, since a worker may well lack those that no run makes.
        unsendable: Why each of these cannot be pickled.
        modules: Those of the environments' modules that this process has imported.
    """

    own: Sequence[EnvSpec]
    wrappers: Mapping[str, Any]
    others: bytes
    unsendable: Mapping[str, str]
    modules: Sequence[str]

    @classmethod
    def here(cls) -> "Registrations":
        own, others, unsendable, modules = [], {}, {}, set()
        wrappers: dict[str, Any] = {}
        for name, spec in list(gym.registry.items()):
            module = _module_of(spec.entry_point)
            if not (is_own := _goes_by_value(module)):
                modules |= {module} & sys.modules.keys()
            try:
                if is_own and isinstance(spec.entry_point, str):
                    spec = replace(spec, entry_point=pkgutil.resolve_name(spec.entry_point))
                pickled = _dumps(spec)
                wrappers |= _wrappers_in_script(spec)
            except Exception as error:  # Objects that cannot be pickled refuse in many ways.
                unsendable[name] = str(error)
                continue
            if is_own:
                own.append(spec)
            else:
                others[name] = pickled
        return cls(own, wrappers, zlib.compress(pickle.dumps(others)), unsendable, sorted(modules))

    def install(self) -> None:
        """One that cannot be had here is an error only if a run makes it."""
        with warnings.catch_warnings(action="ignore"):
            # A package registers as it is imported, which would later undo a user's change.
            for module in self.modules:
                with suppress(Exception):
                    importlib.import_module(module)
            for name, pickled in pickle.loads(zlib.decompress(self.others)).items():
                try:
                    gym.registry[name] = pickle.loads(pickled)
                except Exception as error:
                    gym.registry.setdefault(name, EnvSpec(name, partial(_refuse, name, error)))
        for name, reason in self.unsendable.items():
            gym.registry.setdefault(name, EnvSpec(name, partial(_refuse, name, TypeError(reason))))
        gym.registry.update({spec.id: spec for spec in self.own})
        vars(sys.modules["__main__"]).update(self.wrappers)


def packed(call: Callable[..., T], registrations: Registrations) -> Callable[..., T]:
    """The call as plain bytes, which are opened only when it is made."""
    try:
        return partial(_open_and_call, _dumps((registrations, call)))
    except (pickle.PickleError, TypeError, ValueError, RuntimeError) as error:
        raise SpecError(
            f"The environment, a label or a function value cannot be sent to a worker ({error}). "
            "Make that object inside a function, or use workers=1 (--workers 1)."
        ) from error


@contextmanager
def naming_missing_modules() -> Iterator[None]:
    """Report a failed import in a worker, even where it was the cause of another error."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ModuleNotFoundError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise Error(
            f"A worker cannot import a module that the runs need ({cause}). Install it there, or "
            "add its folder to the workers' PYTHONPATH. To send a module of your own with the "
            "runs, call cloudpickle.register_pickle_by_value(module) before the sweep."
        ) from None


def _open_and_call(pickled: bytes, *arguments: Any) -> Any:
    # JAX would take most of a GPU's memory for the first worker. Even unpickling may start it.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with naming_missing_modules():
        try:
            registrations, call = pickle.loads(pickled)
        except Exception as error:
            raise Error(
                f"A worker cannot rebuild a run ({type(error).__name__}: {error}). Give the "
                "workers the same versions of Python, rewardspec and your modules as you have here."
            ) from error
        registrations.install()
        return call(*arguments)


def _module_of(entry_point: Any) -> str:
    if isinstance(entry_point, str):
        return entry_point.partition(":")[0]
    return str(getattr(getattr(entry_point, "func", entry_point), "__module__", ""))


def _goes_by_value(module: str) -> bool:
    """Whether a module is a script, or one that the user has told cloudpickle to send."""
    sent = {"__main__", "<run_path>", *cloudpickle.list_registry_pickle_by_value()}
    return any(f"{module}.".startswith(f"{each}.") for each in sent)


def _wrappers_in_script(spec: EnvSpec) -> dict[str, Any]:
    places = (wrapper.entry_point.partition(":") for wrapper in spec.additional_wrappers)
    script = vars(sys.modules["__main__"])
    found = {name: script[name] for module, _, name in places if module == "__main__"}
    _dumps(found)  # A failure should cost this registration alone.
    return found


def _refuse(name: str, cause: Exception, /, **_: Any) -> NoReturn:
    raise SpecError(
        f"The registration of {name} does not reach a worker ({cause}). Register it in a module "
        "that your function imports before gym.make, or use workers=1 (--workers 1)."
    ) from cause


def _dumps(value: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It also sends a script's `functools.cache` functions, which no worker could import."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CachedFunction) and (
            _goes_by_value(value.__module__) or value.__module__ not in sys.modules
        ):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
