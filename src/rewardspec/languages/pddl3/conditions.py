"""Ground conditions, which have no quantifier and no static fact left, and their own short text."""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

_NOTE = " ; grounded: "


class Literal(NamedTuple):
    """A proposition of the labels.

    Attributes:
        name: As a label spells it.
        text: As PDDL does.
        initially: Whether it holds at time 0, if that is known.
        facts: The entries of `:init` that say so.
        functions: Those that it compares with each other, which a text must declare.
        is_timeless: Whether it stands outside every temporal operator.
        unknown: Its predicate, if `:init` says nothing of that. A text declares it as derived.
    """

    name: str
    text: str
    initially: bool | None
    facts: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    is_timeless: bool = False
    unknown: tuple[str, ...] = ()


class Compound(NamedTuple):
    """An operator and its operands. Errors point at its `syntax`."""

    head: str
    operands: "tuple[Condition, ...]"
    times: tuple[Fraction, ...] = ()
    syntax: Any = None


Condition = bool | Literal | Compound


def negation(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    if isinstance(condition, Compound) and condition.head == "not":
        return condition.operands[0]
    return Compound("not", (condition,))


def joined(head: str, operands: Iterable[Condition]) -> Condition:
    """An `and` or an `or`, without the operands that are constants."""
    neutral = head == "and"
    kept = tuple(operand for operand in operands if operand is not neutral)
    if any(isinstance(operand, bool) for operand in kept):
        return not neutral
    return Compound(head, kept) if len(kept) > 1 else kept[0] if kept else neutral


def implication(premise: Condition, conclusion: Condition) -> Condition:
    if isinstance(premise, bool) or isinstance(conclusion, bool):
        return joined("or", [negation(premise), conclusion])
    return Compound("imply", (premise, conclusion))


def operands_first(condition: Condition) -> list[Condition]:
    """Every part, from left to right, with each operator after its operands."""
    parts, todo = [], [condition]
    while todo:
        parts.append(part := todo.pop())
        if isinstance(part, Compound):
            todo += part.operands
    return parts[::-1]


def number_of(condition: Condition, numbers: dict[Hashable, int]) -> int:
    """The same for conditions that differ only in the order of an `and` or an `or`."""
    done: list[int] = []
    for part in operands_first(condition):
        key: Hashable = part
        if isinstance(part, Compound):
            start = len(done) - len(part.operands)
            in_order = sorted if part.head in ("and", "or") else list
            key, done[start:] = (part.head, part.times, *in_order(done[start:])), []
        done.append(numbers.setdefault(key, len(numbers)))
    return done[0]


def as_text(condition: Condition, about: str, has_init: bool) -> str:
    """A text that means the same without its problem. A comment says what it is `about`."""
    words: list[str] = []
    facts: dict[str, None] = {}
    functions: dict[str, None] = {}
    unknown: dict[str, None] = {}
    todo: list[Condition | str] = [condition]
    while todo:
        part = todo.pop()
        if isinstance(part, Compound):
            words.append(" ".join([f" ({part.head}", *map(_decimal, part.times)]))
            todo += [")", *reversed(part.operands)]
        elif isinstance(part, Literal):
            words.append(f" {part.text}")
            facts |= dict.fromkeys(part.facts)
            functions |= dict.fromkeys(f"({name})" for name in part.functions)
            unknown |= dict.fromkeys(f"(:derived ({name})) " for name in part.unknown)
        else:
            words.append(part if isinstance(part, str) else " (true)" if part else " (false)")
    declared = f"(:functions {' '.join(functions)}) " * bool(functions)
    start = f"({' '.join([':init', *facts])}) (:static) {''.join(unknown)}" * has_init
    return f"{declared}{start}{''.join(words).lstrip()}{_NOTE}{about}"


def is_grounded(text: str) -> bool:
    """Whether `as_text` wrote it."""
    return _NOTE in text


def _decimal(time: Fraction) -> str:
    return str(time) if time.denominator == 1 else repr(float(time))
