"""`rewardspec explain`: show what a machine does on a trace, step by step."""

from typing import Annotated, Any

import typer

from rewardspec.analysis.explain import ExplainedStep, explain
from rewardspec.analysis.traces import load_trace, trace_to_json
from rewardspec.cli.common import Json, say, say_json
from rewardspec.cli.specs import Language, Pay, Spec, read_spec, with_limit_flags
from rewardspec.shaping import Shaping

Trace = Annotated[
    str,
    typer.Argument(
        help="A trace such as '{key}{}{door, x=0.5}', or one in JSON, or a file with either.",
        show_default=False,
    ),
]
Gamma = Annotated[float, typer.Option(help="The discount in the shaping term.")]


@with_limit_flags
def command(
    spec: Spec,
    trace: Trace,
    language: Language = None,
    pay: Pay = None,
    gamma: Gamma = 0.9,
    json: Json = False,
) -> None:
    """Show each step's state, rewards and shaping term, and what is left to do."""
    steps = explain(read_spec(spec, language, pay), load_trace(trace), Shaping(gamma))
    if json:
        start = {"description": steps.description, "progress": trace_to_json(steps.progress)}
        say_json({**start, "steps": list(map(_to_json, steps))})
    else:
        say(str(steps))


def _to_json(step: ExplainedStep) -> dict[str, Any]:
    label, *progress = trace_to_json([step.label, *step.progress])
    return {**vars(step), "label": label, "progress": progress}
