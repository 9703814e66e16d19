"""Commands that ask for visits or limit them, and goals that never end."""

from collections.abc import Sequence
from dataclasses import replace

from rewardspec.budget import check_limit
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    Mood,
    accept_order,
    accept_patrol,
    accept_settle,
    accept_verb,
    accept_with_object,
    read_mood,
    sees_command,
)
from rewardspec.languages.english.clause import Clause, Pattern
from rewardspec.languages.english.conditions import (
    Event,
    Listed,
    avoided,
    condition,
    event,
    joined,
    listed,
    more_pairs,
)
from rewardspec.languages.english.counts import Count, read_count
from rewardspec.languages.english.hazards import read_forbidden, read_hazards
from rewardspec.languages.english.names import sees_sure_name
from rewardspec.languages.english.patterns import Stretch
from rewardspec.languages.english.routes import Opening, read_task
from rewardspec.languages.english.scopes import note_optional, read_scope, trails
from rewardspec.languages.english.tasks import Task
from rewardspec.languages.english.verbs import REACHED, REACHING, Role
from rewardspec.languages.english.words import Words

_OPENS = (*v.ONLY_AFTER, *v.ONLY_IF, *v.AFTER, "if|when")


def read_goal(words: Words, clause: Clause) -> Pattern | None:
    """A command that begins with a verb such as `reach`, or with `eventually`."""
    if words.peek(lambda: accept_with_object(words, v.AVOID)):
        return None  # as in `visit neither a nor b`
    if clause.mood is Mood.MUST and (role := words.attempt(lambda: _accept_done(words))):
        return task(words, clause, Opening(role))
    first, adverb = words.at, words.accept("eventually", "always", "only", "immediately")
    if not (role := accept_verb(words)):
        if adverb == "eventually" and clause.mood is not Mood.MAY:
            clause.goals = [condition(words, may_be_verb=True)]
            return lambda stretch: stretch.eventually(clause.goals[0])
        words.at = first
        return None
    if clause.mood is Mood.MAY or adverb == "only":
        return permission(words, clause, listed(words))
    if adverb == "immediately" and clause.is_rule:
        clause.is_command = True
        return _at_once(words, clause, condition(words), first)
    if clause.cause and clause.cause.is_own and clause.is_rule and _is_hurried(words, first):
        return _at_once(words, clause, condition(words), first)
    if adverb == "immediately" or (clause.is_rule and _is_hurried(words, first)):
        problem = "Say how soon: end with 'next' after a trigger, or with 'within N steps'."
        raise words.error(problem, first, words.at)
    if places := words.attempt(lambda: _limited(words)):
        return counted(words, clause, *places)
    clause.mood = Mood.MUST if adverb == "always" else clause.mood
    pattern = task(words, clause, Opening(role, is_any_time=adverb == "eventually"))
    if (
        adverb == "always"
        and clause.task
        and not (clause.lead or clause.tail or words.sees(*v.AFTER))
    ):
        _refuse_always(words, clause.task, first)
    return pattern


def _is_hurried(words: Words, first: int) -> bool:
    """Whether the verb just read is one such as `go straight to`."""
    return any(words.word(back) in v.HURRY for back in range(first - words.at, 0))


def _accept_done(words: Words) -> Role | None:
    """The end of `make sure you have visited`."""
    words.accept(*v.AGENT)
    if not words.accept("have|has"):
        return None
    return Role.ARRIVE if accept_with_object(words, v.BEEN[:1]) else accept_verb(words, REACHED)


def _limited(words: Words) -> tuple[Listed, Count] | None:
    places, count = listed(words), read_count(words)
    return (places, count) if count and not count.least else None


def _refuse_always(words: Words, task: Task, at: int) -> None:
    """`always go through a to b` says which way. Of one place, it could mean much more."""
    if len(task.stages) == 1:
        readings = {
            f"keep visiting {task.stages[0].text}": "to come again and again",
            f"stay in {task.stages[0].text}": "for every step",
        }
        raise words.ambiguous("This 'always' has two readings.", readings, at)


