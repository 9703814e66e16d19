"""What a front end gives for a text that may state several rewards."""

from typing import NamedTuple

from rewardspec.automata import Automaton


class Term(NamedTuple):
    """A reward that a text names and weighs itself. It is paid at the end.

    Attributes:
        text: A short text in the same language, which alone translates to `satisfied`.
        ignore: Codes of findings that are no mistake in it.
    """

    name: str
    value: float
    text: str
    satisfied: Automaton[bool]
    ignore: tuple[str, ...]


class Terms(NamedTuple):
    """A text as a sum.

    Attributes:
        main: The text of the reward that takes the caller's settings, or "" if there is none.
        others: The rest.
        may_be_large: Whether it is of a kind whose whole machine is often out of reach.
    """

    main: str
    others: list[Term]
    may_be_large: bool
