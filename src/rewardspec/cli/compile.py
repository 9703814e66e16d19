"""`rewardspec compile`: summarise a machine, and save or draw it."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from rewardspec.cli.common import Json, say, say_json
from rewardspec.cli.specs import Language, Pay, Spec, read_spec, with_limit_flags
from rewardspec.errors import SpecError, printable
from rewardspec.formats import is_drawing, save
from rewardspec.formats.functions import written
from rewardspec.formats.machine_json import rewards_to_json
from rewardspec.lazy import LazyMachine
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Reward

Out = Annotated[
    list[Path] | None,
    typer.Option(
        "--out",
        "-o",
        metavar="FILE",
        help="A file to write: .json, .txt, .hoa, .dot, .mmd, .svg, .png or .pdf. Repeatable.",
    ),
]
Around = Annotated[int | None, typer.Option(help="Draw only the part around this state.")]


@with_limit_flags
def command(
    spec: Spec,
    language: Language = None,
    pay: Pay = None,
    out: Out = None,
    around: Around = None,
    json: Json = False,
) -> None:
    """Compile a formula or a file to a reward machine, and save or draw it."""
    paths = out or []
    if around is not None and not any(map(is_drawing, paths)):
        raise SpecError("--around applies to drawings. Name one too, such as --out machine.svg.")
    if any(os.path.realpath(path) == os.path.realpath(spec) for path in paths):
        raise SpecError(f"--out would replace the input, {spec}. Choose another name.")
    machine = read_spec(spec, language, pay)
    for path in paths:
        save(machine, path, around=around if is_drawing(path) else None)
    if json:
        say_json({**_facts(machine), "written": [str(path) for path in paths]})
    else:
        say("\n".join([*_summary(machine), *(f"wrote {path}" for path in paths)]))


def _facts(machine: RewardMachine) -> dict[str, Any]:
    if isinstance(machine, LazyMachine):
        sizes: dict[str, Any] = {"num_states": None, "factors": machine.stepper.sizes.tolist()}
        automata = [part.automaton for part in machine.parts]
    else:
        sizes, automata = {"num_states": machine.num_states}, [machine.core, *machine.aside]
    return {
        **sizes,
        "initial": machine.initial,
        "terminal": machine.terminal,
        "num_nodes": sum(automaton.num_nodes for automaton in automata),
        "propositions": machine.propositions,
        "guesses": machine.guesses,
        **rewards_to_json(machine),
    }


def _summary(machine: RewardMachine) -> list[str]:
    lines = [
        _size(machine),
        f"propositions:  {', '.join(machine.propositions) or 'none'}",
        *["guess:         the agent says when the goal starts to hold for good"] * machine.guesses,
        *(f"exclusive:     {', '.join(group)}" for group in machine.exclusive),
        *(line for reward in machine.rewards for line in _reward_lines(reward)),
    ]
    return [printable(line) for line in lines]


def _size(machine: RewardMachine) -> str:
    if isinstance(machine, LazyMachine):
        sizes = machine.stepper.sizes
        return f"factors:       {len(sizes):,} (the largest has {sizes.max():,} states)"
    terminal = "none is" if machine.terminal is None else f"state {machine.terminal} is"
    return f"states:        {machine.num_states:,} ({terminal} terminal)"


def _reward_lines(reward: Reward) -> list[str]:
    value = written(reward.function) if callable(reward.value) else f"{reward.value:g}"
    when = {"every": "every time", "once": "once", "end": "at the end"}[reward.pay]
    when = "for each lap" if reward.laps else when
    ends = ", and ends the task" if reward.ends else ""
    ends += "; it is required" if reward.required else ""
    formulas = {reward.language: reward.text, "understood": reward.understood}
    formulas["constants"] = ", ".join(f"{name} = {value!r}" for name, value in reward.constants)
    return [
        f"reward:        {reward.name!r} {'costs' if reward.cost else 'pays'} {value} {when}{ends}",
        *(f"  {key + ':':13}{' '.join(text.split())}" for key, text in formulas.items() if text),
    ]
