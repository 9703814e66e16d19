"""A user's own experiment: environments × tasks × methods × seeds."""

import copy
import inspect
import math
import reprlib
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

import gymnasium as gym

from rewardspec.agents.training import METHODS, Tasks, as_machines, train
from rewardspec.analysis.solver.model import read_model
from rewardspec.arguments import discount_factor, whole_number
from rewardspec.errors import Error, RewardWarning, SpecError
from rewardspec.experiments.fingerprint import fingerprint
from rewardspec.experiments.runner import run_experiment
from rewardspec.experiments.runner.jobs import Experiment, Panel, Run
from rewardspec.experiments.runner.results import Results
from rewardspec.experiments.training import Training, chosen_methods, with_shaped
from rewardspec.files import StrPath
from rewardspec.labels import Labeller, Labels
from rewardspec.rewards import Experience

EnvFactory = Callable[[], gym.Env[Any, Any]]
EnvSource = gym.Env[Any, Any] | EnvFactory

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
    **settings: Any,
) -> Results:
    """Run `rs.train` for each environment, task, method and seed; store and plot the curves.

    The same call resumes a sweep that was interrupted.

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
        **settings: Passed to `rs.train` in every run.

    Returns:
        The results, which print as a table. They have the `folder`, the `curves` of each
        `(panel, method, seed)`, and a `summary()`.

    Example:
        >>> env, task = gym.make("rewardspec/Office-v0"), rs.compile("F coffee", pay="once")
        >>> list(rs.sweep(env, task, runs=2, steps=1000, workers=1).summary()["methods"])
        ['ql', 'qrm']
    """
    experiment = plan_sweep(
        env, tasks, labels, methods, runs, steps, gamma, seed, evaluate_every, settings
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
) -> Experiment:
    """The experiment that `sweep` runs: a panel for each environment and task."""
    methods, gamma = chosen_methods(methods, with_shaped(METHODS)), discount_factor(gamma)
    steps, runs = whole_number(steps, "steps"), whole_number(runs, "runs")
    seed = whole_number(seed, "seed", least=0)
    every = math.ceil(steps / _EVALUATIONS) if evaluate_every is None else evaluate_every
    shared = {"steps": steps, "evaluate_every": whole_number(every, "evaluate_every")}
    for name in settings.keys() & inspect.signature(train).parameters:
        raise SpecError(
            f"A sweep sets {name} itself, so it is no setting to pass on. The methods are chosen "
            "as in methods=['ql', 'qrm-rs'], where -rs adds shaping."
        )
    by_method = {method: {**shared, **settings} for method in methods}

    factories = {name: _factory(each) for name, each in _named(env, _env_name).items()}
    machines = {name: as_machines(each) for name, each in _named(tasks, _task_name).items()}
    panels, jobs = [], []
    for (place, make_env), (goal, learned) in product(factories.items(), machines.items()):
        training = Training(make_env, learned, labels, gamma, by_method)
        _try_labels(training)
        panel, divided = _panel(f"{place}: {goal}", training)
        panels.append(panel)
        for each, method in product(range(seed, seed + runs), methods):
            jobs.append(training.job([Run(panel.title, method, each)], divided))
    identity = {
        "envs": {name: _env_fingerprint(make_env) for name, make_env in factories.items()},
        "tasks": {name: fingerprint(learned) for name, learned in machines.items()},
        "panels": [panel.title for panel in panels],
        "labels": fingerprint(labels),
        **{"methods": methods, "runs": runs, "seed": seed, "gamma": gamma, **shared},
        **{name: _recorded(value) for name, value in settings.items()},
    }
    return Experiment("sweep", identity, panels, jobs)


def _try_labels(training: Training) -> None:
    """Label one step here, where an error still knows the file that the function is in."""
    with training.make_env() as env:
        obs, _ = env.reset(seed=0)
        env.action_space.seed(0)
        action = env.action_space.sample()
        next_obs, _, _, _, info = env.step(action)
        Labeller(training.labels, training.tasks)(Experience(obs, action, next_obs, info))


def _panel(title: str, training: Training) -> tuple[Panel, bool]:
    """The panel, and whether its returns are divided by the optimal ones."""
    try:
        # A warning means that the model leaves out a wrapper, so its optimum may be wrong.
        with warnings.catch_warnings(), training.make_env() as env:
            warnings.simplefilter("error", RewardWarning)
            model = read_model(env)
        known = all(0 < optimum < math.inf for optimum in training.optima)
    except (Error, RewardWarning):
        known = False
    if not known:
        return Panel(title, y_label="discounted return", normalised=False), False
    # With chance in the world, an evaluation can be optimal by luck, which proves nothing.
    certain = bool(model.mdp.probability.min() == 1 and model.start.max() == 1)
    return Panel(title, normalised=certain, average="median" if certain else "mean"), True


def _named(given: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        return {name_of(given): given}
    named = {str(name): each for name, each in given.items()}
    if not named or len(named) < len(given):
        raise SpecError(f"A sweep needs one or more distinct names, not {list(given)}.")
    return named


def _env_name(env: EnvSource) -> str:
    with _factory(env)() as made:
        name = made.spec.id if made.spec else type(made.unwrapped).__name__
    return name


def _task_name(tasks: Tasks) -> str:
    from rewardspec.agents.report import task_name

    first, *others = as_machines(tasks)
    return f"{len(others) + 1} tasks" if others else task_name(first)


def _factory(env: EnvSource) -> EnvFactory:
    factory = partial(copy.deepcopy, env) if isinstance(env, gym.Env) else env
    try:
        factory().unwrapped.close()
    except (AttributeError, TypeError) as error:
        raise SpecError(
            f"Cannot get a new environment for each run from {reprlib.repr(env)} ({error}). Give "
            "one that can be copied, or a function such as lambda: gym.make('FrozenLake-v1'), or "
            "a dict of those by name."
        ) from error
    return factory


def _env_fingerprint(make_env: EnvFactory) -> str:
    """That of a fresh environment; or, if each is unique (it holds a time, say), of its maker."""
    digests = set()
    for _ in range(2):
        with make_env() as env:
            env.unwrapped.reset(seed=0)
            digests.add(fingerprint(env))
    return digests.pop() if len(digests) == 1 else fingerprint(make_env)


def _recorded(setting: object) -> object:
    return setting if isinstance(setting, str | int | float | None) else fingerprint(setting)
