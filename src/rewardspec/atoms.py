"""Atoms that compare a variable with a constant or another one, and the labels that atoms rule out.

An atom is its name. A comparison has one spelling, such as `x > 0.45`, `room = hall` or
`left > @right`, from which its meaning is read back; so it survives every file format that can hold
a name.
"""

import json
import math
import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rewardspec.automata.diagrams import FALSE, TRUE, Diagrams
from rewardspec.errors import SpecError
from rewardspec.orders import Order

Constant = int | float | str

_RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
_OPPOSITES = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "=": "!=", "!=": "="}
_COMPARISON = re.compile(r"(.+?) (<=|>=|!=|<|>|=) (.+)")
_TYPED_COMPARISON = re.compile(r"([^\s<>=!]+)\s*([<>=!]=|[<>=])\s*([\w.+-]+|@\S+)")
_TERM = r"(?:\([^()]*\)|[^\s()]+\s)"  # the first side of PDDL's (= A B)
_WORD = re.compile(r"[^\W\d][\w.]*")


class Other(NamedTuple):
    """A second variable, in the place of a comparison's constant."""

    name: str

    def __str__(self) -> str:
        return f"@{self.name}"


class Comparison(NamedTuple):
    """`variable relation constant`. Only `=` and `!=` take a constant that is text."""

    variable: str
    relation: str
    constant: Constant | Other

    @property
    def other(self) -> str | None:
        return self.constant.name if isinstance(self.constant, Other) else None

    @property
    def is_equality(self) -> bool:
        return self.relation in ("=", "!=")

    @property
    def variables(self) -> tuple[str, ...]:
        """Those whose values a label must give."""
        return (self.variable,) if self.other is None else (self.variable, self.other)

    @property
    def name(self) -> str:
        constant = self.constant
        if isinstance(constant, float) and constant.is_integer() and abs(constant) < 1e16:
            constant = int(constant)
        if isinstance(constant, str) and not _WORD.fullmatch(constant):
            constant = json.dumps(constant, ensure_ascii=False)
        return f"{self.variable} {self.relation} {constant}"

    @property
    def opposite(self) -> "Comparison":
        return self._replace(relation=_OPPOSITES[self.relation])

    def compare(self, values: Any) -> Any:
        """The relation applied as it is; to each element, if `values` is an array."""
        return _RELATIONS[self.relation](values, self.constant)

    def relate(self, values: Any, others: Any) -> Any:
        """`compare` for two variables."""
        return _RELATIONS[self.relation](values, others)

    def compare_exactly(self, values: Any) -> Any:
        """`compare` for a JAX array, which would squeeze the constant into the array's own type."""
        assert not isinstance(self.constant, Other)
        if isinstance(self.constant, str) or values.dtype.kind not in "biu":
            constant = self.constant if isinstance(self.constant, str) else float(self.constant)
            return self._replace(constant=constant).compare(values)
        values = values.astype(np.uint8) if values.dtype.kind == "b" else values
        # Whole numbers compare alike with the constant and with its neighbour on one side.
        near = (math.ceil if self.relation in ("<", ">=") else math.floor)(self.constant)
        limits = np.iinfo(values.dtype)
        if limits.min <= near <= limits.max and (near == self.constant or not self.is_equality):
            return _RELATIONS[self.relation](values, values.dtype.type(near))
        return (values == values) & self.compare(limits.min)  # All values give one answer.

    def holds_in(self, values: Mapping[str, Any]) -> bool:
        """Whether the values of the variables satisfy the comparison."""
        if isinstance(self.constant, Other):
            return self.holds_between(values[self.variable], values[self.constant.name])
        return self.holds(values[self.variable])

    def holds_between(self, value: Any, other: Any) -> bool:
        takes_text = self.is_equality
        with suppress(TypeError, ValueError):
            if isinstance(value, str) or isinstance(other, str):
                is_fit = takes_text and isinstance(value, str) and isinstance(other, str)
            else:
                is_fit = (
                    value is not None and other is not None and value == value and other == other
                )
            if is_fit:
                return bool(self.relate(value, other))
        raise SpecError(
            f"The atom {self.name!r} needs two numbers{' or two texts' * takes_text}, but the "
            f"label gave {value!r} for {self.variable!r} and {other!r} for {self.other!r}."
        )

    def holds(self, value: Any) -> bool:
        """Whether the variable's value satisfies the comparison."""
        wants_text = isinstance(self.constant, str)
        try:
            if isinstance(value, str) == wants_text and value is not None and value == value:
                return bool(self.compare(value))
        except (TypeError, ValueError):
            pass
        raise SpecError(
            f"The atom {self.name!r} needs {'text' if wants_text else 'one number'} as the value "
            f"of {self.variable!r}, but the label gave {value!r}."
            + (f" {_for_a_variable(self)}" if wants_text and _is_word(self.constant) else "")
        )


def as_comparison(atom: str) -> Comparison | None:
    """The comparison that an atom spells, if it spells one."""
    match = _COMPARISON.fullmatch(atom)
    if not match:
        return None
    variable, relation, text = match.groups()
    if text.startswith("@") and text != "@":
        return Comparison(variable, relation, Other(text[1:]))
    try:
        constant = text if _WORD.fullmatch(text) else json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(constant, str):
        valid = relation in ("=", "!=")
    else:
        valid = isinstance(constant, int) or (
            isinstance(constant, float) and math.isfinite(constant)
        )
    comparison = Comparison(variable, relation, constant)
    return comparison if valid and comparison.name == atom else None


