"""Run an experiment: do the jobs that its folder lacks, store each as it ends, write the report."""

import json
import shutil
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from rewardspec.arguments import whole_number
from rewardspec.errors import MissingExtraError, SpecError
from rewardspec.experiments.runner.calls import Call
from rewardspec.experiments.runner.cluster import import_dask, on_cluster
from rewardspec.experiments.runner.folders import as_begun, claim, default_folder, locked
from rewardspec.experiments.runner.jobs import Experiment, Job
from rewardspec.experiments.runner.results import Results, as_csv
from rewardspec.experiments.runner.store import Store
from rewardspec.experiments.runner.workers import on_cores
from rewardspec.files import StrPath, temporary_files_in, write_text
from rewardspec.formats import save
from rewardspec.machine import RewardMachine


def run_experiment(
    experiment: Experiment,
    out: StrPath | None = None,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Finish the experiment in the folder `out`, by default one that is named for its settings.

    A cluster's workers need not see the folder: their runs and checkpoints are sent here.
    """
    if workers is not None:
        workers = whole_number(workers, "workers")
        if cluster:
            raise SpecError("workers counts local processes. Leave it out when a cluster is given.")
    if cluster:
        import_dask()  # A missing extra should leave no folder behind.
    experiment = as_begun(experiment, out)
    folder = default_folder(experiment) if out is None else Path(out)
    with locked(folder):
        experiment = claim(folder, experiment)
        store = Store.of(folder, experiment)
        with closing(_finish(experiment.jobs, store, workers, cluster)) as counts:
            for done in counts:
                if progress:
                    progress(done, len(store.runs))
        results = store.results()
        with temporary_files_in(folder):
            _write_report(results, experiment.machines)
    return results


def _finish(
    jobs: Sequence[Job], store: Store, workers: int | None, cluster: str | None
) -> Generator[int, None, None]:
    """Do each job that lacks a run. Yield the number of runs done, at the start and after each."""
    finished = set(store.results().curves)
    yield len(finished)
    calls: list[Call] = []

    def add(jobs: Iterable[Job]) -> None:
        for job in jobs:
            if finished.issuperset(job.runs):
                continue
            # The first part has the folder of the whole, so that one tells nothing.
            has_begun = any(store.checkpoints(part).exists() for part in job.parts[1:])
            if job.parts and (has_begun or finished.intersection(job.runs)):
                add(job.parts)
            else:
                calls.append(Call(len(calls), job, store.checkpoints(job)))

    add(jobs)
    if not calls:
        return
    warned = set()
    with closing(on_cluster(calls, cluster) if cluster else on_cores(calls, workers)) as outcomes:
        for outcome in outcomes:
            call = calls[outcome.number]
            if not outcome.curves:
                add(call.job.parts)
                continue
            for run, curve in outcome.curves.items():
                store.save(run, curve, outcome.packages)
            shutil.rmtree(call.checkpoints, ignore_errors=True)
            for warning in outcome.warnings:
                if warning not in warned:
                    warned.add(warning)
                    warnings.warn(*warning, stacklevel=2)
            finished.update(outcome.curves)
            yield len(finished)


def _write_report(results: Results, machines: Mapping[str, RewardMachine]) -> None:
    from rewardspec.experiments.runner.plot import save_plot

    write_text(results.folder / "curves.csv", as_csv(results))
    write_text(results.folder / "summary.json", json.dumps(results.summary(), indent=2) + "\n")
    save_plot(results, results.folder / "figure.png")
    for name, machine in machines.items():
        path = results.folder / "machines" / name.replace(" ", "-")
        try:
            save(machine, f"{path}.png")
        except MissingExtraError:
            save(machine, f"{path}.dot")
