"""Reading text and replacing files, with errors that name the path."""

import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from rewardspec.budget import check_limit, current_limits, working_on
from rewardspec.errors import Error, SpecError, printable

StrPath = str | os.PathLike[str]

_listener: ContextVar[Callable[[Path], None] | None] = ContextVar("listener", default=None)


def read_text(path: StrPath, limit: str = "max_length", characters_per_unit: int = 1) -> str:
    """A UTF-8 file's text, with any BOM dropped and newlines made plain.

    No more is read than `characters_per_unit` for each unit that the named limit allows.
    """
    most = getattr(current_limits(), limit) * characters_per_unit
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(min(most, os.fstat(file.fileno()).st_size or most) + 1)
    except OSError as error:
        raise SpecError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SpecError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except ValueError as error:
        raise SpecError(f"{path!r} cannot be the name of a file: {error}.") from error
    with working_on(str(path)):
        check_limit(limit, -(-len(text) // characters_per_unit))
    return text


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is written in full."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.part{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            scratch.unlink()
    if listener := _listener.get():
        listener(target)


@contextmanager
def announcing_files(listener: Callable[[Path], None]) -> Iterator[None]:
    """Call `listener` with each file that this thread has written in full, as soon as it has."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def temporary_files_in(folder: Path) -> Iterator[None]:
    """Lend libraries a folder, where the system has none for them, as in a read-only container."""
    with ExitStack() as undo:
        try:
            tempfile.gettempdir()
        except FileNotFoundError:
            require_writable(folder)
            undo.callback(setattr, tempfile, "tempdir", None)
            tempfile.tempdir = str(folder.resolve())
        yield


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text. A failure leaves any old file whole."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def text_cell(name: str) -> str:
    """A name on one line of a CSV file, which no spreadsheet runs, even after a semicolon."""
    return re.sub(r"(^|;)(?= *[-+=@])", r"\1'", printable(name))


def require_writable(folder: StrPath) -> None:
    """Fail now, and not after long work, if results could not be saved in a folder."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _cannot_write(folder, error) from error


def _cannot_write(path: StrPath, error: OSError) -> Error:
    cause = error.strerror or error
    if isinstance(error, FileExistsError | NotADirectoryError):
        for place in filter(os.path.isfile, (Path(path), *Path(path).parents)):
            cause = f"{place} is a file, not a folder"
    return Error(f"Cannot write {path}: {cause}. Choose a writable place with free space.")
