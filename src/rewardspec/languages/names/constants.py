"""Named constants. `@limit` stands for its value, in any language and wherever a value may."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from rewardspec.arguments import instance_of
from rewardspec.atoms import Constant, quoted
from rewardspec.budget import check_limit
from rewardspec.errors import SpecError
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.rewriting import Piece, Rewriting
from rewardspec.languages.syntax.scanner import as_constant
from rewardspec.languages.syntax.source import PlacedError

Constants = tuple[tuple[str, Constant], ...]

_NAME = r"[^\W\d](?:\w|\.(?=\w))*+"
_USE = re.compile(rf"""["“][^"”\n]*["”]|(?<![\w)\]])'[^'\n]*'|(?<![\w@])@({_NAME})""")
_CALL = re.compile(rf"(?<![\w.])({_NAME})\([\w\s,.@-]*+\)")
_TAKE_CONDITIONS = ("if", "while", "reach")
_NEAR = 4  # characters between an error and the constant that caused it, as in `[<= @n]`
_SHAPE = "constants gives each name a finite number or a text, such as {'limit': 0.5}"


class _OfTla(str):
    """A Boolean or a set, as TLA+ spells it. Only a module's `CONSTANT` can have one."""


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


def constants_of(text: str, constants: Mapping[str, Constant]) -> Constants:
    """Those that the text may use."""
    own: dict[str, Constant] = {}
    for name, value in sorted(constants.items()):
        if not isinstance(value, _OfTla):
            own |= {name: value} if name in text else {}
        elif re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text):
            if "CONSTANT" not in text or name in names_in(text):
                raise SpecError(
                    f"{_SHAPE}, but {name!r} has {value:.200}. Only a CONSTANT of TLA+ can be a "
                    "Boolean or a set."
                )
            own[name] = str(value)
    return tuple(own.items())


def with_values(text: str, language: str, constants: Constants) -> Rewriting:
    return Rewriting(text, _pieces(text, language, dict(constants)))


def naming_text(error: PlacedError, constants: Constants) -> PlacedError:
    """The error, with a word on a constant beside it that is text, where a number may be wanted."""
    values = dict(constants)
    for use in _USE.finditer(error.text):
        value = values.get(use[1])
        is_near = use.start() - _NEAR <= error.end and error.start <= use.end() + _NEAR
        if isinstance(value, str) and is_near:
            note = f"@{use[1]} is the text {value[:80]!r}, and no number."
            if not isinstance(number := as_constant(value.strip().replace(",", ".")), str):
                note += f" For the number, give {number}, without quotes."
            return replace(error, message=f"{note} {error.message}")
    return error


def _checked(name: str, value: Any) -> Constant:
    if isinstance(value, str):
        if value.strip() and value.isprintable() and not {"'", '"'} <= set(value):
            return value if isinstance(value, _OfTla) else str(value)
    elif isinstance(value, bool):
        return _OfTla(str(value).upper())
    elif isinstance(value, list | tuple | set | frozenset | range):
        if (spelt := _as_set(value)) is not None:
            return spelt
    elif isinstance(value, Real):
        number = int(value) if isinstance(value, Integral) else float(value)
        if abs(number) < 1e308:
            return number
    raise SpecError(f"{_SHAPE}, but {name!r} has {value!r:.200}.")


def _as_set(members: Collection[Any]) -> _OfTla | None:
    check_limit("max_length", len(members))
    spelt = []
    for member in members:
        if isinstance(member, str) and re.fullmatch(r'[^"{}<>\[\]\n\r]+', member):
            spelt.append(f'"{member}"')
        elif isinstance(member, Real) and not isinstance(member, bool):
            spelt.append(_spelt(_checked("a member", member)))
        else:
            return None
    return _OfTla(
        f"{{{', '.join(sorted(spelt) if isinstance(members, set | frozenset) else spelt)}}}"
    )


def _pieces(text: str, language: str, values: Mapping[str, Constant]) -> Iterator[Piece]:
    # TLA+ has a minus of its own, and takes quoted arguments. Elsewhere an atom is one token.
    is_plain = language != "tla"
    at, arguments = 0, set(_arguments(text, language) if is_plain else ())
    for use in _USE.finditer(text):
        if (value := values.get(use[1])) is None:
            continue
        start, spelt = use.start(), _spelt(value)
        if not isinstance(value, str):
            if is_plain and value < 0 and text[start - 1 : start] == "-":
                start, spelt = start - 1, _spelt(-value)
        elif start in arguments and re.fullmatch(r"[\w.-]+", value):
            spelt = value
        yield Piece(text[at:start], at, start)
        yield Piece(spelt, start, use.end())
        at = use.end()
    yield Piece(text[at:], at, len(text))


def _arguments(text: str, language: str) -> Iterator[int]:
    """Where a predicate, such as `at(@place)`, has its arguments."""
    from rewardspec.languages.declare.templates import template_named

    for call in _CALL.finditer(text):
        head = call[1]
        is_operator = LTL.keyword(head) or not head.strip(LTL.operator_letters)
        is_template = language == "declare" and template_named(head)
        if not (is_operator or is_template or head.lower() in _TAKE_CONDITIONS):
            yield from range(*call.span())


def _spelt(value: Constant) -> str:
    return quoted(value) if isinstance(value, str) else repr(value).removesuffix(".0")
