"""What may be said of a leg after its places: `without passing pond`, `only after key`."""

from dataclasses import replace

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    accept_order,
    accept_then_for_ever,
)
from rewardspec.languages.english.conditions import event, listed, more_pairs
from rewardspec.languages.english.hazards import Hazards, read_ban, read_forbidden, read_hazards
from rewardspec.languages.english.itinerary import Itinerary, Leg
from rewardspec.languages.english.scopes import note_asked
from rewardspec.languages.english.stages import read_deadline, read_stages
from rewardspec.languages.english.tasks import Stage
from rewardspec.languages.english.words import Words


def read_remark(itinerary: Itinerary, leg: Leg) -> bool:
    """Read one more phrase about the leg."""
    words, first = itinerary.words, itinerary.words.at
    if words.sees(",? and? then"):  # Spares a long route a look at all its stages on each leg.
        return False
    stages = itinerary.stages
    if (
        read_deadline(itinerary, leg)
        or words.attempt(lambda: _once_each(itinerary))
        or _gate(itinerary, leg)
        or _after(itinerary, leg)
    ):
        return True
    if len(stages) > 1 and (
        order := words.accept_after_comma(*v.IN_ORDER, *v.STRICT_ORDER, *v.IN_TURN)
    ):
        itinerary.in_turn += [] if order in v.IN_ORDER else stages[1:]
    elif hazards := read_hazards(words) or words.attempt(
        lambda: _ban(itinerary) or _before_next(words)
    ):
        _guard(itinerary, leg, hazards)
    elif any(stages[-1].goals[0] in each.goals for each in stages[:-1]) and words.accept_trailing(
        *v.AGAIN
    ):
        if stages[-2].goals == stages[-1].goals:  # Standing still is not coming again.
            leg.stages.insert(-1, Stage([f"!{stages[-1].goals[0]}"], stages[-1].text))
    elif not words.starts_line() and words.tries(lambda: _and_stop(itinerary)):
        remedy = "Leave it out. To end the episode there, set ends=True."
        words.note("'stop' adds nothing to the task.", remedy, first)
    elif not words.starts_line():
        via = v.AFTER_VIA if leg.ends_in_via else ()
        haste = () if itinerary.task.triggered or words.sees(*v.RIGHT_AFTER) else v.HASTE
        phrase = words.accept(*v.SOME_TIME, *v.ASIDES, *via, *haste)
        itinerary.task.is_any_time |= phrase in v.SOME_TIME
    return words.at > first


def _guard(itinerary: Itinerary, leg: Leg, hazards: Hazards) -> None:
    """Add hazards. In `a, then b without visiting b before a`, they are a gate instead."""
    words, goals = itinerary.words, itinerary.goals
    places = [hold.removeprefix("!") for hold in hazards.holds]
    if len(goals) > 1 and set(places) <= set(goals) and words.accept(*v.BEFORE):
        opener = event(words, gap=v.BEFORE).formula
        itinerary.task.gates += [(place, opener) for place in places] + more_pairs(
            words, v.BEFORE, is_ban=True
        )
    elif words.tries(
        lambda: words.accept(*v.UNTIL) and event(words).places.items == leg.stages[-1].goals
    ):
        leg.hazards.append(replace(hazards, on_the_way=True))
    else:
        leg.hazards.append(hazards)


def _and_stop(itinerary: Itinerary) -> bool:
    is_last = itinerary.words.accept(*v.AND_STOP) and itinerary.words.ends_sentence()
    return bool(is_last) and not itinerary.task.triggered


def _ban(itinerary: Itinerary) -> Hazards | None:
    """`but avoid A` belongs to a leg if it says so, or if only there it makes sense."""
    words = itinerary.words
    if not (ban := read_ban(words)):
        first = words.at  # In a sentence of its own, `avoid a until then` still speaks of the goal.
        words.accept(".")
        is_alone = len(itinerary.stages) == 1 and not itinerary.task.triggered
        ban = read_forbidden(words, first) if is_alone else None
        return ban if ban and ban.on_the_way else None
    goes_on = words.sees(*v.NEXT_LEG)
    goes_on &= not words.peek(lambda: accept_then_for_ever(words))
    is_goal = set(ban.holds) <= {f"!{goal}" for goal in itinerary.goals}
    is_leg = ban.on_the_way or goes_on
    return ban if is_leg or (is_goal and itinerary.has_hazards_midway) else None


