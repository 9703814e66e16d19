"""Conditions on one step, lists of them, and events. Each is read into one LTLf operand."""

from typing import NamedTuple

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    accept_order,
    accept_verb,
    accept_with_object,
    sees_command,
    sees_condition,
    sees_object,
)
from rewardspec.languages.english.counts import read_count
from rewardspec.languages.english.names import read_name, refuse_command, sees_name, sees_sure_name
from rewardspec.languages.english.verbs import REACH, REACHED, REACHING, THROUGH, TO, Role
from rewardspec.languages.english.words import Words

_PASSIVE = (*v.BE_REACHED, *v.BE_TRUE, *v.BE_AVOIDED, *v.ALWAYS_TRUE)


class Listed(NamedTuple):
    """`a`, `a or b`, or `a, b and c`. Alternatives are one item.

    Attributes:
        items: The formula of each item.
        texts: Each item as it was typed.
        operands: The formula of each item, or of each alternative.
        at: The index of its first token.
        is_each: Whether `both` or `all of` says that the items are meant one by one.
        order: The phrase that gave their order, if it stood before them.
    """

    items: list[str]
    texts: list[str]
    operands: list[str]
    at: int
    is_each: bool = False
    order: str = ""

    @property
    def together(self) -> str:
        return joined(self.items, "&")

    @property
    def bracketed(self) -> str:
        """The spelling of all the items on one step."""
        return f"({' and '.join(self.texts)})"


class Event(NamedTuple):
    """What a trigger, a scope or an `until` waits for.

    Attributes:
        places: Its condition, without any verb.
        role: That of the verb in `getting key`, `you enter hall` or `hall is entered`.
        is_worded: Whether it has such a verb, or another, as in `alarm occurs`.
        is_own: Whether it is `you` and a verb of motion, which makes it something to do.
    """

    places: Listed
    role: Role | None
    is_worded: bool
    is_own: bool = False

    @property
    def formula(self) -> str:
        return self.places.together

    @property
    def text(self) -> str:
        return " and ".join(self.places.texts)

    @property
    def is_arrival(self) -> bool:
        return self.role not in (None, Role.HANDLE)


def joined(operands: list[str], operator: str) -> str:
    return operands[0] if len(operands) == 1 else f"({f' {operator} '.join(operands)})"


def listed(
    words: Words,
    *,
    commas: bool = True,
    ands: bool = True,
    may_be_verb: bool = False,
    is_subject: bool = False,
    is_passed: bool = False,
    repeats_verb: bool = False,
    gap: tuple[str, ...] = (),
) -> Listed:
    """A list of conditions. An `and` that opens the next clause is left unread.

    `commas` lets a comma, or nothing at all, separate the items. `may_be_verb` says that a verb
    could stand in place of the first. A verb is to follow one that `is_subject`, and `to` may
    follow one that `is_passed`. With `repeats_verb`, it may be `a or go to b`. A name that
    is followed by one of `gap` is no item, but opens a clause that has left out its verb.
    """
    first = words.at
    opener = accept_with_object(words, (*v.ALL_OF, *v.ONE_OF))
    order = words.attempt(lambda: _order_in_front(words)) if commas else None
    starts, ends = [words.at], []
    items = [_literal(words, may_be_verb and words.at == first)]
    links: dict[str, int] = {}
    separators = ["or", *["and"] * ands, *([", or", ", and", ",", ""] if commas else [])]
    while True:
        ends.append(words.at)
        is_lone = len(items) == 1 and not is_subject
        has_verb = repeats_verb and words.tries(lambda: _or_verb(words))
        link: str | None
        if gap and words.peek(lambda: _gapped(words, gap, is_ban=True)):
            break
        if commas and words.tries(lambda: _as_well_as(words)):
            link, opener = "and", v.ALL_OF[0]
        elif (link := "or" if has_verb else _separator(words, separators, is_lone)) is None:
            break
        if not link.endswith("or"):
            refuse_command(words)
        if _is_opener_too(words):
            remedy = "Put a full stop before it to begin a command, or quotes round the name."
            words.note(f"'{words.token}' is read as a proposition.", remedy, words.at, words.at + 1)
        links.setdefault(link.removeprefix(", "), ends[-1])
        starts.append(words.at)
        items.append(_literal(words, commas and not (is_passed and link.endswith("or"))))
    texts = [words.text(start, end) for start, end in zip(starts, ends, strict=True)]
    if "or" in links and "and" in links:
        problem = "'and' with 'or' has two readings. Write (a or b) and c, or a or (b and c)."
        raise words.error(problem, max(links["or"], links["and"]))
    link = "or" if "or" in links or opener in v.ONE_OF[1:] else "and"
    if items[0].startswith("!") and not all(item.startswith("!") for item in items):
        rest = f" {link} ".join(texts[1:])
        readings = {
            f"({texts[0]}) {link} {rest}": "to negate the first",
            f"not ({words.text(starts[0] + 1, ends[0])} {link} {rest})": "to negate the whole",
        }
        raise words.ambiguous("This 'not' has two readings.", readings, starts[0])
    if link == "or":
        return Listed([joined(items, "|")], [words.text(first)], items, first)
    return Listed(items, texts, items, first, opener in v.ALL_OF, order or "")


