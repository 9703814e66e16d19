"""Reading one leg of a task: `go from yard to shed via gate twice, without passing pond`."""

from rewardspec.budget import check_limit
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    accept_order,
    accept_verb,
    accept_with_object,
)
from rewardspec.languages.english.conditions import Listed, avoided, listed
from rewardspec.languages.english.counts import Count
from rewardspec.languages.english.hazards import hazards_of
from rewardspec.languages.english.itinerary import Itinerary, Leg
from rewardspec.languages.english.remarks import read_remark
from rewardspec.languages.english.stages import (
    apply_count,
    read_count_of,
    read_deadline,
    read_stages,
)
from rewardspec.languages.english.verbs import REACHING, Role
from rewardspec.languages.english.words import Words


def read_places(
    words: Words, role: Role, *, repeats_verb: bool = False, is_via: bool = False
) -> Listed | None:
    """A verb's objects. There are none in `go through any room except A`."""
    if role is Role.PASS and words.peek(lambda: accept_with_object(words, v.EXCEPT)):
        return None
    if not is_via and (places := words.attempt(lambda: _spread_out(words))):
        return places
    return listed(words, is_passed=role in (Role.PASS, Role.START), repeats_verb=repeats_verb)


def _spread_out(words: Words) -> Listed | None:
    """One list in several parts: `a first and b second`, `a and visit b in any order`."""
    verb, first, parts = words.word(-1), words.at, [listed(words, commas=False, ands=False)]
    verbs = {verb}
    is_ranked = bool(words.accept("first"))

    def part() -> Listed | None:
        words.accept(",? and?")
        at = words.at
        if words.starts_line() or not (accept_order(words) or is_ranked):
            return None
        verbs.add(words.text(at).lower())
        found = listed(words, commas=False, ands=False)
        return found if not is_ranked or words.accept(*v.LATER) else None

    while found := words.attempt(part):
        parts.append(found)
    order = len(parts) > 1 and (v.IN_ORDER[0] if is_ranked else words.accept_after_comma(*v.ORDERS))
    items = [each.items[0] for each in parts]
    texts = [each.texts[0] for each in parts]
    is_list = len(set(items)) > 1 and verbs <= v.VISIT and words.ends_sentence()
    return Listed(items, texts, items, first, order=order or "") if order or is_list else None


class LegReader:
    """Reads a leg into its place among the others."""

    def __init__(self, itinerary: Itinerary, index: int, role: Role) -> None:
        self.itinerary, self.words, self.leg = itinerary, itinerary.words, Leg(role)
        itinerary.legs.insert(index, self.leg)
        check_limit("max_depth", len(itinerary.legs))

    def read(self, places: Listed | None, count: Count | None = None) -> Leg:
        """All that follows the verb's first objects."""
        words, itinerary, leg = self.words, self.itinerary, self.leg
        self._add(0, leg.role, places)
        while not words.starts_line() and self._waypoint():
            pass
        if not leg.stages:
            raise words.lost()
        if (
            leg.takes_count
            and not leg.ends_in_via
            and (count := count or read_count_of(itinerary, leg))
        ):
            apply_count(itinerary, leg, count)
        read_deadline(itinerary, leg)
        while read_remark(itinerary, leg):
            pass
        return leg

    def _add(self, index: int, role: Role, places: Listed | None) -> None:
        words, itinerary = self.words, self.itinerary
        if not places:
            first = words.at
            words.accept(*v.EXCEPT)
            self.leg.hazards.append(hazards_of(words, avoided(words), first))
            return
        stages = read_stages(itinerary, self.leg, places)
        if role is Role.START:
            before = [stage for leg in itinerary.legs[:-1] for stage in leg.stages]
            if before and before[-1].goals == stages[0].goals:
                return  # It only says where the leg before has led.
            itinerary.origin = itinerary.origin or (places.at - 1, words.at)
        self.leg.stages[index:index] = stages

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
            places = read_places(words, Role.PASS, is_via=True)
            self._add(max(end - leg.ends_in_via, 0), Role.PASS, places)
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
        links = (*v.SO_AS_TO, *v.KEEP_ON, *(v.UNTIL_YOU if leg.is_under_way else ()))
        if role := words.attempt(lambda: accept_verb(words) if words.accept(*links) else None):
            return role if leg.is_under_way or role is not Role.HANDLE else None
        if leg.is_under_way and words.tries(
            lambda: words.accept(*v.WHILE_GOING) and accept_verb(words, REACHING) is Role.ARRIVE
        ):
            return Role.ARRIVE
        links = v.ONTO if leg.is_under_way or len(leg.stages) > 1 else v.ON_THE_WAY_TO
        return Role.ARRIVE if accept_with_object(words, (*links, *v.FURTHER)) else None

    def _via(self) -> bool:
        """`via`, `passing through`, `by first entering` or `but make sure to go through`."""
        words = self.words
        if words.sees(*v.NOT_THROUGH):
            return False
        if accept_with_object(words, v.VIA):
            return True
        if words.attempt(lambda: words.accept(*v.BUT_SURELY) and accept_order(words) is Role.PASS):
            return True
        is_by = words.accept(*v.BY)
        words.accept(*v.MEANWHILE if not is_by else ())
        role = accept_verb(words, REACHING)
        return role is Role.PASS or bool(is_by and role not in (None, Role.START))