def read_fronted(words: Words, clause: Clause) -> Pattern | None:
    """A task with a part in front: `from a, ...`, `in any order, ...`, `while avoiding a, ...`."""
    if accept_with_object(words, v.GOAL_IS):
        return task(words, clause, Opening(Role.ARRIVE))
    if words.tries(lambda: _accept_first(words)):
        return task(words, clause, Opening(Role.ARRIVE))
    if not words.sees(*v.COURTESY) and accept_with_object(words, (*v.FROM, *v.SET_OUT)):
        return task(words, clause, Opening(Role.START))
    if role := words.attempt(
        lambda: accept_verb(words, REACHING) if words.accept(*v.START_BY) else None
    ):
        return task(words, clause, Opening(role))
    if words.tries(lambda: _accept_passing(words)):
        return task(words, clause, Opening(Role.PASS))
    if words.tries(lambda: _accept_heading(words)):
        return _on_the_way_to(words, clause)
    if clause.is_rule and accept_with_object(words, v.NEXT_PLACE):
        goal, clause.is_command = condition(words), True
        return lambda _: f"X {goal}"

    def is_ordered() -> object:
        return words.accept(*v.ORDERS) and (words.accept(",") or sees_command(words))

    order = words.accept(*v.ORDERS) if words.peek(is_ordered) else ""
    ban = (
        read_hazards(words)
        if words.sees("while|whilst|without", "not going|passing|entering", *v.AVOIDING)
        else None
    )
    if not (order or ban):
        return None
    words.accept(",")
    if not (role := accept_order(words)):
        raise words.lost()
    places = listed(words)._replace(order=order) if order else None
    return task(words, clause, Opening(role, places, hazards=(ban,) if ban else ()))


def _accept_first(words: Words) -> bool:
    """The start of `first a, then b`, which has no verb."""
    is_first = words.accept("first") and sees_sure_name(words) and not words.starts_line()
    return bool(is_first) and words.peek(lambda: listed(words) and words.accept(",? and? then"))


def _accept_passing(words: Words) -> object:
    """`via` or `by going through`, where a command follows the place."""
    words.accept("by")
    if not (accept_with_object(words, v.VIA) or accept_verb(words, REACHING) is Role.PASS):
        return False
    with words.looking_ahead():
        listed(words)
        words.accept(",")
        return accept_order(words) is Role.ARRIVE


def _accept_heading(words: Words) -> object:
    if accept_with_object(words, (*v.ON_THE_WAY_TO, *v.GOING_TO)):
        return True
    if words.accept(*v.SO_AS_TO):
        return accept_verb(words) is Role.ARRIVE
    return words.accept("while|whilst") and accept_verb(words, REACHING) is Role.ARRIVE


def sees_heading(words: Words) -> object:
    """Whether `when going to b` opens a route, as before `avoid a`, and is no trigger."""
    if not (accept_with_object(words, v.GOING_TO) and listed(words, commas=False, ands=False)):
        return False
    words.accept(",")
    is_ban = words.attempt(lambda: read_forbidden(words, words.at)) and words.ends_sentence()
    return is_ban or accept_order(words) is Role.PASS


def _on_the_way_to(words: Words, clause: Clause) -> Pattern:
    """The rest of `to get to b, go through a`, or of `on your way to b, avoid a`."""
    on_the_way, first = words.word(-2) == "way", words.at
    destination = listed(words, commas=False, ands=False)
    words.accept(",")
    if ban := words.attempt(lambda: read_forbidden(words, first)):
        hazards = (replace(ban, on_the_way=on_the_way or ban.on_the_way),)
        return task(words, clause, Opening(Role.ARRIVE, destination, hazards=hazards))
    words.accept("always")
    at, is_duty = words.at, words.peek(lambda: read_mood(words) is Mood.MUST)
    if not (role := accept_order(words)):
        raise words.lost()
    if is_duty and role is not Role.PASS:
        goal, rest = destination.texts[0], event(words).text
        readings = {
            f"reach {rest}, then {goal}": "to ask for both",
            f"{rest} precedes {goal}": "for a condition only",
        }
        raise words.ambiguous(f"This may or may not ask for {goal}.", readings, at)
    return task(words, clause, Opening(role, destination=destination))


