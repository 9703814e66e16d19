"""Reading a task as a chain of legs. `then` adds one, and `but first` puts one in front."""

from dataclasses import dataclass

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    accept_order,
    accept_then_for_ever,
    accept_verb,
    accept_with_object,
    sees_command,
)
from rewardspec.languages.english.conditions import Listed, event, listed
from rewardspec.languages.english.counts import Count
from rewardspec.languages.english.hazards import Hazards
from rewardspec.languages.english.itinerary import Itinerary, Leg
from rewardspec.languages.english.legs import LegReader, read_places
from rewardspec.languages.english.names import refuse_command, sees_sure_name
from rewardspec.languages.english.remarks import ends_leg
from rewardspec.languages.english.tasks import Stage, Task
from rewardspec.languages.english.verbs import REACHING, THROUGH, Role
from rewardspec.languages.english.words import Words

_PREPOSITIONS = {
    **dict.fromkeys(v.ONTO, Role.ARRIVE),
    **dict.fromkeys((THROUGH, "by way of"), Role.PASS),
    "from": Role.START,
}


@dataclass(frozen=True)
class Opening:
    """The role of a task's first verb, and whichever other parts stood before or with it.

    Attributes:
        prior: The goal of `after you reach A, ...`, which comes first.
        destination: The goal of `to get to A, ...`, which comes last.
        is_any_time: Whether `eventually` stood before the verb.
    """

    role: Role
    places: Listed | None = None
    count: Count | None = None
    hazards: tuple[Hazards, ...] = ()
    prior: Listed | None = None
    destination: Listed | None = None
    is_any_time: bool = False


def read_task(words: Words, opening: Opening, *, triggered: bool, is_duty: bool) -> Task:
    itinerary = Itinerary(words, Task(triggered, is_any_time=opening.is_any_time), is_duty)
    places = opening.places or read_places(words, opening.role, repeats_verb=True)
    itinerary.legs += _legs_to(opening.prior)
    reader = LegReader(itinerary, len(itinerary.legs), opening.role)
    leg = first_leg = reader.read(places, opening.count)
    while following := _earlier_leg(itinerary, leg) or _later_leg(itinerary, leg):
        leg = following
    if itinerary.legs[-1].role is Role.START:
        raise words.lost()
    itinerary.legs += _legs_to(opening.destination)
    later = {f"!{goal}" for goal in itinerary.goals}
    for hazards in opening.hazards:
        is_first = hazards.on_the_way or not later.isdisjoint(hazards.holds)
        (first_leg if is_first else itinerary.legs[-1]).hazards.append(hazards)
    return itinerary.settled()


def _legs_to(place: Listed | None) -> list[Leg]:
    return [Leg(Role.ARRIVE, [Stage(place.items, place.texts[-1])])] if place else []


def _earlier_leg(itinerary: Itinerary, leg: Leg) -> Leg | None:
    """`but first go to A`, `before that go to A`, or `but go to A first`."""
    words, is_alone = itinerary.words, len(itinerary.legs) == 1

    def announced() -> Role | None:
        links = (*v.BEFORE_THAT, *(v.BUT_FIRST if is_alone else ()))
        return accept_order(words) if words.accept(*links) else None

    def afterthought() -> Role | None:
        role = accept_order(words) if is_alone and words.accept(",? but|and") else None
        return role if role and _sees_after_places(words, v.EARLIER) else None

    if not (role := words.attempt(announced) or words.attempt(afterthought)):
        return None
    earlier = LegReader(itinerary, itinerary.legs.index(leg), role).read(read_places(words, role))
    words.accept_trailing(*v.EARLIER)
    return earlier


def _later_leg(itinerary: Itinerary, leg: Leg) -> Leg | None:
    words, task, first = itinerary.words, itinerary.task, itinerary.words.at
    if leg is not itinerary.legs[-1] or words.peek(lambda: accept_then_for_ever(words)):
        return None
    resumed = not task.triggered and bool(words.accept(".") or words.starts_line())
    words.accept(",")
    words.accept("and")
    if task.triggered and words.peek(lambda: words.accept(*v.LATER) and words.ends_sentence()):
        words.at = first
        return None
    link_at, is_in_turn = words.at, words.sees(*v.ONLY_THEN)
    if words.tries(lambda: _leaves(words, leg)):
        left = leg.stages[-1]
        leg.stages.append(Stage([f"!{left.goals[0]}"], left.text))
        if not (role := accept_order(words)):
            words.accept(*v.COME_BACK)
            words.accept(*v.AGAIN)
            leg.stages.append(Stage(left.goals, left.text))
            return leg
    elif words.tries(lambda: _comes_later(words)):
        role = None
    elif not (role := words.attempt(lambda: _linking_verb(itinerary, leg, resumed))):
        if not words.accept(*v.THEN, *v.ONLY_THEN):
            words.at = first
            return None
        role = _verb_after_then(words, leg)
    task.has_stop |= words.tokens[first].type == "STOP"
    if resumed and task.resumed_at is None:
        task.resumed_at = link_at
    places = read_places(words, role) if role else listed(words, may_be_verb=True)
    role = role or (Role.PASS if leg.role is Role.PASS else Role.ARRIVE)
    later = LegReader(itinerary, len(itinerary.legs), role).read(places)
    itinerary.in_turn += later.stages[:1] if is_in_turn else []
    if not (later.hazards or words.starts_line()):
        words.tries(lambda: words.accept(*v.LATER) and ends_leg(words))
    return later


