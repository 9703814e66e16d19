"""Propositional formulas, as on the edges of a machine."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from rewardspec.automata import TRUE, Diagrams
from rewardspec.errors import Error
from rewardspec.languages.logic.formulas import Formula, Formulas, Kind, is_negated, positive
from rewardspec.languages.logic.temporal import FUTURE, PAST, TemporalReader, refusing
from rewardspec.languages.syntax.lexicons import LTL, PROPOSITIONAL
from rewardspec.languages.syntax.parsing import parse
from rewardspec.languages.syntax.scanner import scan
from rewardspec.languages.syntax.source import Source

_ONE_STEP = "{} is a temporal operator, but a guard speaks of one step. Use states for the rest."


@dataclass(frozen=True)
class Guard:
    formulas: Formulas
    formula: Formula

    @property
    def atoms(self) -> tuple[str, ...]:
        """The propositions, in order of appearance."""
        return tuple(self.formulas.atoms)

    def diagram(self, diagrams: Diagrams, level_of: Mapping[str, int]) -> int:
        built: dict[Formula, int] = {}

        def diagram_of(formula: Formula) -> int:
            diagram = built[positive(formula)]
            return diagrams.not_(diagram) if is_negated(formula) else diagram

        for part in self.formulas.below(self.formula):
            kind, operands, name = self.formulas[part]
            if kind is Kind.ATOM:
                built[part] = diagrams.variable(level_of[name])
            elif kind is Kind.IFF:
                left, right = map(diagram_of, operands)
                built[part] = diagrams.ite(left, right, diagrams.not_(right))
            else:
                built[part] = diagrams.all_of(map(diagram_of, operands)) if operands else TRUE
        return diagram_of(self.formula)


def spell(atom: str) -> str:
    """An atom as a formula must have it: in quotes where it would not be read back without."""
    with suppress(Error):
        tokens = list(scan(Source(atom), LTL))
        if [token.type for token in tokens] == ["ATOM"] and tokens[0].value.name() == atom:
            return atom
    return f"'{atom}'" if '"' in atom else f'"{atom}"'


def parse_guard(source: Source, *, reserve_temporal_words: bool = True) -> Guard:
    """Read a guard. Where `F`, `start` and the like are not reserved, they are plain names."""
    reader = TemporalReader(source, refusing(FUTURE | PAST, _ONE_STEP))
    syntax = parse(source, "logic/temporal", LTL if reserve_temporal_words else PROPOSITIONAL)
    return Guard(reader.formulas, reader.read(syntax))
