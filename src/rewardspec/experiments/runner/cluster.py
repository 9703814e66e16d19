"""Doing jobs on a Dask cluster, whose scheduler needs nothing but Dask."""

import pickle
import time
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from rewardspec.errors import Error, import_extra
from rewardspec.experiments.runner.calls import Call, Outcome
from rewardspec.experiments.runner.courier import PAUSE, Depot, mirrored
from rewardspec.experiments.runner.parcels import Registrations, naming_missing_modules, packed
from rewardspec.experiments.runner.workers import RESUME

_SECONDS_TO_CONNECT = 10
_SECONDS_TO_FETCH = 30


def import_dask() -> ModuleType:
    return import_extra("distributed", "cluster", "Running on a cluster")


def on_cluster(calls: Sequence[Call], address: str) -> Generator[Outcome, None, None]:
    """The result of each call, as it finishes. The caller may add to `calls` meanwhile.

    The calls wait for as long as no worker has joined. This does without joblib's Dask backend,
    which gives up on workers that are still in a queue and never hears of a call that the
    scheduler has failed.
    """
    dask = import_dask()
    try:
        client = dask.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(
            f"No Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` printed, as tcp://HOST:PORT."
        ) from error
    gone = f"The scheduler at {address} went away or cancelled the runs. {RESUME}"
    with client, closing(Depot(client, gone)) as depot:
        registrations, begun = Registrations.here(), 0
        futures = dask.as_completed(loop=client.loop)
        while begun < len(calls) or not futures.is_empty():
            for call in calls[begun:]:
                key, begun = f"rewardspec-{uuid.uuid4().hex}", begun + 1
                if call.job.has_checkpoints:
                    depot.folders[key] = call.checkpoints
                reach = partial(mirrored, depot.name, key)
                task = pickle.dumps(_OnLoading(packed(call, registrations), reach))
                futures.add(client.submit(pickle.loads, task, key=key))
            while depot.folders and not futures.has_ready():
                if not depot.serve():
                    time.sleep(PAUSE)
            future = next(futures)
            try:
                with naming_missing_modules():  # A worker may lack rewardspec itself.
                    outcome = future.result(_SECONDS_TO_FETCH)
            except TimeoutError:
                if future.status == "error":
                    raise
                futures.add(future)  # Its worker died just now, and the next will need the depot.
                continue
            except dask.KilledWorker as error:
                raise Error(
                    f"One run killed each worker that tried it; see their logs. {RESUME}"
                ) from error
            except dask.CancelledError as error:
                raise Error(gone) from error
            depot.folders.pop(future.key, None)
            future.release()  # Or Dask would do it again if its worker died.
            yield outcome


class _OnLoading(NamedTuple):
    """Loading its pickle makes a call. So the scheduler, which loads each task, sees only bytes."""

    function: Callable[[Any], Any]
    argument: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, (self.argument,)
