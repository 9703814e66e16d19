"""What TLA+ says by position: where a unit ends, and how bulleted lists and `CASE` arms group."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lark import Token

from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.tla.tokens import CLOSING, ENDS_OPERAND, OPENING, STARTS_FORMULA

_OPENS = OPENING | {"IF", "THEN", "LET", "CASE", "NEXT_ARM"}
_CLOSES = CLOSING | {"THEN", "ELSE", "WITHIN", "ARROW"}
_DECLARES = {"DEFINED", "INFIX", "VARIABLES", "CONSTANTS", "ASSUME", "RECURSIVE", "INSTANCE"}
_BULLETS = ("AND", "OR")
_ARROWS = ("->", "→")
_ARM = re.compile(r"[^\n]{0,400}?(?:(?<![|<+])->|→)")


class _Frame(NamedTuple):
    """A bracket that is open; or what ends at a `column`: a list, or the `ARMS` of a `CASE`."""

    kind: str
    column: int | None = None


class Stretch(NamedTuple):
    """The tokens of one unit. If it is not `closed`, it may have swallowed the units after it."""

    tokens: list[Token]
    closed: bool = True


def units_of(text: str, tokens: list[Token]) -> Iterator[Stretch]:
    """Each unit, up to its `BREAK`, with brackets round each list and its items."""
    unit, previous, margin = _Unit(), "", 0
    for token, column, starts_line in _with_columns(text, tokens):
        margin = margin if unit.tokens else column or 0
        follows_operand = previous in ENDS_OPERAND
        if token in _ARROWS and unit.is_in_guard():
            token.type = "ARROW"
            if unit.tokens[-1] == "OTHER" and unit.tokens[-2].type == "NEXT_ARM":
                unit.tokens[-1].type = "OTHER"
        elif token.type == "ALWAYS" and follows_operand and unit.is_in_arm():
            # At the margin, it may as well start a formula of its own.
            is_inside = column is None or column > margin or _ARM.match(text, span(token)[1])
            token.type = "NEXT_ARM" if is_inside else "ALWAYS"

        starts_unit = token.type in _DECLARES or (starts_line and token.type in STARTS_FORMULA)
        if token.type == "BREAK" or (starts_unit and follows_operand and not unit.brackets):
            yield unit.finished(token, "BREAK")
            unit, margin = _Unit(), column or 0
        if token.type != "BREAK":
            unit.add(token, column, follows_operand)
        previous = token.type
    if unit.tokens or not tokens:
        yield unit.finished(tokens[-1]) if tokens else Stretch([])


def _with_columns(text: str, tokens: list[Token]) -> Iterator[tuple[Token, int | None, bool]]:
    """Each token; its column, if it is a bullet or starts a line; and whether it does that."""
    line_start = read = 0
    for token in tokens:
        start = span(token)[0]
        newline = text.rfind("\n", read, start)
        line_start, read = (newline + 1 if newline >= 0 else line_start), start
        indent = text[line_start:start] if token.type in _BULLETS or newline >= 0 else None
        column = None if indent is None else len(indent.lstrip("\ufeff").expandtabs())
        yield token, column, newline >= 0


class _Unit:
    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.frames: list[_Frame] = []
        self.brackets = 0

    def is_in_guard(self) -> bool:
        kinds = (frame.kind for frame in reversed(self.frames) if frame.column is None)
        return next(kinds, "") in ("CASE", "NEXT_ARM")

    def is_in_arm(self) -> bool:
        kinds = (frame.kind for frame in reversed(self.frames) if frame.kind not in _BULLETS)
        return next(kinds, "") == "ARMS"

    def add(self, token: Token, column: int | None, follows_operand: bool) -> None:
        frames = self.frames
        self._close_lists(token, column, every=token.type in _CLOSES or token.type in _DECLARES)
        if token.type in _BULLETS and not follows_operand:
            frames.append(_Frame(token.type, column))
            self._insert(token, "OPEN", "OPEN")
        elif token.type in _BULLETS and frames[-1:] == [(token.type, column)]:
            self._insert(token, "CLOSE", token.type, "OPEN")
        else:
            if token.type in _CLOSES and frames:
                frames.pop()
                self.brackets -= 1
            if token.type == "CASE":  # Its arms end with the item of the list that they are in.
                outer = frames[-1].column if frames else None
                frames.append(_Frame("ARMS", -1 if outer is None else outer))
            if token.type in _OPENS:
                frames.append(_Frame(token.type))
                self.brackets += 1
            self.tokens.append(token)

    def finished(self, place: Token, *last: str) -> Stretch:
        self._close_lists(place, None, every=True)
        self._insert(place, *last)
        return Stretch(self.tokens, closed=not self.frames)

    def _close_lists(self, token: Token, column: int | None, *, every: bool) -> None:
        while self.frames and (frame := self.frames[-1]).column is not None:
            if token.type == "NEXT_ARM":
                goes_on = frame.kind == "ARMS"
            else:
                goes_on = column is None or column > frame.column or frame == (token.type, column)
            if goes_on and not every:
                break
            if self.frames.pop().kind != "ARMS":
                self._insert(token, "CLOSE", "CLOSE")

    def _insert(self, place: Token, *kinds: str) -> None:
        start, end = span(place)
        for kind in kinds:
            text = {"OPEN": "(", "CLOSE": ")"}.get(kind, str(place))
            self.tokens.append(Token(kind, text, start_pos=start, end_pos=end))
