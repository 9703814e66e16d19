"""What a task is to avoid, or to stay in, and on which part of its route."""

from dataclasses import dataclass

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    accept_order,
    accept_verb,
    accept_with_object,
    is_of_motion,
    read_mood,
)
from rewardspec.languages.english.conditions import avoided, listed
from rewardspec.languages.english.verbs import REACHING
from rewardspec.languages.english.words import Words


@dataclass(frozen=True)
class Hazards:
    """One phrase such as `while avoiding lava` or `without passing pond again`.

    Attributes:
        holds: What is to be true.
        at: The index of its first token.
        on_the_way: Whether it says that it ends with the goal.
        again: Whether it forbids only a second visit.
    """

    holds: list[str]
    at: int
    on_the_way: bool = False
    again: bool = False


def read_hazards(words: Words) -> Hazards | None:
    """`while avoiding A`, `without touching A`, `but not through A` or `while staying in A`."""
    first = words.at
    words.accept(",")
    if (
        not words.starts_line()
        and not words.peek(lambda: _but_not_going(words))
        and accept_with_object(words, v.NOT_THROUGH)
    ):
        return hazards_of(words, avoided(words), first)
    if ban := words.attempt(
        lambda: read_forbidden(words, first) if words.accept(*v.PROVIDED) else None
    ):
        return ban
    words.accept("and|but")
    if words.accept("without"):
        words.accept("ever")
        if words.tries(lambda: words.accept("having|needing to") and accept_verb(words)):
            return hazards_of(words, avoided(words), first)
        is_first = words.attempt(lambda: words.accept("first") and accept_verb(words, REACHING))
        if not (is_first or accept_verb(words, REACHING) or words.word().endswith("ing")):
            at, place = words.at, listed(words).texts[0]
            readings = {
                f"without touching {words.text(at)}": "for every step",
                f"reach (goal and not {place})": "for the step of the goal",
            }
            raise words.ambiguous("This 'without' has two readings.", readings, at)
        return hazards_of(words, avoided(words), first, on_the_way=bool(is_first))
    words.accept("while|whilst|by")
    words.accept("always|also")
    if accept_with_object(words, v.AVOIDING):
        accept_verb(words, REACHING)
    elif accept_with_object(words, v.STAYING):
        return Hazards(listed(words).items, first, bool(words.accept(*v.ON_THE_WAY)))
    elif not (words.accept("not|never") and accept_verb(words, REACHING)):
        words.at = first
        return None
    return hazards_of(words, avoided(words), first)


def _but_not_going(words: Words) -> object:
    return words.accept("but not") and (accept_verb(words, REACHING) or accept_verb(words))


def read_ban(words: Words) -> Hazards | None:
    """`but avoid A` or `and do not enter A`, which is more often a clause of its own."""
    first = words.at
    return read_forbidden(words, first) if words.accept(",? and|but", ",", *v.ALSO) else None


def read_forbidden(words: Words, first: int) -> Hazards | None:
    """`avoid A` or `do not enter A`, as a part of a task."""
    if read_mood(words).forbids:
        words.accept("ever")
        if not (role := accept_verb(words)):
            return None
        places = listed(words, repeats_verb=True)
        is_each = len(places.items) == 1 or is_of_motion(words, role, places.at)
        return hazards_of(words, places.operands, first) if is_each else None
    words.accept("always")
    if not accept_with_object(words, v.AVOID):
        return None
    accept_verb(words, REACHING)
    return hazards_of(words, avoided(words), first)


def hazards_of(words: Words, places: list[str], at: int, *, on_the_way: bool = False) -> Hazards:
    """Places to avoid, with the words after them that say for how long."""
    again = words.accept_trailing(*v.AGAIN)
    words.accept_trailing(*v.EMPHASIS, "at all times")
    with words.looking_ahead():
        phrase = words.accept(*v.ON_THE_WAY)
        has_own_goal = phrase and (words.sees("to") or words.peek(lambda: accept_order(words)))
    if not (has_own_goal or words.starts_line()) and words.accept(*v.ON_THE_WAY, "first|yet"):
        on_the_way = True
    return Hazards([f"!{place}" for place in places], at, on_the_way, bool(again))
