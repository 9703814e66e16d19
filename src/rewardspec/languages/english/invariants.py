"""Commands to stay somewhere or to keep away, and for how long."""

from rewardspec.budget import check_limit
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import (
    Mood,
    accept_order,
    accept_verb,
    accept_with_object,
    is_of_motion,
    read_mood,
)
from rewardspec.languages.english.clause import Clause, Pattern
from rewardspec.languages.english.conditions import (
    Event,
    Listed,
    accept_act,
    avoided,
    condition,
    event,
    joined,
    listed,
)
from rewardspec.languages.english.counts import Count, read_count
from rewardspec.languages.english.goals import counted, task
from rewardspec.languages.english.hazards import Hazards
from rewardspec.languages.english.routes import Opening
from rewardspec.languages.english.scopes import note_optional, read_while, trails
from rewardspec.languages.english.verbs import REACHING, Role
from rewardspec.languages.english.words import Words


def read_staying(words: Words, clause: Clause) -> Pattern | None:
    """`avoid A`, `stay in A` or `always A`."""
    always = words.accept("always", "at all times ,?")
    phrases = v.ANYWHERE_BUT if clause.mood is Mood.MAY else v.AVOID
    if phrase := accept_with_object(words, phrases):
        is_act = accept_verb(words, REACHING)
        found = listed(
            words, may_be_verb=words.word().endswith("ing"), repeats_verb="neither" in phrase
        )
        clause.is_command, places = True, avoided(words, found)
        if phrase in v.AROUND and accept_with_object(words, v.ONTO) and not accept_verb(words):
            return _on_a_task(words, clause, places, Role.ARRIVE, words.at)
        if count := None if words.sees("once") else read_count(words):
            if count.denied().least and not is_act:  # `avoid a at most twice` asks for no visit.
                raise words.lost(count.at)
            return counted(words, clause, found, count.denied())
        return ban(words, clause, places)
    if clause.mood is Mood.MAY:
        return None
    if stays := accept_with_object(words, v.STAY):
        clause.is_command, clause.stays = True, not always
        if stays == "keep":
            _refuse_keep_doing(words)
        return invariant(words, clause, listed(words).together)
    if words.accept("stay|remain"):
        raise words.error(
            "Name the place, as in `stay in shelter`. To stay at a goal once it is reached, "
            "write `reach goal. after goal, stay in goal`."
        )
    return invariant(words, clause, listed(words, may_be_verb=True).together) if always else None


def _refuse_keep_doing(words: Words) -> None:
    """In `keep going between a and b`, `going` is a verb, and `between` is no scope."""
    word = words.word()
    if not word.endswith("ing") or words.at in words.declared.mentions:
        return
    if word == "going" or words.word(1) == "between":
        raise words.error(
            f"The grammar has no 'keep {word}' here. To go from place to place for ever, write "
            f'`keep visiting a and b`. For a proposition of that name, write "{word}".'
        )
    if word in v.GRAMMAR:
        readings = {"keep visiting A and B": "for a patrol", f'keep "{word}"': "for that name"}
        cause = f"'{word}' is read as a proposition, which is to hold on every step."
        words.note(cause, readings, words.at, words.at + 1)


def read_prohibition(words: Words, clause: Clause) -> Pattern:
    """What follows `never` or `do not`."""
    words.attempt(lambda: words.accept(*v.EVER) and words.peek(lambda: accept_verb(words)))
    if role := words.attempt(lambda: accept_act(words) if words.accept(*v.NOT_DONE) else None):
        return task(words, clause, Opening(role))
    if accept_with_object(words, v.LEAVE):
        clause.is_command = True
        return invariant(words, clause, condition(words))
    role = accept_verb(words) or accept_verb(words, REACHING)
    if role is Role.START:
        raise words.lost(words.at - 1)
    is_let = not role and accept_with_object(words, v.LET)
    clause.is_command |= bool(role or is_let)
    verb = words.text(clause.body)
    places = listed(words, may_be_verb=not role, repeats_verb=bool(role))
    typed = words.text(places.at)
    if is_let:
        words.expect(*v.HAPPEN)
    if len(places.items) == 1 or (places.is_each and not typed.lower().startswith(("both", "all"))):
        pattern = forbidden(words, clause, places)
        if role and not v.RETURNS.isdisjoint(verb.lower().split()):
            _note_first_visit(words, clause, places)
        return pattern
    if words.accept("at the same time"):
        return ban(words, clause, [places.together])
    readings = {
        f"{verb} {' or '.join(places.texts)}": "to forbid each",
        f"{verb} {typed} at the same time": "to forbid only all on one step",
    }
    if is_of_motion(words, role, places.at):  # One is at one place at a time.
        words.note(f"'{verb} {typed}' forbids each of them.", readings, places.at)
        return forbidden(words, clause, places)
    raise words.ambiguous("'and' after a negation has two readings.", readings, places.at)


def _note_first_visit(words: Words, clause: Clause, places: Listed) -> None:
    """`never revisit a` is a plain ban. Where `a` is a goal, that is noted as a conflict."""
    if clause.banned and clause.is_endless and not clause.lead:
        place = places.texts[0]
        readings = {
            f"visit {place} at most once": "to allow one visit",
            f"never visit {place}": "to allow none",
        }
        surprise = words.note(f"this forbids a first visit to {place} too.", readings, clause.body)
        surprise.optional = places.operands[0]


def forbidden(words: Words, clause: Clause, places: Listed) -> Pattern:
    """Places not to visit at all, or not so often."""
    if not words.sees("once") and (count := read_count(words)):
        return counted(words, clause, places, count.denied())
    return ban(words, clause, places.operands)


