"""Example traces and their payments, as users give and read them: `{key}{}{x=0.5}`, or JSON."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from itertools import pairwise
from typing import Any

from rewardspec.arguments import instance_of
from rewardspec.atoms import Comparison, Constant, as_comparison
from rewardspec.automata.graph import Truths
from rewardspec.budget import check_limit
from rewardspec.errors import SpecError
from rewardspec.files import read_text
from rewardspec.languages.syntax.scanner import Atom, Lexicon, scan, spell_atom, spellings
from rewardspec.languages.syntax.source import Source
from rewardspec.machine import Label, RewardMachine
from rewardspec.rewards import Reward
from rewardspec.shaping import Shaping

_LEXICON = Lexicon(symbols=spellings(OPEN="{", CLOSE="}", NOT="!", BETWEEN=", ;"))
_JSON = re.compile(r'\s*(\[|\{\s*"[^"]*"\s*:)')
_EXAMPLE = "{key}{}{door, x=0.5}"


def check_arguments(caller: str, machine: object, shaping: object = None) -> None:
    instance_of(machine, RewardMachine, f"{caller} takes a machine from rs.compile or rs.load")
    instance_of(shaping, Shaping | None, "shaping is rs.Shaping(gamma) or None")


def amounts(paid: Iterable[Reward]) -> dict[str, float | str]:
    """Each reward's value by its name. A function value is given as the function's name.

    A cost is marked as one.
    """
    return {
        f"{r.name} (cost)" if r.cost else r.name: r.function if callable(r.value) else r.value
        for r in paid
    }


def total(rewards: Iterable[Reward]) -> Decimal:
    """The sum of the constant values, in decimal, so that 0.1 and 0.2 make exactly 0.3."""
    exact = sum((Decimal(repr(reward.constant)) for reward in rewards), Decimal())
    return Decimal(f"{exact:.15g}")


def as_labels(propositions: Sequence[str], steps: Iterable[Truths]) -> list[Label]:
    """Sets of names; or, where there are comparisons, mappings with a value for each variable."""
    compared: dict[str, list[Comparison]] = defaultdict(list)
    for comparison in filter(None, map(as_comparison, propositions)):
        for variable in comparison.variables:
            compared[variable].append(comparison)
    linked = {name for name, own in compared.items() if any(each.other for each in own)}
    if not compared:
        return [set(true) for true in steps]

    @cache
    def mapping(true: Truths) -> dict[str, Any]:
        label: dict[str, Any] = {name: True for name in sorted(true) if not as_comparison(name)}
        for variable, comparisons in compared.items():
            is_alone = variable not in propositions and variable not in linked
            value = _value_for(comparisons, true) if is_alone else None
            # No value fits a name that is also a proposition, or is both a number and a word.
            # For one that is compared with another variable, too, the atoms say what holds.
            atoms = {comparison.name: comparison.name in true for comparison in comparisons}
            label |= atoms if value is None else {variable: value}
        return label

    return [dict(mapping(true)) for true in steps]


def _value_for(comparisons: list[Comparison], true: Truths) -> Constant | None:
    """A plain value that satisfies just the true comparisons."""
    wanted = [comparison.name in true for comparison in comparisons]
    constants: list[Any] = [comparison.constant for comparison in comparisons]
    words = sorted(constant for constant in constants if isinstance(constant, str))
    numbers = sorted(constant for constant in constants if not isinstance(constant, str))
    with suppress(SpecError, OverflowError):
        whole = [near for n in numbers for near in (math.floor(n) + 1, math.ceil(n) - 1)]
        candidates: list[Constant] = [*sorted([0, *whole, *numbers], key=_plainness)]
        if words:
            candidates = [*words, "other", f"not_{max(words, key=len)}"]
        for value in candidates:
            if [comparison.holds(value) for comparison in comparisons] == wanted:
                return value
        for value in (below / 2 + above / 2 for below, above in pairwise(numbers)):
            for spelt in (float(f"{value:.12g}"), value):
                if [comparison.holds(spelt) for comparison in comparisons] == wanted:
                    return spelt
    return None


def _plainness(number: float) -> tuple[bool, float]:
    return isinstance(number, float), abs(number)


def load_trace(argument: str) -> list[Label]:
    """The trace that a command's argument spells, or else the one in the file that it names."""
    if "{" in argument or argument.lstrip().startswith("["):
        return read_trace(argument)
    try:
        text = read_text(argument)
    except SpecError as error:
        raise SpecError(f"{error} A trace is a file, or text such as '{_EXAMPLE}'.") from None
    if not (trace := read_trace(text, argument)):
        raise SpecError(f"{argument} holds no steps. A trace is text such as {_EXAMPLE}.")
    return trace


