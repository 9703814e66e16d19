"""`G F` and `F G`, in any spelling: parts that test nothing but the last step of a finite trace.

Nothing comes after the last step, so there `F p` and `G p` both come to `p`. `G q` collapses if `q`
holds on every step whenever it holds on the last. `F q` is the negation of `G !q`.
"""

from rewardspec.analysis.check.finite.workbench import Workbench
from rewardspec.languages.logic.formulas import (
    BOTTOM,
    TOP,
    Formula,
    Kind,
    is_negated,
    negated,
    positive,
)


class Endings:
    """A formula's parts that collapse so.

    Attributes:
        parts: Each of them, innermost first, with the pieces of its operand that collapse.
        formula: An equivalent formula, with `F(... & last)` in their place.
    """

    def __init__(self, bench: Workbench, formula: Formula) -> None:
        self._bench, self._formulas = bench, bench.formulas
        self._conditions: dict[Formula, Formula] = {}  # of each `F(condition & last)`
        self.parts: dict[Formula, list[Formula]] = {}
        collapsed = bench.rewritten(formula, self._collapsed)
        self.formula = bench.rewritten(collapsed, lambda _, part: self._merged(part))

    def on_any_step(self) -> Formula:
        """`formula` with `F p` for each `F(p & last)`."""
        changes = {
            ending: self._formulas.eventually(condition)
            for ending, condition in self._conditions.items()
            if not is_negated(ending)
        }
        return self._bench.replaced(self.formula, changes)

    def _collapsed(self, written: Formula, part: Formula) -> Formula:
        bench, formulas = self._bench, self._formulas
        if not bench.is_endless(written) or not bench.is_endless(part):
            return self._merged(part)
        always, flipped = negated(positive(part)), not is_negated(part)
        releaser, kept = bench.operands(always)
        if releaser != BOTTOM:
            pieces = {kept: self._ending(kept)} if self._needs_only_last(always, kept) else {}
            others = []
        else:
            conjuncts = formulas.conjuncts(kept)
            pieces = {c: new for c in conjuncts if (new := self._always(c)) is not None}
            others = [conjunct for conjunct in conjuncts if conjunct not in pieces]
        if not pieces:
            return part
        self.parts[written] = [piece ^ flipped for piece in pieces]
        rest = [formulas.always(formulas.all_of(others))] if others else []
        return self._merged(formulas.and_(*rest, *pieces.values()) ^ flipped)

    def _always(self, piece: Formula) -> Formula | None:
        """What `G piece` comes to, if it collapses."""
        bench, formulas = self._bench, self._formulas
        if piece in self._conditions:
            return piece
        waits = 0
        while formulas[piece].kind is Kind.NEXT and is_negated(piece):
            (piece,), waits = bench.operands(piece), waits + 1
        if bench.is_endless(piece) and not is_negated(piece):
            # `G(p U q)` is `G(p | q) & G F q`.
            hold, goal = bench.operands(piece)
            either = formulas.or_(hold, goal)
            kept = TOP if either == TOP else formulas.always(either)
            return formulas.weak_next(formulas.and_(kept, self._ending(goal)), waits)
        if self._needs_only_last(formulas.always(piece), piece):
            return formulas.weak_next(self._ending(piece), waits)
        return None

    def _needs_only_last(self, always: Formula, kept: Formula) -> bool:
        bench, formulas = self._bench, self._formulas
        if not any(bench.is_endless(part) and not is_negated(part) for part in bench.parts(kept)):
            return False
        # On every step and not just the first, since a part may look back.
        return bool(bench.are_equal(formulas.always(formulas.iff(always, self._ending(kept))), TOP))

    def _ending(self, formula: Formula) -> Formula:
        """The formula that says that this one holds on the last step."""
        condition = self._bench.if_last(formula)
        if condition in (TOP, BOTTOM):
            return condition
        ending = self._formulas.at_end(condition)
        self._conditions |= {ending: condition, negated(ending): negated(condition)}
        return ending

    def _merged(self, formula: Formula) -> Formula:
        """One `F(... & last)` for all those that an "and" or an "or" joins."""
        formulas = self._formulas
        if not self._conditions:
            return formula
        is_or = formulas[formula].kind is Kind.AND and is_negated(formula)
        parts = formulas.disjuncts(formula) if is_or else formulas.conjuncts(formula)
        join = formulas.any_of if is_or else formulas.all_of
        conditions = [self._conditions[part] for part in parts if part in self._conditions]
        others = [part for part in parts if part not in self._conditions]
        return join([*others, self._ending(join(conditions))]) if conditions else formula


def early_deadlines(bench: Workbench, formula: Formula) -> dict[Formula, list[Formula]]:
    """Each `G` with the `F[<=n] p` that it sets on every step, which the last step cuts short."""
    formulas, found = bench.formulas, {}

    def is_deadline(part: Formula) -> bool:
        if formulas[part].kind is not Kind.UNTIL or is_negated(part) or bench.is_endless(part):
            return False
        return bench.operands(part)[0] == TOP and bench.if_last(part) not in (TOP, BOTTOM)

    for part in bench.parts(formula):
        if bench.is_always(part):
            found[part] = list(filter(is_deadline, formulas.conjuncts(bench.operands(part)[1])))
    return {always: deadlines for always, deadlines in found.items() if deadlines}
