"""Clauses that begin with what they speak of: the passive, numbers of visits, Dwyer's relations."""

from dataclasses import replace

from rewardspec.budget import check_limit
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import Mood, accept_verb, accept_with_object, sees_command
from rewardspec.languages.english.clause import Clause, Pattern
from rewardspec.languages.english.conditions import (
    Event,
    Listed,
    avoided,
    condition,
    event,
    listed,
    more_pairs,
)
from rewardspec.languages.english.counts import (
    Count,
    qualified,
    read_count,
    read_number_of_visits,
    read_quantity,
)
from rewardspec.languages.english.goals import counted, permission, permitted, task
from rewardspec.languages.english.invariants import ban, forbidden, invariant
from rewardspec.languages.english.patterns import Stretch
from rewardspec.languages.english.routes import Opening
from rewardspec.languages.english.verbs import REACHING, Role
from rewardspec.languages.english.words import Words

_MODALS = {
    **dict.fromkeys(v.MUST, Mood.MUST),
    **dict.fromkeys(v.MUST_NOT, Mood.MUST_NOT),
    **dict.fromkeys(v.MAY, Mood.MAY),
}


def read_statement(words: Words, clause: Clause) -> Pattern | None:
    if words.peek(lambda: words.accept(*v.AGENT) and words.accept(*_MODALS)):
        return None  # In `you are not allowed to`, `you` is no place.
    for read in (_prohibited, _required, _passive, _followed, _prerequisite):
        if pattern := read(words, clause):
            return pattern
    return None


def _prerequisite(words: Words, clause: Clause) -> Pattern | None:
    """`a must come before b`."""

    def subject() -> Event | None:
        cause = event(words)
        return cause if words.accept(*v.MUST_PRECEDE) else None

    if not (cause := words.attempt(subject)):
        return None
    places = event(words, gap=v.BEFORE).places
    more = [(later, earlier) for earlier, later in more_pairs(words, v.BEFORE)]
    return permitted(words, clause, places, cause, more)


def _prohibited(words: Words, clause: Clause) -> Pattern | None:
    """`a is off limits`, or `visiting a more than twice is forbidden`."""

    def subject() -> tuple[Listed, Count | None] | None:
        is_act = accept_verb(words, REACHING) or accept_verb(words)
        places = listed(words, is_subject=True)._replace(is_each=True)
        count = read_count(words) if is_act else None
        is_ban = words.accept(*v.IS_FORBIDDEN) and not words.sees("to|from")
        return (places, count) if is_ban else None

    if not (found := words.attempt(subject)):
        return None
    clause.is_command, (places, count) = True, found
    if count:
        return counted(words, clause, places, count.denied())
    return ban(words, clause, places.operands)


def _required(words: Words, clause: Clause) -> Pattern | None:
    """`visiting a exactly twice is required`, or `a needs two visits`."""

    def subject() -> tuple[Listed, Count] | None:
        is_act, places = accept_verb(words, REACHING), listed(words, is_subject=True)
        if is_act:
            count = read_count(words)
            phrase = words.accept(*v.ARE_ASKED)
        else:
            phrase = words.accept(*v.TAKES_VISITS)
            count = replace(read_quantity(words), is_plain=False) if phrase else None
        bare = (v.ARE_ASKED | v.TAKES_VISITS).get(phrase)
        if not count or bare is None or words.word(-1).isdigit():
            return None
        return None if bare and count.read_as(bare).least else (places, count.read_as(bare))

    found = words.attempt(subject)
    return found and counted(words, clause, *found)


def _passive(words: Words, clause: Clause) -> Pattern | None:
    """`a must be visited`; and after `make sure`, `a is visited`."""

    def subject() -> tuple[Listed, Mood, str] | None:
        is_none = accept_with_object(words, v.NEITHER)
        places = listed(words, is_subject=True, repeats_verb=bool(is_none))._replace(is_each=True)
        is_ensured = clause.mood is Mood.MUST
        words.accept("both|all|each" if len(places.items) > 1 else "")
        if is_ensured and words.accept(*v.IS_NOT_REACHED):
            return places, Mood.MUST_NOT, ""
        mood = _MODALS.get(words.accept(*_MODALS), clause.mood)
        if is_none:
            is_passive = mood in (Mood.MUST, Mood.MAY) and words.accept(*v.BE_REACHED, *v.BE_TRUE)
            return (places, Mood.MUST_NOT, "") if is_passive else None
        words.accept("only" if mood is Mood.MAY else "")
        verbs = (*v.BE_AVOIDED, *v.ALWAYS_TRUE) if mood is Mood.MUST else ()
        verb = words.accept(*v.BE_REACHED, *v.BE_TRUE, *verbs)
        is_said = mood is not Mood.PLAIN or words.peek(lambda: read_count(words))
        return (places, mood, verb) if verb and is_said else None

    if not (found := words.attempt(subject)):
        return None
    clause.is_command, (places, clause.mood, verb) = True, found
    if verb in v.BE_AVOIDED:
        return ban(words, clause, avoided(words, places))
    if verb in v.ALWAYS_TRUE or (
        verb in v.BE_TRUE and clause.mood is Mood.MUST and words.sees(*v.UNTIL, "at all times")
    ):
        return invariant(words, clause, places.together)
    if clause.mood is Mood.MAY:
        return permission(words, clause, places)
    if clause.mood is Mood.MUST_NOT:
        is_one = words.accept("at the same time")
        return ban(words, clause, [places.together]) if is_one else forbidden(words, clause, places)
    is_timed = "eventually" in words.text(places.at) or words.sees(
        *v.SOME_TIME, *v.NEXT_STEP, "later"
    )
    if verb in v.BE_TRUE and not is_timed:
        problem = "Say when this is to hold: 'always', 'eventually' or 'next'."
        raise words.error(problem, words.at - 1)

    def limit() -> Count | None:
        count = read_count(words)
        return count if count and not count.least else None

    if count := words.attempt(limit):
        return counted(words, clause, places, count)
    return task(words, clause, Opening(Role.ARRIVE, places))


