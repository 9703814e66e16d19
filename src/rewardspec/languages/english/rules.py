"""One clause: what it asks for, under a trigger or in a scope."""

from collections.abc import Iterator
from contextlib import contextmanager

from rewardspec.errors import SpecError
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    Mood,
    accept_verb,
    read_mood,
    sees_command,
    sees_condition,
)
from rewardspec.languages.english.clause import Clause, Pattern
from rewardspec.languages.english.conditions import Event, Listed, event, listed
from rewardspec.languages.english.counts import Count, read_count
from rewardspec.languages.english.goals import (
    counted,
    permitted,
    read_for_ever,
    read_fronted,
    read_goal,
)
from rewardspec.languages.english.hazards import read_hazards
from rewardspec.languages.english.invariants import read_prohibition, read_staying
from rewardspec.languages.english.patterns import Stretch, scoped
from rewardspec.languages.english.scopes import Scope, note_optional, read_scope, read_while, trails
from rewardspec.languages.english.statements import read_relation, read_statement, read_visits
from rewardspec.languages.english.words import Words

_TRIGGERS = (*v.EACH_STEP, *v.EACH_RISE, *v.RIGHT_AFTER)
_AFTERWARDS = ("after that", "afterwards", "afterward", "later", "next")


def read_clause(words: Words) -> Clause:
    words.clause_start = words.at
    _skip_greeting(words)
    clause = Clause(words.at)
    readers = (_permission, _last_visit, _proviso, _implication)
    if formula := next(filter(None, (read(words, clause) for read in readers)), ""):
        clause.formula = formula
    elif words.sees(*_TRIGGERS):
        clause.formula = _rule(words, clause)
    elif words.sees(*v.WHILE) and not words.peek(lambda: read_hazards(words)):
        clause.formula = _meanwhile(words, clause)
    else:
        clause.formula = _scoped(words, clause)
    clause.text = words.text(clause.first)
    return clause


def _read_body(words: Words, clause: Clause) -> Pattern:
    """What the clause asks for."""
    clause.body, clause.mood = words.at, Mood.PLAIN
    if pattern := read_statement(words, clause) or read_fronted(words, clause):
        return pattern
    mood = clause.mood = read_mood(words)
    clause.is_command, is_opened = mood not in (Mood.PLAIN, Mood.NEVER), words.at > clause.body
    is_ensured = is_opened and words.word(-1) in ("sure", "certain", "ensure", "that")
    if pattern := (is_ensured and read_statement(words, clause)) or read_visits(words, clause):
        return pattern
    if mood.forbids:
        return read_prohibition(words, clause)
    for read in (read_for_ever, read_goal, read_staying):
        if pattern := read(words, clause):
            return pattern
    if is_opened:
        raise words.lost()
    return read_relation(words, clause)


def _skip_greeting(words: Words) -> None:
    """`Robot,` or `First,` before a command, and `make sure that` before a trigger."""
    while words.tries(lambda: words.accept(*v.GREETING) and sees_command(words)):
        pass
    openings = (*v.ENSURE, *v.ANY_TIME, "please ,?")
    words.attempt(lambda: words.accept(*openings) and words.sees(*_TRIGGERS, *v.AFTER, *v.BEFORE))


@contextmanager
def _lead(words: Words, clause: Clause) -> Iterator[None]:
    """Whatever is read inside stands before the clause's command."""
    words.in_lead = True
    try:
        yield
    finally:
        words.in_lead = False
    clause.lead = words.text(clause.first)
    words.accept(", then", ",", "then")
    clause.is_block = words.starts_line()


def _permission(words: Words, clause: Clause) -> str:
    """`once you have reached a, you may go to b`."""

    def permitting() -> Event | None:
        words.accept("only")
        link = words.accept(*v.AFTER, "if|when")
        cause = event(words) if link else None
        words.accept(",? then", ",")
        if not (cause and (cause.role or link in v.AFTER)) or read_mood(words) is not Mood.MAY:
            return None
        words.accept(*v.STAY_OR)
        return cause if accept_verb(words) else None

    if not (cause := words.attempt(permitting)):
        return ""
    places = listed(words)
    if words.accept(*v.OR_STAY) and words.word(-1) != "there":
        listed(words)
    return permitted(words, clause, places, cause)(Stretch())


