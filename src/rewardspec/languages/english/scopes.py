"""The phrases that say when a clause applies: `before`, `after`, `between`, `until`, `while`."""

from collections.abc import Callable
from dataclasses import dataclass

from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.actions import accept_verb, accept_with_object
from rewardspec.languages.english.conditions import Event, event, listed
from rewardspec.languages.english.verbs import REACHING
from rewardspec.languages.english.words import Words


@dataclass(frozen=True)
class Scope:
    """What opens a scope, what closes it, and whether a pattern waits for it to close."""

    start: Event | None = None
    end: Event | None = None
    must_end: bool = False


def read_scope(words: Words, gap: tuple[str, ...] = ()) -> Scope:
    if words.accept(*v.BEFORE):
        return Scope(None, event(words, gap=gap), True)
    if words.accept("between"):
        role = accept_verb(words, REACHING)
        start = Event(listed(words, commas=False, ands=False), role, bool(role))
        words.expect("and")
        return Scope(start, event(words), True)
    if words.accept(*v.AFTER):
        return Scope(event(words), event(words) if words.accept("until") else None)
    words.expect("globally")
    return Scope()


def read_while(words: Words) -> str:
    words.expect(*v.WHILE)
    phrases = (*v.AVOIDING, *v.STAYING, *REACHING.phrases)
    if words.peek(lambda: accept_with_object(words, phrases)):
        raise words.error("Put the task first, as in `reach goal while avoiding lava`.")
    return event(words, several=True).formula


def trails(words: Words, openers: tuple[str, ...], read: Callable[[Words], object]) -> bool:
    """Whether a phrase comes next that ends this clause. On a new line it may open the next."""
    if not words.sees(*openers) or words.sees(*v.THEN, "before that|this"):
        return False
    if not words.starts_line():
        return True
    first = words.at
    with words.looking_ahead():
        read(words)
        if words.finished or words.sees(".|and|but", ", and|but"):
            return True
        if not words.starts_line():
            return False
    raise words.error(
        "This line may end the sentence above or open the one below. Put a full stop after it "
        "for the one above, or a comma for the one below.",
        first,
    )


def note_asked(words: Words, place: str, command: str, first: int, end: int) -> None:
    """Note that the `after` from `first` to `end` asks for its event, as a trigger would not."""
    readings = {
        f"reach {place}, then {command}": "for that",
        f"if {place}, {command}": "for a rule",
    }
    words.note(f"'{words.text(first, end)}' makes {place} a goal too.", readings, first, end)


def note_optional(
    words: Words,
    awaited: Event,
    first: int,
    end: int,
    command: str,
    *,
    expects: bool,
    is_task: bool = False,
) -> None:
    """Note that the words from `first` to `end` wait for an event, and do not ask for it.

    Unless the command `expects` the event, that surprises only in a text with no goal.
    """
    phrase = words.text(first, end)
    is_first = words.word(first - words.at) in ("after", "once")
    is_lead = is_first or (first == words.clause_start and not phrase.lower().startswith("until"))
    sentence = f"{phrase}{{}}, {command}" if is_lead else f"{command} {phrase}{{}}"
    goal = f"reach {awaited.text}"
    in_turn = f"{goal}, then {command}" if is_first else f"{command}, then {goal}"
    readings = {
        in_turn if is_task else f"{goal}. {sentence.replace('{}', '')}": "to ask for both",
        sentence.replace("{}", ", if ever"): "if it need not happen",
    }
    cause = f"{awaited.text} is never required: '{phrase}' does not ask for it."
    surprise = words.note(cause, readings, first, end)
    surprise.optional, surprise.is_urgent = awaited.formula, awaited.is_arrival
    surprise.only_without_goals, surprise.expected = not expects, f"F {awaited.formula}"