def task(words: Words, clause: Clause, opening: Opening) -> Pattern:
    triggered = bool(clause.cause)
    opening = replace(opening, prior=clause.prior)
    found = read_task(
        words,
        opening,
        triggered=triggered,
        is_duty=clause.mood is Mood.MUST,
        has_lead=bool(clause.lead),
    )
    clause.task, clause.goals, clause.gates = found, found.goals, list(found.gates)
    clause.is_command, goal, at = True, found.goals[0], words.at
    if clause.is_rule and found.is_plain and not words.starts_line():
        if words.accept(*v.NEXT_STEP) or words.tries(
            lambda: words.accept(*v.RIGHT_AFTER) and words.ends_sentence()
        ):
            return lambda _: f"X {goal}"
        if not words.sees(*v.RIGHT_AFTER) and words.accept("immediately"):
            return _at_once(words, clause, goal, at)
    if triggered:
        words.tries(lambda: words.accept_trailing(*v.FROM_THEN_ON) and words.ends_sentence())
    ends = [_end_of(words, clause, found)] if trails(words, v.BEFORE, read_scope) else []

    def pattern(stretch: Stretch) -> str:
        formula = found.formula([*ends, stretch.end] if stretch.end else ends, words.lifted)
        return f"({formula})" if triggered else formula

    return pattern


def _at_once(words: Words, clause: Clause, goal: str, at: int) -> Pattern:
    if clause.cause and clause.cause.is_own:  # From there, the soonest is the next step.
        words.accept_trailing(*v.NEXT_STEP)
        return lambda _: f"X {goal}"
    if clause.cause and clause.cause.is_arrival:
        place = clause.cause.text
        readings = {
            f"whenever {place}, reach {goal} next": "for the step after",
            f"whenever {place}, reach {goal} immediately": "for the same step",
        }
        cause = f"'immediately' means on the same step, while still at {place}."
        words.note(cause, readings, at, at + 1)
    return lambda _: goal


def _end_of(words: Words, clause: Clause, task: Task) -> str:
    """`before B`, after a task."""
    first = words.at
    words.expect(*v.BEFORE)
    end = event(words)
    clause.tail, clause.tail_is_scope, clause.awaited = words.text(first), True, end.formula
    if len(task.stages) > 1:
        raise words.error(
            "This may cover the last goal or the whole task. For the whole task, write "
            f"`{clause.tail}, reach a, then b`; for the last goal, add a sentence such as "
            f"`after {task.stages[-2].text}, reach {task.stages[-1].text} {clause.tail}`.",
            first,
        )
    if not (words.accept(*v.IF_EVER) or clause.cause):
        note_optional(
            words, end, first, words.at, words.text(clause.body, first), expects=True, is_task=True
        )
        words.surprises[-1].is_urgent |= task.is_trip
    task.invariants += _meanwhile(words)
    return end.formula


def _meanwhile(words: Words) -> list[str]:
    """What to avoid or to stay in, where there are no legs for it to belong to."""
    holds = []
    while hazards := read_hazards(words):
        if hazards.on_the_way or hazards.again:
            problem = "Give this a sentence of its own, as in `avoid lava until door`."
            raise words.error(problem, hazards.at)
        holds += hazards.holds
    return holds