def _last_visit(words: Words, clause: Clause) -> str:
    """`once you have visited a twice, never visit it again`."""

    def limit() -> tuple[Listed, Count] | None:
        cause = event(words) if words.accept(*v.AFTER, "if|when") else None
        count = read_count(words) if cause and cause.role else None
        words.accept(",? then", ",")
        if not (cause and count and count.least and read_mood(words).forbids):
            return None
        words.accept("ever")
        is_same = accept_verb(words) and (
            words.accept("it|there") or listed(words).items == cause.places.items
        )
        words.accept(*v.AGAIN)
        return (cause.places, Count(count.least, v.LESS + v.EQUAL, count.at)) if is_same else None

    found = words.attempt(limit)
    return counted(words, clause, *found)(Stretch()) if found else ""


def _implication(words: Words, clause: Clause) -> str:
    """`visiting a means that you must reach b`."""

    def subject() -> Event | None:
        cause = event(words)
        return cause if cause.role and words.accept(*v.IMPLIES) else None

    if not (cause := words.attempt(subject)):
        return ""
    clause.lead = f"if {cause.text}"
    return _triggered(words, clause, "", cause)


def _proviso(words: Words, clause: Clause) -> str:
    """`you may visit a, but then you must reach b`, which is a rule with `a` as its trigger."""

    def allowed() -> Event | None:
        role = accept_verb(words) if read_mood(words) is Mood.MAY else None
        places = listed(words, commas=False, ands=False) if role else None
        return Event(places, role, True, True) if places and words.accept(",? but") else None

    if not (cause := words.attempt(allowed)):
        return ""
    at = words.at
    clause.lead, is_then = f"if {cause.text}", words.accept(*v.IF_SO)
    formula = _triggered(words, clause, "", cause)
    if not (is_then or any(words.text(at).lower().endswith(end) for end in _AFTERWARDS)):
        raise words.error("Say whether this follows the visit: begin it with 'then'.", at)
    return formula


def _rule(words: Words, clause: Clause) -> str:
    with _lead(words, clause):
        link = words.accept(*_TRIGGERS)
        cause = event(words, several=True)
    _refuse_bare_response(words, cause.text)
    return _triggered(words, clause, link, cause)


def _triggered(words: Words, clause: Clause, link: str, cause: Event) -> str:
    """As in FRET, `whenever` triggers on each step that it holds, the others when it begins to."""
    first, clause.cause, clause.is_rule = words.at, cause, True
    response = _read_body(words, clause)(Stretch())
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
    if cause.is_own and clause.banned:
        readings = {f"reach {cause.text}": "as a sentence of its own, to ask for it"}
        problem = f"{cause.text} is never required, so doing nothing meets this rule."
        words.note(problem, readings, clause.first).only_without_goals = True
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


def _meanwhile(words: Words, clause: Clause) -> str:
    with _lead(words, clause):
        during = read_while(words)
    first = words.at
    _read_body(words, clause)
    if not clause.is_endless:
        problem = "After 'while A' comes a plain 'stay in B' or 'avoid B'. Otherwise use 'if A'."
        raise words.error(problem, first)
    return f"G({during} -> {clause.holds})"


