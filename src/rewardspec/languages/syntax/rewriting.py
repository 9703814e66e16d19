"""A text that is read in another spelling, while errors point into the one that was typed."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from rewardspec.languages.syntax.source import PlacedError


class Piece(NamedTuple):
    """New text, and the stretch of the old that it stands for."""

    text: str
    start: int
    end: int


class Rewriting:
    """`text` is the pieces in turn."""

    def __init__(self, original: str, pieces: Iterable[Piece]) -> None:
        self._original, self._pieces = original, list(pieces)
        self.text = "".join(piece.text for piece in self._pieces)

    def moved_back(self, error: PlacedError) -> PlacedError:
        if error.text != self.text:
            return error
        start, end = self._origin(error.start)[0], self._origin(error.end - 1)[1]
        return replace(error, text=self._original, start=start, end=max(end, start + 1))

    def _origin(self, at: int) -> tuple[int, int]:
        starts = [0, *accumulate(len(piece.text) for piece in self._pieces[:-1])]
        index = max(bisect_right(starts, at) - 1, 0)
        text, start, end = self._pieces[index]
        if text != self._original[start:end]:
            return start, end
        start += at - starts[index]
        return start, start + 1
