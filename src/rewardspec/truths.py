"""Which of a machine's propositions a label makes true."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardspec.atoms import Comparison, as_comparison, canonical_name, doubtful_words
from rewardspec.automata.buchi import GUESS
from rewardspec.errors import RewardWarning, SpecError, did_you_mean

if TYPE_CHECKING:
    from rewardspec.machine import Machine

Label = Collection[str] | Mapping[str, Any]
"""The names that are true on one step, or a mapping from name to value."""


def truths(machine: "Machine", label: Label, *, with_guess: bool = False) -> frozenset[str]:
    """The machine's propositions that a label makes true. Other names in it are ignored.

    An environment's label has no say in the guess, but one that a user writes out has.
    """
    known, comparisons = getattr(machine, "_atoms", None) or atoms_in(machine.propositions)
    if with_guess and getattr(machine, "guesses", False):
        known |= {GUESS}
    if isinstance(label, Mapping):
        named = [*sorted(known.intersection(label)), *comparisons]
        return frozenset(n for n in named if _holds(n, comparisons.get(n), label))
    if isinstance(label, str | bytes) or not isinstance(label, Iterable):
        raise SpecError(
            f"A label is a collection of the true names, such as {{'key'}}, or a mapping from "
            f"name to value; not {label!r}."
        )
    names = list(label)
    if not all(isinstance(name, str) for name in names):
        raise SpecError(f"A label lists the true names as text, but this one is {label!r}.")
    for atom, comparison in comparisons.items():
        for variable in comparison.variables:
            if variable in names and variable not in known:
                raise _no_value(atom, variable, ())
    return known.intersection([*names, *map(canonical_name, names)])


def doubts_of(*machines: "Machine") -> dict[str, str]:
    """The warning for each name that a machine compares with as a text, should a label have it."""
    found: dict[str, str] = {}
    for machine in machines:
        texts = [reward.text for reward in getattr(machine, "rewards", ())] or [""]
        found |= doubtful_words(machine.propositions, texts)
    return found


def warn_of_doubts(doubts: dict[str, str], names: Iterable[Any]) -> None:
    """Give the warnings for these names of labels, and take them out of `doubts`."""
    if doubts and not doubts.keys().isdisjoint(names):
        for name in sorted(doubts.keys() & set(names)):
            warnings.warn(doubts.pop(name), RewardWarning, stacklevel=4)


def truth_value(name: str, value: Any) -> bool:
    """A proposition's value as a Boolean. Text, `None` and other numbers are refused."""
    if not isinstance(value, str) and np.size(value) == 1 and value in (0, 1):
        return bool(value)
    raise SpecError(
        f"The proposition {name!r} must be true or false, but the label gave {value!r}. "
        f"To test a value, write a comparison such as '{name} > 0' or '{name} = hall'."
    )


@lru_cache(maxsize=1024)
def atoms_in(propositions: tuple[str, ...]) -> tuple[frozenset[str], dict[str, Comparison]]:
    comparisons = {name: comparison for name in propositions if (comparison := as_comparison(name))}
    return frozenset(propositions), comparisons


def _holds(name: str, comparison: Comparison | None, label: Mapping[str, Any]) -> bool:
    if name in label:
        return truth_value(name, label[name])
    if comparison is None:
        return False
    for variable in comparison.variables:
        if variable not in label:
            raise _no_value(name, variable, map(str, label))
    return comparison.holds_in(label)


def _no_value(atom: str, variable: str, given: Iterable[str]) -> SpecError:
    return SpecError(
        f"The atom {atom!r} needs the value of {variable!r}: give the label as a "
        f"mapping from name to value.{did_you_mean(variable, given)}"
    )