def counted(words: Words, clause: Clause, places: Listed, count: Count) -> Pattern:
    """Visits that are asked for, or limited, or both."""
    most, clause.is_command = count.most, True
    if count.least and clause.mood is Mood.MAY:
        remedy = "Write `must` for that, or `at most` for a limit."
        words.note("this asks for the visits, and does not only permit them.", remedy, count.at)
    if count.least:
        return task(words, clause, Opening(Role.ARRIVE, places, count))
    if most is None or most < 0:
        problem = "This count is no limit. Write 'at most', 'at least' or 'exactly' N times."
        raise words.error(problem, count.at)
    if not (words.accept_trailing("each") or places.is_each) and len(places.items) > 1:
        problem = "This may count each place, or all together. Add 'each', or write 'or'."
        raise words.error(problem, count.at)
    check_limit("max_depth", 2 * most)
    return lambda stretch: joined([stretch.at_most(most, item) for item in places.items], "&")


def permission(words: Words, clause: Clause, places: Listed) -> Pattern:
    """`you may visit a` or `only visit a`, which ask for something with a count or an `after`."""
    end = words.at

    def opener() -> Event | None:
        link = words.accept(*_OPENS)
        if not link or words.ends_sentence():
            return None
        cause = event(words, gap=v.ONLY_AFTER)
        return cause if cause.role or link in (*v.ONLY_AFTER, *v.AFTER) else None

    if not clause.lead and (cause := words.attempt(opener)):
        return permitted(words, clause, places, cause, more_pairs(words, v.ONLY_AFTER))
    words.tries(lambda: words.accept(",? but") and words.peek(lambda: read_count(words)))
    if count := read_count(words):
        count = count.permitted() if clause.mood is Mood.MAY else count.only()
        return counted(words, clause, places, count)
    raise words.error(
        "This permits something, and asks for nothing. Say when, as in `you may visit door only "
        "after key`, or how often, as in `you may visit door at most twice`.",
        clause.body,
        end,
    )


def permitted(
    words: Words, clause: Clause, places: Listed, cause: Event, more: Sequence[tuple[str, str]] = ()
) -> Pattern:
    """No visit before the event; and after it, no ban of the text on these places holds.

    `more` has other places, each with its own event.
    """
    clause.is_command = True
    clause.gates = [(place, cause.formula) for place in places.operands] + list(more)
    words.lifted |= dict(clause.gates)
    command = f"avoid {' and '.join(places.texts)} until {cause.text}"
    readings = {
        f"reach {cause.text}. {command}": "to ask for it",
        f"{command}, if ever": "if it need not happen",
    }
    problem = f"{cause.text} is never required: a permission does not ask for it."
    words.note(problem, readings, clause.first).only_without_goals = True
    gates = [(joined(places.operands, "|"), cause.formula), *more]
    return lambda stretch: joined([stretch.unless(f"!{a}", b) for a, b in gates], "&")


def read_for_ever(words: Words, clause: Clause) -> Pattern | None:
    """`keep visiting` and `eventually stay in`, with what to avoid meanwhile."""
    first = words.at
    is_onward = words.mentioned and words.sees(*v.KEEP_GOING)
    if accept_patrol(words):
        places = listed(words)
        is_one = words.accept_after_comma(*v.AT_ONCE)
        if is_onward and len(places.items) == 1:
            goal = places.texts[0]
            readings = {f"then reach {goal}": "for once", f"keep visiting {goal}": "for that"}
            words.note(f"this asks for {goal} again and again, for ever.", readings, first)
        words.accept_after_comma(*v.ANY_ORDER)
        parts = [f"G F {place}" for place in ([places.together] if is_one else places.items)]
    elif (phrase := accept_settle(words)) in v.SETTLE_AWAY:
        parts = [f"F G !{joined(avoided(words), '|')}"]
    elif phrase:
        parts = [f"F G {listed(words).together}"]
    else:
        return None
    words.accept("forever", "for ever|good")
    meanwhile = _meanwhile(words)
    words.never_ends = clause.is_command = True

    def pattern(stretch: Stretch) -> str:
        if stretch.end:
            problem = "This goal never ends, so it takes no 'before', 'between' or 'until'."
            raise words.error(problem, first)
        return joined([*parts, *map(stretch.always, meanwhile)], "&")

    return pattern
