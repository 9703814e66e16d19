"""Named constants. `@limit` stands for its value, in any language and wherever a value may."""

import re
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

from rewardspec.arguments import instance_of
from rewardspec.atoms import Constant
from rewardspec.errors import SpecError
from rewardspec.languages.syntax.rewriting import Piece, Rewriting

Constants = tuple[tuple[str, Constant], ...]

_NAME = r"[^\W\d](?:\w|\.(?=\w))*+"
_USE = re.compile(rf"""["“][^"”\n]*["”]|(?<![\w)\]])'[^'\n]*'|(?<![\w@])@({_NAME})""")
_SHAPE = "constants gives each name a finite number or a text, such as {'limit': 0.5}"


def checked_constants(constants: Mapping[str, Any] | None) -> Constants:
    """The `constants` setting, as sorted pairs of plain values."""
    given = instance_of({} if constants is None else constants, Mapping, _SHAPE)
    for name in given:
        if not isinstance(name, str) or not re.fullmatch(_NAME, name):
            raise SpecError(f"A constant's name is one word, such as 'limit', not {name!r}.")
    return tuple((name, _checked(name, given[name])) for name in sorted(given))


def names_in(text: str) -> set[str]:
    """The names that a text writes with `@`."""
    return {use[1] for use in _USE.finditer(text) if use[1]}


def with_values(text: str, constants: Constants) -> Rewriting:
    return Rewriting(text, _pieces(text, dict(constants)))


def _checked(name: str, value: Any) -> Constant:
    if isinstance(value, str):
        if value.strip() and value.isprintable() and not {"'", '"'} <= set(value):
            return str(value)
    elif isinstance(value, Real) and not isinstance(value, bool):
        number = int(value) if isinstance(value, Integral) else float(value)
        if abs(number) < 1e308:
            return number
    raise SpecError(f"{_SHAPE}, but {name!r} has {value!r:.200}.")


def _pieces(text: str, values: Mapping[str, Constant]) -> Iterator[Piece]:
    at = 0
    for use in _USE.finditer(text):
        if use[1] in values:
            yield Piece(text[at : use.start()], at, use.start())
            yield Piece(_spelt(values[use[1]]), *use.span())
            at = use.end()
    yield Piece(text[at:], at, len(text))


def _spelt(value: Constant) -> str:
    if isinstance(value, str):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return repr(value).removesuffix(".0")
