"""One clause: a task, something to keep true or a Dwyer pattern, under a trigger or in a scope."""

from collections.abc import Callable
from dataclasses import dataclass, field

from rewardspec.budget import check_limit
from rewardspec.errors import SpecError
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.conditions import (
    accept_for_ever,
    accept_verb,
    avoided,
    condition,
    event,
    joined,
    listed,
    sees_command,
    sees_condition,
    trigger,
)
from rewardspec.languages.english.patterns import Stretch, scoped
from rewardspec.languages.english.tasks import Task, read_invariants, read_task
from rewardspec.languages.english.words import Words

Pattern = Callable[[Stretch], str]


@dataclass
class Clause:
    """A clause's formula, and what decides whether it can be joined to another.

    Attributes:
        first: The index of its first token.
        lead: The trigger or scope that stands before it, as typed.
        is_block: Whether its lead has a line to itself.
        tail: The scope or the `until`, `for` or `while` that ends it, as typed.
        is_command: Whether it is in the imperative, rather than one of Dwyer's patterns.
        goals: What it asks to reach.
        holds: What it asks to keep true.
        stays: Whether it says so with `stay`.
        steps: The number after `for`.
        is_endless: Whether nothing says how long `holds` is to be kept.
    """

    first: int
    formula: str = ""
    text: str = ""
    lead: str = ""
    is_rule: bool = False
    is_block: bool = False
    tail: str = ""
    tail_is_scope: bool = False
    is_command: bool = False
    task: Task | None = None
    goals: list[str] = field(default_factory=list)
    holds: str = ""
    stays: bool = False
    steps: int = 0
    is_endless: bool = False


@dataclass(frozen=True)
class Scope:
    """What opens a scope, what closes it, and whether a pattern waits for it to close."""

    start: str | None = None
    end: str | None = None
    must_end: bool = False


def read_clause(words: Words) -> Clause:
    clause = Clause(words.at)
    words.clause_start = words.at
    if words.sees(*v.EACH_STEP, *v.EACH_RISE):
        clause.formula = _rule(words, clause)
    elif words.sees(*v.WHILE):
        clause.formula = _meanwhile(words, clause)
    else:
        clause.formula = _scoped(words, clause)
    clause.text = words.text(clause.first)
    return clause


def _end_lead(words: Words, clause: Clause) -> None:
    clause.lead = words.text(clause.first)
    words.accept(", then", ",", "then")
    clause.is_block = words.starts_line()


def _rule(words: Words, clause: Clause) -> str:
    """As in FRET, `whenever` triggers on each step that it holds, the others when it begins to."""
    each_step = words.accept(*v.EACH_STEP)
    if not each_step:
        words.expect(*v.EACH_RISE)
    first = words.at
    cause = trigger(words)
    typed, clause.is_rule = words.text(first), True
    _end_lead(words, clause)
    first = words.at
    _refuse_bare_response(words, typed)
    response = _read_body(words, clause, triggered=True)(Stretch())
    if clause.is_endless and _trails(words, ("before",), _read_scope):
        words.expect("before")
        response, clause.is_endless = Stretch(event(words)).always(clause.holds), False
    if clause.is_endless:
        body = words.text(first)
        readings = {
            f"{body} while {typed}": "for as long as the trigger holds",
            f"{clause.lead}, {body} forever": "for the rest of the episode",
        }
        problem = "This has no end: no 'until', and no 'for N steps'."
        raise words.ambiguous(problem, readings, first)
    if words.never_ends and not each_step:
        return f"({cause} -> {response}) & G((!{cause} & X {cause}) -> X {response})"
    return f"G({cause if each_step else f'({cause} & !Y {cause})'} -> {response})"


def _refuse_bare_response(words: Words, cause: str) -> None:
    first = words.at
    if sees_command(words) or not sees_condition(words) or words.token.lower() in v.VAGUE:
        return
    with words.looking_ahead():
        listed(words, commas=False)
        if words.finished or words.sees(".") or words.starts_line():
            readings = {
                f"whenever {cause}, reach {words.text(first)} immediately": "for the same step",
                f"if {cause}, reach {words.text(first)}": "for that step or a later one",
            }
            raise words.ambiguous("Say when this is to hold.", readings, first)


def _meanwhile(words: Words, clause: Clause) -> str:
    during = _read_while(words)
    _end_lead(words, clause)
    first = words.at
    _read_body(words, clause, triggered=True)
    if not clause.is_endless:
        problem = "After 'while A' comes a plain 'stay in B' or 'avoid B'. Otherwise use 'if A'."
        raise words.error(problem, first)
    return f"G({during} -> {clause.holds})"


