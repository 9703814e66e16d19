"""Saying what a formula that collapses comes to, and how to write what was probably meant."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from rewardspec.analysis.check.finite.endings import Endings, early_deadlines
from rewardspec.analysis.check.finite.holds import Holds, idle_holds, is_bounded, lasting
from rewardspec.analysis.check.finite.workbench import Workbench
from rewardspec.analysis.check.report import listed, quoted
from rewardspec.automata import Automaton
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, Formulas, is_negated, negated
from rewardspec.languages.logic.printing import spell
from rewardspec.rewards import Reward

_LONGEST_REMEDY = 300
_A_PATROL = "A patrol can be paid for each lap in pltl: `b & Y(!b S a)` pays at b, after an a."
_A_HOLD = "Say that the steps must happen: `F(G[<=9] p & X[9] true)` holds p for ten steps."
_A_DEADLINE = (
    "The language safe excuses such deadlines: there `G F[<=5] p` allows five steps without p."
)
_AT_THE_END = 'To judge the whole episode, set pay="end".'


class Collapse(NamedTuple):
    """What to tell the user. A telling example is one that `meant` does not accept."""

    message: str
    remedies: list[str]
    meant: Automaton[bool] | None


class Adviser:
    """The words for one reward. It is said to come to a formula only once that is proved.

    Args:
        written: The parts that stand in the text, and not just negated. It is empty if unknown.
    """

    def __init__(
        self,
        formulas: Formulas,
        formula: Formula,
        written: Container[Formula],
        name: str,
        reward: Reward,
    ) -> None:
        self._bench, self._formulas, self._formula = Workbench(formulas), formulas, formula
        self._written, self._name, self._language = written, name, reward.language
        self._once = reward.pay == "once" or reward.ends

    def collapse(self, *, bare: bool) -> Collapse | None:
        match _diagnosis(self._bench, self._formula, once=self._once, bare=bare):
            case Endings() as endings:
                return self._on_endings(endings)
            case Holds() as holds:
                return self._on_holds(holds)
            case dict() as deadlines:
                return self._on_deadlines(deadlines)
        return None

    def _on_endings(self, endings: Endings) -> Collapse:
        bench, phrases = self._bench, defaultdict[str, list[Formula]](list)
        for part in (written := list(map(self._as_written, endings.parts))):
            phrases["again and again" if is_negated(part) else "from some step on"].append(part)
        named = " and ".join(f"the '{key}' in {self._listed(of)}" for key, of in phrases.items())
        message = (
            f"On a finite trace, {named} mean{'s' * (len(phrases) == 1)} only 'on the last step'. "
            f"So the reward {self._name} {self._comes_to(endings)}."
        )
        # A premise is nothing to aim for, so it gets no patrol and no stay.
        aims = [part for part in written if part in endings.parts]
        recurring = list(filter(is_negated, aims))
        remedies = [
            *(self._patrol(endings, recurring) if recurring else self._stay(endings, aims)),
            *self._write("To test the last step", endings.formula, "end"),
        ]
        without = bench.replaced(self._formula, dict.fromkeys(recurring or endings.parts, BOTTOM))
        remedies = remedies or [_A_PATROL if recurring else _A_HOLD]
        remedies.append('For a goal that never ends, use the language "ltl".')
        return Collapse(message, remedies, bench.automaton(without))

    def _as_written(self, part: Formula) -> Formula:
        """The part or its negation, since `G F a -> b` is stored as `F G !a | b`."""
        if self._written:
            return (
                part
                if part in self._written or negated(part) not in self._written
                else negated(part)
            )
        if part == self._formula or part not in self._formulas.disjuncts(self._formula):
            return part
        return min(part, negated(part), key=lambda each: self._quoted(each).count("!"))

    def _on_deadlines(self, deadlines: dict[Formula, list[Formula]]) -> Collapse:
        bench, formulas = self._bench, self._formulas
        always, waits = next(iter(deadlines.items()))
        part = "" if always == self._formula else f"{self._quoted(always)} in "
        message = (
            "A deadline that the end of the trace cuts short counts as missed. "
            f"So {part}the reward {self._name} needs "
            f"{self._quoted(bench.if_last(formulas.all_of(waits)))} on the last step."
        )
        excused = {
            wait: formulas.or_(wait, formulas.weak_next(BOTTOM, formulas.deadline(wait) or 0))
            for waits in deadlines.values()
            for wait in waits
        }
        lenient = bench.replaced(self._formula, {g: bench.replaced(g, excused) for g in deadlines})
        remedies = [*self._write("To excuse such deadlines", lenient, "end" * self._once)]
        return Collapse(message, remedies or [_A_DEADLINE], None)

    def _on_holds(self, holds: Holds) -> Collapse:
        bench, without = self._bench, self._quoted(holds.without)
        subject = f"the reward {self._name}"
        met = "is met at once" if holds.without == TOP else f"is met as soon as {without} is"
        if holds.scope != self._formula:
            outcome = f"in {subject}, {self._quoted(holds.scope)} {met}"
        elif not self._once:
            outcome = f"{subject} {met}"
        else:
            when = "" if bench.looks_ahead(holds.without) else " on step 1"
            outcome = f"{subject}, which is paid once, comes to {without}{when}"
        message = (
            f"A trace that is too short to break {self._listed(holds.parts)} satisfies "
            f"{'it' if len(holds.parts) == 1 else 'them'}. So {outcome}."
        )
        if all(is_bounded(bench, part) for part in holds.parts):
            remedies = [*self._write("To wait for all those steps", holds.kept)]
        else:
            remedies = [_AT_THE_END] if self._is_sound(self._formula, "end") else []
            remedies += self._write("To hold it for ten steps", holds.kept)
        return Collapse(message, remedies or [_A_HOLD], bench.automaton(holds.kept))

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
            if bench.is_always(rule)
        ]
        lap = formulas.and_(
            home,
            *(visits or [negated(formulas.yesterday(home))]),
            *(rule for rule in rules if not bench.looks_ahead(rule)),
        )
        if not bench.looks_ahead(lap):
            purpose = f"To pay for each {'lap' if others else 'arrival'}"
            yield from self._write(purpose, lap, "every", "pltl")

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
            if (place := bench.if_last(formulas.any_of(endings.parts[part]))) in (TOP, BOTTOM):
                return
            held[part] = formulas.eventually(lasting(bench, formulas.always(place)))
            stayed[part] = formulas.until(negated(place), formulas.always(place))
        hold, stay = (bench.replaced(self._formula, changes) for changes in (held, stayed))
        yield from self._write("To hold it for ten steps", hold, "once")
        yield from self._write("To stay from the first arrival to the end", stay, "end")

    def _write(
        self, purpose: str, formula: Formula, pay: str = "", language: str = "ltlf"
    ) -> Iterator[str]:
        """A piece of advice, unless its formula is too long to copy, says nothing or collapses."""
        text = spell(self._formulas, formula)
        whole = self._formulas.at_end(formula) if language == "pltl" else formula
        if len(text) > _LONGEST_REMEDY or whole == TOP or self._bench.are_equal(whole, BOTTOM):
            return
        if language == "pltl" or self._is_sound(formula, pay):
            where = "" if language == self._language else f" in {language}"
            settings = f' with pay="{pay}"' if pay else ""
            settings += ' and ignore=["reward-cycle"]' * (language == "pltl")
            yield f"{purpose}, write `{text}`{where}{settings}."

    def _is_sound(self, formula: Formula, pay: str) -> bool:
        """Judged with a budget of its own, as it will be when the user checks it."""
        once = pay == "once" if pay else self._once
        return not _diagnosis(Workbench(self._formulas), formula, once=once, bare=True)

    def _quoted(self, formula: Formula) -> str:
        return quoted(spell(self._formulas, formula))

    def _listed(self, parts: list[Formula]) -> str:
        return listed(list(map(self._quoted, parts)))


def _diagnosis(
    bench: Workbench, formula: Formula, *, once: bool, bare: bool
) -> Endings | Holds | dict[Formula, list[Formula]] | None:
    """The first way in which a formula collapses."""
    if not any(map(bench.is_weak, bench.parts(formula))):
        return None
    if (endings := Endings(bench, formula)).parts:
        return endings
    return (
        idle_holds(bench, formula, once=once, bare=bare) or early_deadlines(bench, formula) or None
    )
