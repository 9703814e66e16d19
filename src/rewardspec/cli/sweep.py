"""`rewardspec sweep`: train on each environment, specification, method and seed."""

from typing import Annotated

import typer

from rewardspec.cli import user_code
from rewardspec.cli.common import Cluster, Json, Methods, Out, Seed, Workers, run_and_show
from rewardspec.cli.specs import Language, Pay, with_limit_flags

Specs = Annotated[
    list[str],
    typer.Argument(metavar="SPEC...", help="One panel each: a specification file or a formula."),
]
Envs = Annotated[
    list[str],
    typer.Option(
        "--env", metavar="ID", help="A Gymnasium id, or file.py:name. It can be repeated."
    ),
]
Together = Annotated[
    bool, typer.Option("--together", help="Learn the specifications at once, in one panel.")
]
EvaluateEvery = Annotated[
    int | None, typer.Option(help="Steps between evaluations (default: 50 in a run).")
]
Reuse = Annotated[
    bool,
    typer.Option("--reuse", help="Keep the stored runs after an edit that does not affect them."),
]


@with_limit_flags
def command(
    specs: Specs,
    envs: Envs,
    labels: user_code.Labels = None,
    methods: Methods = None,
    runs: Annotated[int, typer.Option(help="Seeds for each combination.")] = 10,
    steps: Annotated[int, typer.Option(help="Training steps in a run.")] = 100_000,
    gamma: Annotated[float, typer.Option(help="The discount.")] = 0.9,
    seed: Seed = 0,
    together: Together = False,
    evaluate_every: EvaluateEvery = None,
    env_args: user_code.EnvArgs = None,
    settings: user_code.Settings = None,
    functions: user_code.Functions = None,
    language: Language = None,
    pay: Pay = None,
    out: Out = None,
    workers: Workers = None,
    cluster: Cluster = None,
    reuse: Reuse = False,
    json: Json = False,
) -> None:
    """Compare methods on your own tasks and plot their curves. The same command resumes."""
    from rewardspec.experiments.runner.folders import require_free
    from rewardspec.experiments.sweeps import DEFAULT_METHODS, plan_sweep

    require_free(out)
    tasks = dict(zip(specs, user_code.read_tasks(specs, language, pay, functions), strict=True))
    labelling = user_code.load_object(labels) if labels else None
    planned = plan_sweep(
        {env: user_code.make_env(env, env_args) for env in envs},
        list(tasks.values()) if together else tasks,
        labelling,
        methods or DEFAULT_METHODS,
        runs,
        steps,
        gamma,
        seed,
        evaluate_every,
        user_code.keywords(settings),
        reuse,
    )
    run_and_show(planned, out, workers, cluster, json)
