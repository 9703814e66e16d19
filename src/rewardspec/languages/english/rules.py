"""Rules: a command under a trigger, which may stand before it or after it."""

from collections.abc import Iterator
from contextlib import contextmanager

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    sees_command,
    sees_condition,
)
from rewardspec.languages.english.clause import Clause
from rewardspec.languages.english.commands import read_command
from rewardspec.languages.english.conditions import Event, event, listed
from rewardspec.languages.english.patterns import Stretch
from rewardspec.languages.english.scopes import read_scope, read_while, trails
from rewardspec.languages.english.words import Words


@contextmanager
def lead(words: Words, clause: Clause) -> Iterator[None]:
    """Whatever is read inside stands before the clause's command."""
    words.in_lead = True
    try:
        yield
    finally:
        words.in_lead = False
    clause.lead = words.text(clause.first)
    words.accept(", then", ",", "then")
    clause.is_block = words.starts_line()


def read_rule(words: Words, clause: Clause) -> str:
    with lead(words, clause):
        link = words.accept(*v.TRIGGERS)
        cause = event(words, several=True)
    _refuse_bare_response(words, cause.text)
    return triggered(words, clause, link, cause)


def triggered(words: Words, clause: Clause, link: str, cause: Event) -> str:
    """As in FRET, `whenever` triggers on each step that it holds, the others when it begins to."""
    first, clause.cause, clause.is_rule = words.at, cause, True
    response = read_command(words, clause)(Stretch())
    if link in v.RIGHT_AFTER:
        return f"G({cause.formula} -> {_next_step(words, clause, first)})"
    if clause.is_endless and trails(words, v.BEFORE, read_scope):
        words.expect(*v.BEFORE)
        response, clause.is_endless = Stretch(event(words).formula).always(clause.holds), False
    if clause.is_endless:
        body = words.text(first)
        readings = {
            f"{body} while {cause.text}": "for as long as the trigger holds",
            f"{clause.lead}, {body} forever": "for the rest of the episode",
        }
        problem = "This has no end: no 'until', and no 'for N steps'."
        raise words.ambiguous(problem, readings, first)
    if cause.is_arrival and clause.banned:
        readings = {f"reach {cause.text}": "as a sentence of its own, to ask for it"}
        problem = f"{cause.text} is never required, so doing nothing meets this rule."
        words.note(problem, readings, clause.first).only_without_goals = True
    if link == v.AS_SOON_AS and clause.task and clause.task.is_plain and response.startswith("(F "):
        body = words.text(first)
        readings = {
            f"if {cause.text}, {body} next": "for the next step",
            f"if {cause.text}, {body}": "for any later one",
        }
        words.note(f"'{link}' sets no deadline.", readings, clause.first)
    now = cause.formula
    if link in v.EACH_STEP:
        return f"G({now} -> {response})"
    if words.never_ends:
        return f"({now} -> {response}) & G((!{now} & X {now}) -> X {response})"
    return f"G(({now} & !Y {now}) -> {response})"


def _next_step(words: Words, clause: Clause, at: int) -> str:
    """What `right after A` asks of the next step."""
    if clause.task and clause.task.is_plain and not clause.tail:
        return f"X {clause.goals[0]}"
    if not clause.is_endless:
        raise words.error("With 'right after' goes a plain 'reach B' or 'avoid B'.", at)
    clause.is_endless = False
    return f"X {clause.holds}" if words.never_ends else f"WX {clause.holds}"


def _refuse_bare_response(words: Words, cause: str) -> None:
    first = words.at
    if sees_command(words) or not sees_condition(words) or words.word() in v.VAGUE:
        return
    with words.looking_ahead():
        if words.attempt(lambda: listed(words, commas=False)) and words.ends_sentence():
            readings = {
                f"whenever {cause}, reach {words.text(first)} immediately": "for the same step",
                f"if {cause}, reach {words.text(first)}": "for that step or a later one",
            }
            raise words.ambiguous("Say when this is to hold.", readings, first)


def read_meanwhile(words: Words, clause: Clause) -> str:
    with lead(words, clause):
        during = read_while(words)
    first = words.at
    read_command(words, clause)
    if not clause.is_endless:
        problem = "After 'while A' comes a plain 'stay in B' or 'avoid B'. Otherwise use 'if A'."
        raise words.error(problem, first)
    return f"G({during} -> {clause.holds})"


def read_trailing_trigger(words: Words, clause: Clause) -> str:
    """The end of `reach b whenever a`."""
    first = words.at

    def trigger() -> tuple[str, Event] | None:
        link = "" if words.starts_line() else words.accept(*v.TRIGGERS)
        cause = event(words, several=True) if link else None
        return (link, cause) if cause and (words.ends_sentence() or words.sees("and|but")) else None

    if clause.tail or not clause.is_command or not (found := words.attempt(trigger)):
        return ""
    return again_as_rule(words, clause, *found, first)


def again_as_rule(words: Words, clause: Clause, link: str, cause: Event, first: int) -> str:
    """Read a command again, now that the trigger from `first` to here is known."""
    end = words.at
    clause.lead = words.text(first)
    words.back_to(clause.first)
    formula = triggered(words, clause, link, cause)
    if words.at != first:
        raise words.lost(words.at)
    clause.tail, clause.tail_is_scope, clause.lead, words.at = clause.lead, True, "", end
    clause.task, clause.goals = None, []
    return formula