def _leaves(words: Words, leg: Leg) -> bool:
    """`leave it, and then`, before a verb. As `then leave`, it is a name."""
    goals = leg.stages[-1].goals
    has_then = words.accept("then")
    if len(goals) > 1 or words.at in words.declared.mentions or not words.accept("leave"):
        return False
    is_named = words.accept("it") or words.tries(lambda: listed(words, ands=False).items == goals)
    words.accept(",? and? then", ",? and", ",")
    goes_on = words.peek(lambda: accept_order(words) or words.accept(*v.COME_BACK))
    return bool(is_named or not has_then or words.declared) and goes_on


def _comes_later(words: Words) -> bool:
    """Before a name with no verb: `next b`, `and later b`."""
    if words.accept(*v.THEN_VERB):
        words.accept(",")
        return sees_sure_name(words) and not words.starts_line()
    return False


def _linking_verb(itinerary: Itinerary, leg: Leg, resumed: bool) -> Role | None:
    """Step over a verb, if it or the words round it say that its goal comes next."""
    words = itinerary.words
    is_joined = words.word(-1) in ("and", ",") or resumed
    if words.accept(*v.THEN_VERB) or words.tries(lambda: _recalls(words, leg, is_joined)):
        words.accept(",? then?")
        return accept_order(words)
    if words.tries(lambda: _sets_out_from(words, leg)):
        words.accept(",")
        return accept_order(words) or _PREPOSITIONS.get(accept_with_object(words, v.ONTO))
    if words.sees(*v.END_BY):
        return _by_doing(words)
    is_last = words.word() == "eventually" and words.word(-1) == "and" and words.word(-2) != ","
    is_last &= not (itinerary.task.is_any_time and len(itinerary.legs) == 1)
    role = accept_order(words)
    is_onward = leg.is_under_way and role is Role.ARRIVE and not (resumed or leg.ends_in_via)
    if role is Role.GO_ON or leg.role is Role.START or is_last or is_onward:
        return role
    if role and not resumed and words.peek(lambda: listed(words) and _recalls_any(words, leg)):
        return role
    return role if role and _sees_after_places(words, v.LATER) else None


def _sets_out_from(words: Words, leg: Leg) -> bool:
    """`from A`, of the goal just before."""
    place = listed(words, commas=False, ands=False) if words.accept("from") else None
    return place is not None and place.items == leg.stages[-1].goals


def _recalls(words: Words, leg: Leg, is_joined: bool) -> bool:
    """`once you have reached A`, of the goal just before. `, after A` opens a scope instead."""
    link = words.word()
    if not words.accept(*v.AFTER, "when"):
        return False
    cause = event(words)
    is_link = cause.is_own or link == "once" or (link == "after" and not is_joined)
    return is_link and cause.places.items == leg.stages[-1].goals


def _recalls_any(words: Words, leg: Leg) -> bool:
    """The end of `go to c after visiting a and b`, where `b` is the goal just before."""
    words.accept("at least once")
    if words.starts_line() or not words.accept(*v.AFTER):
        return False
    return set(leg.stages[-1].goals) <= set(event(words, several=True, commas=True).places.items)


def _sees_after_places(words: Words, phrases: tuple[str, ...]) -> bool:
    return words.peek(lambda: listed(words) and words.accept_trailing(*phrases) and ends_leg(words))


def _by_doing(words: Words) -> Role | None:
    """`visiting` in `followed by visiting b`, or in `then finish by visiting b`."""

    def gerund() -> Role | None:
        words.accept(*v.END_BY)
        return accept_verb(words, REACHING)

    return words.attempt(gerund)


def _verb_after_then(words: Words, leg: Leg) -> Role | None:
    words.accept(",")
    words.accept(*v.SHOULD_YOU)
    words.tries(lambda: words.accept(*v.THEN_VERB, "after that") and sees_command(words))
    words.tries(lambda: words.accept("eventually|finally") and sees_sure_name(words))
    role = accept_order(words) or _by_doing(words)
    if role := role or _PREPOSITIONS.get(accept_with_object(words, tuple(_PREPOSITIONS))):
        return role
    refuse_command(words)
    if sees_command(words):
        raise words.error(
            "After 'then' comes a goal to reach. For a rule that starts there, add a sentence "
            f"such as `after {leg.stages[-1].text}, avoid lava`."
        )
    if leg.ends_in_via:
        raise words.error(
            "This may be one more place on the way, or the next goal. Write `via a and b in that "
            "order` for the first, or repeat the verb for the second."
        )
    return None
