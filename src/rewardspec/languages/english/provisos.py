"""Sentences in two parts that are neither a plain rule nor a scope, and mean one as a whole."""

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import Mood, accept_verb, read_mood
from rewardspec.languages.english.clause import Clause
from rewardspec.languages.english.conditions import Event, Listed, event, listed
from rewardspec.languages.english.counts import Count, read_count
from rewardspec.languages.english.goals import counted, permitted
from rewardspec.languages.english.patterns import Stretch
from rewardspec.languages.english.rules import triggered
from rewardspec.languages.english.words import Words


def read_proviso(words: Words, clause: Clause) -> str:
    """The formula of such a sentence, if one comes next."""
    for read in (_permission, _last_visit, _implication, _price):
        if formula := read(words, clause):
            return formula
    return ""


def _permission(words: Words, clause: Clause) -> str:
    """`once you have reached a, you may go to b`."""

    def permitting() -> Event | None:
        words.accept("only")
        link = words.accept(*v.AFTER, "if|when")
        cause = event(words) if link else None
        words.accept(",? then", ",")
        if not (cause and (cause.role or link in v.AFTER)) or read_mood(words) is not Mood.MAY:
            return None
        words.accept(*v.STAY_OR)
        return cause if accept_verb(words) else None

    if not (cause := words.attempt(permitting)):
        return ""
    places = listed(words)
    if words.accept(*v.OR_STAY) and words.word(-1) != "there":
        listed(words)
    return permitted(words, clause, places, cause)(Stretch())


def _last_visit(words: Words, clause: Clause) -> str:
    """`once you have visited a twice, never visit it again`."""

    def limit() -> tuple[Listed, Count] | None:
        cause = event(words) if words.accept(*v.AFTER, "if|when") else None
        count = read_count(words) if cause and cause.role else None
        if not (cause and count and count.least):
            return None
        limited = cause.places, Count(count.least, v.LESS + v.EQUAL, count.at)
        if count.most and (words.word(-1) == "again" or (count.is_bare and words.ends_sentence())):
            return limited  # The count took `never go back`.
        words.accept(",? then", ",")
        if not read_mood(words).forbids:
            return None
        words.accept("ever")
        is_same = accept_verb(words) and (
            words.accept("it|there") or listed(words).items == cause.places.items
        )
        words.accept(*v.AGAIN)
        return limited if is_same else None

    found = words.attempt(limit)
    return counted(words, clause, *found)(Stretch()) if found else ""


def _implication(words: Words, clause: Clause) -> str:
    """`visiting a means that you must reach b`."""

    def subject() -> Event | None:
        cause = event(words)
        return cause if cause.role and words.accept(*v.IMPLIES) else None

    if not (cause := words.attempt(subject)):
        return ""
    clause.lead = f"if {cause.text}"
    return triggered(words, clause, v.EACH_STEP[0], cause)


def _price(words: Words, clause: Clause) -> str:
    """`you may visit a, but then you must reach b`, which is a rule with `a` as its trigger."""

    def allowed() -> Event | None:
        role = accept_verb(words) if read_mood(words) is Mood.MAY else None
        places = listed(words, commas=False, ands=False) if role else None
        return (
            Event(places, role, True, True)
            if places and words.accept(",? but") and not words.peek(lambda: read_count(words))
            else None
        )

    if not (cause := words.attempt(allowed)):
        return ""
    at = words.at
    clause.lead, is_then = f"if {cause.text}", words.accept(*v.IF_SO)
    formula = triggered(words, clause, v.EACH_STEP[0], cause)
    if not (is_then or words.word(-1) in v.SAYS_LATER):
        raise words.error("Say whether this follows the visit: begin it with 'then'.", at)
    return formula
