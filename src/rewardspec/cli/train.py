"""`rewardspec train`: learn a specification in a Gymnasium environment, and save the agent."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rewardspec as rs
from rewardspec.cli import user_code
from rewardspec.cli.common import Json, progress_bar, say, say_json
from rewardspec.cli.specs import Language, Pay, with_limit_flags
from rewardspec.files import require_writable

_EVALUATIONS = 20

Specs = Annotated[
    list[str],
    typer.Argument(metavar="SPEC...", help="Specification files or formulas: a task each."),
]
Method = Annotated[str, typer.Option(help="ql, qrm, lpopl, crm, hrm, rmax, deep-qrm or dqn.")]
EvaluateEvery = Annotated[
    int | None,
    typer.Option(help=f"Steps between evaluations (default: {_EVALUATIONS} in a run; 0: none)."),
]
Out = Annotated[Path, typer.Option(help="The folder for the agent and its learning curve.")]


@with_limit_flags
def command(
    specs: Specs,
    env: user_code.Env,
    labels: user_code.Labels = None,
    method: Method = "qrm",
    steps: Annotated[int, typer.Option(help="Steps in the environment.")] = 100_000,
    gamma: Annotated[float, typer.Option(help="The discount.")] = 0.9,
    shaping: Annotated[bool, typer.Option("--shaping", help="Add the machine's shaping.")] = False,
    seed: Annotated[int, typer.Option(help="Seeds the learner and the environment.")] = 0,
    out: Out = Path("trained"),
    evaluate_every: EvaluateEvery = None,
    env_args: user_code.EnvArgs = None,
    settings: user_code.Settings = None,
    functions: user_code.Functions = None,
    language: Language = None,
    pay: Pay = None,
    json: Json = False,
) -> None:
    """Train an agent, and save it with its learning curve."""
    from rewardspec.agents.report import save_training, task_name

    tasks = user_code.read_tasks(specs, language, pay, functions)
    labelling = user_code.load_object(labels) if labels else None
    every = -(-steps // _EVALUATIONS) if evaluate_every is None else evaluate_every
    options: dict[str, Any] = {
        "method": method,
        "steps": steps,
        "gamma": gamma,
        "shaping": rs.Shaping(gamma) if shaping else None,
        "seed": seed,
        "evaluate_every": every or None,
    }
    own = user_code.keywords(settings)
    for name in own.keys() & {*options, "env", "tasks", "labels", "progress"}:
        raise rs.SpecError(f"--set is for a method's own settings, and {name!r} is not one.")
    require_writable(out)
    with user_code.make_env(env, env_args) as made, progress_bar(f"{steps:,} steps") as progress:
        agent = rs.train(made, tasks, labelling, progress=progress, **options, **own)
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
