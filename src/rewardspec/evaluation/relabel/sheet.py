"""A CSV file as columns of text, however a spreadsheet or a script laid it out."""

import csv
import re
import reprlib
from array import array
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from rewardspec.atoms import canonical_name
from rewardspec.errors import did_you_mean
from rewardspec.evaluation.relabel.episodes import LogError
from rewardspec.files import StrPath

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 50


class Sheet:
    """The rows below the header, without the empty ones.

    Args:
        wanted: Names of columns to expect. The header is the early line that has most of them, and
            the delimiter is the one that sets them apart; so a title or `sep=;` may stand above it.

    Attributes:
        names: Those of the columns, in order. One with no name has the empty text.
        lines: For each row, the line of the file on which it starts.
        gaps: The lines of the empty rows.
    """

    def __init__(self, path: StrPath, wanted: Collection[str]) -> None:
        self.path, self._wanted = path, wanted
        self.lines, self.gaps = array("q"), list[int]()
        self._cells: list[str] = []
        try:
            with Path(path).open(encoding="utf-8-sig", newline="") as file:
                top = list(islice(file, _MOST_TITLE_LINES))
                self._header_line, self.delimiter, self.names = self._find_header(top)
                self._named = max(n for n, name in enumerate(self.names, 1) if name)
                self._read_rows(chain(top[self._header_line :], file))
        except OSError as error:
            raise LogError(f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise LogError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from error

    def find(self, name: str) -> str | None:
        """The column with this name, or else with one that differs only in case and spacing."""
        if (name := canonical_name(name)) in self.names:
            return name
        alike = {each for each in self.names if each and _folded(each) == _folded(name)}
        alike.difference_update(self._wanted)
        return alike.pop() if len(alike) == 1 else None

    def missing(self, name: str, remedy: str) -> LogError:
        known = [each for each in self.names if each]
        return LogError(
            f"{self.path}, line {self._header_line}: there is no column {name!r}."
            f"{did_you_mean(name, set(known).difference(self._wanted))} {remedy} "
            f"The columns are: {', '.join(map(repr, known)):.300}."
        )

    def cells(self, name: str) -> list[str]:
        """A column, without the spaces around its cells."""
        first, *others = (
            list(map(str.strip, self._cells[position :: len(self.names)]))
            for position, each in enumerate(self.names)
            if each == name
        )
        for other in others:
            if other != first:
                row = next(row for row, cell in enumerate(other) if cell != first[row])
                problem = f"two columns have this name, with {first[row]!r} and {other[row]!r}."
                raise self.error(row, name, f"{problem} Rename or delete one.")
        return first

    def joined_columns(self) -> Iterator[str]:
        """Each column as one text, with a line for each cell."""
        for position in range(len(self.names)):
            yield "\n".join(map(str.strip, self._cells[position :: len(self.names)]))

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def error(self, row: int, name: str, problem: str) -> LogError:
        return LogError(f"{self.place(row)}, column {name!r}: {problem}")

    def _find_header(self, top: list[str]) -> tuple[int, str, list[str]]:
        wanted = set(map(_folded, self._wanted))
        headers = (
            _as_header(top, start, delimiter)
            for start, line in enumerate(top)
            for delimiter in _DELIMITERS
            if not line.lstrip('"').startswith("sep=")
        )
        candidates = [header for header in headers if any(header[2])]
        if not candidates:
            raise LogError(f"{self.path} is empty. Its first line should name the columns.")

        def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int, int]:
            number, _, names = candidate
            return len(wanted.intersection(map(_folded, names))), -number, len(names)

        return max(candidates, key=merit)

    def _read_rows(self, lines: Iterable[str]) -> None:
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        width, first = len(self.names), self._header_line + 1
        line = first
        try:
            for row in reader:
                if len(row) == width and row[0].strip():
                    self._cells += row
                    self.lines.append(line)
                elif "".join(row).strip():
                    self._cells += self._fitted(row, line)
                    self.lines.append(line)
                else:
                    self.gaps.append(line)
                line = first + reader.line_num
        except csv.Error as error:
            raise LogError(
                f'{self.path}, line {line}: {error}. A cell that starts with " must end with one, '
                'and any " inside it is written twice.'
            ) from error

    def _fitted(self, row: list[str], line: int) -> list[str]:
        """A row may lack, or add, only empty columns at the end. Else its cells may have moved."""
        width, named = len(self.names), self._named
        if len(row) < named or (len(row) > width and "".join(row[named:]).strip()):
            remedy = "Give each row one cell for each column."
            if len(row) > width:
                remedy += f" Put quotes around any number or text that holds {self.delimiter!r}."
            raise LogError(
                f"{self.path}, line {line}: {reprlib.repr(row)} has {len(row)} "
                f"cell{'s' * (len(row) > 1)}, but the header on line {self._header_line} has "
                f"{width}. {remedy}"
            )
        return row[:width] + [""] * (width - len(row))


def _as_header(top: list[str], start: int, delimiter: str) -> tuple[int, str, list[str]]:
    """The line on which a row ends, its delimiter, and its cells as names."""
    lines = [top[start].removeprefix("# "), *top[start + 1 :]]  # `numpy.savetxt` writes that.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        names = [canonical_name(name.strip()) for name in next(reader)]
    except csv.Error:
        names = []
    return start + reader.line_num, delimiter, names


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.casefold())
