"""Reading one leg of a task: `go from yard to shed via gate twice, without passing pond`."""

from rewardspec.budget import check_limit
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    accept_order,
    accept_then_for_ever,
    accept_verb,
    accept_with_object,
    is_of_motion,
)
from rewardspec.languages.english.conditions import Listed, avoided, event, listed
from rewardspec.languages.english.counts import Count, read_count
from rewardspec.languages.english.hazards import Hazards, hazards_of, read_ban, read_hazards
from rewardspec.languages.english.itinerary import Itinerary, Leg
from rewardspec.languages.english.surprises import Surprise
from rewardspec.languages.english.tasks import Stage
from rewardspec.languages.english.verbs import REACHING, Role
from rewardspec.languages.english.words import Words


def read_places(words: Words, role: Role, *, repeats_verb: bool = False) -> Listed | None:
    """A verb's objects. There are none in `go through any room except A`."""
    if role is Role.PASS and words.peek(lambda: accept_with_object(words, v.EXCEPT)):
        return None
    if places := words.attempt(lambda: _spread_out(words)):
        return places
    return listed(words, is_passed=role in (Role.PASS, Role.START), repeats_verb=repeats_verb)


def _spread_out(words: Words) -> Listed | None:
    """One list in several parts: `a first and b second`, `a and visit b in any order`."""
    first, parts = words.at, [listed(words, commas=False, ands=False)]
    is_ranked = bool(words.accept("first"))

    def part() -> Listed | None:
        words.accept(",? and?")
        if words.starts_line() or not (accept_order(words) or is_ranked):
            return None
        found = listed(words, commas=False, ands=False)
        return found if not is_ranked or words.accept(*v.LATER) else None

    while found := words.attempt(part):
        parts.append(found)
    order = len(parts) > 1 and (v.IN_ORDER[0] if is_ranked else words.accept_after_comma(*v.ORDERS))
    items = [each.items[0] for each in parts]
    texts = [each.texts[0] for each in parts]
    return Listed(items, texts, items, first, order=order) if order else None


def ends_leg(words: Words) -> bool:
    return words.ends_sentence() or words.sees(",|and|but|then")


def _goes_elsewhere(words: Words, places: Listed) -> bool:
    """Whether a command follows, of which the `after` just read could be the lead."""
    return bool(accept_order(words)) and listed(words).items != places.items