def _followed(words: Words, clause: Clause) -> Pattern | None:
    """`every visit to a must eventually be followed by b`."""

    def subject() -> tuple[str, str] | None:
        words.accept(*v.A_VISIT_TO)
        cause = event(words).formula
        phrase = words.accept(*v.MUST, "is") and words.accept(*v.BE_FOLLOWED)
        return (cause, v.BE_FOLLOWED[phrase]) if phrase else None

    if not (found := words.attempt(subject)):
        return None
    words.accept(*v.A_VISIT_TO)
    (cause, when), effect = found, event(words).formula
    when = when or (
        "X" if words.accept(*v.NEXT_STEP) else "F" if words.accept(*v.SOME_TIME, "later") else ""
    )
    if not when:
        raise words.error("Say how soon: end with 'eventually' or 'next'.", words.at - 1)
    clause.is_command = True

    def pattern(stretch: Stretch) -> str:
        answer = f"X {effect}" if when == "X" else stretch.eventually(effect)
        return stretch.always(f"({cause} -> {answer})")

    return pattern


def read_visits(words: Words, clause: Clause) -> Pattern | None:
    """`make exactly 3 visits to a`, or `the maximum number of visits to a is 3`."""

    def number_first() -> tuple[Listed, Count] | None:
        words.accept(*v.AGENT)
        verb = words.accept(*v.MAKE_VISITS)
        if not (count := read_number_of_visits(words)):
            return None
        places = listed(words)
        count = qualified(words, count)
        if not verb and words.accept(*v.IS_FORBIDDEN):
            return places, count.denied()
        phrase = verb or words.accept(*v.ARE_ASKED)
        if not phrase and clause.mood is Mood.PLAIN:
            return None
        count = qualified(words, count)
        return places, count.read_as({**v.MAKE_VISITS, **v.ARE_ASKED}.get(phrase, ""))

    def number_last() -> tuple[Listed, Count] | None:
        phrase = words.accept(*v.NUMBER_OF)
        if not words.accept(*v.VISITS_TO):
            return None
        places, verb = listed(words, is_subject=True), words.accept(*v.IS)
        bare = verb and (v.IS[verb] or v.NUMBER_OF.get(phrase, v.EQUAL * (verb != "to")))
        return (places, read_quantity(words).read_as(bare)) if bare else None

    if not (found := words.attempt(number_first) or words.attempt(number_last)):
        return None
    places, count = found
    count = count.permitted() if clause.mood is Mood.MAY else replace(count, is_plain=False)
    return counted(words, clause, places, count.denied() if clause.mood.forbids else count)


def read_relation(words: Words, clause: Clause) -> Pattern:
    """`at most`, `precedes` and `responds to`."""
    subject = _chain(words, may_be_verb=True)
    if len(subject) == 1 and words.accept("occurs at most", "at most"):
        times = v.MULTIPLES.get(words.accept(*v.MULTIPLES)) or words.number(least=0)
        if words.word(-1) not in v.MULTIPLES:
            words.expect(*v.TIMES)
        check_limit("max_depth", 2 * times)
        return lambda stretch: stretch.at_most(times, subject[0])
    if words.accept("precedes"):
        effects = _chain(words) if len(subject) == 1 else [condition(words)]
        clause.gates = [(effects[0], subject[0])] if len(effects) == 1 else []
        return lambda stretch: stretch.precedes(subject, effects)
    if words.at == clause.body + 1 and sees_command(words):
        raise words.lost(clause.body)  # as in `slowly go to shed`
    words.expect("responds to")
    triggers = _chain(words) if len(subject) == 1 else [condition(words)]
    without = condition(words) if len(subject) == 2 and words.accept("without") else None
    return lambda stretch: stretch.responds(subject, triggers, without)


def _chain(words: Words, *, may_be_verb: bool = False) -> list[str]:
    first = condition(words, may_be_verb=may_be_verb)
    return [first, condition(words)] if words.accept("then") else [first]
