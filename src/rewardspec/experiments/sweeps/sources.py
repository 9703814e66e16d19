"""Digests of the user's source files: those that ran, and those that they import.

Comments, docstrings and layout never count. Nor do the parts of a script that cannot reach a sweep,
such as the lines that plot its results.
"""

import ast
import hashlib
import inspect
import linecache
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from traceback import walk_stack
from types import FrameType
from typing import NamedTuple

from rewardspec.experiments.fingerprint import objects_in

_COMMAND = "python -c"
_NOT_THE_USERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2])
_WITHOUT_EFFECT = {"workers", "cluster", "progress", "out", "reuse"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Source(NamedTuple):
    """A file. It is unchanged if either digest is: that of all its code, or of what can matter."""

    name: str
    whole: str
    relevant: str


@contextmanager
def noting_files(files: set[str] | None) -> Iterator[None]:
    """Add the file of every Python function that runs meanwhile."""
    if files is None:
        yield
        return

    def note(frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            files.add(_file_of(frame))

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        yield
    finally:
        if before is None or callable(before):
            sys.setprofile(before)
        else:
            before.enable()  # cProfile


def files_of(data: object) -> set[str]:
    """The files that define the functions among some data."""
    return {inspect.getfile(each) for each in objects_in(data) if inspect.isfunction(each)}


def sources_of(files: Iterable[str]) -> dict[Path, Source]:
    """Those of the files that are the user's own, and the user's modules that they import."""
    stack = [(_file_of(frame), line) for frame, line in walk_stack(sys._getframe())]
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    sources, pending = {}, sorted(files)
    for file in pending:
        if _is_users(file) and (text := _text(file)):
            running = tuple(line for name, line in stack if name == file)
            whole, relevant, imports = _read(text, running, file in (script, _COMMAND))
            sources[Path(file)] = Source(Path(file).name, whole, relevant)
            pending += {each for name in imports for each in _files(name, file)} - {*pending}
    return sources


def edited(before: Collection[Source], now: Collection[Source]) -> list[str]:
    """The names of the files that changed. One may be missing: a cached function need not run."""

    def unmatched(some: Collection[Source], others: Collection[Source]) -> list[str]:
        known = {digest for _, *digests in others for digest in digests}
        return [name for name, *digests in some if known.isdisjoint(digests)]

    return unmatched(now, before) if unmatched(before, now) else []


def _file_of(frame: FrameType) -> str:
    file = frame.f_code.co_filename
    is_command = file == "<string>" and frame.f_globals.get("__name__") == "__main__"
    return _COMMAND if is_command else file


def _is_users(file: str) -> bool:
    """Installed packages have versions instead."""
    path = Path(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (is_installed or any(map(path.is_relative_to, _NOT_THE_USERS)))


def _text(file: str) -> str:
    """A file's text, or a notebook cell's. It is empty for code that was made from a string."""
    if file == _COMMAND:
        return sys.orig_argv[-len(sys.argv) :][0] if sys.argv[:1] == ["-c"] else ""
    try:
        return Path(file).read_text(encoding="utf-8-sig", errors="backslashreplace")
    except OSError:
        return "".join(linecache.getlines(file))


def _files(module: str, importer: str) -> Iterator[str]:
    """The files that an import runs, found without running them."""
    name = module.lstrip(".")
    folders = None
    if level := len(module) - len(name):
        folders = [str(folder) for folder in Path(importer).resolve().parents[level - 1 : level]]
        yield from (str(Path(folder, "__init__.py")) for folder in folders)
    for part in name.split("."):
        loaded = None if folders else getattr(sys.modules.get(part), "__spec__", None)
        spec = loaded
        with suppress(ImportError, KeyError, ValueError):
            spec = loaded or PathFinder.find_spec(part, folders)
        if spec is None or (spec.origin and not _is_users(spec.origin)):
            return
        if spec.origin and spec.has_location:
            yield spec.origin
        if not (folders := list(spec.submodule_search_locations or ())):
            return


@lru_cache(1024)
def _read(text: str, running: tuple[int, ...], is_script: bool) -> tuple[str, str, list[str]]:
    """A file's two digests, and the modules that its relevant part imports."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return _digest(text), _digest(text), []
    for block in _blocks(tree):
        block[:] = [statement for statement in block if not _is_docstring(statement)]
    whole = _digest(ast.unparse(tree))
    if running:
        _drop_what_follows(tree, running)
    if is_script:
        _drop_unused(tree)
    return whole, _digest(ast.unparse(tree)), list(_imports(tree))


def _drop_what_follows(tree: ast.Module, running: Collection[int]) -> None:
    """Leave what has run before the lines that are running now, without what it printed."""
    for call in filter(_is_sweep, ast.walk(tree)):
        assert isinstance(call, ast.Call)
        call.keywords = [each for each in call.keywords if each.arg not in _WITHOUT_EFFECT]
    for block in _blocks(tree):
        for place, statement in enumerate(block):
            lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
            if isinstance(statement, _DEFINITIONS) or not any(line in lines for line in running):
                continue
            block[:] = [*(each for each in block[:place] if not _is_print(each)), statement]
            # It is all one what becomes of the results.
            if isinstance(statement, ast.Expr | ast.Assign):
                calls = [each for each in ast.walk(statement) if _is_sweep(each)]
                block[-1:] = [ast.Expr(call) for call in calls or [statement.value]]  # type: ignore[arg-type]
            break


def _drop_unused(script: ast.Module) -> None:
    """Drop the imports, plain functions and constants that nothing in a script names."""
    while True:
        loads = (each for each in ast.walk(script) if isinstance(each, ast.Name))
        used = {name.id for name in loads if not isinstance(name.ctx, ast.Store)}
        if used & {"globals", "locals", "vars", "eval", "getattr"}:
            return
        kept = [each for each in script.body if not (names := _defines(each)) or names & used]
        if len(kept) == len(script.body):
            return
        script.body = kept


def _defines(statement: ast.stmt) -> set[str]:
    """The names that a statement defines, if it does nothing else."""
    match statement:
        case ast.Import(aliases) | ast.ImportFrom(_, aliases) if aliases[0].name != "*":
            return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
        case ast.FunctionDef(name, decorator_list=[]) | ast.Assign(
            [ast.Name(name)], ast.Constant()
        ):
            return {name}
    return set()


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (package + alias.name for alias in node.names)


def _blocks(tree: ast.Module) -> list[list[ast.stmt]]:
    fields = (getattr(node, name, None) for node in ast.walk(tree) for name in ("body", "orelse"))
    return [block for block in fields if isinstance(block, list)]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_print(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and _called(statement.value) == "print"


def _is_sweep(node: ast.AST) -> bool:
    return _called(node) == "sweep"


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