def _gapped(words: Words, links: tuple[str, ...], *, is_ban: bool) -> str:
    """`or c before`, which leaves out the verb of the clause before it."""
    words.accept(",? and|or|nor|but?")
    words.accept("not" if is_ban else "")
    place = "" if words.starts_line() or sees_command(words) else read_name(words)
    is_linked = place and not words.starts_line() and words.accept(*links)
    return place if is_linked and sees_object(words) else ""


def more_pairs(
    words: Words, links: tuple[str, ...], *, is_ban: bool = False
) -> list[tuple[str, str]]:
    """The pairs after the first in `b before a, c before b or d before c`."""

    def known() -> str:  # Unless it is banned, a new place may be a goal, which takes a verb.
        place = _gapped(words, links, is_ban=is_ban)
        return place if is_ban or place in words.mentioned[:-1] else ""

    pairs = []
    while place := words.attempt(known):
        pairs.append((place, event(words, gap=links).formula))
    return pairs


def _order_in_front(words: Words) -> str:
    """`in any order: `, as in `visit the following in any order: a, b`."""
    order = words.accept(*v.ORDERS)
    words.accept("," if " " in order else "")  # Before a comma, one word is a name.
    return order if sees_condition(words) else ""


def _as_well_as(words: Words) -> bool:
    return bool(accept_with_object(words, v.AS_WELL_AS)) and not sees_command(words)


def _or_verb(words: Words) -> object:
    return words.accept(",? or|nor") and (
        accept_verb(words)
        or accept_with_object(words, (f"{TO}|{THROUGH}",))
        or (words.word(-1) == "nor" and sees_condition(words))
    )


def _separator(words: Words, separators: list[str], is_lone: bool) -> str | None:
    link = next((link for link in separators if _continues(words, link, is_lone)), None)
    words.accept(link or "")
    return link


def avoided(words: Words, places: Listed | None = None) -> list[str]:
    """What `avoid` is followed by: conditions of which none may hold."""
    places = places or listed(words, may_be_verb=words.word().endswith("ing"))
    if words.accept("at the same time"):
        return [places.together]
    if any(item.startswith("!") for item in places.items[1:]):
        problem = "A 'not' in a list of things to avoid has two readings. Give each a sentence."
        raise words.error(problem, places.at)
    return places.operands


def condition(words: Words, *, may_be_verb: bool = False) -> str:
    """One condition, in a place where a list has no meaning."""
    found = listed(words, commas=False, may_be_verb=may_be_verb)
    _refuse_several(words, found)
    return found.items[0]


def _refuse_several(words: Words, found: Listed) -> None:
    if len(found.items) > 1:
        raise words.error(
            f"One condition goes here. Write `{found.bracketed}` for all on one step, or give "
            "each a sentence of its own.",
            found.at,
        )


def event(
    words: Words, *, several: bool = False, commas: bool = False, gap: tuple[str, ...] = ()
) -> Event:
    """`a`, `reaching a`, `you reach a` or `a is reached`; perhaps of `several` conditions."""
    has_actor, role = words.sees(*v.ACTOR), accept_act(words)
    is_own = has_actor and role not in (None, Role.HANDLE)
    may_be_verb = not role and words.word().endswith("ing")
    places = listed(words, commas=commas, may_be_verb=may_be_verb, is_subject=commas, gap=gap)
    if not several:
        _refuse_several(words, places)
    words.attempt(lambda: not words.starts_line() and words.accept("at least once"))
    phrase = words.accept_trailing(*v.HAPPENS) or words.accept("holds")
    role = role or v.HAPPENS.get(phrase)
    return Event(places, role, bool(role or phrase), is_own)


