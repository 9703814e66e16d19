"""Doing jobs on this machine's cores, through joblib."""

import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache, partial
from typing import TypeVar

import joblib

from rewardspec.errors import Error
from rewardspec.experiments.runner.parcels import Registrations, packed

T = TypeVar("T")

RESUME = "The finished runs are kept: the same command resumes."


def on_cores(calls: Sequence[Callable[[], T]], workers: int | None) -> Generator[T, None, None]:
    """The result of each call, as it finishes. One worker means this process.

    The caller may add to `calls` meanwhile.
    """
    begun = 0
    while waiting := calls[begun:]:
        begun += len(waiting)
        count = min(workers or joblib.cpu_count(), len(waiting))
        send = partial(packed, registrations=Registrations.here()) if count > 1 else partial
        pool = joblib.Parallel(count, return_as="generator_unordered", batch_size=1)
        try:
            yield from pool(joblib.delayed(_work_for)(os.getpid(), send(call)) for call in waiting)
        except BrokenExecutor as error:
            raise Error(
                f"A worker process died. {RESUME} If memory ran out, use fewer --workers; "
                "with --workers 1 the runs happen in this process, where the cause will show."
            ) from error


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
