"""`rewardspec train`: learn a specification in a Gymnasium environment, and save the agent."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rewardspec as rs
from rewardspec.cli.common import Json, progress_bar, say, say_json
from rewardspec.cli.specs import Language, Pay, with_limit_flags
from rewardspec.cli.user_code import (
    Env,
    EnvArgs,
    Functions,
    LabelsOption,
    Settings,
    keywords,
    load_object,
    make_env,
    read_tasks,
)
from rewardspec.files import require_writable

_TESTS = 20

Specs = Annotated[
    list[str],
    typer.Argument(metavar="SPEC...", help="Specification files or formulas: a task each."),
]
Method = Annotated[str, typer.Option(help="ql, qrm, lpopl, crm, hrm, rmax, deep-qrm or dqn.")]
EvaluateEvery = Annotated[
    int | None, typer.Option(help=f"Steps between greedy tests (default: {_TESTS} tests; 0: none).")
]
Out = Annotated[Path, typer.Option(help="The folder for the agent and its learning curve.")]


@with_limit_flags
def command(
    specs: Specs,
    env: Env,
    labels: LabelsOption = None,
    method: Method = "qrm",
    steps: Annotated[int, typer.Option(help="Steps in the environment.")] = 100_000,
    gamma: Annotated[float, typer.Option(help="The discount.")] = 0.9,
    shaping: Annotated[bool, typer.Option("--shaping", help="Add the machine's shaping.")] = False,
    seed: Annotated[int, typer.Option(help="Seeds the learner and the environment.")] = 0,
    out: Out = Path("trained"),
    evaluate_every: EvaluateEvery = None,
    env_args: EnvArgs = None,
    settings: Settings = None,
    functions: Functions = None,
    language: Language = None,
    pay: Pay = None,
    json: Json = False,
) -> None:
    """Train an agent, and save it with its learning curve."""
    from rewardspec.agents.report import save_training, task_name

    tasks = read_tasks(specs, language, pay, functions)
    labelling = load_object(labels) if labels else None
    options: dict[str, Any] = {
        "method": method,
        "steps": steps,
        "gamma": gamma,
        "shaping": rs.Shaping(gamma) if shaping else None,
        "seed": seed,
        "evaluate_every": -(-steps // _TESTS) if evaluate_every is None else evaluate_every or None,
    }
    own = keywords(settings)
    for name in own.keys() & {*options, "env", "tasks", "labels", "progress"}:
        raise rs.SpecError(f"--set is for a method's own settings, and {name!r} is not one.")
    require_writable(out)
    with make_env(env, env_args) as environment, progress_bar(f"{steps:,} steps") as progress:
        agent = rs.train(environment, tasks, labelling, progress=progress, **options, **own)
    # A machine from a file has no formula to go by.
    names = [
        task_name(task) if any(reward.text for reward in task.rewards) else Path(spec).name
        for spec, task in zip(specs, tasks, strict=True)
    ]
    files = save_training(agent, names, out)

    final = agent.curve.returns[-1].tolist() if len(agent.curve.steps) else [None] * len(tasks)
    results = [{"name": name, "return": last} for name, last in zip(names, final, strict=True)]
    if json:
        about = {"method": method, "steps": steps, "gamma": gamma, "seed": seed, "tasks": results}
        return say_json({**about, "never_true": agent.never_true, "files": files})
    for name, last in zip(names, final, strict=True):
        say(name + ("" if last is None else f": discounted return {last:.4g}"))
    say(f"Saved {', '.join(files.values())}.")
