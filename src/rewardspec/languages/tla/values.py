"""What a TLA+ expression comes to, and the operations on such values.

Every variable has finitely many values, so an expression is a table: for each value that it can
take, the formula under which it does. A Boolean expression is the table of `True` and `False`.
A name without a domain is taken for what its uses suggest; uses that disagree show a wrong guess.
"""

import json
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from rewardspec.atoms import Comparison, Constant, Other
from rewardspec.budget import check_limit
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, Formulas, negated
from rewardspec.languages.syntax.scanner import MIRRORED
from rewardspec.languages.syntax.source import Source

Span = tuple[int, int]

Cases = dict[Constant, Formula]

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%": operator.mod,
    r"\div": operator.floordiv,
    "^": operator.pow,
}
_LARGEST = 10**18


class Use(Enum):
    BOOLEAN = auto()  # as a formula
    NUMERIC = auto()  # compared with a number
    TEXTUAL = auto()  # compared with text
    COMPARED = auto()  # compared with the value of another label
    EQUATED = auto()  # compared with another variable, and so taken for a Boolean
    WATCHED = auto()  # in a subscript or under UNCHANGED, and so taken for a Boolean
    INDEXED = auto()  # before an index or a field
    TEXT = auto()  # for its own spelling
    OBJECT = auto()  # as an argument or an index


_VALUED = {Use.NUMERIC, Use.TEXTUAL, Use.COMPARED}
_WHOLE = {Use.EQUATED, Use.WATCHED}


class Names:
    """The uses of names, in any order.

    Attributes:
        declared: The names on `VARIABLES` lines.
        variables: Those, and the names that are primed, watched or given a domain.
        constants: The names on `CONSTANTS` lines that have no value.
        unwatched: The variables that would have a domain, but that a subscript leaves out.
        listed: For each text that is a member of a domain, the members of that domain.
    """

    def __init__(self) -> None:
        self.declared: set[str] = set()
        self.variables: set[str] = set()
        self.constants: set[str] = set()
        self.unwatched: set[str] = set()
        self.listed: dict[Constant, frozenset[Constant]] = {}
        self._uses: dict[str, dict[Use, Span]] = defaultdict(dict)
        self._texts: dict[str, str] = {}

    def list_members(self, members: Iterable[Constant]) -> None:
        texts = frozenset[Constant](member for member in members if isinstance(member, str))
        self.listed.update(dict.fromkeys(texts.difference(self.listed), texts))

    def use(self, name: str, use: Use, place: Span) -> None:
        self._uses[name].setdefault(use, place)

    def compare(self, name: str, constant: Constant, place: Span) -> None:
        self.use(name, Use.TEXTUAL if isinstance(constant, str) else Use.NUMERIC, place)
        if isinstance(constant, str):
            self._texts.setdefault(name, constant)

    def without_value(self, text: Constant) -> str:
        """The remedy, with a leading space, if the text is the name of a `CONSTANT`."""
        remedy = (
            f" The constant {text} has no value. Give it, as in constants={{{text!r}: 3}} or "
            f"--constant {text}=3, or define it, as in {text} == 3."
        )
        if text == "defaultInitValue":
            remedy = (
                " PlusCal starts a variable at defaultInitValue if it is given no value. "
                "Say what the first label has there, as in constants={'defaultInitValue': 0}."
            )
        return remedy if text in self.constants else ""

    def left_free(self, name: str) -> str:
        """Why a variable has no domain, with a leading space, if a subscript is the cause."""
        cause = (
            f" The subscript of [][A]_v leaves out {name}, so it may take any value on a step that "
            f"keeps v: add {name} there."
        )
        return cause if name in self.unwatched else ""

    def check(self, source: Source) -> None:
        """Refuse the first name whose uses disagree, or say too little."""
        for name, uses in self._uses.items():
            if found := self._problem(name, set(uses)):
                problem, use = found
                raise source.error(problem, *uses[use])

    def _problem(self, name: str, uses: set[Use]) -> tuple[str, Use] | None:
        text = self._texts.get(name)
        domain = "0..5" if text is None else f"{{{json.dumps(text, ensure_ascii=False)}, ...}}"
        declare = f"VARIABLE {name} \\in {domain}"
        whole = Use.WATCHED if Use.WATCHED in uses else Use.EQUATED
        is_variable = name in self.variables or uses & _VALUED
        if Use.TEXT in uses and (is_variable or uses & {Use.BOOLEAN, *_WHOLE}):
            return (
                f'{name} is text here, but a variable elsewhere. Write "{name}" for text. To '
                f"compare two variables, declare both, as in: {declare}"
            ), Use.TEXT
        if Use.OBJECT in uses and is_variable:
            return (
                f"{name} is a variable, but an argument or an index must be a constant. "
                f'Write "{name}" for text, or \\E v \\in S : {name} = v /\\ ... for its value.'
            ), Use.OBJECT
        if uses >= {Use.NUMERIC, Use.TEXTUAL}:
            remedy = self.without_value(text or "") or " A label gives one kind: keep to it."
            return f"{name} is compared with numbers, and here with text.{remedy}", Use.TEXTUAL
        if uses & _WHOLE and (uses & _VALUED or Use.INDEXED in uses):
            if Use.INDEXED in uses:
                remedy = (
                    f"Name each part, or declare it, as in: VARIABLE {name} \\in [1..2 -> 0..5]"
                )
            else:
                remedy = f"Declare it, as in: {declare}"
            task = "Telling whether it changes" if whole is Use.WATCHED else "This comparison"
            if cause := self.left_free(name):
                return f"{task} needs the domain of {name}.{cause}", whole
            return f"{name} is not Boolean. {task} needs its domain. {remedy}", whole
        if uses & _VALUED and Use.BOOLEAN in uses:
            problem = f"{name} is a formula here, but is compared with values elsewhere."
            return f"{problem} Compare it here too.", Use.BOOLEAN
        if uses == {Use.WATCHED} and name not in self.declared:
            return (
                f"{name} is neither defined nor used in a formula. Write {name} == <<x, y>> for "
                f"a list of variables, or VARIABLE {name} \\in BOOLEAN for a proposition."
            ), Use.WATCHED
        return None


