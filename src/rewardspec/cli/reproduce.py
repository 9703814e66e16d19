"""`rewardspec reproduce`: run an experiment from one of the papers."""

from pathlib import Path
from typing import Annotated

import typer

from rewardspec.cli.common import Cluster, Json, Methods, Out, Seed, Workers, run_and_show


def command(
    experiment: Annotated[
        str,
        typer.Argument(
            help="office, craft, water, cheetah, letters, flat, conveyor, zones, ng-grid or "
            "ng-flags.",
            show_default=False,
        ),
    ],
    methods: Methods = None,
    runs: Annotated[int | None, typer.Option(help="Runs of each method.")] = None,
    steps: Annotated[int | None, typer.Option(help="Training steps in a run.")] = None,
    seed: Seed = 0,
    maps: Annotated[
        Path | None, typer.Option(help="For craft: a folder of map_1.txt, map_2.txt, ...")
    ] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="For water: the paper's full, long protocol.")
    ] = False,
    out: Out = None,
    workers: Workers = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Run an experiment from one of the papers and plot it. The same command resumes it."""
    from rewardspec.experiments.papers import plan
    from rewardspec.experiments.runner.folders import require_free

    require_free(out)
    planned = plan(
        experiment,
        methods=methods,
        runs=runs,
        steps=steps,
        seed=seed,
        maps=maps,
        paper=paper or None,
    )
    run_and_show(planned, out, workers, cluster, json)