def _scoped(words: Words, clause: Clause) -> str:
    scope = _read_scope(words) if words.sees(*v.SCOPES) else None
    if scope:
        _end_lead(words, clause)
    pattern = _read_body(words, clause, triggered=bool(scope and scope.start))
    if not scope and _trails(words, v.SCOPES, _read_scope):
        first = words.at
        scope = _read_scope(words)
        clause.tail, clause.tail_is_scope = words.text(first), True
        if clause.task and scope.start:
            raise _scope_after_task(words, clause, first, scope)
    scope = scope or Scope()
    # A command binds at once. Dwyer's patterns are judged when the scope has closed.
    must_end = scope.must_end and not clause.is_command
    return scoped(pattern(Stretch(scope.end)), scope.start, scope.end, must_end)


def _scope_after_task(words: Words, clause: Clause, at: int, scope: Scope) -> SpecError:
    task = words.text(clause.first, at)
    readings = {f"{clause.tail}, {task}": "to ask for the task only if that happens"}
    readings[f"reach {scope.start}. {clause.tail}, {task}"] = "to ask for both"
    return words.ambiguous("A scope after a task has two readings.", readings, at)


def _read_body(words: Words, clause: Clause, *, triggered: bool) -> Pattern:
    first = words.at
    words.accept(*v.AGENT)
    forbids = words.accept(*v.MUST_NOT)
    if not (forbids or words.accept(*v.MUST)):
        words.at = first
    clause.is_command = words.at > first
    if forbids or words.accept("never", "do not", "don't"):
        return _prohibition(words, clause, first)
    with words.looking_ahead():
        is_filler = words.accept("first ,", "first") and sees_command(words)
    if is_filler:
        words.accept("first ,", "first")
    if pattern := _for_ever(words, clause):
        return pattern
    eventually = words.accept("eventually")
    if accept_verb(words, v.REACH):
        return _task(words, clause, triggered)
    if eventually:
        goal = condition(words)
        clause.goals = [goal]
        return lambda stretch: stretch.eventually(goal)
    always = words.accept("always")
    if words.accept(*v.AVOID):
        accept_verb(words, v.REACHING)
        clause.is_command = True
        return _invariant(words, clause, f"!{joined(avoided(words), '|')}")
    clause.stays = words.accept(*v.STAY)
    clause.is_command |= clause.stays
    if always or clause.stays:
        clause.stays &= not always
        return _invariant(words, clause, listed(words).together)
    if words.accept("stay|remain"):
        raise words.error(
            "Name the place, as in `stay in shelter`. To stay at a goal once it is reached, "
            "write `reach goal. after goal, stay in goal`."
        )
    if clause.is_command:
        raise words.lost()
    return _relation(words)


def _for_ever(words: Words, clause: Clause) -> Pattern | None:
    """`keep visiting` and `eventually stay in`, with what to avoid meanwhile."""
    first = words.at
    with words.looking_ahead():
        avoids = words.accept("eventually") and words.sees(*v.AVOID)
    if accept_for_ever(words, v.PATROL):
        places = listed(words)
        is_one = words.accept_after_comma("at the same time", "simultaneously", "at once")
        words.accept_after_comma("in any|either order")
        parts = [f"G F {place}" for place in ([places.together] if is_one else places.items)]
    elif accept_for_ever(words, v.SETTLE):
        parts = [
            f"F G !{joined(avoided(words), '|')}" if avoids else f"F G {listed(words).together}"
        ]
    else:
        return None
    words.accept("forever", "for ever|good")
    read_invariants(words, meanwhile := Task(triggered=False))
    words.never_ends = clause.is_command = True

    def pattern(stretch: Stretch) -> str:
        if stretch.end:
            problem = "This goal never ends, so it takes no 'before', 'between' or 'until'."
            raise words.error(problem, first)
        return joined([*parts, *map(stretch.always, meanwhile.invariants)], "&")

    return pattern


def _task(words: Words, clause: Clause, triggered: bool) -> Pattern:
    clause.is_command = True
    with words.looking_ahead():
        goals = listed(words)
        is_limit = len(goals.items) == 1 and words.sees("at most")
    if is_limit:
        return _relation(words)
    task = clause.task = read_task(words, triggered=triggered)
    clause.goals = [goal for stage in task.stages for goal in stage.goals]
    goal, *others = clause.goals
    stage = task.stages[0]
    is_plain = not (others or task.invariants or stage.by_step or stage.times > 1)
    if clause.is_rule and is_plain and not words.starts_line():
        if words.accept("immediately"):
            return lambda _: goal
        if words.accept("next", "on|in|at the next step"):
            return lambda _: f"X {goal}"
    ends = []
    if _trails(words, ("before",), _read_scope):
        first = words.at
        words.expect("before")
        ends.append(event(words))
        clause.tail, clause.tail_is_scope = words.text(first), True
        if len(task.stages) > 1:
            raise words.error(
                "This may cover the last goal or the whole task. For the whole task, write "
                f"`{clause.tail}, reach a, then b`; for the last goal, add a sentence such as "
                f"`after {task.stages[-2].text}, reach {task.stages[-1].text} {clause.tail}`.",
                first,
            )
        read_invariants(words, task)

    def pattern(stretch: Stretch) -> str:
        formula = task.formula([*ends, stretch.end] if stretch.end else ends)
        return f"({formula})" if triggered else formula

    return pattern


