"""Atoms that compare a variable with a constant, and the labels that atoms rule out.

An atom is its name. A comparison has one spelling, such as `x > 0.45` or `room = hall`, from
which its meaning is read back; so it survives every file format that can hold a name.
"""

import json
import math
import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rewardspec.automata.diagrams import FALSE, TRUE, Diagrams
from rewardspec.errors import SpecError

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
_TYPED_COMPARISON = re.compile(r"([^\s<>=!]+)\s*([<>=!]=|[<>=])\s*([\w.+-]+)")
_WORD = re.compile(r"[^\W\d][\w.]*")


class Comparison(NamedTuple):
    """`variable relation constant`. Only `=` and `!=` take a constant that is text."""

    variable: str
    relation: str
    constant: Constant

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

    def compare_exactly(self, values: Any) -> Any:
        """`compare` for a JAX array, which would squeeze the constant into the array's own type."""
        if isinstance(self.constant, str) or values.dtype.kind not in "biu":
            constant = self.constant if isinstance(self.constant, str) else float(self.constant)
            return self._replace(constant=constant).compare(values)
        values = values.astype(np.uint8) if values.dtype.kind == "b" else values
        # Whole numbers compare alike with the constant and with its neighbour on one side.
        near = (math.ceil if self.relation in ("<", ">=") else math.floor)(self.constant)
        limits, is_equality = np.iinfo(values.dtype), self.relation in ("=", "!=")
        if limits.min <= near <= limits.max and (near == self.constant or not is_equality):
            return _RELATIONS[self.relation](values, values.dtype.type(near))
        return (values == values) & self.compare(limits.min)  # All values give one answer.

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
        )


def as_comparison(atom: str) -> Comparison | None:
    """The comparison that an atom spells, if it spells one."""
    match = _COMPARISON.fullmatch(atom)
    if not match:
        return None
    variable, relation, text = match.groups()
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
        with suppress(ValueError):
            constant = constant if _WORD.fullmatch(constant) else float(constant)
        return Comparison(variable, relation.replace("==", "="), constant).name
    return re.sub(r"\s*,\s*", ",", name) if name.endswith(")") else name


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
    for index, name in enumerate(variables):
        if comparison := as_comparison(name):
            by_variable[comparison.variable][index] = comparison
    constraints += [_consistent(diagrams, group) for group in by_variable.values()]
    return diagrams.all_of(constraints)


def _at_most_one(diagrams: Diagrams, levels: set[int]) -> int:
    none, at_most_one = TRUE, TRUE
    for level in sorted(levels, reverse=True):
        at_most_one = diagrams.node(level, at_most_one, none)
        none = diagrams.node(level, none, FALSE)
    return at_most_one


def _consistent(diagrams: Diagrams, comparisons: dict[int, Comparison]) -> int:
    """The truth values that some one value of the variable gives to all its comparisons."""
    constants = {comparison.constant for comparison in comparisons.values()}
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