@dataclass(frozen=True)
class Unknown:
    """A name with no declared domain: a proposition, a variable to compare with constants, or text.

    Attributes:
        compound: It has arguments or an index, and so is never text.
    """

    name: str
    place: Span
    primed: bool = False
    quoted: bool = False
    compound: bool = False


@dataclass(frozen=True)
class Finite:
    """A set of constants. One that changes with the state says `when` a member is in it."""

    members: tuple[Constant, ...]
    when: Mapping[Constant, Formula] = field(default_factory=dict)

    @classmethod
    def of(cls, cases: Cases) -> "Finite":
        possible = {member: when for member, when in cases.items() if when != BOTTOM}
        return cls(tuple(possible), possible)

    @property
    def cases(self) -> Cases:
        return {member: self.when.get(member, TOP) for member in self.members}


@dataclass(frozen=True)
class Unbounded:
    """`Nat` or `Int`, `without` some numbers. It can only be asked whether it has a value."""

    name: str
    without: frozenset[Constant] = frozenset()

    def has(self, value: Constant) -> bool:
        is_whole = type(value) is int and (self.name == "Int" or value >= 0)
        return is_whole and value not in self.without


@dataclass(frozen=True, eq=False)
class Function:
    """A value for each index. A tuple has the indices 1 to n."""

    entries: dict[Constant, "Value"]

    def fits(self, other: "Function") -> bool:
        return self.entries.keys() == other.entries.keys()


Value = Cases | Unknown | Finite | Unbounded | Function


class ValueKindError(Exception):
    """An operand is of the wrong kind. The reader adds the place."""


class NoDomainError(ValueKindError):
    """An operand is a variable whose values are not known."""


