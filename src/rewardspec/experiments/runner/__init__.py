"""Run an experiment: do the jobs that its folder lacks, store each as it ends, write the report."""

import json
import shutil
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rewardspec.arguments import whole_number
from rewardspec.errors import MissingExtraError, RewardWarning, SpecError
from rewardspec.experiments.runner.folders import claim, default_folder, locked
from rewardspec.experiments.runner.jobs import Curve, Experiment, Job, Run
from rewardspec.experiments.runner.results import Results, as_csv
from rewardspec.experiments.runner.store import Store, package_versions
from rewardspec.experiments.runner.workers import import_dask, on_cluster, on_cores
from rewardspec.files import StrPath, write_text
from rewardspec.formats import save
from rewardspec.machine import RewardMachine


class _FinishedJob(NamedTuple):
    curves: Mapping[Run, Curve]
    checkpoints: Path
    packages: Mapping[str, str]
    warnings: list[tuple[str, type[Warning]]]


def run_experiment(
    experiment: Experiment,
    out: StrPath | None = None,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Finish the experiment in the folder `out`, by default one that is named for its settings.

    Only this process writes runs, so a cluster's workers need not see the folder.
    """
    if workers is not None:
        workers = whole_number(workers, "workers")
        if cluster:
            raise SpecError("workers counts local processes. Leave it out when a cluster is given.")
    if cluster:
        import_dask()  # A missing extra should leave no folder behind.
    folder = default_folder(experiment) if out is None else Path(out)
    with locked(folder):
        experiment = claim(folder, experiment)
        store = Store.of(folder, experiment)
        with closing(_finish(experiment.jobs, store, workers, cluster)) as counts:
            for done in counts:
                if progress:
                    progress(done, len(store.runs))
        results = store.results()
        _write_report(results, experiment.machines)
    return results


def _finish(
    jobs: Sequence[Job], store: Store, workers: int | None, cluster: str | None
) -> Generator[int, None, None]:
    """Do each job that lacks a run. Yield the number of runs done, at the start and after each."""
    finished = set(store.results().curves)
    yield len(finished)
    pending = (job for job in jobs if not finished.issuperset(job.runs))
    if not (calls := [partial(_do, job, store.checkpoints(job)) for job in pending]):
        return
    warned = set()
    with closing(on_cluster(calls, cluster) if cluster else on_cores(calls, workers)) as done:
        for job in done:
            for run, curve in job.curves.items():
                store.save(run, curve, job.packages)
            shutil.rmtree(job.checkpoints, ignore_errors=True)
            for warning in job.warnings:
                if warning not in warned:
                    warned.add(warning)
                    warnings.warn(*warning, stacklevel=2)
            finished.update(job.curves)
            yield len(finished)


def _do(job: Job, checkpoints: Path) -> _FinishedJob:
    """Do one job in a worker. Its warnings go back too, to be shown once and not once a run."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RewardWarning)
        curves = dict(zip(job.runs, job.work(checkpoints), strict=True))
    said = [(str(warning.message), warning.category) for warning in caught]
    return _FinishedJob(curves, checkpoints, package_versions(), said)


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