def read_trace(text: str, where: str = "the trace") -> list[Label]:
    """The labels in a text. If one of them gives a value, all of them are mappings."""
    check_limit("max_length", len(text))
    return (_read_json if _JSON.match(text) else _read_braces)(Source(text, name=where))


def spell_trace(trace: Iterable[Label]) -> str:
    return "".join(map(spell_label, trace))


def spell_label(label: Label) -> str:
    """A label as `read_trace` reads it."""
    if not isinstance(label, Mapping):
        return f"{{{', '.join(spell_atom(name, _LEXICON) for name in sorted(label))}}}"
    return f"{{{', '.join(_entry(str(name), value) for name, value in label.items())}}}"


def spell_payments(paid: Mapping[str, float | str]) -> str:
    return ", ".join(
        f"{name} {amount}()" if isinstance(amount, str) else f"{name} {amount:+.15g}"
        for name, amount in paid.items()
    )


def trace_to_json(trace: Iterable[Label]) -> list[Any]:
    return [dict(label) if isinstance(label, Mapping) else sorted(label) for label in trace]


def _entry(name: str, value: Any) -> str:
    spelt = partial(spell_atom, lexicon=_LEXICON, may_compare=False)
    if isinstance(value, bool):
        return f"{'' if value else '!'}{spelt(name)}"
    return f"{spelt(name)}={spelt(value) if isinstance(value, str) else value}"


def _read_braces(source: Source) -> list[Label]:
    labels: list[dict[str, Any]] = []
    opened: int | None = None
    tokens = scan(source, _LEXICON)
    for token in tokens:
        start, end = token.start_pos or 0, token.end_pos
        if token.type == "BETWEEN":
            continue
        if opened is None:
            if token.type != "OPEN":
                raise source.error(f"Each step goes in braces, as in {_EXAMPLE}.", start, end)
            opened = start
            labels.append({})
        elif token.type == "OPEN":
            break
        elif token.type == "CLOSE":
            opened = None
        else:
            atom = next(tokens, token).value if token.type == "NOT" else token.value
            if not isinstance(atom, Atom):
                raise source.error(f"A name belongs here, as in {_EXAMPLE}.", start, end)
            name, value = atom.name(), token.type != "NOT"
            if atom.relation == "=" and value and not isinstance(atom.constant, Atom):
                name, value = atom._replace(relation="").name(), atom.constant  # type: ignore[assignment]
            if labels[-1].setdefault(name, value) != value:
                raise source.error(f"This step gives {name!r} two values. Keep one.", start, end)
    if opened is not None:
        raise source.error("This step is never closed. Add a }.", opened)
    if any(value is not True for label in labels for value in label.values()):
        return list(labels)
    return [set(label) for label in labels]


def _read_json(source: Source) -> list[Label]:
    shape = 'A trace in JSON is one list of labels, such as [["key"], [], {"x": 0.5}]'
    try:
        trace = json.loads(source.text)
        json.dumps(trace, allow_nan=False)
    except json.JSONDecodeError as error:
        raise source.error(f"{error.msg}. {shape}.", error.pos) from None
    except (RecursionError, ValueError):
        raise SpecError(
            f"{shape}. This one has too many brackets, or a non-finite number."
        ) from None
    if isinstance(trace, dict):
        trace = trace.get("trace")  # What `rewardspec diff --json` prints.
    if not isinstance(trace, list):
        raise SpecError(f"{shape}, or an object with such a list as its 'trace'.")
    return trace
