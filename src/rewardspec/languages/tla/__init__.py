"""The finite-domain subset of TLA+, read on finite traces. Each label is one state."""

import warnings

from rewardspec.automata import Automaton
from rewardspec.errors import RewardWarning
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.syntax.parsing import span
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.languages.tla.specification import Specification
from rewardspec.languages.tla.syntax import parse_module


def translate(source: Source) -> Automaton[bool]:
    specification, formula = _read(source)
    if specification.dropped:
        problem = (
            "Fairness says nothing of a finite trace, so it is left out, and standing still is "
            "paid. To ask for progress, add a goal with <>."
        )
        doubt = source.error(problem, *min(specification.dropped))
        warnings.warn(str(doubt), RewardWarning, stacklevel=3)
    if unused := specification.unused_steps():
        paid = specification.paid.name or "the formula"
        problem = (
            f"Only {paid} is paid, and it does not use {' or '.join(u.name for u in unused)}, so "
            "any steps are allowed. To ask for legal ones too, join it with /\\ to the likes of "
            "Init /\\ [][Next]_vars, in a definition Spec."
        )
        doubt = source.error(problem, *span(unused[0].tokens[0]))
        warnings.warn(str(doubt), RewardWarning, stacklevel=3)
    return automaton_of(specification.formulas, formula)


def as_ltlf(source: Source) -> tuple[Formulas, Formula]:
    specification, formula = _read(source)
    return specification.formulas, formula


def _read(source: Source) -> tuple[Specification, Formula]:
    """A variable gets the domain of its reachable values only if the text cannot do without."""
    module = parse_module(source)
    specification = Specification(source, module)
    try:
        return specification, specification.formula()
    except PlacedError:
        if not any(found := Specification(source, module).reachable_values()):
            raise
    specification = Specification(source, module, found)
    return specification, specification.formula()
