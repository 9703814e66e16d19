"""One clause: a command under a trigger, in a scope, or on its own."""

from rewardspec.errors import SpecError
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import Mood, accept_with_object, read_mood, sees_command
from rewardspec.languages.english.clause import Clause, Pattern
from rewardspec.languages.english.commands import read_command
from rewardspec.languages.english.conditions import Event, event, more_pairs
from rewardspec.languages.english.goals import sees_heading
from rewardspec.languages.english.hazards import read_hazards
from rewardspec.languages.english.invariants import released
from rewardspec.languages.english.patterns import Stretch, scoped
from rewardspec.languages.english.provisos import read_proviso
from rewardspec.languages.english.rules import (
    again_as_rule,
    lead,
    read_meanwhile,
    read_rule,
    read_trailing_trigger,
    triggered,
)
from rewardspec.languages.english.scopes import Scope, note_asked, note_optional, read_scope, trails
from rewardspec.languages.english.words import Words


def read_clause(words: Words) -> Clause:
    words.clause_start = words.at
    _skip_greeting(words)
    clause = Clause(words.at)
    if formula := read_proviso(words, clause):
        clause.formula = formula
    elif words.peek(lambda: sees_heading(words)):
        clause.formula = _command_first(words, clause)
    elif words.peek(lambda: accept_with_object(words, v.UNTIL) or words.accept("until")):
        clause.formula = _until_first(words, clause)
    elif words.sees(*v.TRIGGERS):
        clause.formula = read_rule(words, clause)
    elif words.sees(*v.WHILE) and not words.peek(lambda: read_hazards(words)):
        clause.formula = read_meanwhile(words, clause)
    elif words.sees(*v.SCOPES):
        clause.formula = _scope_first(words, clause)
    else:
        clause.formula = _command_first(words, clause)
    clause.text = words.text(clause.first)
    return clause


def _skip_greeting(words: Words) -> None:
    """`Robot,` or `First,` before a command, and `make sure that` before a trigger."""
    while words.tries(lambda: words.accept(*v.GREETING) and sees_command(words)):
        pass
    openings = (*v.ENSURE, *v.ANY_TIME, "please ,?")
    words.attempt(lambda: words.accept(*openings) and words.sees(*v.TRIGGERS, *v.AFTER, *v.BEFORE))


def _until_first(words: Words, clause: Clause) -> str:
    """`until you reach b, avoid a`."""
    with lead(words, clause):
        words.accept(*v.UNTIL)
        release = event(words)
    end, first = words.at - (words.word(-1) == ","), words.at
    read_command(words, clause)
    if not clause.is_endless:
        raise words.error("After 'until A' comes a plain 'stay in B' or 'avoid B'.", first)
    clause.is_endless = False
    return released(words, clause, release, (clause.first, end), words.text(first))(Stretch())


def _scope_first(words: Words, clause: Clause) -> str:
    with lead(words, clause):
        scope = read_scope(words)
        end, is_hedged = words.at, words.accept(*v.IF_EVER)
    clause.cause, body = scope.start, words.at
    opener = None if scope.end else scope.start
    is_at_once = words.peek(lambda: read_mood(words) and words.accept("immediately"))
    if opener and (is_at_once or words.sees(*v.NEXT_PLACE)):
        return triggered(words, clause, v.EACH_STEP[0], opener)
    pattern = read_command(words, clause)
    is_prompt = words.sees(*v.NEXT_STEP, "immediately") and not words.starts_line()
    is_own = opener and opener.is_own and clause.task and not is_hedged
    if opener and (is_prompt or (is_own and clause.mood is Mood.MUST)):
        words.back_to(body)  # `after a, reach b next` speaks of every `a`, as `whenever` does.
        return triggered(words, clause, v.EACH_STEP[0], opener)
    if opener and is_own:
        words.back_to(body)  # `after you reach a, go to b` is a route.
        clause.prior, clause.cause, clause.lead = opener.places, None, ""
        pattern = read_command(words, clause)
        note_asked(words, opener.text, words.text(body), clause.first, end)
        return pattern(Stretch())
    if not is_hedged:
        _note_scope(words, clause, scope, (clause.first, end), words.text(body))
    return _within(scope, clause, pattern)


def _command_first(words: Words, clause: Clause) -> str:
    pattern = read_command(words, clause)
    if rule := read_trailing_trigger(words, clause):
        return rule
    if not trails(words, v.SCOPES, read_scope):
        return pattern(Stretch())
    first, command = words.at, words.text(clause.first)
    scope = read_scope(words, gap=v.BEFORE if clause.banned else ())
    end, clause.tail, clause.tail_is_scope = words.at, words.text(first), True
    if clause.task and (opener := scope.start):
        if scope.end or clause.mood is not Mood.MUST or not opener.role:
            raise _scope_after_task(words, clause, first, opener)
        formula = again_as_rule(words, clause, v.EACH_STEP[0], opener, first)
        note_optional(words, opener, first, end, command, expects=True, is_task=True)
        return formula
    if not words.accept(*v.IF_EVER):
        _note_scope(words, clause, scope, (first, end), command)
    more = more_pairs(words, v.BEFORE, is_ban=True) if clause.banned and not scope.start else []
    clause.gates += more
    return " & ".join([_within(scope, clause, pattern), *(f"(!{a} W {b})" for a, b in more)])


def _within(scope: Scope, clause: Clause, pattern: Pattern) -> str:
    start, end = (each and each.formula for each in (scope.start, scope.end))
    if end and not start:
        clause.gates += [(place, end) for place in clause.banned]
    # A command binds at once. Dwyer's patterns are judged when the scope has closed.
    return scoped(pattern(Stretch(end)), start, end, scope.must_end and not clause.is_command)


def _note_scope(
    words: Words, clause: Clause, scope: Scope, place: tuple[int, int], command: str
) -> None:
    """`before B` and `after visiting A` do not ask for their event."""
    awaited, is_task = scope.start or scope.end, bool(clause.task)
    is_spoken = clause.banned or (clause.task and clause.task.is_trip)
    if not (awaited and clause.is_command) or (
        scope.start and (scope.end or not (awaited.is_worded or is_spoken))
    ):
        return
    expects = (is_task and bool(awaited.role)) if scope.start else (is_task or bool(awaited.role))
    note_optional(words, awaited, *place, command, expects=expects, is_task=is_task)


def _scope_after_task(words: Words, clause: Clause, at: int, start: Event) -> SpecError:
    task = words.text(clause.first, at)
    readings = {f"{clause.tail}, {task}": "to ask for the task only if that happens"}
    readings[f"reach {start.text}. {clause.tail}, {task}"] = "to ask for both"
    return words.ambiguous("A scope after a task has two readings.", readings, at)
