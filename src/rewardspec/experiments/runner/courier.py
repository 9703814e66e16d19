"""Checkpoints between the client's disk and a Dask worker's, which need not be the same.

A worker asks, the client answers, and both go through queues on the scheduler. A file goes a piece
at a time, so the scheduler never holds more than one piece for each worker.
"""

import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from rewardspec.errors import Error
from rewardspec.files import announcing_files, replacing

PAUSE = 0.05
"""Seconds between looks at a queue. Waiting with a timeout would fill the scheduler's log."""

_PIECE = 2**23
_ARRIVING = ".arriving"


class Depot:
    """The client's side.

    Attributes:
        name: That of the queue of requests.
        folders: By its key, the folder of each task that is not over.
    """

    def __init__(self, client: Any, if_gone: str) -> None:
        self.name, self._client, self._if_gone = uuid.uuid4().hex, client, if_gone
        self.folders: dict[str, Path] = {}
        self._requests = _queue(self.name, client)
        self._latest_try: dict[str, str] = {}

    def serve(self) -> bool:
        """Answer one request, if there is any."""
        with self._needing_the_scheduler():
            if not self._requests.qsize():
                return False
            key, asker, request, *arguments = self._requests.get()
        if request == "list":
            self._latest_try[key] = asker
        # A worker that the scheduler has given up on may yet be alive.
        if key in self.folders and self._latest_try.get(key) == asker:
            try:
                answer = _REQUESTS[request](self.folders[key], *arguments)
            except OSError as error:
                raise Error(
                    f"Cannot keep the checkpoints in {self.folders[key]}: {error.strerror}. "
                    "Choose a writable place with free space."
                ) from error
            with self._needing_the_scheduler(), closing(_queue(asker, self._client)) as answers:
                answers.put([answer])
        return True

    def close(self) -> None:
        with suppress(OSError):
            self._requests.close()

    @contextmanager
    def _needing_the_scheduler(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except (OSError, RuntimeError) as error:
            raise Error(self._if_gone) from error


@contextmanager
def mirrored(depot: str, key: str, original: Path) -> Iterator[Path]:
    """In a worker, a copy of its task's folder. Each file that is written there goes back."""
    from distributed import get_client, get_worker

    client: Any = get_client()
    worker = get_worker()

    def ask(*request: Any) -> Any:
        requests.put([key, answers.name, *request])
        while not answers.qsize():
            # Dask cannot stop a task that has begun, so this frees the worker.
            if key not in client.processing(worker.address)[worker.address]:
                raise Error("Nobody waits for this run any more.")
            time.sleep(PAUSE)
        return answers.get()[0]

    def send(path: Path) -> None:
        if path.parent == folder:
            size = path.stat().st_size
            for start in range(0, size or 1, _PIECE):
                piece = _read(folder, path.name, start)
                ask("write", path.name, start, piece, start + _PIECE >= size)

    with (
        closing(_queue(depot, client)) as requests,
        closing(_queue(uuid.uuid4().hex, client)) as answers,
        tempfile.TemporaryDirectory(dir=worker.local_directory) as scratch,
    ):
        folder = Path(scratch).resolve()
        for name, size in ask("list"):
            with replacing(folder / name) as copy, copy.open("wb") as file:
                file.writelines(map(partial(ask, "read", name), range(0, size, _PIECE)))
        try:
            with announcing_files(send):
                yield folder
        except Error as error:
            if not isinstance(error.__cause__, OSError):  # The file to mend is the user's own.
                error.args = (str(error).replace(str(folder), str(original)),)
            raise


def _list(folder: Path) -> list[tuple[str, int]]:
    """Names that begin with a dot are those of unfinished files."""
    return [(path.name, path.stat().st_size) for path in folder.glob("[!.]*")]


def _read(folder: Path, name: str, start: int) -> bytes:
    with (folder / Path(name).name).open("rb") as file:
        file.seek(start)
        return file.read(_PIECE)


def _write(folder: Path, name: str, start: int, piece: bytes, is_last: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _ARRIVING).open("ab" if start else "wb") as file:
        file.write(piece)
    if is_last:
        with replacing(folder / Path(name).name) as whole:
            (folder / _ARRIVING).replace(whole)


_REQUESTS: dict[str, Callable[..., Any]] = {"list": _list, "read": _read, "write": _write}


def _queue(name: str, client: Any) -> Any:
    from distributed import Queue

    return Queue(name, client)  # type: ignore[no-untyped-call]