def ban(words: Words, clause: Clause, places: list[str]) -> Pattern:
    first = words.at
    if not words.starts_line() and (role := words.attempt(lambda: _accept_going(words))):
        return _on_a_task(words, clause, places, role, first)
    if count := words.attempt(lambda: _again_after(words, places)):
        check_limit("max_depth", 2 * count.least)
        return lambda stretch: stretch.at_most(count.least, places[0])
    is_return = not clause.cause or clause.cause.places.operands == places
    if is_return and words.accept_trailing(*v.AGAIN):
        return lambda stretch: joined([stretch.at_most(1, place) for place in places], "&")
    clause.banned = places
    return invariant(words, clause, f"!{joined(places, '|')}")


def _again_after(words: Words, places: list[str]) -> Count | None:
    """The end of `do not visit a again after visiting a twice`."""
    words.accept(*v.AGAIN)
    if not words.accept(*v.AFTER) or event(words).places.items != places:
        return None
    count = read_count(words)
    return count if count and count.least else None


def _accept_going(words: Words) -> Role | None:
    """`on your way to`, `while going to` or `to get to`, which ask for a goal."""
    if accept_with_object(words, (*v.ON_THE_WAY_TO, *v.GOING_TO, *v.BY_GOING_TO)):
        return Role.ARRIVE
    if not words.sees(*v.EMPHASIS) and words.accept(*v.SO_AS_TO, ",? as"):
        return accept_order(words)
    role = accept_verb(words, REACHING) if words.accept(*v.WHILE_GOING) else None
    return role if role in (Role.ARRIVE, Role.GO_ON) else None


def _on_a_task(words: Words, clause: Clause, places: list[str], role: Role, at: int) -> Pattern:
    on_the_way = "way" in words.text(at).lower().split()
    hazards = Hazards([f"!{place}" for place in places], at, on_the_way)
    return task(words, clause, Opening(role, hazards=(hazards,)))


def invariant(words: Words, clause: Clause, holds: str) -> Pattern:
    """For how long something is to hold."""
    words.accept_trailing(*v.EMPHASIS)
    first, clause.holds = words.at, holds
    if release := _release(words, clause):
        clause.tail = words.text(first)
        end, is_hedged = words.at, words.accept(*v.IF_EVER)
        words.tries(lambda: _then_free(words, clause))
        is_due = (release.is_own or release.is_arrival) and not is_hedged
        if is_due and clause.banned and words.sees(",? and? then", ",? and finally"):
            clause.holds, clause.tail, clause.banned = "", "", []
            hazards = Hazards([holds], first, on_the_way=True)
            return task(words, clause, Opening(Role.ARRIVE, release.places, hazards=(hazards,)))
        command = "" if is_hedged or clause.lead else words.text(clause.body, first)
        release = release._replace(is_own=release.is_own and not is_hedged)
        return released(words, clause, release, (first, end), command)
    if not words.sees(*v.FOREVER) and words.accept("for"):
        words.accept("at least", "the first")
        steps = clause.steps = words.number()
        words.expect(*v.STEPS)
        clause.tail = words.text(first)
        return lambda stretch: (
            f"({holds} W[<{steps}] {stretch.end})" if stretch.end else f"G[<{steps}] {holds}"
        )
    if trails(words, v.WHILE, read_while):
        during = read_while(words)
        if clause.is_rule:
            raise words.error(
                "After a trigger, 'while' may end with the first break or apply for good. Write "
                "'until not A' for the first, or 'after' in place of the trigger for the second.",
                first,
            )
        clause.tail, clause.holds = words.text(first), ""
        return lambda stretch: stretch.always(f"({during} -> {holds})")
    from_then_on = (*v.AGAIN, *v.FROM_THEN_ON) if clause.cause else ()
    clause.is_endless = not words.accept_trailing(*v.FOREVER, *from_then_on)
    if clause.lead or words.lifted.keys().isdisjoint(clause.banned):
        return lambda stretch: stretch.always(holds)
    bans = [f"!{place}" for place in clause.banned]
    return lambda stretch: joined([stretch.keeps(each, words.lifted) for each in bans], "&")


def released(
    words: Words, clause: Clause, release: Event, place: tuple[int, int], command: str
) -> Pattern:
    """What is to hold until an event. With a `command`, note that the event need not come."""
    holds, clause.gates = clause.holds, [(each, release.formula) for each in clause.banned]
    if release.is_own:  # `until you reach shed` tells you to
        clause.goals = [release.formula]
        return lambda stretch: stretch.until(holds, release.formula)
    if command and clause.is_command:
        note_optional(words, release, *place, command, expects=bool(release.role))
    return lambda stretch: stretch.unless(holds, release.formula)


def _then_free(words: Words, clause: Clause) -> bool:
    """`then you may enter A`, which only says again that the ban on `A` is over."""
    is_permission = words.accept(*v.THEN_FREE) and read_mood(words) is Mood.MAY
    return bool(is_permission and accept_verb(words)) and listed(words).operands == clause.banned


def _release(words: Words, clause: Clause) -> Event | None:
    """`until A`; and after a ban, `unless you have visited A` or `without visiting A`."""
    if words.accept_trailing(*v.UNTIL):
        return event(words)

    def precondition() -> Event | None:
        found = event(words) if words.accept("unless|without") else None
        return found._replace(is_own=False) if found and found.role else None

    if found := words.attempt(precondition) if clause.banned else None:
        words.accept_trailing("first|beforehand")
    return found