def _prohibition(words: Words, clause: Clause, first: int) -> Pattern:
    is_pattern = words.at == first + 1 and words.tokens[first].lower() == "never"
    clause.is_command = accept_verb(words, v.REACH) or not is_pattern
    verb, first = words.text(first), words.at
    places = listed(words)
    if len(places.items) > 1 and not words.accept("at the same time"):
        readings = {
            f"{verb} {' or '.join(places.texts)}": "to forbid each",
            f"{verb} {words.text(first)} at the same time": "to forbid only all on one step",
        }
        raise words.ambiguous("'and' after a negation has two readings.", readings, first)
    return _invariant(words, clause, f"!{places.together}")


def _invariant(words: Words, clause: Clause, holds: str) -> Pattern:
    first, clause.holds = words.at, holds
    if words.accept("until"):
        release = event(words)
        clause.tail = words.text(first)
        return lambda stretch: stretch.unless(holds, release)
    if words.accept("for"):
        words.accept("at least", "the first")
        steps = clause.steps = words.number()
        words.expect(*v.STEPS)
        clause.tail = words.text(first)
        return lambda stretch: (
            f"({holds} W[<{steps}] {stretch.end})" if stretch.end else f"G[<{steps}] {holds}"
        )
    if _trails(words, v.WHILE, _read_while):
        during = _read_while(words)
        if clause.is_rule:
            raise words.error(
                "After a trigger, 'while' may end with the first break or apply for good. Write "
                "'until not A' for the first, or 'after' in place of the trigger for the second.",
                first,
            )
        clause.tail, clause.holds = words.text(first), ""
        return lambda stretch: stretch.always(f"({during} -> {holds})")
    clause.is_endless = not words.accept(*v.FOREVER)
    return lambda stretch: stretch.always(holds)


def _relation(words: Words) -> Pattern:
    """`at most`, `precedes` and `responds to`."""
    subject = _chain(words)
    if len(subject) == 1 and words.accept("occurs at most", "at most"):
        times = 1 if words.sees("once") else 2 if words.sees("twice") else None
        if not words.accept("once|twice"):
            times = words.number(least=0)
            words.expect("times|time")
        check_limit("max_depth", 2 * (times or 0))
        return lambda stretch: stretch.at_most(times or 0, subject[0])
    if words.accept("precedes"):
        effects = _chain(words) if len(subject) == 1 else [condition(words)]
        return lambda stretch: stretch.precedes(subject, effects)
    words.expect("responds to")
    triggers = _chain(words) if len(subject) == 1 else [condition(words)]
    without = condition(words) if len(subject) == 2 and words.accept("without") else None
    return lambda stretch: stretch.responds(subject, triggers, without)


def _chain(words: Words) -> list[str]:
    first = condition(words)
    return [first, condition(words)] if words.accept("then") else [first]


def _read_scope(words: Words) -> Scope:
    if words.accept("before"):
        return Scope(None, event(words), True)
    if words.accept("between"):
        accept_verb(words, v.REACHING)
        start = listed(words, commas=False, ands=False).together
        words.expect("and")
        return Scope(start, event(words), True)
    if words.accept("after"):
        return Scope(event(words), event(words) if words.accept("until") else None)
    words.expect("globally")
    return Scope()


def _read_while(words: Words) -> str:
    words.expect(*v.WHILE)
    if words.sees(*v.AVOIDING, *v.STAYING, *v.REACHING):
        raise words.error("Put the task first, as in `reach goal while avoiding lava`.")
    return trigger(words)


def _trails(words: Words, openers: tuple[str, ...], read: Callable[[Words], object]) -> bool:
    """Whether a phrase comes next that ends this clause. On a new line it may open the next."""
    if not words.sees(*openers) or words.sees(*v.THEN):
        return False
    if not words.starts_line():
        return True
    first = words.at
    with words.looking_ahead():
        read(words)
        if words.finished or words.sees(".|and|but", ", and|but"):
            return True
        if not words.starts_line():
            return False
    raise words.error(
        "This line may end the sentence above or open the one below. Put a full stop after it "
        "for the one above, or a comma for the one below.",
        first,
    )
