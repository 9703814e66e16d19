"""Where jobs are done: on this machine's cores through joblib, or on a Dask cluster."""

import io
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache, lru_cache
from types import ModuleType
from typing import Any, Generic, TypeVar

import cloudpickle
import joblib

from rewardspec.errors import Error, import_extra

T = TypeVar("T")

_SECONDS_TO_CONNECT = 10
_RESUME = "The finished runs are kept: the same command resumes."


def on_cores(calls: Sequence[Callable[[], T]], workers: int | None) -> Generator[T, None, None]:
    """The result of each call, as it finishes. One worker means this process."""
    workers = min(workers or joblib.cpu_count(), len(calls))
    pool = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
    try:
        yield from pool(joblib.delayed(_work_for)(os.getpid(), _Sent(call)) for call in calls)
    except BrokenExecutor as error:
        raise Error(
            f"A worker process died. {_RESUME} If memory ran out, use fewer --workers; "
            "with --workers 1 the runs happen in this process, where the cause will show."
        ) from error


def import_dask() -> ModuleType:
    return import_extra("distributed", "cluster", "Running on a cluster")


def on_cluster(calls: Sequence[Callable[[], T]], address: str) -> Generator[T, None, None]:
    """The result of each call, as it finishes. The calls wait for as long as no worker has joined.

    This does without joblib's Dask backend, which gives up on workers that are still in a queue
    and never hears of a call that the scheduler has failed.
    """
    dask = import_dask()
    try:
        client = dask.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(
            f"No Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` printed, as tcp://HOST:PORT."
        ) from error
    with client:
        futures = [client.submit(_Sent(call), pure=False) for call in calls]
        try:
            for future in dask.as_completed(futures, loop=client.loop):
                yield future.result()
        except dask.KilledWorker as error:
            raise Error(
                f"One run killed each worker that tried it; see their logs. {_RESUME}"
            ) from error
        except dask.CancelledError as error:
            raise Error(
                f"The scheduler at {address} went away or cancelled the runs. {_RESUME}"
            ) from error


class _Sent(Generic[T]):
    """A call that `_Pickler` writes, if it has to travel."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._call = call

    def __call__(self) -> T:
        return self._call()

    def __reduce__(self) -> tuple[Any, ...]:
        _Pickler(file := io.BytesIO()).dump(self._call)
        return pickle.loads, (file.getvalue(),)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It also sends a script's `functools.cache` functions, which no worker could import."""

    def reducer_override(self, value: Any) -> Any:
        is_cached = isinstance(value, type(_exit_with))
        if is_cached and (value.__module__ == "__main__" or value.__module__ not in sys.modules):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _work_for(parent: int, call: Callable[[], T]) -> T:
    if os.getppid() == parent:
        _exit_with(parent)
    return call()


@cache
def _exit_with(parent: int) -> None:
    """End this worker when its parent is killed, which joblib would leave running."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
