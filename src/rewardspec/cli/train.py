"""`rewardspec train`: learn a specification in a Gymnasium environment, and save the agent."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import rewardspec as rs
from rewardspec.cli import user_code
from rewardspec.cli.common import Json, progress_bar, say, say_json
from rewardspec.cli.evaluate import evaluation_to_json, number_or_none
from rewardspec.cli.specs import Language, Pay, with_limit_flags
from rewardspec.files import require_writable

_EVALUATIONS = 20
_ARGUMENTS = ("env", "tasks", "labels", "progress", "report", "start_from")

Specs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SPEC...",
        help="Specification files or formulas: a task each. The method universal needs none.",
        show_default=False,
    ),
]
Method = Annotated[
    str, typer.Option(help="ql, qrm, lpopl, crm, hrm, rmax, deep-qrm, dqn, sac or universal.")
]
EvaluateEvery = Annotated[
    int | None,
    typer.Option(help=f"Steps between evaluations (default: {_EVALUATIONS} in a run; 0: none)."),
]
Out = Annotated[Path, typer.Option(help="The folder for the agent and its learning curve.")]


@with_limit_flags
def command(
    env: user_code.Env,
    specs: Specs = None,
    labels: user_code.Labels = None,
    method: Method = "qrm",
    steps: Annotated[int, typer.Option(help="Steps in the environment.")] = 100_000,
    gamma: Annotated[float, typer.Option(help="The discount.")] = 0.9,
    shaping: Annotated[bool, typer.Option("--shaping", help="Add the machine's shaping.")] = False,
    margin: Annotated[
        bool, typer.Option("--margin", help="Shape by the distance of each variable to its goal.")
    ] = False,
    env_reward: Annotated[float, typer.Option(help="The weight of the environment's reward.")] = 0,
    shield: user_code.Shield = None,
    predict: user_code.Predict = None,
    action_mask: Annotated[
        bool, typer.Option("--action-mask", help="Obey the environment's info['action_mask'].")
    ] = False,
    start_from: Annotated[
        Path | None, typer.Option(help="A saved deep agent, or its folder, to go on training.")
    ] = None,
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
    """Train an agent, save it with its learning curve, and say how often it succeeds."""
    from rewardspec.agents.report import save_training, task_name
    from rewardspec.agents.run import Settings

    if not (specs := specs or []) and method != "universal":
        raise rs.SpecError("Give a task, as a specification file or a formula: SPEC is missing.")
    tasks = user_code.read_tasks(specs, language, pay, functions)
    labelling = user_code.load_object(labels) if labels else None
    every = -(-steps // _EVALUATIONS) if evaluate_every is None else evaluate_every
    kind: Any = "margin" if margin else "-value"
    options: dict[str, Any] = {
        "method": method,
        "steps": steps,
        "gamma": gamma,
        "shaping": rs.Shaping(gamma, kind=kind) if shaping or margin else None,
        "env_reward": env_reward,
        **user_code.read_shield(shield, predict),
        "action_mask": action_mask,
        "seed": seed,
        "evaluate_every": every if every and tasks else None,
    }
    own = user_code.keywords(settings)
    for name in own.keys() & {*options, *_ARGUMENTS}:
        raise rs.SpecError(f"--set is for a method's own settings, and {name!r} is not one.")
    if start_from:
        own["start_from"] = user_code.load_policy(str(start_from), None, functions)
    require_writable(out)
    # A machine from a file has no formula to go by.
    names = [
        task_name(task) if any(reward.text for reward in task.rewards) else Path(spec).name
        for spec, task in zip(specs, tasks, strict=True)
    ]
    with user_code.make_env(env, env_args) as made:
        with progress_bar(f"{steps:,} steps") as progress:
            agent = rs.train(made, tasks, labelling, progress=progress, **options, **own)
        episodes = int(own.get("evaluate_episodes", Settings.evaluate_episodes))
        files = save_training(agent, names, episodes, out)
        evaluate = partial(rs.evaluate, made, agent, labelling, seed=seed + 1)
        limit = own.get("max_episode_steps")
        evaluations = [
            evaluate(task=task, max_episode_steps=limit) if every else None
            for task in range(len(tasks))
        ]

    results = [_result(agent, task, names[task], each) for task, each in enumerate(evaluations)]
    if json:
        about = {"method": method, "steps": steps, "gamma": gamma, "seed": seed, "tasks": results}
        return say_json({**about, "never_true": agent.never_true, "files": files})
    for result, evaluation in zip(results, evaluations, strict=True):
        say(_report(result, evaluation) if evaluation else result["name"])
    say(f"Saved {', '.join(files.values())}.")


def _result(agent: Any, task: int, name: str, evaluation: Any) -> dict[str, Any]:
    return {
        "name": name,
        "return": evaluation and agent.curve.returns[-1, task].item(),
        "optimum": number_or_none(agent.curve.optimum[task].item()),
        "success": evaluation and evaluation.success,
        "evaluation": evaluation and evaluation_to_json(evaluation),
    }


def _report(result: dict[str, Any], evaluation: Any) -> str:
    """Two lines or three; and all of the evaluation, if some episodes did not succeed."""
    lines = [f"{result['name']}: discounted return {result['return']:.4g}"]
    if (best := result["optimum"]) is not None:
        is_above = result["return"] > best and not math.isclose(result["return"], best)
        luck = ", in expectation; a few episodes, or a time limit, can beat it" * is_above
        lines.append(f"  optimum {best:.4g}{luck}")
    if evaluation.stops:
        return "\n".join([*lines, "", str(evaluation), ""])
    episodes, steps = evaluation.episodes, evaluation.steps
    pace = (
        f"in {steps:.4g} steps" if evaluation.laps is None else f"with {evaluation.laps:.4g} laps"
    )
    cost = f", at a cost of {evaluation.mean_cost:.4g}" * bool(evaluation.costs)
    return "\n".join([*lines, f"  success 100% of {episodes} new episodes, {pace}{cost}"])