def _before_next(words: Words) -> Hazards | None:
    """`before B, then go to B`."""
    first = words.at
    places = event(words).places.operands if words.accept(*v.BEFORE) else []
    with words.looking_ahead():
        if not (places and words.accept(",? and? then")):
            return None
        accept_order(words)
        is_next = set(listed(words).items) <= set(places)
    return Hazards([f"!{place}" for place in places], first, on_the_way=True) if is_next else None


def _gate(itinerary: Itinerary, leg: Leg) -> bool:
    """`only after A`: the goal may not be visited until then."""
    words, first = itinerary.words, itinerary.words.at
    if pairs := more_pairs(words, v.ONLY_AFTER):
        itinerary.task.gates += pairs
        return True
    phrase = "" if words.starts_line() else words.accept(*v.ONLY_AFTER, *v.ONLY_IF)
    if not phrase or words.sees(*v.THEN, "that") or words.ends_sentence():
        words.at = first
        return False
    cause = event(words, several=True, commas=True, gap=v.ONLY_AFTER)
    if phrase in v.ONLY_IF and not cause.role:
        problem = "This may mean on the same step, or at some step before. Write 'only after'."
        raise words.error(problem, first)
    stages, goal = read_stages(itinerary, leg, cause.places, is_each=True), leg.stages[-1]
    words.tries(lambda: not words.starts_line() and words.accept("first") and ends_leg(words))
    if len(stages) > 1 and len(itinerary.legs) > 1:
        raise words.error("Name these goals in their order, with 'then'.", first)
    if len(stages) > 1:
        itinerary.in_turn.append(goal)
        leg.stages[:0] = stages
    else:
        itinerary.task.gates += [(a, b) for a in goal.goals for b in stages[0].goals]
    return True


def _after(itinerary: Itinerary, leg: Leg) -> bool:
    """`after visiting A`, which asks for that visit too."""
    words = itinerary.words
    earlier = {goal for stage in itinerary.stages[:-1] for goal in stage.goals}

    def prior() -> list[Stage] | None:
        if words.starts_line() or not words.accept(*v.AFTER):
            return None
        cause = event(words, several=True, commas=True)
        stages = read_stages(itinerary, leg, cause.places, is_each=True)
        is_alone = len(itinerary.legs) == 1 and not itinerary.task.triggered
        is_asked = (cause.role or itinerary.is_free) and is_alone and not itinerary.is_duty
        is_known = set(cause.places.items) <= earlier
        is_own = cause.places.items == leg.stages[-1].goals
        opens_clause = not is_known and words.peek(lambda: _lacks_a_lead(words))
        is_scope = words.sees(*v.UNTIL) or (opens_clause and not words.starts_line())
        return stages if (is_asked or is_known) and not (is_own or is_scope) else None

    first, stages = words.at, words.attempt(prior) or []
    if new := [stage for stage in stages if not set(stage.goals) <= earlier]:
        note_asked(words, new[-1].text, f"reach {leg.stages[-1].text}", first, words.at)
        leg.stages[:0] = new
    return bool(stages)


def _once_each(itinerary: Itinerary) -> bool:
    words, first = itinerary.words, itinerary.words.at
    apiece = () if itinerary.legs[-1].takes_count else v.ONCE_APIECE
    if len(itinerary.goals) < 2 or not words.accept(*v.ONCE_EACH, *apiece) or words.sees(*v.THEN):
        return False
    itinerary.forbid_returns(itinerary.goals, itinerary.stages[-1], first)
    readings = {
        "visit A at most once": "for the whole episode",
        "reach A, then B without visiting A again": "to end at the last goal",
    }
    cause = f"'{words.text(first)}' ends at the last goal: after it, any may be visited again."
    words.note(cause, readings, first)
    return True


def ends_leg(words: Words) -> bool:
    return words.ends_sentence() or words.sees(",|and|but|then")


def _lacks_a_lead(words: Words) -> bool:
    """Whether a command follows with no `after` of its own, so that it may own the last one."""
    if not (accept_order(words) and listed(words)):
        return False
    words.accept("at least once")
    return not words.sees(*v.AFTER)
