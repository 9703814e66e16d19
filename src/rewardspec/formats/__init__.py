"""Specifications, machines and drawings as files. The extension chooses the format."""

import importlib
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from rewardspec import spec
from rewardspec.arguments import instance_of
from rewardspec.budget import working_on
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.files import StrPath, read_text, replacing
from rewardspec.formats.functions import Functions
from rewardspec.formats.pddl_domain import domain_of
from rewardspec.languages import LANGUAGES
from rewardspec.languages.names import Declared, overriding, undeclared
from rewardspec.languages.syntax.source import PlacedError
from rewardspec.lazy import as_lazy, require_whole
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Pay

# A format's module is imported on first use, so that loading a small file stays quick.
_READERS = {
    ".toml": "toml",
    ".json": "machine_json",
    ".txt": "icarte",
    ".hoa": "hoa.reader",
    ".ltlf": "fl_at",
    ".pltl": "fl_at",
    ".re": "fl_at",
}
_OF_SUMS = ("toml", "fl_at")
_WRITERS = {".json": "machine_json", ".txt": "icarte", ".hoa": "hoa.writer"}
_DRAWINGS = (".dot", ".mmd", ".svg", ".png", ".pdf")

EXTENSIONS = {f".{language}": language for language in LANGUAGES} | {
    ".pddl": "pddl3",
    ".decl": "declare",
}

# FL-AT's files and the authors' machines share these extensions. A line with a number gives them
# away: the count or a reward, or the initial state.
_SHARED = (".ltlf", ".pltl", ".re", ".txt")
_NUMBER_LINE = re.compile(r"^[^\S\n]*[-+]?\.?\d[\d.,]*[^\S\n]*((#|//).*)?$", re.MULTILINE)


def load(
    path: StrPath,
    *,
    functions: Functions | None = None,
    infinite: bool = False,
    wait: bool = False,
    lazy: bool = False,
    pay: Pay | None = None,
    propositions: Iterable[str] | None = None,
    constants: Mapping[str, Any] | None = None,
    objects: Mapping[str, Iterable[str | int]] | None = None,
) -> RewardMachine:
    """Read a task specification or a saved reward machine from a file.

    Args:
        path: A `.toml` specification; a `.json`, `.txt` (Toro Icarte et al.) or `.hoa` machine;
            one of FL-AT's inputs, `.ltlf`, `.pltl` and `.re`; or one formula, under the name of
            its language, such as `.tla`. A `.pddl` problem is read with its `domain.pddl`.
        functions: The reward functions that the file names, by name. For one with arguments, such
            as `Pace(0.5)`, give a `Pace` that takes them and returns the function.
        infinite: Read another tool's `.hoa` file as a Büchi automaton over infinite traces, which
            pays for each lap. By default it is read over finite traces.
        wait: In a `.txt` machine, stay in the state on a label that matches no edge, as
            multi-agent code does. By default such a label ends the task.
        lazy: As in `rs.compile`. A machine that was saved whole stays one factor.
        pay: For a file with one formula, as in `rs.compile`. The default is `"every"`.
        propositions: The names that the labels give. Any other atom, in any file, is an error.
        constants: As `pay`. In a `.tla` module, these are the values of its `CONSTANTS`, which may
            be Booleans and lists too.
        objects: As `pay`.

    Returns:
        The `RewardMachine` that the file describes.

    Example:
        >>> rs.save(rs.compile("F goal"), "task.json")
        >>> rs.load("task.json").propositions
        ('goal',)
    """
    extension = _extension(path, "read", list(_READERS | EXTENSIONS))
    options = {}
    for option, is_on, applies_to in (("infinite", infinite, ".hoa"), ("wait", wait, ".txt")):
        if instance_of(is_on, bool, f"{option} is True or False"):
            if extension != applies_to:
                raise SpecError(f"{option} applies to {applies_to} files, not to {path}.")
            options[option] = True
    if instance_of(lazy, bool, "lazy is True or False") and _READERS.get(extension) in _OF_SUMS:
        options["lazy"] = True
    given = {"pay": pay, "propositions": propositions, "constants": constants, "objects": objects}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if holds_formula(path):
        return read_formula(path, lazy=lazy, **settings)
    declared = Declared.of(settings.pop("propositions", None), None)
    for name in (name for name, value in settings.items() if value):
        raise SpecError(f"{name} applies to a file with one formula, not to {path}.")
    with working_on(str(path)), nullcontext() if propositions is None else overriding(declared):
        read = importlib.import_module(f"{__name__}.{_READERS[extension]}").read
        machine: RewardMachine = read(path, functions, **options)
    names = declared.propositions
    if names is not None and (found := undeclared(machine.propositions, names)):
        raise SpecError(f"{path}: {found[1]}")
    return as_lazy(machine) if lazy else machine


