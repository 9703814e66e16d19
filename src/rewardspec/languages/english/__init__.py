"""A closed grammar of English: task phrases, rules, and the Dwyer patterns with their scopes.

A text becomes an LTLf formula, which is shown to its author, and that formula is compiled.
With "keep visiting" or "eventually stay in", the whole of it is read as LTL on infinite traces.
"""

from rewardspec.automata import Automaton
from rewardspec.languages import ltl, ltlf
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.clauses import Clause, read_clause
from rewardspec.languages.english.conditions import (
    accept_then_for_ever,
    refuse_capitalised,
    sees_command,
)
from rewardspec.languages.english.words import Words
from rewardspec.languages.logic.formulas import Formula, Formulas
from rewardspec.languages.syntax.source import Source


def translate(source: Source) -> Automaton[bool]:
    formula, never_ends = _read(source)
    return (ltl.translate if never_ends else ltlf.translate)(Source(formula))


def as_ltlf(source: Source) -> tuple[Formulas, Formula] | None:
    formula, never_ends = _read(source)
    return None if never_ends else ltlf.as_ltlf(Source(formula))


def is_infinite(source: Source) -> bool:
    return _read(source)[1]


def paraphrase(source: Source) -> str:
    """The formula that the text means."""
    return _read(source)[0]


def _read(source: Source) -> tuple[str, bool]:
    formula = _read_clauses(words := Words(source))
    if words.never_ends:  # The clauses before the one that said so must not look at the past.
        formula = _read_clauses(Words(source, never_ends=True))
    return formula, words.never_ends


def _read_clauses(words: Words) -> str:
    """The conjunction of all the clauses."""
    clause = read_clause(words)
    formulas, goals = [clause.formula], _goals(clause)
    task = clause if clause.task and goals else None  # the latest of this sentence
    while not words.finished:
        link_at, before = words.at, clause
        link = _link(words, before)
        if link == "." and words.finished:
            break
        if words.sees(*v.THEN):
            raise words.error(
                "'then' goes on from a task that stands alone just before it. Put the goals in "
                "one sentence, as in `reach a, then b`, and the rest in others."
            )
        clause = read_clause(words)
        if link == "\n" and before.is_block and not clause.lead:
            link, link_at = ",", clause.first
        if link in (".", "\n"):
            task = None
        else:
            _refuse_open_lead(words, before, clause, link_at)
            _refuse_implied_order(words, task, clause, link_at)
            if link == "and":
                _refuse_open_tail(words, before, clause, link_at)
        _refuse_late_start(words, goals, clause)
        formulas.append(clause.formula)
        goals |= _goals(clause)
        task = clause if clause.task and not clause.lead else task
    refuse_capitalised(words)
    return " & ".join(formulas)


def _link(words: Words, before: Clause) -> str:
    """What joins two clauses: a full stop, a new line, a bare `and`, or something with a comma."""
    if accept_then_for_ever(words):
        return "."  # No finite part of the trace matters to what follows, so neither does order.
    if words.accept("."):
        words.accept("and|but")
        return "."
    if words.accept("and|but"):
        return "and"
    if words.accept(", and|but"):
        return ","
    if words.starts_line() and not words.sees(","):
        return "\n"
    comma = words.at
    if words.accept(",") and sees_command(words):
        if before.tail or (before.task and before.task.invariants):
            # In `avoid a until b, stay in c`, the middle could open the second clause.
            raise words.error("End the sentence with a full stop, here or earlier.", comma)
    elif not words.sees(*v.THEN):
        raise words.lost()
    return ","


def _goals(clause: Clause) -> dict[str, str]:
    """From each goal of a clause that stands alone, to that clause."""
    return {} if clause.lead else dict.fromkeys(clause.goals, clause.text)


def _refuse_open_lead(words: Words, before: Clause, clause: Clause, at: int) -> None:
    if not before.lead or (clause.lead and clause.is_rule == before.is_rule):
        return
    readings = {f"{before.text}. {clause.text}": "if it is not"}
    if not (clause.lead or clause.tail_is_scope):
        ending = ""
        if before.is_rule and clause.is_endless:
            ending = f" until {before.task.stages[-1].text}" if before.task else " forever"
        readings = {f"{before.text}. {before.lead}, {clause.text}{ending}": "if it is"} | readings
    raise words.ambiguous(f"What follows may or may not be under '{before.lead}'.", readings, at)


def _refuse_open_tail(words: Words, before: Clause, clause: Clause, at: int) -> None:
    if before.tail or clause.lead or not clause.tail:
        return
    if clause.tail_is_scope:
        both = f"{clause.tail}, {before.text}. {clause.text}"
    elif before.is_endless:
        both = f"{before.text} {clause.tail}. {clause.text}"
    else:
        return
    readings = {both: "for both", f"{before.text}. {clause.text}": "for the second only"}
    raise words.ambiguous(f"'{clause.tail}' may cover one clause or both.", readings, at)


def _refuse_implied_order(words: Words, before: Clause | None, clause: Clause, at: int) -> None:
    """After a task, `and` often means `and then`."""
    if not (before and before.task) or clause.lead or clause.tail_is_scope:
        return
    if clause.task:
        readings = {
            f"{before.text}, then {clause.text}": "for that order",
            f"{before.text}. {clause.text}": "for any order",
        }
        raise words.ambiguous("Say whether the order of these tasks matters.", readings, at)
    if (clause.stays or clause.steps) and clause.holds not in _goals(before):
        goal = before.task.stages[-1].text
        readings = {
            f"{before.text}. after {goal}, {clause.text}": "to start at the goal",
            f"{before.text}. {clause.text}": "to start at the first step",
        }
        raise words.ambiguous(f"Say when '{clause.text}' starts.", readings, at)


def _refuse_late_start(words: Words, goals: dict[str, str], clause: Clause) -> None:
    """A clause that its author means to start once an earlier task is done."""
    if goals and clause.task and clause.task.resumed_at is not None:
        raise words.error(
            "This may follow the last task or all of them. Put the goals in one sentence, as in "
            "`reach a and b in any order, then c` or `reach a. reach b, then c`.",
            clause.task.resumed_at,
        )
    if clause.holds in goals and not (clause.lead or clause.tail_is_scope):
        task, goal = goals[clause.holds], clause.holds
        readings = {f"{task}. after {goal}, {clause.text}": "to stay from the first arrival"}
        if clause.steps > 1:
            readings = {f"reach {goal} {clause.steps} times in a row": "to pay after the stay"}
        readings[clause.text] = "alone to be there from the first step"
        cause = f"'{clause.text}' starts at the first step, not when the goal is reached."
        raise words.ambiguous(cause, readings, clause.first)
