"""Formulas as nested tuples, the way LTL2Action and LPOPL keep them: `('until', 'p', 'q')`."""

import re
import reprlib
from collections.abc import Iterator
from typing import Any

from rewardspec.budget import check_limit
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import Walk, each, run
from rewardspec.languages.syntax.rewriting import Piece, Rewriting
from rewardspec.languages.syntax.scanner import as_atom, spell_atom
from rewardspec.languages.syntax.source import Source

LANGUAGES = ("ltlf", "ltl", "safe", "cosafe", "pltl")
"""Those that read tuples."""

_UNARY = {"not": "!", "next": "X ", "eventually": "F ", "always": "G "}
_BINARY = {"and": " & ", "or": " | ", "until": " U "}
_CONSTANTS = {"True": "true", "False": "false"}
_CLOSING = {"(": ")", "[": "]"}
_START = re.compile(r"""[\s\ufeff]*[(\[]\s*['"][\w -]*['"]\s*,""")
_TOKEN = re.compile(
    r"""[\s\ufeff]+|#.*|(?P<token>(?P<numpy>np\.str_\()?"""
    r"""(?P<quoted>'[^'\\\n]+'|"[^"\\\n]+")(?(numpy)\))|\w+|.)"""
)


def is_tuple(text: str) -> bool:
    return _START.match(text) is not None


def tuple_text(formula: tuple[Any, ...] | list[Any]) -> str:
    """What `repr` gives, at any depth, and with NumPy's strings as plain ones."""
    length = 0

    def spelt(part: Any) -> Walk[str]:
        nonlocal length
        length += 2
        check_limit("max_length", length)  # Parts may be shared, so a small object can be long.
        if isinstance(part, tuple | list) and len(part) > 1 and isinstance(part[0], str):
            return f"({', '.join((yield from each(map(spelt, part))))})"
        if not isinstance(part, str | bool):
            raise SpecError(
                "A formula as a tuple has an operator and then its operands, which are names or "
                f"such tuples, as in ('until', ('not', 'p'), 'q'); not {reprlib.repr(part)}."
            )
        length += len(str(part))
        return repr(str(part))

    return run(spelt(formula))


def as_infix(text: str) -> Rewriting:
    return Rewriting(text, _Reader(text).read())


class _Reader:
    def __init__(self, text: str) -> None:
        self._source = Source(text)
        self._tokens: Iterator[re.Match[str]] = (m for m in _TOKEN.finditer(text) if m["token"])
        self._pieces: list[Piece] = []

    def read(self) -> list[Piece]:
        run(self._formula(next(self._tokens)))
        if extra := next((token for token in self._tokens if token[0] != ","), None):
            problem = "The formula is over before this. Join two with ('and', first, second)."
            raise self._source.error(problem, *extra.span())
        return self._pieces

    def _formula(self, token: re.Match[str]) -> Walk[None]:
        if token[0] in _CLOSING:
            yield from self._tuple(token)
        elif token["quoted"] or token[0] in _CONSTANTS:
            name = token["quoted"][1:-1] if token["quoted"] else token[0]
            atom = as_atom(name, LTL)
            spelt = f"({name})" if atom and atom.relation else spell_atom(name, LTL)
            self._write(_CONSTANTS.get(name, spelt), token)
        else:
            problem = "Expected a tuple, or a name in quotes with no backslash, such as 'key'."
            raise self._source.error(problem, *token.span())

    def _tuple(self, opening: re.Match[str]) -> Walk[None]:
        head = self._next(opening)
        name, known = (head["quoted"] or "")[1:-1], [*_UNARY, *_BINARY]
        if name not in known:
            raise self._source.error(
                f"A tuple starts with its operator, in quotes: {', '.join(known)}."
                + did_you_mean(name or head[0], known),
                *head.span(),
            )
        self._write(_UNARY.get(name, "("), head)
        count = 0
        while (token := self._next(opening))[0] == ",":
            if (token := self._next(opening))[0] in _CLOSING.values():
                break
            if count:
                self._write(_BINARY.get(name, ""), head)
            count += 1
            yield self._formula(token)
        if token[0] != _CLOSING[opening[0]]:
            raise self._source.error(f"Expected ',' or {_CLOSING[opening[0]]!r}.", *token.span())
        wanted = 1 if name in _UNARY else 2
        if count != wanted and not (count and name in ("and", "or")):
            problem = f"{name!r} takes {('one operand', 'two operands')[wanted - 1]}, not {count}."
            raise self._source.error(problem, *head.span())
        if name in _BINARY:
            self._write(")", token)

    def _next(self, opening: re.Match[str]) -> re.Match[str]:
        if token := next(self._tokens, None):
            return token
        problem = f"This bracket is never closed. Add {_CLOSING[opening[0]]!r}."
        raise self._source.error(problem, *opening.span())

    def _write(self, text: str, token: re.Match[str]) -> None:
        self._pieces.append(Piece(text, *token.span()))
