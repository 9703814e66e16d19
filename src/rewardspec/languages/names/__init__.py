"""The names that a user declares beside a formula, and what they say of its atoms."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any, NamedTuple

from rewardspec.arguments import list_of
from rewardspec.atoms import as_comparison, canonical_name, doubtful_words, variables_in
from rewardspec.errors import RewardWarning, did_you_mean
from rewardspec.languages.names.constants import (
    Constants,
    checked_constants,
    constants_of,
    names_in,
)
from rewardspec.languages.names.glued import Standings
from rewardspec.languages.names.lookalikes import resemblance
from rewardspec.languages.names.places import bare_text, place_of
from rewardspec.languages.syntax.source import Source

# Their own grammars decide what is a name, and their users write no operators.
_WITHOUT_OPERATORS = ("english", "pddl3", "declare")
_SHOWN, _LONGEST = 12, 100


class Declared(NamedTuple):
    """The settings `propositions` and `constants`, checked."""

    propositions: tuple[str, ...] | None = None
    constants: Constants = ()

    @classmethod
    def of(cls, propositions: Iterable[str] | None, constants: Any) -> "Declared":
        return cls(checked_propositions(propositions), checked_constants(constants))

    def for_text(self, text: str) -> "Declared":
        """With the last word given to what `overriding` says, and only the text's constants."""
        outer, used = _overrides.get() or (Declared(), set[str]())
        propositions = self.propositions if outer.propositions is None else outer.propositions
        if not (constants := dict(self.constants + outer.constants)):
            return Declared(propositions)
        # TLA+ declares constants itself, and names them without the mark.
        used |= set(re.findall(r"\w+", text)) if "CONSTANT" in text else names_in(text)
        return Declared(propositions, constants_of(text, constants))


_overrides = ContextVar[tuple[Declared, set[str]] | None]("overrides", default=None)


@contextmanager
def overriding(declared: Declared) -> Iterator[set[str]]:
    """Declare names for every text that is read inside. The set collects those with `@`."""
    used: set[str] = set()
    token = _overrides.set((declared, used))
    try:
        yield used
    finally:
        _overrides.reset(token)


def checked_propositions(propositions: Iterable[str] | None) -> tuple[str, ...] | None:
    """The `propositions` setting, sorted and spelt as a machine spells its own."""
    if propositions is None:
        return None
    names = list_of(propositions, str, "propositions lists names, such as ['key', 'door']")
    return tuple(sorted({canonical_name(name.strip()) for name in names}))


def check_atoms(atoms: Collection[str], text: str, language: str, declared: Declared) -> None:
    """Refuse a text's atom that is not declared or, if none is, warn of a suspect one."""
    if declared.constants:
        _refuse_bare_constants(atoms, text, language, dict(declared.constants))
    doubts: Iterable[str]
    if declared.propositions is None:
        doubts = () if language in _WITHOUT_OPERATORS else _lookalikes(atoms, text, language)
    else:
        if found := undeclared(atoms, declared.propositions):
            name, problem = found
            others = {*variables_in(atoms), *(atom for atom in atoms if not as_comparison(atom))}
            place = place_of(name, text, language, others, declared.propositions)
            raise Source(text).error(problem, *place)
        words = doubtful_words(atoms, [text])
        doubts = [doubt for word, doubt in words.items() if word in declared.propositions]
    for doubt in islice(doubts, _SHOWN):
        warnings.warn(doubt, RewardWarning, stacklevel=3)


def undeclared(atoms: Collection[str], propositions: Collection[str]) -> tuple[str, str] | None:
    """The first name that the atoms need and that is not declared, and what to say of it."""
    known = set(propositions)
    compared = {each.variable for each in map(as_comparison, known) if each}
    for atom in (atom for atom in atoms if atom not in known):
        comparison = as_comparison(atom)
        needed = comparison.variables if comparison else (atom,)
        if (name := next((name for name in needed if name not in known), None)) is None:
            continue
        # Where whole comparisons are declared, it is the comparison that is missing.
        name = atom if name in compared else name
        listed = ", ".join(sorted(known)[:_SHOWN]) + ", ..." * (len(known) > _SHOWN)
        looks = len(name) <= _LONGEST and resemblance(name, known)
        hint = did_you_mean(name, known) or f" They are: {listed or 'none'}."
        hint += f" It looks like {looks}" if looks else ""
        return name, f"{name[:_LONGEST]!r} is not among the declared propositions.{hint}"
    return None


def _lookalikes(atoms: Collection[str], text: str, language: str) -> Iterator[str]:
    standings = Standings(atoms, text, language)
    for atom in atoms:
        looks = len(atom) <= _LONGEST and resemblance(atom, atoms, standings.of)
        if looks and _place(atom.partition("(")[0], text, language):
            yield (
                f"{atom!r} is read as a proposition, but it looks like {looks} If it is one of "
                "your labels, put it in quotes or declare it in `propositions`."
            )


def _refuse_bare_constants(
    atoms: Iterable[str], text: str, language: str, constants: Mapping[str, Any]
) -> None:
    marked = names_in(text)
    for comparison in filter(None, map(as_comparison, atoms)):
        # Whoever writes `speed <= @speed` knows the two apart.
        unmarked = {comparison.variable} - marked
        for name in (*unmarked, comparison.constant):
            if name in constants and (place := _place(str(name), text, language)):
                problem = f'Write @{name} for the constant, or "{name}" for something else.'
                raise Source(text).error(f"{name} is also a constant's name. {problem}", *place)


def _place(word: str, text: str, language: str) -> tuple[int, int] | None:
    """Where a word stands without quotes or `@`."""
    found = re.search(rf"(?<![\w@]){re.escape(word)}(?!\w)", bare_text(text, language))
    return found.span() if found else None
