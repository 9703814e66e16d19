"""A formula about paths as LTLf, where each of its loops repeats a single letter."""

from typing import NamedTuple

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
from rewardspec.languages.paths.formulas import PathFormulas
from rewardspec.languages.paths.reader import PathReader
from rewardspec.languages.syntax.parsing import Walk, each, run


def without_paths(reader: PathReader) -> tuple[Formulas, Formula] | None:
    """The reader's whole text as LTLf, in a new table; `None` if it has a longer loop."""
    paths, formula = reader.formulas, reader.read(reader.tree)
    if any(loop not in paths.untils for loop in paths.loops):
        return None
    translation = _Translation(paths)
    return translation.formulas, run(translation.meaning(formula)).on_a_label


class _Meaning(NamedTuple):
    """LTLf has no position after the last label, so a formula's truth there is kept apart."""

    on_a_label: Formula
    at_end: bool

    def __invert__(self) -> "_Meaning":
        return _Meaning(negated(self.on_a_label), not self.at_end)


class _Translation:
    def __init__(self, paths: PathFormulas) -> None:
        self.paths, self.formulas = paths, Formulas()
        self._known = {TOP: _Meaning(TOP, True), paths.more: _Meaning(TOP, False)}
        for name, atom in paths.atoms.items():
            self._known[atom] = _Meaning(self.formulas.atom(name), False)
        # `<guard*>goal` is stored as "the goal, or the wait for it".
        waits = (step for step in paths.steps if paths[step].name)
        self._stars = {paths.steps[wait].then: paths[wait].operands for wait in waits}

    def meaning(self, formula: Formula) -> Walk[_Meaning]:
        if formula not in self._known:
            other = negated(formula)
            is_built = formula in self.paths.untils or formula in self._stars
            if not is_built and (
                other in self.paths.untils or other in self._stars or is_negated(formula)
            ):
                self._known[formula] = ~(yield self.meaning(other))
            else:
                self._known[formula] = yield self._translated(formula)
        return self._known[formula]

    def _translated(self, formula: Formula) -> Walk[_Meaning]:
        paths, formulas = self.paths, self.formulas
        if formula in paths.untils:
            *sides, within = paths.untils[formula]
            hold, goal = yield from each(map(self.meaning, sides))
            return _Meaning(formulas.until(hold.on_a_label, goal.on_a_label, within), False)
        if formula in self._stars:
            return self._star(*(yield from each(map(self.meaning, self._stars[formula]))))
        kind, operands, is_wait = paths[positive(formula)]
        parts = yield from each(map(self.meaning, operands))
        on_a_label, at_end = zip(*parts, strict=True)
        if kind is Kind.AND:
            return _Meaning(formulas.all_of(on_a_label), all(at_end))
        if kind is Kind.IFF:
            return _Meaning(formulas.iff(*on_a_label), at_end[0] == at_end[1])
        then = self._star(*parts) if is_wait else parts[1]
        later = negated(self._next(~then)) if then.at_end else self._next(then)
        return _Meaning(formulas.and_(on_a_label[0], later), False)

    def _next(self, then: _Meaning) -> Formula:
        return BOTTOM if then.on_a_label == BOTTOM else self.formulas.next(then.on_a_label)

    def _star(self, guard: _Meaning, goal: _Meaning) -> _Meaning:
        formulas, hold = self.formulas, guard.on_a_label
        to_the_end = formulas.always(hold) if goal.at_end else BOTTOM
        return _Meaning(
            formulas.or_(formulas.until(hold, goal.on_a_label), to_the_end), goal.at_end
        )
