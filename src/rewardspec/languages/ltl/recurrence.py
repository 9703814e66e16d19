"""Which formulas a deterministic Büchi automaton can follow, and what a guess makes of the others.

With negations moved in, an until with no deadline is a *wait*, which must end, and a negated one
is a *rule*, which may last for ever. A formula needs no guess unless a rule stands inside a wait.

On any trace, each rule either holds from some step on, or is never kept for ever and so equals its
strong form, which is a wait. From that step on, a wait is therefore the disjunction of those two
cases for each rule in it. That formula implies the wait at any step, so to guess too early is never
unsound, and it stays equal to it, so to guess late costs nothing. That is what makes the automaton
good for MDPs (Sickert et al. 2016; Esparza, Křetínský and Sickert 2018).
"""

from collections.abc import Callable
from typing import NamedTuple

from rewardspec.budget import check_limit
from rewardspec.languages.logic.formulas import (
    BOTTOM,
    TOP,
    Formula,
    Formulas,
    Kind,
    is_negated,
    negated,
)
from rewardspec.languages.syntax.parsing import Walk, run

_NODES_PER_REWRITE = 8


class Contents(NamedTuple):
    """What a formula has in it, itself included."""

    wait: bool = False
    rule: bool = False
    rule_in_wait: bool = False


class Recurrence:
    """Reads a table's formulas with their signs: a negated `AND` is an or, and `!X f` is `X !f`."""

    def __init__(self, formulas: Formulas) -> None:
        self.formulas = formulas
        self._contents: dict[Formula, Contents] = {}
        self._cases: dict[Formula, Formula] = {}
        self._rewrites = 0

    def operands(self, formula: Formula) -> list[Formula]:
        return [operand ^ is_negated(formula) for operand in self.formulas[formula].operands]

    def below(
        self, *roots: Formula, enters: Callable[[Formula], bool] = lambda _: True
    ) -> list[Formula]:
        """The subformulas with their signs, operands first."""
        found, todo = set(roots), list(roots)
        while todo:
            if enters(part := todo.pop()):
                new = set(self.operands(part)) - found
                found |= new
                todo += new
        return sorted(found)

    def is_wait(self, formula: Formula) -> bool:
        return self._is_open(formula) and not is_negated(formula)

    def is_rule(self, formula: Formula) -> bool:
        return self._is_open(formula) and is_negated(formula)

    def contents(self, formula: Formula) -> Contents:
        known = self._contents
        for part in self.below(formula, enters=lambda part: part not in known):
            if part not in known:
                inner = [Contents(), *(known[operand] for operand in self.operands(part))]
                wait, rule, hidden = map(any, zip(*inner, strict=True))
                is_wait = self.is_wait(part)
                known[part] = Contents(
                    wait or is_wait, rule or self.is_rule(part), hidden or (is_wait and rule)
                )
        return known[formula]

    def recurring(self, formula: Formula) -> Formula | None:
        """The `F goal` of `G F goal`."""
        if self.is_rule(formula):
            release, body = self.operands(formula)
            if release == BOTTOM and self.is_wait(body) and self.operands(body)[0] == TOP:
                return body
        return None

    def normalised(self, formula: Formula) -> Formula:
        """The same formula without `<->`, and with no wait whose only rules are `G F`.

        Those hold at every step or at none, so their two cases need no guess.
        """
        formulas, plain = self.formulas, dict[Formula, Formula]()
        for part in formulas.below(formula):
            operands = [plain[operand] for operand in formulas[part].operands]
            if formulas[part].kind is Kind.IFF:
                neither = formulas.all_of(map(negated, operands))
                plain[part] = formulas.or_(formulas.all_of(operands), neither)
            else:
                plain[part] = self._rebuilt(part, operands)
            plain[negated(part)] = negated(plain[part])

        def is_timeless(wait: Formula) -> bool:
            return all(self.recurring(f) for f in self.below(wait) if self.is_rule(f))

        return self._split(plain[formula], is_timeless)[plain[formula]]

    def guessed(self, formula: Formula) -> dict[Formula, Formula]:
        """For each subformula, one with no rule in a wait, which stands for it after the guess."""
        return self._split(formula, lambda _: True)

    def _split(self, formula: Formula, splits: Callable[[Formula], bool]) -> dict[Formula, Formula]:
        versions: dict[Formula, Formula] = {}
        for part in self.below(formula):
            if not self.contents(part).rule_in_wait:
                versions[part] = part
            elif self.is_wait(part) and splits(part):
                versions[part] = run(self._by_cases(part))
            else:
                versions[part] = self._rebuilt(part, [versions[f] for f in self.operands(part)])
        return versions

    def _by_cases(self, formula: Formula) -> Walk[Formula]:
        """Take the rules out of a formula, innermost first."""
        if not self.contents(formula).rule_in_wait:
            return formula
        if formula not in self._cases:
            formulas, parts = self.formulas, self.below(formula)
            rule = next(filter(self.is_rule, parts))
            release, body = self.operands(rule)
            strong = self._until(body, formulas.and_(release, body))
            kept = yield self._by_cases(self._replaced(parts, rule, TOP))
            ended = yield self._by_cases(self._replaced(parts, rule, strong))
            always = formulas.always(body)
            self._cases[formula] = formulas.or_(formulas.and_(kept, always), ended)
        return self._cases[formula]

    def _replaced(self, parts: list[Formula], old: Formula, new: Formula) -> Formula:
        """The last of `parts`, which are all its subformulas, with one of them replaced."""
        self._rewrites += len(parts)
        check_limit("max_nodes", self._rewrites * _NODES_PER_REWRITE)
        versions = {old: new}
        for part in parts:
            if part != old:
                versions[part] = self._rebuilt(part, [versions[f] for f in self.operands(part)])
        return versions[parts[-1]]

    def _rebuilt(self, formula: Formula, operands: list[Formula]) -> Formula:
        """The same operator on other operands, simplified as infinite traces allow."""
        formulas, sign = self.formulas, is_negated(formula)
        kind, own = formulas[formula].kind, [operand ^ sign for operand in operands]
        if kind is Kind.AND:
            return formulas.all_of(own) ^ sign
        if kind is Kind.NEXT:
            return (own[0] if own[0] in (TOP, BOTTOM) else formulas.next(own[0])) ^ sign
        if kind is Kind.UNTIL:
            return (self._until if len(own) == 2 else formulas.until_step)(*own) ^ sign
        return formula

    def _until(self, hold: Formula, goal: Formula) -> Formula:
        is_now = goal in (TOP, BOTTOM, hold) or hold == BOTTOM
        return goal if is_now else self.formulas.until(hold, goal)

    def _is_open(self, formula: Formula) -> bool:
        kind, operands, _ = self.formulas[formula]
        return kind is Kind.UNTIL and len(operands) == 2
