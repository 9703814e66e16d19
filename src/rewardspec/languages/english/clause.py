"""What is known of a clause while it is read, and afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field

from rewardspec.languages.english.actions import Mood
from rewardspec.languages.english.conditions import Event, Listed
from rewardspec.languages.english.patterns import Stretch
from rewardspec.languages.english.tasks import Task

Pattern = Callable[[Stretch], str]
"""What a command asks of a stretch of the trace, which is known only once its scope is read."""


@dataclass
class Clause:
    """A clause's formula, and what decides whether it can be joined to another.

    Attributes:
        first: The index of its first token.
        body: That of the first token after its lead.
        lead: The trigger or scope that stands before it, as typed.
        cause: The trigger, or the event that opens the scope before it.
        prior: The goal of `after you reach A`, where that comes before a task.
        is_block: Whether its lead has a line to itself.
        tail: The scope or the `until`, `for` or `while` that ends it, as typed.
        awaited: The event after the `before` that ends it.
        is_command: Whether it is in the imperative, rather than one of Dwyer's patterns.
        goals: What it asks to reach.
        holds: What it asks to keep true.
        banned: The places that `holds` forbids.
        gates: Each place that it allows only after some event, and that event.
        stays: Whether it says so with `stay`.
        steps: The number after `for`.
        is_endless: Whether nothing says how long `holds` is to be kept.
    """

    first: int
    body: int = 0
    formula: str = ""
    text: str = ""
    lead: str = ""
    cause: Event | None = None
    prior: Listed | None = None
    is_rule: bool = False
    is_block: bool = False
    tail: str = ""
    tail_is_scope: bool = False
    awaited: str = ""
    mood: Mood = Mood.PLAIN
    is_command: bool = False
    task: Task | None = None
    goals: list[str] = field(default_factory=list)
    holds: str = ""
    banned: list[str] = field(default_factory=list)
    gates: list[tuple[str, str]] = field(default_factory=list)
    stays: bool = False
    steps: int = 0
    is_endless: bool = False