def _scoped(words: Words, clause: Clause) -> str:
    scope, scope_at = None, words.at
    if words.sees(*v.SCOPES):
        with _lead(words, clause):
            scope = read_scope(words)
            scope_end, is_hedged = words.at, words.accept(*v.IF_EVER)
        clause.cause = scope.start
    surprises = len(words.surprises)
    if scope and scope.start and words.sees(*v.NEXT_PLACE):
        return _each_time(words, clause, scope, surprises)
    pattern = _read_body(words, clause)
    if scope and words.sees(*v.NEXT_STEP, "immediately") and not words.starts_line():
        return _each_time(words, clause, scope, surprises)
    if (
        scope
        and scope.start
        and scope.start.is_own
        and clause.task
        and not (scope.end or is_hedged)
    ):
        if clause.mood is Mood.MUST:
            return _each_time(words, clause, scope, surprises)
        del words.surprises[surprises:]
        words.at, clause.prior, clause.cause, clause.lead = (
            clause.body,
            scope.start.places,
            None,
            "",
        )
        return _read_body(words, clause)(Stretch())
    if not scope and (rule := _trailing_trigger(words, clause, surprises)):
        return rule
    if not scope and trails(words, v.SCOPES, read_scope):
        scope_at = words.at
        scope = read_scope(words)
        clause.tail, clause.tail_is_scope = words.text(scope_at), True
        if clause.task and scope.start:
            if clause.mood is Mood.MUST and scope.start.role and not scope.end:
                return _duty_after(words, clause, scope.start, scope_at, surprises)
            raise _scope_after_task(words, clause, scope_at, scope.start)
        scope_end, is_hedged = words.at, words.accept_trailing(*v.IF_EVER)
    if not scope:
        return pattern(Stretch())
    start, end = (each and each.formula for each in (scope.start, scope.end))
    if end and not start:
        clause.gates += [(place, end) for place in clause.banned]
    if clause.is_command and not (is_hedged or (start and end)):
        _note_scope(words, clause, scope, scope_at, scope_end)
    # A command binds at once. Dwyer's patterns are judged when the scope has closed.
    return scoped(pattern(Stretch(end)), start, end, scope.must_end and not clause.is_command)


def _note_scope(words: Words, clause: Clause, scope: Scope, first: int, end: int) -> None:
    awaited = scope.start or scope.end
    if not awaited or (scope.start and not awaited.is_worded):
        return
    body = words.text(end, words.at) if clause.lead else words.text(clause.first, first)
    is_act = bool(awaited.role)
    expects = bool(clause.task and is_act) if scope.start else bool(clause.task) or is_act
    note_optional(words, awaited, first, end, body, expects=expects, is_task=bool(clause.task))


def _each_time(words: Words, clause: Clause, scope: Scope, surprises: int) -> str:
    """`after a, reach b next` speaks of every `a`, as `whenever` does."""
    if not scope.start or scope.end:
        raise words.lost()
    del words.surprises[surprises:]
    words.at = clause.first
    with _lead(words, clause):
        read_scope(words)
    return _triggered(words, clause, v.EACH_STEP[0], scope.start)


def _trailing_trigger(words: Words, clause: Clause, surprises: int) -> str:
    """`reach b whenever a`."""
    first = words.at

    def trigger() -> tuple[str, Event] | None:
        link = "" if words.starts_line() else words.accept(*_TRIGGERS)
        cause = event(words, several=True) if link else None
        return (link, cause) if cause and (words.ends_sentence() or words.sees("and|but")) else None

    if clause.tail or not clause.is_command or not (found := words.attempt(trigger)):
        return ""
    return _again_as_rule(words, clause, *found, first, surprises)


def _again_as_rule(
    words: Words, clause: Clause, link: str, cause: Event, first: int, surprises: int
) -> str:
    """Read a command again, now that the trigger from `first` to here is known."""
    end, words.at = words.at, clause.first
    del words.surprises[surprises:]
    clause.lead = words.text(first, end)
    formula = _triggered(words, clause, link, cause)
    if words.at != first:
        raise words.lost(words.at)
    clause.tail, clause.tail_is_scope, clause.lead, words.at = clause.lead, True, "", end
    clause.task, clause.goals = None, []
    return formula


def _duty_after(words: Words, clause: Clause, cause: Event, at: int, surprises: int) -> str:
    """`you must reach b after visiting a`: a rule, although it could be meant as a route."""
    end, command = words.at, words.text(clause.first, at)
    formula = _again_as_rule(words, clause, v.EACH_STEP[0], cause, at, surprises)
    note_optional(words, cause, at, end, command, expects=True, is_task=True)
    return formula


def _scope_after_task(words: Words, clause: Clause, at: int, start: Event) -> SpecError:
    task = words.text(clause.first, at)
    readings = {f"{clause.tail}, {task}": "to ask for the task only if that happens"}
    readings[f"reach {start.text}. {clause.tail}, {task}"] = "to ask for both"
    return words.ambiguous("A scope after a task has two readings.", readings, at)
