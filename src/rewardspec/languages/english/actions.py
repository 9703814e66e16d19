"""How a command begins: who is to act, whether they must, and the verb."""

from enum import Enum, auto

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.names import sees_name
from rewardspec.languages.english.verbs import REACH, REACHING, Form, Role
from rewardspec.languages.english.words import Words


class Mood(Enum):
    PLAIN = auto()
    MUST = auto()
    MAY = auto()
    MUST_NOT = auto()
    NEVER = auto()  # on its own, which is also how one of Dwyer's patterns begins

    @property
    def forbids(self) -> bool:
        return self in (Mood.MUST_NOT, Mood.NEVER)


_MOODS = {
    **dict.fromkeys((*v.AGENT, *v.COURTESY), Mood.PLAIN),
    **dict.fromkeys((*v.ENSURE, *v.MUST), Mood.MUST),
    **dict.fromkeys(v.MAY, Mood.MAY),
    **dict.fromkeys((*v.MUST_NOT, *v.NOT), Mood.MUST_NOT),
    "never": Mood.NEVER,
}
_SURE = ("must", "should", "shall", "never")


def sees_condition(words: Words) -> bool:
    return sees_name(words) or words.sees("(|not|the")


def sees_object(words: Words) -> bool:
    """Whether a verb's object comes next: a condition, or the words that open a list."""
    if sees_condition(words):
        return not words.sees("all times", "the same time")
    with words.looking_ahead():
        opens_list = words.accept(*v.EXCEPT, *v.ONE_OF, *v.ORDERS)
        words.accept(",")
        return bool(opens_list) and sees_condition(words) and not sees_command(words)


def _follows_name(words: Words) -> bool:
    """Whether the word just before must be a name: `cross three times`, `cross but avoid a`."""
    if words.at in words.declared.mentions:
        return False
    is_count = words.sees_number() and words.word(1) in ("times", "time")
    with words.looking_ahead():
        phrase = words.accept(*v.AFTER_NAME)
        is_last = words.ends_sentence() or words.sees(",|and|or|until|before|after")
        return is_count or " " in phrase or bool(phrase and not is_last)


def accept_with_object(words: Words, phrases: tuple[str, ...]) -> str:
    """Step over the longest phrase that has an object. Without one, `enter` is a name."""
    first, found = words.at, []
    for end, phrase in words.matches(phrases):
        words.at = end
        last, is_one_word = words.word(-1), end == first + 1
        may_be_name = last not in v.RESERVED and (is_one_word or last not in v.PARTICLES)
        is_name = may_be_name and ((is_one_word and words.starts_line()) or _follows_name(words))
        if sees_object(words) and not is_name:
            found.append((words.starts_line(), end, phrase))
    _, words.at, phrase = min(found, key=lambda each: each[0], default=(False, first, ""))
    return phrase


def accept_verb(words: Words, form: Form = REACH) -> Role | None:
    if words.word(1) in ("there", "back") and words.accept(form.there):
        words.at -= 1
        return Role.ARRIVE
    return form.roles.get(accept_with_object(words, form.phrases))


def is_of_motion(words: Words, role: Role | None, at: int) -> bool:
    """Whether the verb before `at` says that its objects are places. `reach` does not."""
    return role not in (None, Role.HANDLE) and not words.word(at - 1 - words.at).startswith("reach")


def read_mood(words: Words) -> Mood:
    """Step over `please`, `you must`, `make sure not to` and the like, in any order.

    A word that could be a name, such as `robot`, counts only if a command follows on its line.
    """
    mood = sure_mood = Mood.PLAIN
    sure_end, phrase = words.at, ""
    while not mood.forbids:
        first, word, previous = words.at, words.word(), phrase
        if not (phrase := words.accept(*_MOODS)):
            break
        if _MOODS[phrase] is not Mood.PLAIN:
            is_alone = mood is Mood.PLAIN or _MOODS[phrase] is not Mood.NEVER
            mood = _MOODS[phrase] if is_alone else Mood.MUST_NOT
        is_phrase = words.at > first + 1 and phrase not in v.AGENT
        is_modal = previous in v.AGENT and _MOODS[phrase] is not Mood.PLAIN
        if is_phrase or word in _SURE or is_modal or "'" in word:
            sure_mood, sure_end = mood, words.at
        elif words.starts_line() and phrase not in v.AGENT:
            break
    if words.at > sure_end and (words.starts_line() or not _sees_action(words)):
        mood, words.at = sure_mood, sure_end
    return mood


def _sees_action(words: Words) -> bool:
    with words.looking_ahead():
        if words.accept("always|eventually|stay|remain"):
            return True
        words.accept("only|ever|immediately")
        return bool(accept_verb(words) or accept_with_object(words, (*v.STAY, *v.AVOID)))


def sees_command(words: Words) -> bool:
    """Whether a clause in the imperative comes next."""
    with words.looking_ahead():
        return read_mood(words) is not Mood.PLAIN or _sees_action(words)


def accept_order(words: Words) -> Role | None:
    """Step over a verb, and any `please` or `you must` before it."""

    def verb() -> Role | None:
        if read_mood(words) not in (Mood.PLAIN, Mood.MUST):
            return None
        words.accept("eventually")
        return accept_verb(words)

    return words.attempt(verb)


def accept_patrol(words: Words) -> bool:
    """Step over `keep visiting`."""

    def patrol() -> bool:
        is_verb = words.accept(*v.PATROL) and accept_verb(words, REACHING)
        return is_verb not in ("", None, Role.START) and not words.starts_line()

    return words.tries(patrol)


def accept_settle(words: Words) -> str:
    """Step over `eventually stay in` or `eventually avoid`."""

    def settle() -> str:
        phrase = accept_with_object(words, (*v.SETTLE, *v.SETTLE_AWAY))
        return "" if words.starts_line() else phrase

    return words.attempt(settle) or ""


def accept_then_for_ever(words: Words) -> bool:
    """Step over a `then`, if a goal that never ends comes after it."""

    def then() -> bool:
        words.accept(".|,")
        words.accept("and")
        return bool(words.accept(*v.THEN)) and words.peek(
            lambda: accept_patrol(words) or accept_settle(words)
        )

    return words.tries(then)
