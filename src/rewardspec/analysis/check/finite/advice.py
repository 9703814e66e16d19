"""Saying what a formula that collapses comes to, and how to write what was probably meant."""

from collections.abc import Iterator
from typing import NamedTuple

from rewardspec.analysis.check.finite.endings import Endings
from rewardspec.analysis.check.finite.holds import Holds, is_bounded, lasting
from rewardspec.analysis.check.finite.workbench import Workbench
from rewardspec.analysis.check.report import listed, quoted
from rewardspec.automata import Automaton
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, is_negated, negated
from rewardspec.languages.logic.printing import spell

_LONGEST_REMEDY = 300
_A_PATROL = "A patrol can be paid for each lap in pltl: `b & Y(!b S a)` pays at b, after an a."
_A_HOLD = "Say that the steps must happen: `F(G[<=9] p & X[9] true)` holds p for ten steps."


class Collapse(NamedTuple):
    """What to tell the user. A telling example is one that `meant` does not accept."""

    message: str
    remedies: list[str]
    meant: Automaton[bool] | None


class Adviser:
    """The words for one reward. It is said to come to a formula only once that is proved."""

    def __init__(
        self, bench: Workbench, formula: Formula, name: str, language: str, *, once: bool
    ) -> None:
        self._bench, self._formulas, self._formula = bench, bench.formulas, formula
        self._name, self._language, self._once = name, language, once

    def on_endings(self, endings: Endings) -> Collapse:
        bench, formula = self._bench, self._formula
        recurs = is_negated(next(iter(endings.parts)))
        parts = [part for part in endings.parts if is_negated(part) == recurs]
        phrase = "again and again" if recurs else "from some step on"
        message = (
            f"On a finite trace, the '{phrase}' in {self._listed(parts)} means only 'on the last "
            f"step'. So the reward {self._name} {self._comes_to(endings)}."
        )
        remedies = [
            *(self._patrol(endings, parts) if recurs else self._stay(endings, parts)),
            *self._write("To test the last step", endings.formula, 'pay="end"'),
        ]
        without = bench.automaton(bench.replaced(formula, dict.fromkeys(parts, BOTTOM)))
        return Collapse(message, remedies or [_A_PATROL if recurs else _A_HOLD], without)

    def on_holds(self, holds: Holds) -> Collapse:
        bench, without = self._bench, self._quoted(holds.without)
        subject = f"the reward {self._name}"
        if holds.scope != self._formula:
            outcome = f"in {subject}, {self._quoted(holds.scope)} is met as soon as {without} is"
        elif not self._once:
            outcome = f"{subject} is met as soon as {without} is"
        else:
            when = "" if bench.looks_ahead(holds.without) else " on step 1"
            outcome = f"{subject}, which is paid once, comes to {without}{when}"
        message = (
            f"A trace that is too short to break {self._listed(holds.parts)} satisfies "
            f"{'it' if len(holds.parts) == 1 else 'them'}. So {outcome}."
        )
        if all(is_bounded(bench, part) for part in holds.parts):
            remedies = [*self._write("To wait for all those steps", holds.kept)] or [_A_HOLD]
        else:
            remedies = ['To judge the whole episode, set pay="end".']
            remedies += self._write("To hold it for ten steps", holds.kept)
        return Collapse(message, remedies, bench.automaton(holds.kept))

    def _comes_to(self, endings: Endings) -> str:
        bench, formula = self._bench, self._formula
        if not bench.are_equal(formula, endings.formula):
            return "asks less than it seems to"
        if bench.are_equal(formula, BOTTOM):
            return "comes to `false`, which no trace satisfies"
        outcome, sooner = f"comes to {self._quoted(endings.formula)}", endings.on_any_step()
        if self._once and sooner != endings.formula and bench.are_equal(formula, sooner, once=True):
            outcome += f" and, since it is paid once, to {self._quoted(sooner)}"
        return outcome

    def _patrol(self, endings: Endings, parts: list[Formula]) -> Iterator[str]:
        """A lap ends at the last stop, if each of the others came since the last time there."""
        bench, formulas = self._bench, self._formulas
        route = [part for part in formulas.conjuncts(self._formula) if part in parts] or parts[:1]
        found = (s for part in route for piece in endings.parts[part] for s in self._stops(piece))
        if not (stops := [stop for stop in dict.fromkeys(found) if stop not in (TOP, BOTTOM)]):
            return
        *others, home = stops
        visits = [formulas.yesterday(formulas.since(negated(home), stop)) for stop in others]
        rules = [
            formulas.historically(bench.operands(rule)[1])
            for rule in formulas.conjuncts(endings.formula)
            if bench.is_endless(rule) and bench.operands(rule)[0] == BOTTOM and is_negated(rule)
        ]
        lap = formulas.and_(
            home,
            *(visits or [negated(formulas.yesterday(home))]),
            *(rule for rule in rules if not bench.looks_ahead(rule)),
        )
        if not bench.looks_ahead(lap):
            purpose = f"To pay for each {'lap' if others else 'arrival'}"
            yield from self._write(purpose, lap, 'pay="every" and ignore=["reward-cycle"]', "pltl")

    def _stops(self, piece: Formula) -> list[Formula]:
        """The conditions that a wait asks for, as `a` and `b` in `F(a & X F b)`."""
        bench, formulas = self._bench, self._formulas
        stops, pending = [], [piece]
        for part in pending:
            conjuncts = formulas.conjuncts(part)
            waits = [c for c in conjuncts if bench.is_future(c) and not is_negated(c)]
            stops.append(bench.if_last(formulas.all_of(set(conjuncts) - set(waits))))
            pending += [goal for wait in waits if (goal := bench.operands(wait)[-1]) not in pending]
        return stops

    def _stay(self, endings: Endings, parts: list[Formula]) -> Iterator[str]:
        bench, formulas = self._bench, self._formulas
        held, stayed = {}, {}
        for part in parts:
            place = bench.if_last(formulas.any_of(endings.parts[part]))
            held[part] = formulas.eventually(lasting(bench, formulas.always(place)))
            stayed[part] = formulas.until(negated(place), formulas.always(place))
        hold, stay = (bench.replaced(self._formula, changes) for changes in (held, stayed))
        yield from self._write("To hold it for ten steps", hold, 'pay="once"')
        yield from self._write("To stay from the first arrival to the end", stay, 'pay="end"')

    def _write(
        self, purpose: str, formula: Formula, settings: str = "", language: str = "ltlf"
    ) -> Iterator[str]:
        """A piece of advice, unless its formula is too long to copy or says nothing."""
        text = spell(self._formulas, formula)
        whole = self._formulas.at_end(formula) if language == "pltl" else formula
        if len(text) > _LONGEST_REMEDY or whole == TOP or self._bench.are_equal(whole, BOTTOM):
            return
        where = "" if language == self._language else f" in {language}"
        yield f"{purpose}, write `{text}`{where}{settings and f' with {settings}'}."

    def _quoted(self, formula: Formula) -> str:
        return quoted(spell(self._formulas, formula))

    def _listed(self, parts: list[Formula]) -> str:
        return listed(list(map(self._quoted, parts)))
