"""Reading a task as a chain of legs. `then` adds one, and `but first` puts one in front."""

from dataclasses import dataclass, replace

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    Mood,
    accept_order,
    accept_then_for_ever,
    accept_verb,
    accept_with_object,
    is_of_motion,
    read_mood,
    sees_command,
)
from rewardspec.languages.english.conditions import Listed, accept_act, event, listed
from rewardspec.languages.english.counts import Count
from rewardspec.languages.english.hazards import Hazards, read_forbidden, read_hazards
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


def read_task(
    words: Words, opening: Opening, *, triggered: bool, is_duty: bool, has_lead: bool
) -> Task:
    is_trip = is_of_motion(words, opening.role, words.at)
    task = Task(triggered, is_any_time=opening.is_any_time, is_trip=is_trip)
    itinerary = Itinerary(words, task, is_duty, is_trip and not has_lead)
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
        role = accept_order(words) if is_alone and words.accept(",? but|and", ".") else None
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
    if words.tries(lambda: _then_free(itinerary)):
        return None
    hazards = words.attempt(lambda: _hazards_in_front(words))
    if hazards:
        role = accept_order(words) or accept_act(words)
    elif words.tries(lambda: _leaves(words, leg)):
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
    is_return = bool(role) and not v.RETURNS.isdisjoint(words.text(link_at).lower().split())
    places = read_places(words, role) if role else listed(words, may_be_verb=True)
    if is_return and places and places.items == leg.stages[-1].goals == places.items[:1]:
        leg.stages.append(Stage([f"!{places.items[0]}"], places.texts[0]))  # One must leave first.
    if not (role or words.starts_line()):
        words.tries(lambda: words.accept(*v.MUST) and words.accept(*v.BE_REACHED))
    role = role or (Role.PASS if leg.role is Role.PASS else Role.ARRIVE)
    later = LegReader(itinerary, len(itinerary.legs), role).read(places)
    later.hazards += [hazards] if hazards else []
    itinerary.in_turn += later.stages[:1] if is_in_turn else []
    if not (later.hazards or words.starts_line()):
        words.tries(lambda: words.accept(*v.LATER) and ends_leg(words))
    return later


def _then_free(itinerary: Itinerary) -> bool:
    """`then you may enter B`, which bars `B` until the goal, and ends any ban on it there."""
    words, first, goals = itinerary.words, itinerary.words.at, itinerary.goals
    if len(goals) > 1 or itinerary.task.triggered or not words.accept(*v.THEN, *v.THEN_VERB):
        return False
    words.accept(",")
    if read_mood(words) is not Mood.MAY or not accept_verb(words):
        return False
    known, places = set(words.mentioned), listed(words)
    if not words.ends_sentence() or goals[0] in places.operands:
        return False
    itinerary.task.gates += [(place, goals[0]) for place in places.operands]
    words.lifted |= dict.fromkeys(places.operands, goals[0])
    if not known.issuperset(places.operands):
        goal, place = itinerary.stages[0].text, words.text(places.at)
        readings = {
            f"reach {goal}, then {place}": "to ask for it",
            f"avoid {place} until you reach {goal}": "to permit it",
        }
        words.note(f"{place} is barred until {goal}, and never required.", readings, first)
    return True


def _hazards_in_front(words: Words) -> Hazards | None:
    """`then, while avoiding C,` before a verb; or `then avoid C until` before `you reach`."""
    first = words.at
    if not words.accept(*v.THEN):
        return None
    if hazards := read_hazards(words):
        words.accept(",")
        return hazards if words.peek(lambda: accept_order(words)) else None
    words.accept(",")
    hazards = read_forbidden(words, first)
    if hazards and words.accept(*v.UNTIL) and words.peek(lambda: event(words).is_own):
        return replace(hazards, on_the_way=True)
    return None


def _leaves(words: Words, leg: Leg) -> bool:
    """`leave it, and then`, before a verb. As `then leave`, it is a name."""
    goals = leg.stages[-1].goals
    has_then = words.accept("then")
    if len(goals) > 1 or words.at in words.declared.mentions or not words.accept("leave|exit"):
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
    words, first = itinerary.words, itinerary.words.at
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
    if role and _sees_after_places(words, v.LATER):
        return role
    return role if role and not resumed and _goes_on(itinerary, role, first) else None


def _goes_on(itinerary: Itinerary, role: Role, first: int) -> bool:
    """In `go to a and go to b`, only the order of the words says which comes first."""
    words, task, last = itinerary.words, itinerary.task, itinerary.stages[-1].text
    if (
        not (itinerary.is_free and is_of_motion(words, role, words.at))
        or task.gates
        or task.is_any_time
    ):
        return False
    if not {"also", "eventually", "sure", *v.VISIT}.isdisjoint(words.text(first).lower().split()):
        return False
    with words.looking_ahead():
        places = listed(words)
        is_plain = words.ends_sentence() or words.sees(",? and|then", *v.VIA)
        words.accept(",")
        is_plain = is_plain or sees_command(words) or bool(read_hazards(words))
    if not is_plain or set(places.items) <= set(itinerary.goals):
        return False
    goal = " and ".join(places.texts)
    readings = {
        f"reach {last}, then {goal}": "for that",
        f"reach {last} and {goal} in any order": "for either first",
    }
    words.note(f"{goal} is to come after {last}, since it is named later.", readings, first)
    return True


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
    if words.accept(*v.SHOULD_YOU) and words.word(-2) in ("can", "may"):
        readings = {"only then reach B": "for that", "you may visit B only after A": "to permit it"}
        words.note("this asks for its goal, and does not only permit it.", readings, words.at - 2)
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
