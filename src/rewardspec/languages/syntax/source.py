"""The text of a formula or a file, and errors that point into it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field

from rewardspec.errors import SpecError, printable

_CONTEXT = 60  # characters shown on each side of the caret


@dataclass(frozen=True)
class Source:
    """A text to read.

    Attributes:
        text: As it was typed.
        objects: The declared objects of each type, which quantifiers range over.
        name: What errors call it, such as the path of its file.
        propositions: The declared names, if any are. Every atom must then be one of them.
        constants: The named constants, for a language that declares its own. Each `@name` in the
            text has been replaced already.
        ignore: The codes of the findings that are intended, and so draw no warning.
    """

    text: str
    objects: Mapping[str, Sequence[str]] = field(default_factory=dict)
    name: str = ""
    propositions: tuple[str, ...] | None = None
    constants: Mapping[str, int | float | str] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()

    def error(
        self, message: str, start: int, end: int | None = None, *, names_language: bool = False
    ) -> "PlacedError":
        """An error about `text[start:end]`. The message says what is wrong, then what to do."""
        end = start + 1 if end is None else end
        return PlacedError(message, self.text, start, end, self.name, names_language)

    def end_of_comment(self, start: int, opening: str, closing: str, remedy: str) -> int:
        """Where the comment that opens at `start` ends, in a language whose comments nest."""
        marks, depth = re.compile(f"{re.escape(opening)}|{re.escape(closing)}"), 0
        for mark in marks.finditer(self.text, start):
            depth += 1 if mark[0] == opening else -1
            if not depth:
                return mark.end()
        raise self.error(f"This comment is never closed. {remedy}", start, start + len(opening))

    def excerpt(self, start: int, end: int) -> str:
        """A stretch of the text on one short line."""
        words = printable(" ".join(self.text[start:end].split()))
        return words if len(words) <= 2 * _CONTEXT else f"{words[:_CONTEXT]} ... {words[-20:]}"


@dataclass(eq=False, repr=False)
class PlacedError(SpecError):
    """A `SpecError` at a place in a text. A file reader moves it with `dataclasses.replace`.

    Attributes:
        names_language: Whether the message says which other language to use.
    """

    message: str
    text: str
    start: int
    end: int
    where: str = ""
    names_language: bool = False

    def __post_init__(self) -> None:
        self.args = astuple(self)  # for pickling

    def __str__(self) -> str:
        line_start = self.text.rfind("\n", 0, self.start) + 1
        before = self.text[line_start : self.start].removeprefix("\ufeff")
        after = self.text[self.start : self.start + _CONTEXT].split("\n")[0].rstrip()
        line = self.text.count("\n", 0, self.start) + 1
        place = f"{self.where}{', ' if self.where else ''}line {line}, column {len(before) + 1}"
        lead = _shown(before if len(before) <= _CONTEXT else f"...{before[-_CONTEXT:]}")
        carets = "^" * max(1, _width(_shown(after[: self.end - self.start])))
        return f"{place}: {self.message}\n  {lead}{_shown(after)}\n  {' ' * _width(lead)}{carets}"


def _shown(text: str) -> str:
    return printable(text.replace("\t", " "))


def _width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)
