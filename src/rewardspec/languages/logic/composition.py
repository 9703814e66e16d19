"""A temporal formula as an automaton: split at its Boolean top, translate the pieces, multiply."""

import operator
from collections.abc import Callable

from rewardspec.automata import Automaton, Diagrams, map_outputs, product, product_of
from rewardspec.budget import check_limit, working_on
from rewardspec.languages.logic.formulas import (
    TOP,
    Formula,
    Formulas,
    Kind,
    is_negated,
    negated,
    positive,
)
from rewardspec.languages.logic.progression import progress
from rewardspec.languages.syntax.parsing import Walk, run


def automaton_of(
    formulas: Formulas,
    formula: Formula,
    *,
    at_latest: bool = False,
    describe: Callable[[Formula], str | None] = lambda _: None,
) -> Automaton[bool]:
    """The minimal automaton that says whether the trace so far satisfies a formula.

    Args:
        formulas: The table. All its atoms become variables.
        formula: What to translate.
        at_latest: Judge it at the latest step, as past formulas are, and not at the first.
        describe: A subformula's text, for saying which part grew past a limit.
    """
    return run(_Composition(formulas, formula, at_latest, describe).automaton(formula))


class _Composition:
    def __init__(
        self,
        formulas: Formulas,
        formula: Formula,
        at_latest: bool,
        describe: Callable[[Formula], str | None],
    ) -> None:
        self.formulas, self.at_latest, self.describe = formulas, at_latest, describe
        self.level_of = _variable_order(formulas, formula)
        self.steps = self.nodes_held = 0
        self.known: dict[Formula, Automaton[bool]] = {}
        self.temporal: set[Formula] = set()
        for part in formulas.below(formula):
            kind, operands, _ = formulas[part]
            is_boolean = kind in (Kind.TOP, Kind.ATOM, Kind.AND, Kind.IFF)
            if not is_boolean or any(positive(operand) in self.temporal for operand in operands):
                self.temporal.add(part)

    def automaton(self, formula: Formula) -> Walk[Automaton[bool]]:
        if formula in self.known:
            return self.known[formula]
        kind, operands, _ = self.formulas[formula]
        if kind is Kind.AND and is_negated(formula):
            return map_outputs((yield self.automaton(negated(formula))), operator.not_)
        is_iff = kind is Kind.IFF and positive(formula) in self.temporal
        pieces = list(operands) if is_iff else self._conjuncts(formula)
        automata = []
        for piece in pieces if len(pieces) > 1 else ():
            automata.append((yield self.automaton(piece)))
        with working_on(lambda: self._name(formula)):
            if is_iff:
                left, right = automata
                automaton = product(
                    left, right, operator.ne if is_negated(formula) else operator.eq
                )
            elif automata:
                automaton = product_of(automata, operator.and_)
            else:
                diagrams = Diagrams(self.steps)
                automaton = progress(self.formulas, self._judged(formula), self.level_of, diagrams)
                self.steps = diagrams.steps
            self.nodes_held += automaton.num_nodes
            check_limit("max_nodes", self.nodes_held)
        self.known[formula] = automaton
        return automaton

    def _conjuncts(self, formula: Formula) -> list[Formula]:
        """Pieces to translate apart. `G` goes through `&`; propositional pieces stay together."""
        formulas = self.formulas
        pieces = []
        for conjunct in self._gathered(formula):
            kind, operands, _ = formulas[conjunct]
            if (
                kind is Kind.UNTIL
                and is_negated(conjunct)
                and operands[0] == TOP
                and len(operands) == 2
            ):
                always = [formulas.always(piece) for piece in self._gathered(negated(operands[1]))]
                self.temporal.update(map(positive, always))
                pieces += always
            else:
                pieces.append(conjunct)
        return pieces

    def _gathered(self, formula: Formula) -> list[Formula]:
        conjuncts = self.formulas.conjuncts(formula)
        temporal = [f for f in conjuncts if positive(f) in self.temporal]
        plain = [f for f in conjuncts if positive(f) not in self.temporal]
        return [*temporal, self.formulas.all_of(plain)] if plain else temporal

    def _judged(self, formula: Formula) -> Formula:
        formulas = self.formulas
        if self.at_latest:
            return formulas.eventually(formulas.and_(formulas.final(), formula))
        return formula

    def _name(self, formula: Formula) -> str:
        text = self.describe(formula) or self.describe(negated(formula))
        if text:
            return f"the part `{text}`"
        atoms = (self.formulas[part].name for part in self.formulas.below(formula))
        return f"the part over {', '.join([name for name in atoms if name][:8])}"


def _variable_order(formulas: Formulas, formula: Formula) -> dict[str, int]:
    """Atoms as they are written, which keeps related ones together; but the past comes first.

    Diagrams are smallest when they test events in the order in which those must happen.
    """
    looking_back: set[Formula] = set()
    for part in formulas.below(formula):
        kind, operands, _ = formulas[part]
        if kind in (Kind.YESTERDAY, Kind.SINCE) or looking_back.intersection(
            map(positive, operands)
        ):
            looking_back.add(part)
    names, seen, todo = [], set(), [positive(formula)] if looking_back else []
    while todo:
        if (part := todo.pop()) not in seen:
            seen.add(part)
            names.append(formulas[part].name)
            parts = map(positive, formulas[part].operands)
            todo += sorted(parts, key=lambda operand: (operand in looking_back, -operand))
    ordered = dict.fromkeys([*filter(None, names), *formulas.atoms])
    return {name: level for level, name in enumerate(ordered)}
