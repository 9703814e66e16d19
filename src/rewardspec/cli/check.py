"""`rewardspec check`: report the probable mistakes in a specification."""

from typing import Annotated

import typer

from rewardspec.analysis.check import check
from rewardspec.analysis.check.report import FACTORS_ONLY
from rewardspec.analysis.traces import trace_to_json
from rewardspec.cli.common import Json, say, say_json
from rewardspec.cli.specs import Language, Pay, Spec, read_spec, with_limit_flags
from rewardspec.shaping import Shaping

Shaped = Annotated[bool, typer.Option("--shaping", help="Check the potentials too.")]
Gamma = Annotated[
    float | None, typer.Option(help="The shaping's discount (default: 0.9). Implies --shaping.")
]
EnvReward = Annotated[
    float, typer.Option(help="The weight that the environment's own reward will have.")
]


@with_limit_flags
def command(
    spec: Spec,
    language: Language = None,
    pay: Pay = None,
    shaping: Shaped = False,
    gamma: Gamma = None,
    env_reward: EnvReward = 0.0,
    json: Json = False,
) -> None:
    """Find reward mistakes before training. Exits 1 if there are any."""
    settings = Shaping(0.9 if gamma is None else gamma) if shaping or gamma is not None else None
    findings = check(read_spec(spec, language, pay), settings, env_reward=env_reward)
    mistakes = [finding for finding in findings if finding.code != FACTORS_ONLY]
    if json:
        rows = [{**vars(f), "trace": f.trace and trace_to_json(f.trace)} for f in findings]
        say_json({"findings": rows})
    elif mistakes:
        say("\n\n".join(map(str, findings)))
        say(f'\nIf one is intended, give its reward ignore = ["{findings[0].code}"] or the like.')
    else:
        say("\n\n".join(["No findings.", *map(str, findings)]))
    raise typer.Exit(1 if mistakes else 0)
