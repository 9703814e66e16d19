"""A whole text: its clauses, and the ways of joining them that have only one reading."""

from functools import lru_cache
from typing import NamedTuple

from rewardspec.budget import Limits, current_limits
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import accept_then_for_ever, sees_command, sees_condition
from rewardspec.languages.english.clause import Clause
from rewardspec.languages.english.clauses import read_clause
from rewardspec.languages.english.conditions import listed, sees_predicate
from rewardspec.languages.english.names import refuse_capitalised
from rewardspec.languages.english.surprises import Surprise, remaining
from rewardspec.languages.english.words import Words
from rewardspec.languages.syntax.source import Source


class Reading(NamedTuple):
    """The formula that a text means, whether it is LTL or LTLf, and what in it may surprise."""

    formula: str
    never_ends: bool
    surprises: tuple[Surprise, ...]


def read(source: Source) -> Reading:
    return _read(source.text, source.name, source.propositions, current_limits())


@lru_cache(maxsize=16)
def _read(text: str, name: str, propositions: tuple[str, ...] | None, _: Limits) -> Reading:
    """Compiling and checking ask about one text several times. Lower limits may refuse it."""
    words = Words(Source(text, name=name, propositions=propositions))
    clauses = _read_clauses(words)
    if words.never_ends or words.lifted:  # That changes the clauses before the one that said so.
        words.rewind()
        clauses = _read_clauses(words)
    refuse_capitalised(words)
    goals = [goal for clause in clauses if not clause.cause for goal in clause.goals]
    gates = [gate for clause in clauses if not clause.cause for gate in clause.gates]
    _note_conflicts(words, clauses, set(goals))
    formula = " & ".join(clause.formula for clause in clauses)
    return Reading(formula, words.never_ends, tuple(remaining(words.surprises, goals, gates)))


def _note_conflicts(words: Words, clauses: list[Clause], goals: set[str]) -> None:
    """`go to a and never return to a` forbids the first visit too."""
    for clause in clauses:
        bans = [
            hold[1:] for hold in (clause.task.invariants if clause.task else ()) if hold[0] == "!"
        ]
        bans += clause.banned if clause.is_endless else []
        if clause.lead or clause.tail:
            continue
        for place in sorted(goals.intersection(bans) - words.lifted.keys()):
            readings = {f"visit {place} exactly once": "to forbid only a second visit"}
            cause = f"{place} is both asked for and forbidden from the first step."
            words.note(cause, readings, clause.first, clause.first + 1)


def _read_clauses(words: Words) -> list[Clause]:
    clause = read_clause(words)
    clauses, goals = [clause], _goals(clause)
    task = clause if clause.task and goals else None  # the latest of this sentence
    while not words.finished:
        link_at, before = words.at, clause
        link = _link(words)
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
            if link == "":
                _refuse_loose_middle(words, before, clause, link_at)
                _note_adverb(words, before, link_at)
            _refuse_open_lead(words, before, clause, link_at)
            if link != "also":
                _refuse_implied_order(words, task, clause, link_at)
            if link == "and":
                _refuse_open_tail(words, before, clause, link_at)
        _refuse_late_start(words, goals, clause)
        clauses.append(clause)
        goals |= _goals(clause)
        task = clause if clause.task and not clause.lead else task
    return clauses


def _link(words: Words) -> str:
    """What joins two clauses: a full stop, a new line, `and`, `, and`, or at most a comma."""
    if accept_then_for_ever(words):
        return "."  # No finite part of the trace matters to what follows, so neither does order.
    if words.accept("."):
        words.accept("and|but")
        return "."
    if words.tries(lambda: words.accept_trailing(*v.ALSO) and not words.ends_sentence()):
        return "also"
    if words.accept("and|but"):
        return "and"
    if words.accept(", and|but"):
        return ","
    if words.starts_line() and not words.sees(","):
        return "\n"
    words.accept(",")
    is_statement = sees_condition(words) and words.peek(
        lambda: listed(words) and sees_predicate(words)
    )
    if not (sees_command(words) or is_statement or words.sees(*v.THEN)):
        raise words.lost()
    return ""


def _refuse_loose_middle(words: Words, before: Clause, clause: Clause, at: int) -> None:
    """In `avoid a until b, stay in c`, the middle could open the second clause."""
    has_middle = before.tail or (before.task and before.task.invariants)
    could_lead = before.tail_is_scope or words.tokens[at].type == "COMMA"
    if has_middle and could_lead and not (before.tail and clause.tail):
        raise words.error("End the sentence with a full stop, here or earlier.", at)


def _note_adverb(words: Words, before: Clause, at: int) -> None:
    """`never actually visit a` is two clauses, the first of which bans `actually`."""
    is_bare = words.word(at - 2 - words.at) in ("never", "not", "always", "eventually")
    if is_bare and at - 1 in words.names and words.tokens[at].type != "COMMA":
        name = words.text(at - 1, at)
        remedy = f"Leave it out, or put a full stop after `{before.text}`."
        words.note(
            f"'{name}' is read as a proposition, and a new command follows.", remedy, at - 1, at
        )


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
    if not set(before.goals).isdisjoint([*clause.banned, clause.awaited]):
        return  # In `visit b but do not visit b before a`, the end cannot be meant for both.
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
        if before.task.is_any_time and clause.task.is_any_time:
            return
        if clause.awaited in before.goals or before.awaited in clause.goals:
            return  # A `before` has said it.
        gates = {opener for _, opener in before.gates + clause.gates}
        if not gates.isdisjoint(before.goals + clause.goals):
            return  # An `only after` has said it.
        if (
            set(before.goals) == set(clause.goals)
            and len(set(clause.goals)) == 1
            and clause.task.stages[0].most
        ):
            return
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
