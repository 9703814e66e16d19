"""What the cells of a CSV file mean: numbers in either convention, truth values, or text."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rewardspec.arrays import Floats, Mask
from rewardspec.evaluation.relabel.sheet import Sheet

# Spreadsheets write these in the language of their user.
_TRUE_OR_FALSE = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero"], True)
_TRUE_OR_FALSE |= dict.fromkeys(["false", "falsch", "faux", "falso"], False)
_YES_OR_NO = {"yes": True, "no": False}
_GROUPING = " '’\u00a0\u2009\u202f"
_OTHER_MARK = {".": ",", ",": "."}
_WITHOUT_GROUPING = {
    mark: str.maketrans(f"{mark}−", ".-", other + _GROUPING) for mark, other in _OTHER_MARK.items()
}
_EITHER_WAY = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"


def _pattern(mark: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_GROUPING}]\d{{3}})+|\d+"
    return rf"[-+−]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+−]?\d+)?|inf|infinity|nan)"


_NUMBER = {mark: re.compile(_pattern(mark), re.IGNORECASE) for mark in _OTHER_MARK}


class Column(NamedTuple):
    """A column's values, and where its cells are empty, if any are."""

    values: Any
    empty: Mask | None = None


class Cells:
    """Reads the columns of a sheet. Only one that is asked for has to make sense.

    Args:
        decimal: The decimal mark. If `None`, it is the one that the file's numbers show.
    """

    def __init__(self, sheet: Sheet, decimal: str | None) -> None:
        self._sheet, self._decimal = sheet, decimal

    def truths(self, name: str) -> Column:
        cells = self._sheet.cells(name)
        meanings = {cell: self._truth(cell) for cell in set(cells)}
        self._refuse(
            name,
            cells,
            {cell for cell, meaning in meanings.items() if cell and meaning is None},
            "is neither true nor false. Write 1 or 0, or TRUE or FALSE. To test a value, the task "
            f"needs a comparison such as '{name} > 0' or '{name} = hall'.",
        )
        return Column(np.array(list(map(meanings.get, cells)), bool), _empty(cells))

    def numbers(self, name: str) -> Column:
        """Whole numbers are integers, whether or not they are written as 1.0."""
        cells = self._sheet.cells(name)
        values = self._floats(name, cells)
        empty = _empty(cells) if np.isnan(values).any() else None
        if empty is not None:
            values[empty] = 0
        if (np.abs(values) < 2**53).all() and (values == np.rint(values)).all():
            return Column(values.astype(np.int64), empty)
        if np.abs(values).max() >= 2**53:
            with suppress(ValueError, OverflowError):  # A float would lose the last digits.
                return Column(np.array([int(cell or 0) for cell in cells], np.int64), empty)
        return Column(values, empty)

    def texts(self, name: str) -> Column:
        cells = self._sheet.cells(name)
        composed = {cell: unicodedata.normalize("NFC", cell) for cell in set(cells)}
        return Column(np.array(list(map(composed.get, cells)), object), _empty(cells))

    def as_they_look(self, name: str) -> Column:
        """For a user's function: numbers or truth values if most cells are, and else text."""
        cells = [cell for cell in self._sheet.cells(name) if cell]
        sample = cells[:: len(cells) // 1000 + 1]
        flags = sum(cell.casefold() in _TRUE_OR_FALSE for cell in sample)
        numbers = sum(any(form.fullmatch(cell) for form in _NUMBER.values()) for cell in sample)
        if 2 * (flags + numbers) < len(sample):
            return Column(self.texts(name).values)
        return self.truths(name) if flags else self.numbers(name)

    def _truth(self, cell: str) -> bool | None:
        if number := re.fullmatch(r"\+?0*([01])(?:[.,]0*)?(?:e[-+]?0+)?|-0(?:\.0*)?", cell, re.I):
            return number[1] == "1"
        return (_TRUE_OR_FALSE | _YES_OR_NO).get(cell.casefold())

    def _floats(self, name: str, cells: list[str]) -> Floats:
        """NaN for an empty cell."""
        text = "\n".join(cells)
        mark = self._mark(name, cells, text)
        if _OTHER_MARK[mark] not in text and "_" not in text:
            with suppress(ValueError):
                plain = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
                return np.array(plain, float)
        meanings = {"": np.nan}
        for cell in set(cells):
            if _NUMBER[mark].fullmatch(cell):
                meanings[cell] = float(cell.translate(_WITHOUT_GROUPING[mark]))
            elif cell.casefold() in _TRUE_OR_FALSE:
                meanings[cell] = _TRUE_OR_FALSE[cell.casefold()]
        self._refuse(
            name,
            cells,
            set(cells).difference(meanings),
            f"is not a number, where the decimal mark is {mark!r}. Write a plain one, such as "
            f"-1234{mark}5, with no unit.",
        )
        return np.array(list(map(meanings.get, cells)), float)

    def _mark(self, name: str, cells: list[str], text: str) -> str:
        """1,234 and 1.234 are read as the column's other cells show, or else as the file's do."""
        if self._decimal or not (used := {mark for mark in _OTHER_MARK if mark in text}):
            return self._decimal or "."
        if mark := _mark_shown(text):
            return mark
        delimiter, shown = self._sheet.delimiter, self._marks_shown
        usual = "," if delimiter == ";" else "."
        if shown == {usual} or (len(shown) == 1 and shown == used):
            return min(shown)
        if used != {usual} or (shown and not (delimiter == "," and "." in shown)):
            self._refuse(
                name,
                cells,
                set(filter(re.compile(_EITHER_WAY).fullmatch, cells)),
                "may have a decimal mark or a thousands separator. Say which mark is the decimal "
                'one: decimal="." or decimal=","; for the command, --decimal.',
            )
        return usual

    @cached_property
    def _marks_shown(self) -> set[str]:
        return {mark for text in self._sheet.joined_columns() if (mark := _mark_shown(text))}

    def _refuse(self, name: str, cells: list[str], odd: set[str], problem: str) -> None:
        if odd:
            row = next(row for row, cell in enumerate(cells) if cell in odd)
            raise self._sheet.error(row, name, f"{cells[row]!r:.60} {problem}")


def _mark_shown(text: str) -> str | None:
    """The decimal mark of the first line that is a number under one mark only."""
    for found in re.finditer(rf"^(?!{_EITHER_WAY}$).*[.,].*", text, re.MULTILINE):
        marks = [mark for mark, form in _NUMBER.items() if form.fullmatch(found[0])]
        if len(marks) == 1:
            return marks[0]
    return None


def _empty(cells: list[str]) -> Mask | None:
    return np.array([not cell for cell in cells]) if "" in cells else None


ColumnReader = Callable[[str], Column]