@lru_cache(maxsize=4096)
def canonical_name(name: str) -> str:
    """A name in a label or a group, spelt as in `propositions`: `x>3.0` is `x > 3`."""
    name = unicodedata.normalize("NFC", name)
    if typed := _TYPED_COMPARISON.fullmatch(name):
        variable, relation, constant = typed.groups()
        if constant.startswith("@"):
            constant = Other(constant[1:])
        with suppress(TypeError, ValueError):
            constant = constant if _WORD.fullmatch(constant) else float(constant)
        return Comparison(variable, relation.replace("==", "="), constant).name
    return re.sub(r"\s*,\s*", ",", name) if name.endswith(")") else name


def quoted(name: str) -> str:
    """A name or a text in the quotes that it does not contain."""
    return f"'{name}'" if '"' in name else f'"{name}"'


def variables_in(atoms: Iterable[str]) -> set[str]:
    """The variables that these atoms compare."""
    return {name for each in map(as_comparison, atoms) if each for name in each.variables}


def doubtful_words(atoms: Iterable[str], texts: Iterable[str]) -> dict[str, str]:
    """Each text that an atom compares with, and the warning for labels that define that name.

    `texts` are the formulas. A word that they put in quotes is beyond doubt, and so is one that is
    a proposition too. An empty text stands for guards, whose spelling is lost.
    """
    atoms, texts, doubts = set(atoms), list(texts), {}
    for comparison in filter(None, map(as_comparison, sorted(atoms))):
        if _is_word(word := comparison.constant) and word not in atoms:
            name = re.escape(str(word))
            bare = re.compile(rf"(?:[=≠]|\\neq?)\s*{name}(?!\w)")
            listed = re.compile(rf"\(\s*=\s*(?:{_TERM}\s*{name}\s*\)|{name}\s*\()")
            is_pddl = any(map(listed.search, texts))
            if is_pddl or any(not text or bare.search(text) for text in texts):
                remedy = (_for_a_function if is_pddl else _for_a_variable)(comparison)
                doubts[str(word)] = (
                    f"{comparison.name!r} compares {comparison.variable} with the text {word!r}, "
                    f"although a label has that name. {remedy} For the "
                    f'text, write "{word}" in quotes.'
                )
    return doubts


def _is_word(constant: object) -> bool:
    return isinstance(constant, str) and _WORD.fullmatch(constant) is not None


def _for_a_variable(comparison: Comparison) -> str:
    variable, relation, word = comparison
    return f"To compare with the value of {word}, write {variable} {relation} @{word}."


def _for_a_function(comparison: Comparison) -> str:
    word = comparison.constant
    return f"For the value of {word}, write ({word}), and declare both sides in (:functions ...)."


def possible_labels(
    diagrams: Diagrams, variables: Sequence[str], exclusive: Iterable[Iterable[str]] = ()
) -> int:
    """The diagram of the labels that the comparisons and the exclusive groups allow."""
    level = {name: index for index, name in enumerate(variables)}
    constraints = [
        _at_most_one(diagrams, {level[name] for name in group if name in level})
        for group in exclusive
    ]
    by_variable: dict[str, dict[int, Comparison]] = defaultdict(dict)
    pairs: dict[int, Comparison] = {}
    for index, name in enumerate(variables):
        if comparison := as_comparison(name):
            (pairs if comparison.other else by_variable[comparison.variable])[index] = comparison
    constraints += [_consistent(diagrams, group) for group in by_variable.values()]
    if pairs:
        for name in sorted({name for each in pairs.values() for name in each.variables}):
            pairs |= by_variable.get(name, {})
        constraints.append(_in_order(diagrams, pairs))
    return diagrams.all_of(constraints)


def _at_most_one(diagrams: Diagrams, levels: set[int]) -> int:
    none, at_most_one = TRUE, TRUE
    for level in sorted(levels, reverse=True):
        at_most_one = diagrams.node(level, at_most_one, none)
        none = diagrams.node(level, none, FALSE)
    return at_most_one


def _in_order(diagrams: Diagrams, comparisons: dict[int, Comparison]) -> int:
    """The truth values that some values give to comparisons which link several variables."""
    order = Order(diagrams)
    for level, (variable, relation, constant) in comparisons.items():
        holds = diagrams.variable(level)
        order.state(Other(variable), relation, constant, holds)
        order.state(Other(variable), _OPPOSITES[relation], constant, diagrams.not_(holds))
    constants = {each.constant for each in comparisons.values()}
    numbers = sorted(each for each in constants if isinstance(each, int | float))
    words = sorted(each for each in constants if isinstance(each, str))
    for below, above in pairwise(numbers):
        order.state(below, "<", above, TRUE)
    for index, word in enumerate(words):
        for other in (*numbers, *words[:index]):
            order.state(word, "!=", other, TRUE)
    return order.consistent()


def _consistent(diagrams: Diagrams, comparisons: dict[int, Comparison]) -> int:
    """The truth values that some one value of the variable gives to all its comparisons."""
    constants: set[Any] = {comparison.constant for comparison in comparisons.values()}
    numbers = sorted(Fraction(constant) for constant in constants if not isinstance(constant, str))
    words = [constant for constant in constants if isinstance(constant, str)]
    # One value from each region that the constants cut out stands for the whole region.
    values: list[Fraction | str] = [*numbers, *words, *((a + b) / 2 for a, b in pairwise(numbers))]
    values += [numbers[0] - 1, numbers[-1] + 1] if numbers else [max(words, key=len) + "?"]

    def truth_values(value: Fraction | str) -> int:
        cube = TRUE
        for level, (_, relation, constant) in reversed(comparisons.items()):
            alike = isinstance(value, str) == isinstance(constant, str)
            holds = _RELATIONS[relation](value, constant) if alike else relation == "!="
            cube = diagrams.node(level, FALSE, cube) if holds else diagrams.node(level, cube, FALSE)
        return cube

    return diagrams.any_of(map(truth_values, values))
