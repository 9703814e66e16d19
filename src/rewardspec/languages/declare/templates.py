"""Declare's templates, and what each means in LTLf."""

import re
from collections.abc import Callable
from typing import NamedTuple

from rewardspec.errors import did_you_mean
from rewardspec.languages.logic.formulas import TOP, Formula, Formulas, negated

Meaning = Callable[[Formulas, Formula, Formula], Formula]


def _at_least(f: Formulas, a: Formula, times: int) -> Formula:
    formula = TOP
    for _ in range(times):
        formula = f.eventually(a if formula == TOP else f.and_(a, f.next(formula)))
    return formula


def _whenever(f: Formulas, a: Formula, then: Formula) -> Formula:
    return f.always(f.implies(a, then))


def _precedence(f: Formulas, a: Formula, b: Formula) -> Formula:
    return f.weak_until(negated(b), a)


def _alternate_precedence(f: Formulas, a: Formula, b: Formula) -> Formula:
    waits = _precedence(f, a, b)
    return f.and_(waits, _whenever(f, b, f.weak_next(waits)))


def _both(first: str, second: str) -> Meaning:
    return lambda f, a, b: f.and_(BINARY[first](f, a, b), BINARY[second](f, a, b))


def _not_together(f: Formulas, a: Formula, b: Formula) -> Formula:
    return negated(f.and_(f.eventually(a), f.eventually(b)))


def _not_after(f: Formulas, a: Formula, b: Formula) -> Formula:
    return _whenever(f, a, negated(f.eventually(b)))


def _not_next(f: Formulas, a: Formula, b: Formula) -> Formula:
    return _whenever(f, a, negated(f.next(b)))


COUNTED: dict[str, Callable[[Formulas, Formula, int], Formula]] = {
    "Existence": _at_least,
    "Absence": lambda f, a, n: negated(_at_least(f, a, n)),
    "Exactly": lambda f, a, n: f.and_(_at_least(f, a, n), negated(_at_least(f, a, n + 1))),
    "AtLeast": _at_least,
    "AtMost": lambda f, a, n: negated(_at_least(f, a, n + 1)),
}
UNARY: dict[str, Callable[[Formulas, Formula], Formula]] = {
    "Init": lambda _, a: a,
    "End": Formulas.at_end,
    "Last": Formulas.at_end,
    "Participation": Formulas.eventually,
}
BINARY: dict[str, Meaning] = {
    "Choice": lambda f, a, b: f.or_(f.eventually(a), f.eventually(b)),
    "ExclusiveChoice": _both("Choice", "NotCoExistence"),
    "RespondedExistence": lambda f, a, b: f.implies(f.eventually(a), f.eventually(b)),
    "CoExistence": lambda f, a, b: f.iff(f.eventually(a), f.eventually(b)),
    "Response": lambda f, a, b: _whenever(f, a, f.eventually(b)),
    "AlternateResponse": lambda f, a, b: _whenever(f, a, f.next(f.until(negated(a), b))),
    "ChainResponse": lambda f, a, b: _whenever(f, a, f.next(b)),
    "Precedence": _precedence,
    "AlternatePrecedence": _alternate_precedence,
    "ChainPrecedence": lambda f, a, b: f.and_(negated(b), _whenever(f, f.next(b), a)),
    "Succession": _both("Response", "Precedence"),
    "AlternateSuccession": _both("AlternateResponse", "AlternatePrecedence"),
    "ChainSuccession": _both("ChainResponse", "ChainPrecedence"),
    **dict.fromkeys(["NotCoExistence", "NotRespondedExistence"], _not_together),
    **dict.fromkeys(["NotResponse", "NotPrecedence", "NotSuccession"], _not_after),
    **dict.fromkeys(["NotChainResponse", "NotChainPrecedence", "NotChainSuccession"], _not_next),
}
NAMES = (*COUNTED, *UNARY, *BINARY)

_BY_LETTERS = {name.lower(): name for name in NAMES}
_CONNECTIVE = re.compile(r"(x?or|nor|implies|iff?|then|unless|not)\s", re.IGNORECASE)
_COUNT = re.compile("(.+?)([0-9]{1,18}|one|two|three)?")


class Template(NamedTuple):
    """One of `NAMES`, and the count in a spelling such as `Existence2`."""

    name: str
    times: int | None = None


def template_named(spelling: str) -> Template | None:
    """Case, spaces, hyphens and underscores do not matter."""
    if not (parts := _COUNT.fullmatch(_letters(spelling))):
        return None
    name, count = _BY_LETTERS.get(parts[1]), parts[2]
    if name is None or (count and name not in COUNTED):
        return None
    if count is None:
        return Template(name)
    return Template(name, {"one": 1, "two": 2, "three": 3}.get(count) or int(count))


def no_template(spelling: str) -> str:
    """What to say of any other name. Templates are alike, so only a slip earns a suggestion."""
    letters = _letters(spelling)
    connective = _CONNECTIVE.match(spelling)
    rest = spelling[connective.end() :] if connective else re.sub("^(?:no[tn]?|neg)", "", letters)
    if template_named(rest):
        return (
            "A model is a list of constraints that must all hold. To negate one, or to join them "
            "in another way, use the language 'ltlf'."
        )
    alike = (n for n in NAMES if n[0].lower() == letters[:1] and abs(len(n) - len(letters)) <= 2)
    hint = did_you_mean(letters, alike, 0.85) or f" The templates are {', '.join(NAMES)}."
    return f"Declare has no template {spelling[:80]!r}.{hint}"


def _letters(spelling: str) -> str:
    return re.sub(r"^alt(?!ern)", "alternate", re.sub(r"[\s_-]", "", spelling.lower()))
