"""What a ground condition asks of the labels. Time 0 is `:init`, and the first label is time 1.

So each part has two formulas: the usual one, for a time that has a label; and one for time 0, which
is judged at the first label, and says what the labels still owe.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from rewardspec.automata import Automaton
from rewardspec.budget import working_on
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, Formulas, negated
from rewardspec.languages.pddl3.conditions import Compound, Condition, Literal, operands_first
from rewardspec.languages.pddl3.problem import Problem


class Meaning(NamedTuple):
    """A condition as formulas.

    Attributes:
        later: At a time from 1 on.
        surely: That it is known to hold at time 0. What is not known there triggers nothing,
            and meets nothing.
        possibly: That it is not known to fail at time 0. What is not known there breaks nothing.
    """

    later: Formula
    surely: Formula
    possibly: Formula


_Both = tuple[Formula, Formula]
"""An operator's formula for later times, and for time 0."""


def _at_end(f: Formulas, p: Meaning) -> _Both:
    return (later := f.at_end(p.later)), later


def _always(f: Formulas, p: Meaning) -> _Both:
    return (later := f.always(p.later)), f.and_(p.possibly, later)


def _sometime(f: Formulas, p: Meaning) -> _Both:
    return (later := f.eventually(p.later)), f.or_(p.surely, later)


def _within(f: Formulas, time: Fraction, p: Meaning) -> _Both:
    steps = floor(time)
    later = f.eventually(p.later, steps)
    return later, f.or_(p.surely, f.eventually(p.later, steps - 1) if steps else BOTTOM)


def _at_most_once(f: Formulas, p: Meaning) -> _Both:
    last_run = f.weak_until(p.later, f.always(negated(p.later)))
    later = f.always(f.implies(p.later, last_run))
    return later, f.and_(f.implies(p.surely, last_run), later)


def _answered(f: Formulas, p: Meaning, answer: _Both) -> _Both:
    later = f.always(f.implies(p.later, answer[0]))
    return later, f.and_(f.implies(p.surely, answer[1]), later)


def _sometime_before(f: Formulas, p: Meaning, q: Meaning) -> _Both:
    later = f.weak_until(negated(p.later), f.and_(q.later, negated(p.later)))
    return later, f.and_(negated(p.surely), f.or_(q.surely, later))


def _hold_during(f: Formulas, start: Fraction, end: Fraction, p: Meaning) -> _Both:
    # A state lasts until the next step, so the one in force at a fractional start counts.
    first, last = floor(start), ceil(end) - 1

    def between(first: int, last: int) -> Formula:
        return f.weak_next(f.always(p.later, last - first), first) if first <= last else TOP

    def passes(time: int) -> Formula:
        return f.or_(f.next(TOP, time + 1), f.at_end(p.later))

    later = f.and_(between(first, last), passes(first))
    if first == 0:
        return later, f.and_(p.possibly, between(0, last - 1))
    return later, f.and_(between(first - 1, last - 1), passes(first - 1))


def _hold_after(f: Formulas, time: Fraction, p: Meaning) -> _Both:
    def from_step(steps: int) -> Formula:
        return f.and_(f.weak_next(f.always(p.later), steps), f.at_end(p.later))

    return from_step(floor(time) + 1), from_step(floor(time))


_TEMPORAL: dict[str, Callable[..., _Both]] = {
    "at end": _at_end,
    "at-end": _at_end,
    "always": _always,
    "sometime": _sometime,
    "within": _within,
    "at-most-once": _at_most_once,
    "sometime-after": lambda f, p, q: _answered(f, p, _sometime(f, q)),
    "sometime-before": _sometime_before,
    "always-within": lambda f, time, p, q: _answered(f, p, _within(f, time, q)),
    "hold-during": _hold_during,
    "hold-after": _hold_after,
}


def meaning_of(
    condition: Condition, problem: Problem, formulas: Formulas, *, listed_only: bool = False
) -> Meaning:
    """At the top of a text, `surely` and `possibly` are the same.

    With `listed_only`, what `:init` does not list is not known, and not false.
    """
    done: list[Meaning] = []
    for part in operands_first(condition):
        if isinstance(part, Compound):
            start = len(done) - len(part.operands)
            done[start:] = [_applied(part, done[start:], problem, formulas)]
        elif isinstance(part, bool):
            done.append(Meaning(*[TOP if part else BOTTOM] * 3))
        elif part.is_timeless:
            done.append(Meaning(*[formulas.atom(part.name)] * 3))
        else:
            surely = TOP if part.initially else BOTTOM
            is_unknown = part.initially is None or (listed_only and not part.facts)
            possibly = TOP if is_unknown else surely
            done.append(Meaning(formulas.atom(part.name), surely, possibly))
    return done[0]


def _applied(part: Compound, operands: list[Meaning], problem: Problem, f: Formulas) -> Meaning:
    if part.head in ("not", "imply"):
        later, surely, possibly = map(negated, operands[0])
        operands[0] = Meaning(later, possibly, surely)
    if part.head not in _TEMPORAL:
        join = f.all_of if part.head == "and" else f.any_of
        return Meaning(*map(join, zip(*operands, strict=True)))
    if not problem.has_init:
        operands = [Meaning(operand.later, BOTTOM, TOP) for operand in operands]
    with working_on(lambda: f"`{problem.lists.text(part.syntax)}`"):
        later, at_start = _TEMPORAL[part.head](f, *part.times, *operands)
    return Meaning(later, at_start, at_start)


class Translator:
    """Translates each shape once, since the members of a family differ only in their atoms."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._known: dict[Hashable, Automaton[bool]] = {}

    def automaton(self, condition: Condition) -> Automaton[bool]:
        levels: dict[str, int] = {}
        shape: list[Hashable] = []
        for part in operands_first(condition):
            if isinstance(part, Literal):
                level = levels.setdefault(part.name, len(levels))
                shape.append((level, part.initially, part.is_timeless))
            elif isinstance(part, Compound):
                shape.append((part.head, part.times, len(part.operands)))
            else:
                shape.append(part)
        if (key := tuple(shape)) not in self._known:
            formulas = Formulas()
            formula = meaning_of(condition, self._problem, formulas).surely
            self._known[key] = automaton_of(formulas, formula)
        return replace(self._known[key], variables=tuple(levels))
