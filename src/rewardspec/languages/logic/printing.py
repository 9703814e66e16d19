"""A formula as text that `ltlf` or `pltl` reads back, with negations moved in to the atoms."""

from typing import NamedTuple

from rewardspec.atoms import as_comparison
from rewardspec.budget import check_limit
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
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import Walk, each, run
from rewardspec.languages.syntax.scanner import spell_atom

_WORDS = {Kind.NEXT: ("X", "WX", "last"), Kind.YESTERDAY: ("Y", "WY", "start")}


def spell(formulas: Formulas, formula: Formula) -> str:
    return run(_Printer(formulas).text(formula)).text


class _Text(NamedTuple):
    text: str
    is_infix: bool = False
    is_comparison: bool = False


def _prefixed(operator: str, operand: _Text) -> _Text:
    if operand.is_infix or operand.is_comparison:
        return _Text(f"{operator}({operand.text})")
    return _Text(f"{operator}{' ' * (operator != '!')}{operand.text}")


def _joined(operator: str, operands: list[_Text]) -> _Text:
    """Brackets go round every inner operator: nobody should need the precedence."""
    texts = (f"({operand.text})" if operand.is_infix else operand.text for operand in operands)
    return _Text(f" {operator} ".join(texts), is_infix=True)


class _Printer:
    def __init__(self, formulas: Formulas) -> None:
        self.formulas = formulas
        self._known = {TOP: _Text("true"), BOTTOM: _Text("false")}

    def text(self, formula: Formula) -> Walk[_Text]:
        if formula not in self._known:
            self._known[formula] = yield self._spelt(formula)
            # The table shares equal parts, so a text can be exponentially longer.
            check_limit("max_length", len(self._known[formula].text))
        return self._known[formula]

    def _spelt(self, formula: Formula) -> Walk[_Text]:
        formulas, denied = self.formulas, is_negated(formula)
        kind, operands, name = formulas[formula]
        if kind is Kind.ATOM:
            atom = _Text(spell_atom(name, LTL), is_comparison=bool(as_comparison(name)))
            return _prefixed("!", atom) if denied else atom
        if kind is Kind.AND:
            parts = formulas.disjuncts(formula) if denied else formulas.conjuncts(formula)
            parts.sort(key=lambda part: formulas[part].kind in _WORDS)
            return _joined("|" if denied else "&", (yield from each(map(self.text, parts))))
        if kind is Kind.IFF:
            sides = operands[0], operands[1] ^ denied
            return _joined("<->", (yield from each(map(self.text, sides))))
        return (yield from self._shift(formula) if kind in _WORDS else self._wait(formula))

    def _shift(self, formula: Formula) -> Walk[_Text]:
        formulas, denied = self.formulas, is_negated(formula)
        kind, steps = formulas[formula].kind, 0
        while formulas[formula].kind is kind and is_negated(formula) == denied:
            formula, steps = formulas[formula].operands[0] ^ denied, steps + 1
        strong, weak, boundary = _WORDS[kind]
        if denied and steps == 1 and formula == BOTTOM:
            return _Text(boundary)
        inner, operands, _ = formulas[formula]
        is_wait = kind is Kind.NEXT and inner is Kind.UNTIL and is_negated(formula) == denied
        if is_wait and operands[0] == TOP and (within := formulas.deadline(formula)):
            window = f"{'FG'[denied]}[{steps},{steps + within}]"
            return _prefixed(window, (yield self.text(operands[1] ^ denied)))
        operator = (weak if denied else strong) + (f"[{steps}]" if steps > 1 else "")
        return _prefixed(operator, (yield self.text(formula)))

    def _wait(self, formula: Formula) -> Walk[_Text]:
        formulas, denied = self.formulas, is_negated(formula)
        kind, (hold, goal) = formulas[formula].kind, formulas[formula].operands[:2]
        within = formulas.deadline(formula)
        bound = "" if within is None else f"[<={within}]"
        if hold == TOP:
            operator = ("FG" if kind is Kind.UNTIL else "OH")[denied]
            return _prefixed(operator + bound, (yield self.text(goal ^ denied)))
        if not denied:
            operator, sides = "U" if kind is Kind.UNTIL else "S", (hold, goal)
        elif kind is Kind.SINCE:
            return _prefixed("!", (yield self.text(positive(formula))))
        elif hold in (needed := formulas.conjuncts(goal)):
            operator, sides = "W", (negated(formulas.all_of({*needed} - {hold})), negated(hold))
        else:
            operator, sides = "R", (negated(hold), negated(goal))
        return _joined(operator + bound, (yield from each(map(self.text, sides))))
