"""A user's own experiment: environments × tasks × methods × seeds."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rewardspec.agents.training import METHODS, Tasks, as_machines, train
from rewardspec.arguments import discount_factor, instance_of, whole_number
from rewardspec.budget import within_memory
from rewardspec.errors import SpecError, printable
from rewardspec.experiments.fingerprint import fingerprint
from rewardspec.experiments.problem import EnvSource, Problem
from rewardspec.experiments.runner import run_experiment
from rewardspec.experiments.runner.folders import RESULTS, require_free
from rewardspec.experiments.runner.jobs import Experiment
from rewardspec.experiments.runner.results import Results
from rewardspec.experiments.sweeps.comparison import Comparison
from rewardspec.experiments.sweeps.probe import Probe
from rewardspec.experiments.sweeps.resuming import Sweep
from rewardspec.experiments.sweeps.sources import files_of, sources_of
from rewardspec.experiments.training import Training, chosen_methods, with_shaped
from rewardspec.files import StrPath, temporary_files_in
from rewardspec.labels import Labels

DEFAULT_METHODS = ("ql", "qrm")
_EVALUATIONS = 50


def sweep(
    env: EnvSource | Mapping[str, EnvSource],
    tasks: Tasks | Mapping[str, Tasks],
    labels: Labels = None,
    *,
    methods: str | Iterable[str] = DEFAULT_METHODS,
    runs: int = 10,
    steps: int,
    gamma: float = 0.9,
    seed: int = 0,
    evaluate_every: int | None = None,
    out: StrPath | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    reuse: bool = False,
    **settings: Any,
) -> Results:
    """Run `rs.train` for each environment, task, method and seed; store and plot the curves.

    The same call resumes a sweep that was interrupted. Stored runs are reused only if the
    environment, the labels and the function values are unchanged, in what they do and in their
    source files.

    Args:
        env: An environment, which each run copies, or a function that makes one; or several of
            those by name.
        tasks: A machine, or a list that is learned together; or several of those by name.
        labels: As for `rs.wrap`.
        methods: Those of `rs.train`. The suffix `-rs`, as in `"qrm-rs"`, adds shaping.
        runs: How many seeds each combination gets.
        steps: Training steps in a run.
        gamma: The discount.
        seed: The first seed; the others count on from it.
        evaluate_every: Steps between two evaluations; by default a run has 50.
        out: The folder for the results; by default one under `results/`, named for the settings.
        workers: Local processes; by default one for each core.
        cluster: The address of a Dask scheduler to run on instead.
        progress: Called with the runs done and the runs in all.
        reuse: Keep the stored runs after an edit to your code that you know does not affect them.
            They are still refused if the code is seen to behave differently.
        **settings: Passed to `rs.train` in every run.

    Returns:
        The results, which print as a table. They have the `folder`, the `curves` of each
        `(panel, method, seed)`, and a `summary()`.

    Example:
        >>> env, task = gym.make("rewardspec/Office-v0"), rs.compile("F coffee", pay="once")
        >>> list(rs.sweep(env, task, runs=2, steps=1000, workers=1).summary()["methods"])
        ['ql', 'qrm']
    """
    instance_of(reuse, bool, "reuse is True or False")
    require_free(out)
    with within_memory("rs.sweep"), temporary_files_in(Path(out or RESULTS)):
        experiment = plan_sweep(
            env, tasks, labels, methods, runs, steps, gamma, seed, evaluate_every, settings, reuse
        )
        return run_experiment(experiment, out, workers=workers, cluster=cluster, progress=progress)


def plan_sweep(
    env: EnvSource | Mapping[str, EnvSource],
    tasks: Tasks | Mapping[str, Tasks],
    labels: Labels,
    methods: str | Iterable[str],
    runs: int,
    steps: int,
    gamma: float,
    seed: int,
    evaluate_every: int | None,
    settings: Mapping[str, Any],
    reuse: bool = False,
) -> Experiment:
    """The experiment that `sweep` runs: a panel for each environment and task."""
    methods, gamma = chosen_methods(methods, with_shaped(METHODS)), discount_factor(gamma)
    steps, runs = whole_number(steps, "steps"), whole_number(runs, "runs")
    seed = whole_number(seed, "seed", least=0)
    every = math.ceil(steps / _EVALUATIONS) if evaluate_every is None else evaluate_every
    shared = {"steps": steps, "evaluate_every": whole_number(every, "evaluate_every")}
    if "env_reward" in settings:
        raise SpecError(
            "A sweep scores the tasks' own rewards, so it takes no env_reward. To keep the "
            "environment's reward, call rs.train with a list of seeds."
        )
    for name in sorted(settings.keys() & {"shield", "predict", "action_mask"}):
        raise SpecError(
            f"A sweep compares runs with the optimum of all actions, so it takes no {name}. Call "
            "rs.train with a list of seeds."
        )
    for name in settings.keys() & inspect.signature(train).parameters:
        raise SpecError(
            f"A sweep sets {name} itself, so it is no setting to pass on. The methods are chosen "
            "as in methods=['ql', 'qrm-rs'], where -rs adds shaping."
        )
    by_method = {method: {**shared, **settings} for method in methods}

    worlds = _named(env, lambda each: _env_name(Problem.checked(each, labels)))
    machines = {name: as_machines(each) for name, each in _named(tasks, _task_name).items()}
    all_tasks = [task for learned in machines.values() for task in learned]
    probes, comparisons = {}, []
    for place, source in worlds.items():
        problem = replace(Problem.checked(source, labels), tasks=all_tasks)
        probes[place] = Probe.of(problem, steps)
        for goal, learned in machines.items():
            training = Training(replace(problem, tasks=learned), gamma, by_method)
            comparisons.append(Comparison.of(f"{place}: {goal}", training, probes[place]))
    titles = [each.panel.title for each in comparisons]
    if len({*map(printable, titles)}) < len(titles):
        raise SpecError(f"Two panels would have one title: {titles}. Choose other names.")
    identity = {
        "tasks": {name: fingerprint(learned) for name, learned in machines.items()},
        "panels": titles,
        **{"methods": methods, "runs": runs, "seed": seed, "gamma": gamma, **shared},
        **{name: _recorded(value) for name, value in settings.items()},
    }
    files = {file for probe in probes.values() for file in probe.files} | files_of(settings)
    seeds = range(seed, seed + runs)
    planned = Sweep(identity, comparisons, seeds, probes, sources_of(files)).experiment()
    return replace(planned, reuse=reuse)


def _env_name(problem: Problem) -> str:
    with problem.copied() as (env, _, _):
        return env.spec.id if env.spec else type(env.unwrapped).__name__


def _named(given: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        return {name_of(given): given}
    named = {str(name): each for name, each in given.items()}
    if not named or len(named) < len(given):
        raise SpecError(f"A sweep needs one or more distinct names, not {list(given)}.")
    return named


def _task_name(tasks: Tasks) -> str:
    from rewardspec.agents.report import task_name

    first, *others = as_machines(tasks)
    return f"{len(others) + 1} tasks" if others else task_name(first)


def _recorded(setting: object) -> object:
    return setting if isinstance(setting, str | int | float | None) else fingerprint(setting)