class Values:
    """Builds values in one table of formulas."""

    def __init__(self, length: int) -> None:
        self.formulas, self.length = Formulas(), length
        self.names = Names()

    def spend(self, size: int) -> None:
        """Expansion counts toward `max_length`, as if it had been typed out."""
        self.length += size
        check_limit("max_length", self.length)

    def boolean(self, formula: Formula) -> Cases:
        return {True: formula, False: negated(formula)}

    def iff(self, left: Formula, right: Formula) -> Formula:
        if {left, right} <= {TOP, BOTTOM}:
            return TOP if left == right else BOTTOM
        return self.formulas.iff(left, right)

    def truth(self, value: Value, use: Use = Use.BOOLEAN) -> Formula:
        if isinstance(value, Unknown):
            self.names.use(value.name, use, value.place)
            return self.atom(value.name, value.primed)
        if not is_boolean(value):
            remedy = "".join(
                map(self.names.without_value, value if isinstance(value, dict) else ())
            )
            raise ValueKindError(f"Expected a formula here, which is TRUE or FALSE.{remedy}")
        return self.cases(value).get(True, BOTTOM)

    def cases(self, value: Value) -> Cases:
        if isinstance(value, Unknown):
            if value.quoted:
                return {value.name: TOP}
            declare = f" Declare it, as in: VARIABLE {value.name} \\in 0..5"
            remedy = self.names.left_free(value.name) or declare
            raise NoDomainError(f"This needs the domain of {value.name}.{remedy}")
        if not isinstance(value, dict):
            raise ValueKindError("Expected one value here, not a set or a tuple.")
        return value

    def is_bare(self, value: Unknown) -> bool:
        """Whether a name could be either text or a variable."""
        return not (value.quoted or value.compound or value.name in self.names.variables)

    def constant(self, value: Value, use: Use = Use.TEXT) -> Constant:
        if isinstance(value, Unknown) and not value.quoted:
            self.names.use(value.name, use, value.place)
            return value.name
        certain = [constant for constant, when in self.cases(value).items() if when == TOP]
        if not certain:
            raise ValueKindError("Expected a constant here, which no variable changes.")
        return certain[0]

    def variable(self, name: str, domain: Finite, primed: bool) -> Cases:
        """One proposition for each value. Were several true, the last would count."""
        formulas = self.formulas
        if is_boolean(dict.fromkeys(domain.members, TOP)):
            both = self.boolean(self.atom(name, primed))
            return {member: both[member] for member in domain.members}
        self.spend(8 * len(domain.members))
        atoms = [self.atom(Comparison(name, "=", member).name, primed) for member in domain.members]
        cases, none_later = {}, TOP
        for member, atom in zip(reversed(domain.members), reversed(atoms), strict=True):
            cases[member] = formulas.and_(atom, none_later)
            none_later = formulas.and_(negated(atom), none_later)
        return cases

    def merged(self, cases: Iterable[tuple[Constant, Formula]]) -> Cases:
        ways: dict[Constant, list[Formula]] = defaultdict(list)
        for constant, when in cases:
            ways[constant].append(when)
        return {constant: self.formulas.any_of(whens) for constant, whens in ways.items()}

    def calculate(self, symbol: str, left: Value, right: Value) -> Cases:
        def result(a: Any, b: Any) -> Any:
            if symbol in ("%", r"\div") and b <= 0:
                raise ValueKindError(f"{symbol} needs a divisor that is always positive.")
            if symbol == "^" and not (type(b) is int and 0 <= b < 64 and abs(a) <= _LARGEST**0.25):
                raise ValueKindError("^ needs a small base, and a whole exponent from 0 to 63.")
            if abs(number := ARITHMETIC[symbol](a, b)) > _LARGEST:
                raise ValueKindError("This number is too large. Keep values below 10^18.")
            return number

        for operand in (left, right):
            self.require_numbers(symbol, *self.cases(operand))
        return self.merged((result(a, b), both) for a, b, both in self.pairs(left, right))

    def require_numbers(self, symbol: str, *constants: Constant) -> None:
        for constant in constants:
            if isinstance(constant, bool):
                remedy = "If it is a variable, declare its domain."
                raise ValueKindError(f"{symbol} takes numbers, not a formula. {remedy}")
            if isinstance(constant, str):
                remedy = self.names.without_value(constant)
                raise ValueKindError(f"{symbol} takes numbers, not {constant!r}.{remedy}")

    def pairs(self, left: Value, right: Value) -> list[tuple[Constant, Constant, Formula]]:
        left, right = self.cases(left), self.cases(right)
        self.spend(4 * len(left) * len(right))
        return [(a, b, self.formulas.and_(p, q)) for a, p in left.items() for b, q in right.items()]

    def atom(self, name: str, primed: bool) -> Formula:
        atom = self.formulas.atom(name)
        return self.formulas.next(atom) if primed else atom


