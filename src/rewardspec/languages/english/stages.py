"""From a list of goals to stages: in which order, how often and how soon."""

from rewardspec.budget import check_limit
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    is_of_motion,
)
from rewardspec.languages.english.conditions import Listed, event
from rewardspec.languages.english.counts import Count, read_count
from rewardspec.languages.english.itinerary import Itinerary, Leg
from rewardspec.languages.english.tasks import Stage
from rewardspec.languages.english.verbs import Role


def read_stages(
    itinerary: Itinerary, leg: Leg, places: Listed, *, is_each: bool = False
) -> list[Stage]:
    """The goals of a list, which must say how they combine."""
    words, typed = itinerary.words, itinerary.words.text(places.at)
    leg.takes_count = True
    if len(places.items) == 1:
        return [Stage(places.items, places.texts[0])]
    if not places.order and words.accept_after_comma(*v.AT_ONCE):
        return [Stage([places.together], places.bracketed)]
    order = places.order or words.accept_after_comma(*v.ORDERS)
    with words.looking_ahead():  # In `once each, in that order`, both are remarks on the route.
        if not order and words.accept(*v.ONCE_EACH, *v.ONCE_APIECE):
            words.accept(",? and?")
            order = words.accept(*v.IN_ORDER, *v.STRICT_ORDER)
    if order and order not in v.ANY_ORDER:
        leg.takes_count = False  # It could be meant for the last goal or for all of them.
        stages = list(map(Stage, ([item] for item in places.items), places.texts))
        itinerary.in_turn += stages[1:] if order in v.STRICT_ORDER else []
        return stages
    if order or is_each or places.is_each or words.sees(*v.EACH_OF_THEM):
        words.accept_trailing("each")
        return [Stage(places.items, places.texts[-1])]
    if not (words.ends_sentence() or words.word() in v.GRAMMAR or words.sees_number()):
        raise words.lost()
    readings = {
        f"reach {typed} in any order": "for each at some time",
        f"reach {typed} in that order": "for one after another",
    }
    # One is at one place at a time, so a verb of motion leaves only the order open.
    is_negated = any(item.startswith("!") for item in places.items)
    if is_of_motion(words, leg.role, places.at) and not is_negated:
        words.note(f"'{typed}' may come in any order, since none is given.", readings, places.at)
        return [Stage(places.items, places.texts[-1])]
    readings[f"reach {typed} at the same time"] = "for all on one step"
    raise words.ambiguous("Say how these goals combine.", readings, places.at)


def read_count_of(itinerary: Itinerary, leg: Leg) -> Count | None:
    words = itinerary.words
    if words.tries(lambda: words.accept(*v.AND_LEAVE) and words.peek(lambda: read_count(words))):
        leg.role = Role.PASS
    is_when = words.peek(lambda: words.accept("only? once") and event(words).is_worded)
    is_when |= words.sees(*v.THEN_VERB)
    if count := None if is_when else read_count(words):
        words.accept_trailing("each")
        words.accept_after_comma(*v.ANY_ORDER)
    return count


def apply_count(itinerary: Itinerary, leg: Leg, count: Count) -> None:
    words, role, stage = itinerary.words, leg.role, leg.stages[-1]
    if not count.least:
        problem = "This count asks for no visit. Give a limit a sentence of its own, as in"
        raise words.error(f"{problem} `visit {stage.text} at most 2 times`.", count.at)
    stage.times, stage.most = count.least, count.most
    check_limit("max_depth", 2 * (stage.most or 0))
    stage.in_a_row = count.is_plain and stage.times > 1 and bool(words.accept("in a row"))
    is_unsaid = count.is_plain and not stage.in_a_row
    # One cannot pass through a place twice by standing in it.
    stage.apart = not count.of_steps or (is_unsaid and role is Role.PASS)
    if stage.most or (count.is_bare and words.word(-1) == "once"):
        itinerary.limited[stage] = count
    elif count.is_bare and words.word(-1) == "time" and role is not Role.HANDLE:
        readings = {
            f"visit {stage.text} {how} once": meaning
            for how, meaning in (("at least", "for that"), ("exactly", "to forbid them"))
        }
        words.note(f"'{words.text(count.at)}' allows more visits.", readings, count.at)
    elif is_unsaid and stage.times > 1 and not stage.apart:
        place = stage.text
        readings = {
            f"visit {place} at least {stage.times} separate times": "to leave in between",
            f"reach {place} on {stage.times} steps": "to count steps",
        }
        cause = f"'{words.text(count.at)}' counts steps, so standing still at {place} meets it."
        surprise = words.note(cause, readings, count.at)
        surprise.is_urgent = role is not Role.HANDLE
        surprise.expected = f"F({stage.goals[0]} & X F !{stage.goals[0]})"


def read_deadline(itinerary: Itinerary, leg: Leg) -> bool:
    words, triggered = itinerary.words, itinerary.task.triggered
    stage, first = leg.stages[-1], words.at
    if stage.by_step or stage.more_steps or not words.accept_after_comma(*v.WITHIN):
        return False
    *earlier, last = itinerary.stages
    if stage is not last:
        raise words.error("Name the goals in their order, with 'then', to give a deadline.", first)
    steps = words.number()
    more = words.accept("more")
    words.expect(*v.STEPS)
    if more and not (earlier and len(earlier[-1].goals) == 1 and stage.times == 1):
        problem = "'more steps' counts from one single goal to the next."
        raise words.error(f"{problem} Write 'steps in total'.", first)
    if more:
        stage.more_steps = steps
        return True
    if triggered and (earlier or stage.times > 1):
        problem = "After a trigger or a scope, a later goal takes 'within N more steps'."
        raise words.error(problem, first)
    if (triggered or not words.accept(*v.IN_TOTAL)) and earlier:
        readings = {
            f"within {steps} more steps": "to count from the goal before",
            f"within {steps} steps in total": "to count from the start of the episode",
        }
        raise words.ambiguous("Say when this deadline starts.", readings, first)
    if words.never_ends and (earlier or stage.times > 1):
        problem = "Beside a goal that never ends, a later goal takes 'within N more steps'."
        raise words.error(problem, first)
    stage.by_step = steps
    return True