class LegReader:
    """Reads a leg into its place among the others."""

    def __init__(self, itinerary: Itinerary, index: int, role: Role) -> None:
        self.itinerary, self.words, self.leg = itinerary, itinerary.words, Leg(role)
        self._takes_count = True
        itinerary.legs.insert(index, self.leg)
        check_limit("max_depth", len(itinerary.legs))

    def read(self, places: Listed | None, count: Count | None = None) -> Leg:
        """All that follows the verb's first objects."""
        words, leg = self.words, self.leg
        self._add(0, leg.role, places)
        while not words.starts_line() and self._waypoint():
            pass
        if not leg.stages:
            raise words.lost()
        if self._takes_count and not leg.ends_in_via and (count := count or self._count()):
            self._apply(count)
        self._deadline()
        while self._remark():
            pass
        return leg

    # Its places

    def _add(self, index: int, role: Role, places: Listed | None) -> None:
        words, itinerary = self.words, self.itinerary
        if not places:
            first = words.at
            words.accept(*v.EXCEPT)
            self.leg.hazards.append(hazards_of(words, avoided(words), first))
            return
        stages = self._stages(places)
        if role is Role.START:
            before = [stage for leg in itinerary.legs[:-1] for stage in leg.stages]
            if before and before[-1].goals == stages[0].goals:
                return  # It only says where the leg before has led.
            itinerary.origin = itinerary.origin or (places.at - 1, words.at)
        self.leg.stages[index:index] = stages

    def _stages(self, places: Listed, *, is_each: bool = False) -> list[Stage]:
        """The goals of a list, which must say how they combine."""
        words, typed = self.words, self.words.text(places.at)
        self._takes_count = True
        if len(places.items) == 1:
            return [Stage(places.items, places.texts[0])]
        if not places.order and words.accept_after_comma(*v.AT_ONCE):
            return [Stage([places.together], places.bracketed)]
        order = places.order or words.accept_after_comma(*v.ORDERS)
        if order and order not in v.ANY_ORDER:
            self._takes_count = False  # It could be meant for the last goal or for all of them.
            stages = list(map(Stage, ([item] for item in places.items), places.texts))
            self.itinerary.in_turn += stages[1:] if order in v.STRICT_ORDER else []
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
        if is_of_motion(words, self.leg.role, places.at) and not is_negated:
            words.note(
                f"'{typed}' may come in any order, since none is given.", readings, places.at
            )
            return [Stage(places.items, places.texts[-1])]
        readings[f"reach {typed} at the same time"] = "for all on one step"
        raise words.ambiguous("Say how these goals combine.", readings, places.at)

    def _waypoint(self) -> bool:
        """Read one more place: `to A`, `via A` or `from A`."""
        words, leg, end = self.words, self.leg, len(self.leg.stages)
        if words.word() == "first" and words.peek(self._first_of_several):
            words.at += 1
        if words.accept(*v.FROM_HERE) and not words.ends_sentence():
            return True
        if not leg.ends_in_via and (role := words.attempt(self._onward)):
            leg.role = role
            self._add(end, role, read_places(words, role))
        elif words.attempt(self._via):
            leg.ends_in_via = not leg.is_under_way
            leg.role = leg.role if leg.ends_in_via else Role.PASS
            self._add(max(end - leg.ends_in_via, 0), Role.PASS, read_places(words, Role.PASS))
        elif leg.role is not Role.START and words.tries(self._from):
            self._add(0, Role.START, read_places(words, Role.START))
        else:
            return False
        return True

    def _from(self) -> bool:
        """`from A`, unless `A` is where this leg ends, and so where the next one starts."""
        words, stages = self.words, self.leg.stages
        if not accept_with_object(words, v.FROM):
            return False
        return not (stages and words.peek(lambda: listed(words).items == stages[-1].goals))

    def _first_of_several(self) -> bool:
        """`reach a first` says nothing more only where another goal follows."""
        words = self.words
        words.accept("first .|,? and|but?")
        links = (*v.ONTO, *v.THEN, *v.THEN_VERB, *v.ONLY_THEN, *v.BEFORE, *v.SO_AS_TO)
        return len(self.itinerary.legs) == 1 and words.sees(*links, "while|without", *v.AVOIDING)

    def _onward(self) -> Role | None:
        """`to get to`; and after `through A`, also `to`, `until you reach` or `while going to`."""
        words, leg = self.words, self.leg
        if leg.role is Role.HANDLE:
            return None
        links = (*v.SO_AS_TO, *(v.UNTIL_YOU if leg.is_under_way else ()))
        links += v.KEEP_ON
        if role := words.attempt(lambda: accept_verb(words) if words.accept(*links) else None):
            return role if leg.is_under_way or role is not Role.HANDLE else None
        if leg.is_under_way and words.tries(
            lambda: words.accept(*v.WHILE_GOING) and accept_verb(words, REACHING) is Role.ARRIVE
        ):
            return Role.ARRIVE
        links = v.ONTO if leg.is_under_way or len(leg.stages) > 1 else v.ON_THE_WAY_TO
        return Role.ARRIVE if accept_with_object(words, links) else None

    def _via(self) -> bool:
        """`via`, `passing through`, `by first entering` or `but make sure to go through`."""
        words = self.words
        if accept_with_object(words, v.VIA):
            return True
        if words.attempt(lambda: words.accept(*v.BUT_SURELY) and accept_order(words) is Role.PASS):
            return True
        is_by = words.accept(*v.BY)
        words.accept(*v.MEANWHILE if not is_by else ())
        role = accept_verb(words, REACHING)
        return role is Role.PASS or bool(is_by and role not in (None, Role.START))

    # How often, and how soon

    def _count(self) -> Count | None:
        words = self.words
        if words.tries(
            lambda: words.accept(*v.AND_LEAVE) and words.peek(lambda: read_count(words))
        ):
            self.leg.role = Role.PASS
        is_when = words.peek(lambda: words.accept("only? once") and event(words).is_worded)
        is_when |= words.sees(*v.THEN_VERB)
        if count := None if is_when else read_count(words):
            words.accept_trailing("each")
            words.accept_after_comma(*v.ANY_ORDER)
        return count

    def _apply(self, count: Count) -> None:
        words, role, stage = self.words, self.leg.role, self.leg.stages[-1]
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
            self.itinerary.limited[stage] = count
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

    def _deadline(self) -> bool:
        words, triggered = self.words, self.itinerary.task.triggered
        stage, first = self.leg.stages[-1], words.at
        if stage.by_step or stage.more_steps or not words.accept_after_comma(*v.WITHIN):
            return False
        *earlier, last = self.itinerary.stages
        if stage is not last:
            raise words.error(
                "Name the goals in their order, with 'then', to give a deadline.", first
            )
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

    # What else is said of it

    def _remark(self) -> bool:
        """Read one more phrase about the leg."""
        words, leg, first = self.words, self.leg, self.words.at
        if words.sees(",? and? then"):
            return False
        stages = self.itinerary.stages
        if self._deadline() or words.attempt(self._once_each) or self._gate() or self._after():
            return True
        if hazards := read_hazards(words) or words.attempt(self._ban):
            self._guard(hazards)
        elif len(stages) > 1 and (order := words.accept_after_comma(*v.IN_ORDER, *v.STRICT_ORDER)):
            self.itinerary.in_turn += stages[1:] if order in v.STRICT_ORDER else []
        elif len(stages) > 1 and words.accept(*v.IN_TURN):
            self.itinerary.in_turn += stages[1:]
        elif stages[-1].goals[0] in self.itinerary.goals[:-1] and words.accept_trailing(*v.AGAIN):
            if stages[-2].goals == stages[-1].goals:  # Standing still is not coming again.
                leg.stages.insert(-1, Stage([f"!{stages[-1].goals[0]}"], stages[-1].text))
        elif not words.starts_line() and words.tries(self._and_stop):
            words.surprises.append(
                Surprise(
                    "'stop' adds nothing to the task.",
                    "Leave it out. To end the episode there, set ends=True.",
                    words.span(first, words.at),
                )
            )
        elif not words.starts_line():
            words.accept(*v.SOME_TIME, *(("first", *v.ON_THE_WAY) if leg.ends_in_via else ()))
        return words.at > first

    def _guard(self, hazards: Hazards) -> None:
        """Add hazards. In `a, then b without visiting b before a`, they are a gate instead."""
        words, goals = self.words, self.itinerary.goals
        places = [hold.removeprefix("!") for hold in hazards.holds]
        if len(goals) > 1 and set(places) <= set(goals) and words.accept(*v.BEFORE):
            opener = event(words).formula
            self.itinerary.task.gates += [(place, opener) for place in places]
        else:
            self.leg.hazards.append(hazards)

    def _and_stop(self) -> bool:
        is_last = self.words.accept(*v.AND_STOP) and self.words.ends_sentence()
        return bool(is_last) and not self.itinerary.task.triggered

    def _ban(self) -> Hazards | None:
        """`but avoid A` belongs to a leg if it says so, or if only there it makes sense."""
        words, itinerary = self.words, self.itinerary
        if not (ban := read_ban(words)):
            return None
        goes_on = words.sees(*v.NEXT_LEG)
        goes_on &= not words.peek(lambda: accept_then_for_ever(words))
        is_goal = set(ban.holds) <= {f"!{goal}" for goal in itinerary.goals}
        is_leg = ban.on_the_way or goes_on
        return ban if is_leg or (is_goal and itinerary.has_hazards_midway) else None

    def _gate(self) -> bool:
        """`only after A`: the goal may not be visited until then."""
        words, leg, first = self.words, self.leg, self.words.at
        phrase = "" if words.starts_line() else words.accept(*v.ONLY_AFTER, *v.ONLY_IF)
        if not phrase or words.sees(*v.THEN, "that") or words.ends_sentence():
            words.at = first
            return False
        cause = event(words, several=True, commas=True)
        if phrase in v.ONLY_IF and not cause.role:
            problem = "This may mean on the same step, or at some step before. Write 'only after'."
            raise words.error(problem, first)
        stages, goal = self._stages(cause.places, is_each=True), leg.stages[-1]
        words.tries(lambda: not words.starts_line() and words.accept("first") and ends_leg(words))
        if len(stages) > 1 and len(self.itinerary.legs) > 1:
            raise words.error("Name these goals in their order, with 'then'.", first)
        if len(stages) > 1:
            self.itinerary.in_turn.append(goal)
            leg.stages[:0] = stages
        else:
            self.itinerary.task.gates += [(a, b) for a in goal.goals for b in stages[0].goals]
        return True

    def _after(self) -> bool:
        """`after visiting A`, which asks for that visit too."""
        words, itinerary, leg = self.words, self.itinerary, self.leg
        earlier = {goal for stage in itinerary.stages[:-1] for goal in stage.goals}

        def prior() -> list[Stage] | None:
            if words.starts_line() or not words.accept(*v.AFTER):
                return None
            cause = event(words, several=True, commas=True)
            stages = self._stages(cause.places, is_each=True)
            is_alone = len(itinerary.legs) == 1 and not itinerary.task.triggered
            is_asked = cause.role and is_alone and not itinerary.is_duty
            is_known = set(cause.places.items) <= earlier
            is_own = cause.places.items == leg.stages[-1].goals
            opens_clause = not is_known and words.peek(lambda: _goes_elsewhere(words, cause.places))
            is_scope = words.sees(*v.UNTIL) or (opens_clause and not words.starts_line())
            return stages if (is_asked or is_known) and not (is_own or is_scope) else None

        if stages := words.attempt(prior):
            leg.stages[:0] = [stage for stage in stages if not set(stage.goals) <= earlier]
        return bool(stages)

    def _once_each(self) -> bool:
        words, itinerary, first = self.words, self.itinerary, self.words.at
        if len(itinerary.goals) < 2 or not words.accept(*v.ONCE_EACH) or words.sees(*v.THEN):
            return False
        itinerary.forbid_returns(itinerary.goals, itinerary.stages[-1], first)
        readings = {
            "visit A at most once": "for the whole episode",
            "reach A, then B without visiting A again": "to end at the last goal",
        }
        cause = f"'{words.text(first)}' ends at the last goal: after it, any may be visited again."
        words.note(cause, readings, first)
        return True