def is_boolean(value: Value) -> bool:
    return isinstance(value, dict) and bool(value) and all(isinstance(c, bool) for c in value)


def compare(values: Values, relation: str, left: Value, right: Value) -> Formula:
    if relation not in ("=", "!="):
        return _compare(values, relation, left, right)
    pairs = _aligned(values, left, right)
    equal = values.formulas.all_of(_compare(values, "=", a, b) for a, b in pairs)
    return equal if relation == "=" else negated(equal)


def compare_labels(values: Values, relation: str, left: Unknown, right: Unknown) -> Formula:
    """`x < @y`, where neither has a domain: one atom, as in the other languages."""
    if left.primed != right.primed:
        values.cases(replace(left, quoted=False))  # An atom is about one label, so this refuses.
    for side in (left, right):
        values.names.use(side.name, Use.COMPARED, side.place)
    return values.atom(Comparison(left.name, relation, Other(right.name)).name, left.primed)


def is_member(values: Values, element: Value, finite: Finite) -> Formula:
    if isinstance(element, Unknown) and not element.quoted:
        is_text = _is_among(values, element, dict.fromkeys(finite.members, TOP))
        element = {values.constant(element): TOP} if is_text else replace(element, compound=True)
    return values.formulas.any_of(
        values.formulas.and_(when, compare(values, "=", element, {member: TOP}))
        for member, when in finite.cases.items()
    )


def unchanged(values: Values, after: Value, before: Value) -> Formula:
    """Whatever name is watched for a change is a variable."""
    same = []
    for new, old in _aligned(values, after, before):
        if isinstance(new, Unknown) and isinstance(old, Unknown):
            values.names.variables.add(old.name)
            use = Use.BOOLEAN if old.quoted or old.compound else Use.WATCHED
            same.append(values.formulas.iff(values.truth(new, Use.WATCHED), values.truth(old, use)))
        else:
            same.append(_compare(values, "=", new, old))
    return values.formulas.all_of(same)


def _aligned(values: Values, left: Value, right: Value) -> Iterator[tuple[Value, Value]]:
    """The pairs of entries of two tuples or functions, however deep."""
    todo = [(left, right)]
    while todo:
        left, right = todo.pop()
        if not isinstance(left, Function) and not isinstance(right, Function):
            yield left, right
        elif isinstance(left, Function) and isinstance(right, Function) and left.fits(right):
            values.spend(len(left.entries))
            todo += [(entry, right.entries[key]) for key, entry in reversed(left.entries.items())]
        else:
            raise ValueKindError(
                "The two sides differ in shape. Compare entries, as in pos[1] = 2, "
                "or tuples of one length."
            )


