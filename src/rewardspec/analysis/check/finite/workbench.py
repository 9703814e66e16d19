"""Taking one reward's formula apart, and comparing its variants within a small budget."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from rewardspec.analysis.check.finite.samples import Samples
from rewardspec.automata import Automaton, stop_after
from rewardspec.automata.graph import shortest_difference
from rewardspec.errors import LimitError
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import (
    BOTTOM,
    TOP,
    Formula,
    Formulas,
    Kind,
    is_negated,
    negated,
    positive,
)
from rewardspec.languages.syntax.parsing import Walk, each, run

_MOST_AUTOMATA = 32
_TOO_LARGE = 8  # An automaton that meets a limit counts as this many.


class Workbench:
    """A table of formulas, read as if negations had been moved in to the atoms.

    So a negated until is a weak operator (`G`, `R` or `W`), and a negated next is `WX`.
    """

    def __init__(self, formulas: Formulas) -> None:
        self.formulas = formulas
        self._automata: dict[tuple[Formula, bool], Automaton[bool] | None] = {}
        self._budget = _MOST_AUTOMATA

    @cached_property
    def _samples(self) -> Samples:
        return Samples(self.formulas)

    def operands(self, formula: Formula) -> list[Formula]:
        """Each with the sign that it has in the formula. A deadline is no operand."""
        kind, operands, _ = self.formulas[formula]
        own = operands[:2] if kind is Kind.UNTIL else operands
        return [operand ^ is_negated(formula) for operand in own]

    def parts(self, formula: Formula) -> Iterator[Formula]:
        """The formula and what is in it, outermost first. A side of `<->` has both signs."""
        found, seen = [formula], {formula}
        for part in found:
            yield part
            operands = self.operands(part)
            if self.formulas[part].kind is Kind.IFF:
                operands += list(map(negated, operands))
            found += [operand for operand in operands if operand not in seen]
            seen.update(operands)

    def is_endless(self, formula: Formula) -> bool:
        """Whether it is an until, weak or strong, with no deadline."""
        kind, operands, _ = self.formulas[formula]
        return kind is Kind.UNTIL and len(operands) == 2

    def is_always(self, formula: Formula) -> bool:
        return (
            self.is_endless(formula)
            and self.is_weak(formula)
            and self.operands(formula)[0] == BOTTOM
        )

    def is_future(self, formula: Formula) -> bool:
        return self.formulas[formula].kind in (Kind.UNTIL, Kind.NEXT)

    def looks_ahead(self, formula: Formula) -> bool:
        return any(map(self.is_future, self.parts(formula)))

    def is_weak(self, formula: Formula) -> bool:
        return is_negated(formula) and self.is_future(formula)

    def rewritten(self, formula: Formula, change: Callable[[Formula, Formula], Formula]) -> Formula:
        """Put `change(part, that part with its operands rewritten)` for each part."""
        known: dict[Formula, Formula] = {}

        def walk(part: Formula) -> Walk[Formula]:
            if part not in known:
                operands, sign = (yield from each(map(walk, self.operands(part)))), is_negated(part)
                rebuilt = self._rebuilt(positive(part), [operand ^ sign for operand in operands])
                known[part] = change(part, rebuilt ^ sign)
            return known[part]

        return run(walk(formula))

    def replaced(self, formula: Formula, changes: Mapping[Formula, Formula]) -> Formula:
        return self.rewritten(formula, changes.get)

    def if_last(self, formula: Formula) -> Formula:
        """What a formula comes to on the last step of a trace."""
        known: dict[Formula, Formula] = {}

        def walk(part: Formula) -> Walk[Formula]:
            if part not in known:
                kind, operands, _ = self.formulas[part]
                if kind is Kind.NEXT:
                    value = BOTTOM
                elif kind is Kind.UNTIL:
                    value = yield walk(operands[1])
                elif kind in (Kind.AND, Kind.IFF):
                    value = self._rebuilt(positive(part), (yield from each(map(walk, operands))))
                else:
                    value = positive(part)
                known[part] = value ^ is_negated(part)
            return known[part]

        return run(walk(formula))

    def automaton(self, formula: Formula, *, once: bool = False) -> Automaton[bool] | None:
        """Where a formula is satisfied, or with `once` first satisfied; `None` past the budget."""
        if (formula, once) not in self._automata:
            automaton = None
            if once and (every := self.automaton(formula)):
                automaton = stop_after(every, bool, False)
            elif not once and self._budget > 0:
                with suppress(LimitError):
                    automaton = automaton_of(self.formulas, formula)
                self._budget -= 1 if automaton else _TOO_LARGE
            self._automata[formula, once] = automaton
        return self._automata[formula, once]

    def are_equal(self, one: Formula, other: Formula, *, once: bool = False) -> bool | None:
        """Whether two formulas are satisfied on the same steps; `None` past the budget."""
        if self._samples.tell_apart(one, other, once=once):
            return False
        left = self.automaton(one, once=once)
        right = left and self.automaton(other, once=once)
        return not shortest_difference(left, right) if left and right else None

    def _rebuilt(self, part: Formula, operands: list[Formula]) -> Formula:
        """A part's operator on other operands. Constants are folded, to keep messages short."""
        formulas = self.formulas
        match formulas[part].kind:
            case Kind.AND:
                return formulas.all_of(operands)
            case Kind.IFF:
                return formulas.iff(*operands)
            case Kind.NEXT:
                return BOTTOM if operands[0] == BOTTOM else formulas.next(*operands)
            case Kind.UNTIL if operands[1] in (TOP, BOTTOM):
                return operands[1]
            case Kind.UNTIL:
                return formulas.until(operands[0], operands[1], formulas.deadline(part))
            case Kind.YESTERDAY:
                return formulas.yesterday(*operands)
            case Kind.SINCE:
                return formulas.since(*operands)
        return part
