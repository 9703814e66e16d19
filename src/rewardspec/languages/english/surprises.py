"""Phrases whose documented meaning is often not what their author had in mind."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace


@dataclass
class Surprise:
    """What a phrase means, and how to write each thing that it may have been meant for.

    Attributes:
        place: Where the phrase starts and ends in the text.
        is_urgent: Whether it is so likely a mistake that compiling warns of it.
        optional: The event that the phrase does not ask for. If the rest of the text does, the
            phrase is no surprise.
        only_without_goals: Whether it is a surprise only in a text that asks for no goal at all.
        expected: An LTLf formula that its author may take for granted, for an example.
    """

    message: str
    remedy: str
    place: tuple[int, int]
    is_urgent: bool = True
    optional: str = ""
    only_without_goals: bool = False
    expected: str = ""


def remaining(
    surprises: Iterable[Surprise], goals: Iterable[str], needs: Sequence[tuple[str, str]]
) -> list[Surprise]:
    """The surprises that stand in a text with these goals.

    `needs` pairs each place that is barred at first with the event that opens it. Whoever asks
    for the place asks for the event too.
    """
    openers = defaultdict(list)
    for place, event in needs:
        openers[place].append(event)
    todo = list(goals)
    required = set(todo)
    while todo:
        new = set(openers[todo.pop()]) - required
        required |= new
        todo += new
    return [
        replace(surprise, is_urgent=surprise.is_urgent or not required)
        for surprise in surprises
        if surprise.optional not in required and not (surprise.only_without_goals and required)
    ]
