"""Machines in the Hanoi Omega-Automata format, as Mealy machines with an output for each reward."""

import json
import re

from rewardspec.formats.guard_text import Notation, exact_edges, readable_text
from rewardspec.formats.machine_json import rewards_to_json, version_of
from rewardspec.machine import RewardMachine

HEADER = "rewardspec"
"""The header that holds the rewards. Its name is in lower case, so other tools may ignore it."""

_NOTATION = Notation(lambda level, on: f"{'' if on else '!'}{level}", "&", " | ", "t")


def to_text(machine: RewardMachine) -> str:
    names = dict.fromkeys(machine.automaton.variables)
    outputs = range(len(names), len(names) + len(machine.rewards))
    for reward in machine.rewards:
        name = reward.name
        while name in names:
            name += " paid"
        names[name] = None
    lines = [
        "HOA: v1",
        f"States: {machine.num_states}",
        f"Start: {machine.initial}",
        " ".join([f"AP: {len(names)}", *map(_string, names)]),
        "acc-name: all",
        "Acceptance: 0 t",
        "properties: trans-labels explicit-labels deterministic",
        " ".join(["controllable-AP:", *map(str, outputs)]),
        f"{HEADER}: {version_of(machine)} {_string(json.dumps(rewards_to_json(machine)))}",
        "--BODY--",
    ]
    current = None
    for state, (target, fired), guard in exact_edges(machine, _NOTATION):
        if state != current:
            lines.append(f"State: {state}")
            current = state
        paid = [_NOTATION.literal(output, index in fired) for index, output in enumerate(outputs)]
        label = "&".join([f"({guard})" if "|" in guard else guard, *paid])
        lines.append(f"[{label}] {target}")
    return readable_text([*lines, "--END--"])


def _string(text: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return f'"{escaped}"'