def _compare(values: Values, relation: str, left: Value, right: Value) -> Formula:
    formulas = values.formulas
    if relation == "=":
        if is_boolean(left) or is_boolean(right):
            if not all(is_boolean(side) or isinstance(side, Unknown) for side in (left, right)):
                raise ValueKindError("One side of this is TRUE or FALSE, and the other is not.")
            return values.iff(values.truth(left), values.truth(right))
        if isinstance(left, Unknown) and _is_text_on_the_left(values, left, right):
            left = {values.constant(left): TOP}
        if isinstance(right, Unknown) and _is_text_on_the_right(values, left, right):
            right = {values.constant(right): TOP}
        if isinstance(left, Unknown) and isinstance(right, Unknown):
            return formulas.iff(values.truth(left, Use.EQUATED), values.truth(right, Use.EQUATED))
    if isinstance(left, Unknown):
        return _compare_unknown(values, left, relation, values.cases(right))
    if not isinstance(right, Unknown):
        return _compare_cases(values, relation, values.cases(left), values.cases(right))
    if values.is_bare(right) and len(values.cases(left)) > 1:
        raise _undefined(right.name)
    return _compare_unknown(values, right, MIRRORED[relation], values.cases(left))


def _is_text_on_the_left(values: Values, left: Unknown, right: Value) -> bool:
    if left.quoted:  # `"fuel left" = 3` names a variable
        return not isinstance(right, dict) or len(right) != 1 or isinstance(next(iter(right)), str)
    if isinstance(right, Unknown):
        is_variable = not right.quoted and not values.is_bare(right)
        fellows = values.names.listed.get(left.name, ())
        return values.is_bare(left) and bool(fellows) and (is_variable or right.name in fellows)
    return _is_among(values, left, right)


def _is_text_on_the_right(values: Values, left: Value, right: Unknown) -> bool:
    if right.quoted or not isinstance(left, Unknown):
        return right.quoted or _is_among(values, right, left)
    if values.is_bare(right) and left.primed and right.name not in values.names.listed:
        raise _undefined(right.name)  # an action often copies one variable to another
    return values.is_bare(right)  # as in every language's `room = hall`


def _is_among(values: Values, name: Unknown, other: Value) -> bool:
    """Whether a name is a member of the domain that the other side's values come from."""
    if not values.is_bare(name) or not isinstance(other, dict):
        return False
    return name.name in other or not values.names.listed.get(name.name, frozenset()).isdisjoint(
        other
    )


def _undefined(name: str) -> ValueKindError:
    return ValueKindError(
        f'{name} is not declared. Write "{name}" for text, VARIABLE {name} \\in 0..5 for a '
        f"variable, or {name} == 3 for a constant."
    )


def _compare_unknown(values: Values, left: Unknown, relation: str, right: Cases) -> Formula:
    if relation != "=":
        values.require_numbers(relation, *right)
    formulas, ways = values.formulas, []
    for constant, when in right.items():
        values.names.compare(left.name, constant, left.place)
        atom = values.atom(Comparison(left.name, relation, constant).name, left.primed)
        ways.append(formulas.and_(when, atom))
    return formulas.any_of(ways)


def _compare_cases(values: Values, relation: str, left: Cases, right: Cases) -> Formula:
    formulas = values.formulas
    if relation != "=":
        values.require_numbers(relation, *left, *right)
        pairs = values.pairs(left, right)
        return formulas.any_of(
            both for a, b, both in pairs if Comparison("", relation, b).compare(a)
        )
    left, right = sorted((left, right), key=len)
    shared = [constant for constant in left if constant in right]
    if not shared:
        _refuse_strangers(values, left, right)
    return formulas.any_of(formulas.and_(left[c], right[c]) for c in shared)


def _refuse_strangers(values: Values, smaller: Cases, larger: Cases) -> None:
    """Two sides that are never equal may be a typo, or a constant that lacks its value."""
    names, first = values.names, next(iter(smaller))
    other = next(iter(larger))
    if isinstance(first, str) != isinstance(other, str):
        text = first if isinstance(first, str) else other
        remedy = names.without_value(text) or " Compare numbers with numbers."
        raise ValueKindError(f"The text {text!r} is never equal to a number.{remedy}")
    if isinstance(first, str) and len(larger) > 1 and first not in names.listed:
        shown = ", ".join(map(repr, sorted(map(str, larger))[:8]))
        remedy = names.without_value(first) or " Correct it, or add it to the domain."
        raise ValueKindError(
            f"{first!r} is none of the values that are possible ({shown}).{remedy}"
        )
