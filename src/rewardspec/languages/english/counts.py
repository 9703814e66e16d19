"""How often: `twice`, `at most 3 times`, `no more or fewer than four times`, `2 visits to`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.vocabulary import EQUAL, LESS, MORE
from rewardspec.languages.english.words import Words

_ALL = LESS + EQUAL + MORE


@dataclass(frozen=True)
class Count:
    """A number of visits, each of which is an unbroken stretch of steps.

    Attributes:
        allowed: Whether fewer, as many or more will do, as some of `<`, `=` and `>`.
        at: The index of its first token.
        of_steps: Whether it counts steps instead.
        is_plain: Whether it is `N times` or `at least N times`, which does not say what it counts.
        is_bare: Whether it is only a number, or `only` and a number.
        ceiling: The second number of `at least 2 but at most 4 times`.
    """

    number: int
    allowed: str
    at: int
    of_steps: bool = False
    is_plain: bool = False
    is_bare: bool = False
    ceiling: int | None = None

    @property
    def least(self) -> int:
        return 0 if LESS in self.allowed else self.number + (EQUAL not in self.allowed)

    @property
    def most(self) -> int | None:
        return self.ceiling if MORE in self.allowed else self.number - (EQUAL not in self.allowed)

    def denied(self) -> "Count":
        """What `never` makes of it. Of a range, as of `exactly`, that is no task."""
        if self.ceiling:
            return Count(self.number, LESS + MORE, self.at)
        return Count(self.number, _others(self.allowed), self.at)

    def permitted(self) -> "Count":
        """What `you may` makes of it."""
        if self.ceiling:
            return Count(self.ceiling, LESS + EQUAL, self.at)
        return self.read_as(LESS + EQUAL)

    def only(self) -> "Count":
        """What `only visit` makes of it."""
        return self.read_as(EQUAL)

    def read_as(self, allowed: str) -> "Count":
        """A bare number takes its meaning from the words round it, if they have one."""
        return Count(self.number, allowed, self.at) if self.is_bare and allowed else self


def _others(allowed: str) -> str:
    return "".join(relation for relation in _ALL if relation not in allowed)


def read_count(words: Words) -> Count | None:
    """The count that follows a goal, if any does."""
    if words.starts_line() and not words.sees("at least|most", "twice"):
        return None
    readers = (partial(read, words) for read in (_choice, _range, _times))
    count = next(filter(None, map(words.attempt, readers)), None)
    if not count and words.sees("at least|most", "exactly", "no? more|less|fewer than"):
        _times(words)  # for its error
        raise words.lost()
    return count


def read_number_of_visits(words: Words) -> Count | None:
    """The count in `at least 3 visits to`, up to the place."""

    def visits() -> Count | None:
        first, nth = words.at, words.accept(*v.NTH)
        count = Count(v.NTH[nth], EQUAL + MORE, first) if nth else _quantity(words, _number)
        return count and (count if words.accept(*v.VISITS_TO) else None)

    return words.attempt(visits)


def read_quantity(words: Words) -> Count:
    """The count in `the number of visits is at least 3`."""
    if not (count := _quantity(words, _number)):
        raise words.lost()
    words.accept(*v.TIMES, v.VISITS)
    return count


def _choice(words: Words) -> Count | None:
    """`once, twice or three times`: numbers in a row, the last of them after `or`."""
    first, is_last = words.at, False
    least = most = _multiple(words)
    while most is not None and not is_last:
        words.accept(*v.TIMES)
        is_last = "or" in words.accept(",? or", ",")
        most = most + 1 if _multiple(words) == most + 1 else None
    if (
        least is None
        or most is None
        or not (words.word(-1) in v.MULTIPLES or words.accept(*v.TIMES))
    ):
        return None
    return (
        Count(least, EQUAL + MORE, first, ceiling=most)
        if least
        else Count(most, LESS + EQUAL, first)
    )


def _range(words: Words) -> Count | None:
    """`between 2 and 4 times`, or `at least twice but no more than 4 times`."""
    first, is_between = words.at, words.accept("between")
    low = _quantity(words, _multiple)
    words.accept(*v.TIMES, *v.SEPARATE_TIMES)
    high = _times(words) if low and words.accept("and" if is_between else ",? and|but") else None
    if low and high and not low.least and high.most is None:
        low, high = high, low
    if not (low and high) or low.most is not None or words.word(first - words.at) == "only":
        return None
    ceiling = (high.permitted() if is_between else high).most
    if ceiling is None or ceiling < max(low.least, 1) or not (is_between or high.least == 0):
        return None
    return Count(low.least, EQUAL + MORE, first, ceiling=ceiling) if low.least else high.permitted()


def _times(words: Words) -> Count | None:
    first = words.at
    if phrase := words.accept(*v.ORDINALS, *v.SEVERAL_TIMES):
        return Count(v.ORDINALS.get(phrase, 2), EQUAL + MORE, first)
    is_on = words.accept("on|for") and words.word(-1) == "on"
    if not (count := _quantity(words, _multiple)):
        return None
    if is_on and count.is_plain and words.accept(*v.STEPS):
        return replace(count, of_steps=True, is_plain=False)
    unit = "" if words.word(-1) in v.MULTIPLES else words.accept(*v.TIMES, *v.SEPARATE_TIMES)
    if not unit and v.MULTIPLES.keys().isdisjoint(words.text(first).lower().split()):
        raise words.lost()
    count = qualified(words, count)
    if words.accept_trailing(*v.SEPARATELY) or unit in v.SEPARATE_TIMES:
        return replace(count, is_plain=False)
    return replace(count, of_steps=count.is_plain)


def qualified(words: Words, count: Count) -> Count:
    """A count with the words that may follow it, such as `at most` or `and no more`."""
    words.attempt(lambda: not words.starts_line() and words.accept(*v.ALTOGETHER))
    if (count.is_bare or count.is_plain) and (bound := words.accept_trailing(*v.BOUNDS_AFTER)):
        if not (count.is_bare or v.BOUNDS_AFTER[bound] == count.allowed):
            raise words.lost(words.at - 1)
        count = Count(count.number, v.BOUNDS_AFTER[bound], count.at)
    if count.is_bare and words.tries(lambda: _no_more(words)):
        count = replace(count, allowed=EQUAL, is_plain=False)
    elif count.most is not None:
        words.tries(lambda: _no_more(words))
    return count


def _no_more(words: Words) -> bool:
    is_once = words.word(-1) == "once"  # After any other count, `return` is a name.
    phrase = words.accept_trailing(*v.NO_MORE, *(v.NEVER_RETURN if is_once else ()))
    return bool(phrase) and not words.sees("to|than", *v.BEFORE, *v.UNTIL)


def _quantity(words: Words, read_number: Callable[[Words], int | None]) -> Count | None:
    first = words.at
    is_only = words.accept(*v.ONLY_SO_MANY)
    bound = words.accept(*v.BOUNDS)
    allowed = v.BOUNDS[bound] if bound else _relations(words)
    words.tries(lambda: bound and words.accept("on") and words.sees_number())
    if (number := read_number(words)) is None:
        return None
    if not allowed and words.tries(
        lambda: words.accept("and only") and read_number(words) == number
    ):
        return Count(number, EQUAL, first)
    if allowed:
        return Count(number, allowed, first, is_plain=bound == "at least")
    if more := words.attempt(lambda: _or_more(words, number)):
        return Count(number, EQUAL + more, first)
    allowed = EQUAL if is_only else MORE + EQUAL
    return Count(number, allowed, first, is_plain=not is_only, is_bare=True)


def _relations(words: Words) -> str:
    """`more than`, `equal or less than`, `no fewer or greater than`."""
    is_denied, allowed = words.accept("no|not|neither"), ""
    while phrase := words.accept(*v.RELATIONS):
        allowed += v.RELATIONS[phrase]
        words.accept("or|nor|and no|not?" if is_denied else "or")
    if is_denied and not allowed:
        raise words.lost()
    return _others(allowed) if is_denied else allowed


def _or_more(words: Words, number: int) -> str:
    """The end of `2 or more`, or of `2 or more than 2`."""
    if not (words.accept("or") and (phrase := words.accept(*v.RELATIONS))):
        return ""
    return v.RELATIONS[phrase] if _multiple(words) in (None, number) else ""


def _number(words: Words) -> int | None:
    return words.number(least=0) if words.sees_number() else None


def _multiple(words: Words) -> int | None:
    if words.sees(*v.AGAIN) or not words.accept(*v.MULTIPLES):
        if words.word(-2) == "at" and not words.sees_number():
            words.number()  # for its error
        return _number(words)
    return v.MULTIPLES[words.word(-1)]