def save(
    machine: RewardMachine,
    path: StrPath,
    *,
    around: int | None = None,
    dialect: Literal[2019, 2022] | None = None,
) -> None:
    """Write a reward machine, or a drawing of it. A failure leaves any old file whole.

    Args:
        machine: What to write.
        path: A `.json`, `.txt` (Toro Icarte et al.) or `.hoa` machine; or a `.dot`, `.mmd`
            (Mermaid), `.svg`, `.png` or `.pdf` drawing.
        around: For a drawing, show only the neighbourhood of this state.
        dialect: For `.txt`, the year of the authors' code that will read it. The default is 2022.

    Returns:
        Nothing. Folders that are missing from the path are created.

    Example:
        >>> rs.save(rs.compile("F(key & F door)"), "task.dot")
    """
    instance_of(
        machine, RewardMachine, "rs.save takes a machine and then a path; give the machine first"
    )
    extension = _extension(path, "write", [*_WRITERS, *_DRAWINGS])
    if extension != ".json":
        require_whole(machine, f"A {extension} file, unlike .json,")
    if around is not None and extension not in _DRAWINGS:
        raise SpecError(f"around applies to drawings. {path} would hold the whole machine.")
    if dialect is not None and extension != ".txt":
        raise SpecError(f"dialect applies to .txt files, not to {path}.")
    if extension in _DRAWINGS:
        from rewardspec.formats.drawing import draw

        content = draw(machine, extension[1:], around=around)
    else:
        options = {} if dialect is None else {"dialect": dialect}
        with working_on(str(path)):
            to_text = importlib.import_module(f"{__name__}.{_WRITERS[extension]}").to_text
            content = to_text(machine, **options).encode()
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def is_drawing(path: StrPath) -> bool:
    return Path(path).suffix.lower() in _DRAWINGS


def _extension(path: StrPath, verb: str, known: list[str]) -> str:
    try:
        extension = Path(path).suffix.lower()
    except TypeError:
        raise SpecError(f"Expected the path of a file to {verb}, not {path!r}.") from None
    if extension not in known:
        is_ours = extension in (*_READERS, *EXTENSIONS, *_DRAWINGS)
        hint = "" if is_ours else did_you_mean(extension, known)
        if verb == "read" and extension in (".npz", ".safetensors"):
            hint = " To read an agent, use rs.load_agent."
        elif verb == "read" and not is_ours:
            hint += " If the file holds one formula, give the command its --language."
        raise SpecError(
            f"Cannot {verb} {path}: rewardspec can {verb} {', '.join(known)}, and goes by the "
            f"extension.{hint}"
        )
    return extension


def holds_formula(path: StrPath, language: str | None = None) -> bool:
    """Whether a file is one formula, in `language` or else in the one that its extension names."""
    extension = Path(path).suffix.lower()
    if extension in (".toml", ".json", ".hoa") or not (language or extension in EXTENSIONS):
        return False
    return extension not in _SHARED or not _NUMBER_LINE.search(read_text(path))


def read_formula(
    path: StrPath, language: str | None = None, pay: Pay = "every", **settings: Any
) -> RewardMachine:
    """The machine that pays 1 for the file's formula, with any more `settings` of `rs.compile`."""
    text, name = read_text(path), os.fspath(path)
    if not text.strip():
        raise SpecError(f"{name} is empty. Write a formula in it.")
    language = language or EXTENSIONS[Path(path).suffix.lower()]
    domain = domain_of(path, text) if language == "pddl3" else None
    try:
        with working_on(name):
            both = f"{text}\n{domain[1]}" if domain else text
            return spec.compile(both, language, pay=pay, **settings)
    except PlacedError as error:
        if domain and (start := error.start - len(text) - 1) >= 0:
            end, name = start + error.end - error.start, str(domain[0])
            raise replace(error, text=domain[1], start=start, end=end, where=name) from None
        raise replace(error, where=name) from None
