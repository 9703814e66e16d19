"""Formulas that ask much less of a finite trace than they seem to: `G F`, `F G` and holds."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rewardspec.analysis.check.finite.endings import Endings
from rewardspec.analysis.check.finite.holds import Holds, idle_holds, is_bounded, lasting
from rewardspec.analysis.check.finite.workbench import Workbench
from rewardspec.analysis.check.report import Finding, called, finding, listed, quoted
from rewardspec.automata import product
from rewardspec.automata.graph import Graph, Truths
from rewardspec.budget import limits
from rewardspec.errors import LimitError, SpecError
from rewardspec.languages import LANGUAGES, front_end
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, is_negated, negated
from rewardspec.languages.logic.printing import spell
from rewardspec.languages.syntax.source import Source
from rewardspec.machine import Fired, RewardMachine, feasible
from rewardspec.rewards import Reward

_MOST_CHARACTERS = 50_000
_MOST_STATES = 5_000
_MOST_NODES = 1_000_000
_LONGEST_REMEDY = 300


def finite_traces(machine: RewardMachine, skipped: Fired, idlers: Fired) -> Iterator[Finding]:
    """At most one finding for each reward. The `idlers` have been reported as paid for idling."""
    for index, reward in enumerate(machine.rewards):
        collapse = None
        small = limits(max_length=_MOST_CHARACTERS, max_states=_MOST_STATES, max_nodes=_MOST_NODES)
        with suppress(LimitError), small:
            if index not in skipped and (formula := _read(reward)):
                subject = f"the reward {called(machine, [index])}"
                collapse = _Reading(*formula, reward, subject).collapse(bare=index not in idlers)
        if collapse:
            example = _example(machine, index, collapse)
            yield finding(machine, "finite-trace", [index], *collapse[:2], example)


def _read(reward: Reward) -> tuple[Workbench, Formula] | None:
    reader = front_end(reward.language) if reward.language in LANGUAGES else None
    if not hasattr(reader, "as_ltlf") or len(reward.text) > _MOST_CHARACTERS:
        return None
    # Compiling has given the text's warnings. A machine stored without its objects cannot be read.
    with warnings.catch_warnings(action="ignore"), suppress(SpecError):
        if read := reader.as_ltlf(Source(reward.text)):
            return Workbench(read[0]), read[1]
    return None


class _Collapse(NamedTuple):
    """What to tell the user, and the formula that a telling example does not satisfy."""

    message: str
    remedy: str
    bench: Workbench
    meant: Formula


def _example(machine: RewardMachine, index: int, collapse: _Collapse) -> list[Truths] | None:
    """A shortest trace that earns the reward thanks to the collapse, or else any that earns it."""
    automaton = feasible(machine)
    with suppress(LimitError), limits(max_nodes=_MOST_NODES):
        if meant := collapse.bench.automaton(collapse.meant):
            automaton = product(
                automaton, meant, lambda fired, ok: fired and Fired() if ok else fired
            )
    for candidate in (automaton, feasible(machine)):
        graph = Graph(candidate)
        if (leaf := graph.nearest(graph.leaves_where({index}.intersection))) is not None:
            return graph.trace_to(leaf)
    return None


class _Reading:
    """Puts into words what one reward's formula comes to, and what may have been meant."""

    def __init__(self, bench: Workbench, formula: Formula, reward: Reward, subject: str) -> None:
        self._bench, self._formulas, self._formula = bench, bench.formulas, formula
        self._once = reward.pay == "once" or (reward.ends and reward.pay == "every")
        self._subject = subject
        self._in_ltlf = "" if reward.language == "ltlf" else " in ltlf"

    def collapse(self, *, bare: bool) -> _Collapse | None:
        bench, formula = self._bench, self._formula
        if not any(bench.is_future(part) and is_negated(part) for part in bench.parts(formula)):
            return None
        if (endings := Endings(bench, formula)).parts:
            return self._of_endings(endings)
        holds = idle_holds(bench, formula, once=self._once, bare=bare)
        return holds and self._of_holds(holds)

    def _of_endings(self, endings: Endings) -> _Collapse:
        bench, formula, parts = self._bench, self._formula, list(endings.parts)
        message = (
            f"A finite trace has no 'again and again' or 'for ever': {self._listed(parts)} can "
            "test that on the last step only."
        )
        if bench.are_equal(formula, endings.formula):
            message += f" So {self._subject} comes to {self._quoted(endings.formula)}"
            if bench.are_equal(formula, BOTTOM):
                message += ", which no trace satisfies"
            elif self._once and (sooner := endings.on_any_step()) != endings.formula:
                if bench.are_equal(formula, sooner, once=True):
                    message += f" and, since it is paid once, to {self._quoted(sooner)}"
            message += "."
        else:
            message += f" Part of {self._subject} therefore asks less than it seems to."
        advice = self._for_a_patrol(endings) if is_negated(parts[0]) else self._for_a_stay(endings)
        advice.append(self._write("To test the last step", endings.formula, 'pay="end"'))
        meant = bench.replaced(formula, dict.fromkeys(parts, BOTTOM))
        return _Collapse(message, self._remedy(advice), bench, meant)

    def _for_a_patrol(self, endings: Endings) -> list[str]:
        """A lap ends at the last stop, if each of the others came since it was last visited."""
        bench, formulas = self._bench, self._formulas
        parts = [part for part in formulas.conjuncts(self._formula) if part in endings.parts]
        parts = [part for part in parts if is_negated(part)] or list(endings.parts)[:1]
        stops = [s for part in parts for piece in endings.parts[part] for s in self._stops(piece)]
        if not (stops := list(dict.fromkeys(stop for stop in stops if stop not in (TOP, BOTTOM)))):
            return []
        *others, home = stops
        visits = [formulas.since(negated(home), stop) for stop in others] or [negated(home)]
        rules = [
            formulas.historically(kept)
            for rule in formulas.conjuncts(endings.formula)
            if bench.is_endless(rule) and is_negated(rule)
            for releaser, kept in [bench.operands(rule)]
            if releaser == BOTTOM and not any(map(bench.is_future, bench.parts(kept)))
        ]
        lap = formulas.and_(home, *map(formulas.yesterday, visits), *rules)
        purpose = f"To pay for each {'lap' if others else 'arrival'}"
        return [self._write(purpose, lap, 'pay="every" and ignore=["reward-cycle"]', " in pltl")]

    def _stops(self, piece: Formula) -> list[Formula]:
        """The conditions that a wait asks for, as `a` and `b` in `F(a & X F b)`."""
        bench, formulas = self._bench, self._formulas
        stops, pending = [], [piece]
        for part in pending:
            conjuncts = formulas.conjuncts(part)
            later = [c for c in conjuncts if bench.is_future(c) and not is_negated(c)]
            stops.append(bench.if_last(formulas.all_of(set(conjuncts) - set(later))))
            pending += [bench.operands(wait)[-1] for wait in later if wait not in pending]
        return stops

    def _for_a_stay(self, endings: Endings) -> list[str]:
        bench, formulas = self._bench, self._formulas
        places = {
            part: bench.if_last(formulas.any_of(pieces))
            for part, pieces in endings.parts.items()
            if not is_negated(part)
        }
        held = {
            p: formulas.eventually(lasting(bench, formulas.always(f))) for p, f in places.items()
        }
        stayed = {p: formulas.until(negated(f), formulas.always(f)) for p, f in places.items()}
        hold, stay = (bench.replaced(self._formula, changes) for changes in (held, stayed))
        return [
            self._write("To hold it for ten steps", hold, 'pay="once"'),
            self._write("To stay from the first arrival to the end", stay, 'pay="end"'),
        ]

    def _of_holds(self, holds: Holds) -> _Collapse:
        verb = "is" if len(holds.parts) == 1 else "are"
        message = f"{self._listed(holds.parts)} {verb} satisfied by a trace that is cut short. So "
        without = self._quoted(holds.without)
        if self._once and holds.scope == self._formula:
            message += f"{self._subject}, which is paid once, comes to {without}"
            message += (
                "."
                if self._bench.if_last(holds.without) != holds.without
                else " on the first step."
            )
        else:
            scope = "" if holds.scope == self._formula else f"{self._quoted(holds.scope)} in "
            message += f"{scope}{self._subject} is satisfied as soon as {without} is."
        if all(is_bounded(self._bench, part) for part in holds.parts):
            advice = [self._write("To make it wait for all those steps", holds.kept)]
        else:
            advice = ['To judge the whole episode, set pay="end".']
            advice.append(self._write("To hold it for ten steps", holds.kept))
        return _Collapse(message, self._remedy(advice), self._bench, holds.kept)

    def _write(self, purpose: str, formula: Formula, settings: str = "", language: str = "") -> str:
        """A piece of advice; none if its formula is too long to copy, or can never be earned."""
        text = spell(self._formulas, formula)
        whole = self._formulas.at_end(formula) if language else formula
        if len(text) > _LONGEST_REMEDY or self._bench.are_equal(whole, BOTTOM):
            return ""
        settings = settings and f", with {settings}"
        return f"{purpose}, write `{text}`{language or self._in_ltlf}{settings}."

    def _remedy(self, advice: list[str]) -> str:
        return " ".join(filter(None, advice)) or (
            "Say how many steps must pass: `F(G[<=9] p & X[9] true)` holds p for ten steps."
        )

    def _quoted(self, formula: Formula) -> str:
        return quoted(spell(self._formulas, formula))

    def _listed(self, parts: list[Formula]) -> str:
        return listed(list(map(self._quoted, parts)))