def accept_act(words: Words) -> Role | None:
    """Step over `reaching`, `having reached`, `you reach` or `you have been to`."""

    def finite() -> Role | None:
        if not words.accept(*v.ACTOR, *v.HAVING) or words.starts_line():
            return None
        if accept_with_object(words, v.BEEN):
            return Role.ARRIVE
        return accept_verb(words, REACH) or accept_verb(words, REACHED)

    def gerund() -> Role | None:
        words.accept("first")
        return accept_verb(words, REACHING)

    role = words.attempt(gerund) or words.attempt(finite)
    if role is Role.START:
        raise words.lost(words.at - 1)
    if not role and words.word() == "you" and words.word(1) not in v.RESERVED:
        with words.looking_ahead():
            words.accept(*v.ACTOR)
            if sees_condition(words) and not (words.starts_line() or sees_command(words)):
                raise words.lost(words.at)
    return role


def sees_predicate(words: Words) -> bool:
    """Whether what was just read is the subject of `must be visited` or the like."""
    with words.looking_ahead():
        has_modal = words.accept(*v.MUST, *v.MUST_NOT, *v.MAY)
        words.accept("only")
        return words.sees(*_PASSIVE) if has_modal else words.sees(*v.IS_FORBIDDEN)


def _continues(words: Words, separator: str, is_lone: bool) -> bool:
    """Whether the separator comes next, and then an item rather than a new clause.

    After one item, `b must be visited` is a new clause. After several, there is no telling.
    """
    with words.looking_ahead():
        if not separator:
            is_list = sees_sure_name(words) and (words.declared or len(words.word(-1)) == 1)
            if words.starts_line() or not is_list or words.peek(lambda: _more(words)):
                return False
        elif not words.accept(separator):
            return False
        if not sees_condition(words):
            return False
        if separator == "or" or (words.in_lead and sees_name(words)):
            return True
        if (
            words.word() == "stop"
            and separator.endswith("and")
            and words.at not in words.declared.mentions
        ):
            return False
        if _is_opener_too(words):
            return True
        if sees_command(words) or words.peek(lambda: _more(words)):
            return False
        if words.word() in v.VAGUE:
            return True
        _literal(words)
        while words.accept("or|then") and sees_condition(words) and not sees_command(words):
            if not words.attempt(lambda: _literal(words)):
                return True
        return not (words.sees(*v.PATTERN_VERBS) or (is_lone and sees_predicate(words)))


def _is_opener_too(words: Words) -> bool:
    """In `avoid b and first, reach c`, the list has `first`, unless that is undeclared."""
    is_name = not words.declared or words.at in words.declared.mentions
    return is_name and words.word(1) == "," and words.sees(*v.OPENERS) and not words.starts_line()


def _more(words: Words) -> object:
    """Step over something that is no item of a list, although it begins as a name may."""
    if words.accept(*v.THEN, *v.EACH_RISE, *v.WHILE, "but", *v.ONLY_THEN):
        return True
    if words.attempt(
        lambda: words.accept(*v.THEN_VERB) and (accept_order(words) or sees_sure_name(words))
    ):
        return True
    if words.attempt(lambda: words.accept(*v.ONLY_AFTER, *v.ONLY_IF, *v.RIGHT_AFTER)):
        return sees_condition(words)
    if words.attempt(
        lambda: words.accept("leave") and sees_object(words) and not words.starts_line()
    ):
        return True
    phrases = (*v.VIA, *v.FROM, *v.ONTO, *v.FURTHER, *v.AVOIDING, "not through")
    if accept_with_object(words, phrases) or accept_verb(words, REACHING):
        return not words.starts_line()
    return words.accept(
        *v.KEEP_ON, *v.LEAVE_AND_RETURN, *v.MAKING_SURE, *v.ONCE_EACH, *v.IN_TURN, *v.NO_MORE[:2]
    ) or read_count(words)


def _literal(words: Words, may_be_verb: bool = False) -> str:
    negation = "!" if words.at not in words.declared.hidden and words.accept("not") else ""
    return negation + read_name(words, may_be_verb=may_be_verb and not negation)
