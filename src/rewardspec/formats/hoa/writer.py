"""Machines in the Hanoi Omega-Automata format.

A goal that never ends is a Büchi automaton. Any other machine is a Mealy machine with an output
for each reward.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rewardspec.automata import Automaton, Diagrams
from rewardspec.automata.buchi import by_guess
from rewardspec.automata.explore import tabulate
from rewardspec.formats.guard_text import Notation, exact_edges, readable_text
from rewardspec.formats.machine_json import rewards_to_json, version_of
from rewardspec.machine import Fired, RewardMachine

HEADER = "rewardspec"
"""The header that holds the rewards. Its name is in lower case, so other tools may ignore it."""

_NOTATION = Notation(lambda level, on: f"{'' if on else '!'}{level}", "&", " | ", "t")
_NO_EDGE = Fired([-1])

_Line = tuple[int, str]
"""An edge's source, and its text."""


def to_text(machine: RewardMachine) -> str:
    is_buchi = [reward.laps for reward in machine.rewards] == [True]
    names, header, edges = _buchi(machine) if is_buchi else _mealy(machine)
    lines = [
        "HOA: v1",
        f"States: {machine.num_states}",
        f"Start: {machine.initial}",
        " ".join([f"AP: {len(names)}", *map(_string, names)]),
        *header,
        f"{HEADER}: {version_of(machine)} {_string(json.dumps(rewards_to_json(machine)))}",
        "--BODY--",
    ]
    by_state = defaultdict(list)
    for state, edge in edges:
        by_state[state].append(edge)
    for state, own in by_state.items():
        lines += f"State: {state}", *own
    return readable_text([*lines, "--END--"])


def _mealy(machine: RewardMachine) -> tuple[list[str], list[str], Iterable[_Line]]:
    names = dict.fromkeys(machine.automaton.variables)
    outputs = range(len(names), len(names) + len(machine.rewards))
    for reward in machine.rewards:
        name = reward.name
        while name in names:
            name += " paid"
        names[name] = None
    header = [
        "acc-name: all",
        "Acceptance: 0 t",
        "properties: trans-labels explicit-labels deterministic",
        " ".join(["controllable-AP:", *map(str, outputs)]),
    ]

    def edges() -> Iterator[_Line]:
        for state, (target, fired), guard in exact_edges(machine, _NOTATION):
            paid = [_NOTATION.literal(output, n in fired) for n, output in enumerate(outputs)]
            yield state, f"[{'&'.join([f'({guard})' if '|' in guard else guard, *paid])}] {target}"

    return list(names), header, edges()


def _buchi(machine: RewardMachine) -> tuple[list[str], list[str], Iterable[_Line]]:
    """A guess is a second edge for the same label, which comes after the one that waits."""
    automata = _waiting_and_guessing(machine) if machine.guesses else [machine.automaton]
    header = [
        "acc-name: Buchi",
        "Acceptance: 1 Inf(0)",
        "properties: trans-labels explicit-labels trans-acc complete "
        + ("semi-deterministic" if machine.guesses else "deterministic"),
    ]
    edges = (
        (state, f"[{guard}] {target}{' {0}' * bool(fired)}")
        for automaton in automata
        for state, (target, fired), guard in exact_edges(
            replace(machine, core=automaton, aside=()), _NOTATION
        )
        if fired != _NO_EDGE
    )
    return list(automata[0].variables), header, edges


def _waiting_and_guessing(machine: RewardMachine) -> list[Automaton[Fired]]:
    """Both without the guess. The second has `_NO_EDGE` wherever it would repeat the first."""
    diagrams = Diagrams()
    names, sides = by_guess(machine.automaton, diagrams)

    def if_other(leaves: tuple[int, ...]) -> tuple[int, Fired]:
        return (0, _NO_EDGE) if leaves[0] == leaves[1] else diagrams.value(leaves[1])

    states = range(machine.num_states)
    return [
        tabulate(diagrams, names, states, lambda q: sides[q][0]),
        tabulate(diagrams, names, states, lambda q: diagrams.combine(if_other, sides[q])),
    ]


def _string(text: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return f'"{escaped}"'
