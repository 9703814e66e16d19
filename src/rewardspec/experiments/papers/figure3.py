"""The two tabular panels of Figure 3 in Camacho et al. 2019: Office and Craft."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from rewardspec.errors import SpecError
from rewardspec.experiments.fingerprint import fingerprint
from rewardspec.experiments.problem import Problem
from rewardspec.experiments.runner.jobs import Experiment, Panel, Run
from rewardspec.experiments.training import SHAPED, Training, chosen_methods, with_shaped
from rewardspec.files import StrPath, read_text
from rewardspec.machine import RewardMachine
from rewardspec.worlds.craft import CraftWorld, craft_map, craft_tasks, map_files, read_map
from rewardspec.worlds.office import OfficeWorld, office_tasks

_GAMMA = 0.9
_EVALUATIONS = 100
_STEPS_IN_A_JOB = 10_000_000
_PAPERS_METHODS = ("ql", "qrm", "qrm-rs")
_NAMES = {
    "ql": "Q-learning",
    "qrm": "QRM",
    "lpopl": "LPOPL",
    "crm": "CRM",
    "hrm": "HRM",
    "rmax": "R-max",
}


class _Budget(NamedTuple):
    """The steps of a run, and the most steps between two evaluations."""

    steps: int
    evaluate_every: int


def office(
    methods: Iterable[str] = _PAPERS_METHODS,
    runs: int = 30,
    steps: int | None = None,
    seed: int = 0,
) -> Experiment:
    """The four Office tasks, learned together."""
    tasks = office_tasks()
    settings = _settings(methods, steps, paper=_Budget(50_000, 500), rmax=_Budget(5_000, 25))
    training = Training(Problem(OfficeWorld, tasks), _GAMMA, settings)
    seeds = range(seed, seed + runs)
    jobs = [training.job([Run("Office", method, each)]) for each in seeds for method in settings]
    # A reward of 1 on action number T is worth gamma ** (T - 1).
    fewest = [f"{1 + math.log(best, _GAMMA):.0f} steps" for best in training.optimum.returns]
    world = OfficeWorld(render_mode="ansi").render()
    return Experiment(
        "office",
        {"methods": settings, "runs": runs, "seed": seed, "tasks": fingerprint(tasks)},
        [_panel("Office", settings)],
        jobs,
        f"{world}\nEach task, its optimum and its formula:\n{_listed(tasks, fewest)}\n\n"
        f"{_protocol(runs, settings)}",
        _by_name(tasks),
    )


def craft(
    methods: Iterable[str] = _PAPERS_METHODS,
    runs: int = 30,
    steps: int | None = None,
    seed: int = 0,
    maps: StrPath | None = None,
) -> Experiment:
    """The ten Craft tasks, learned together. The runs take the maps in turn."""
    tasks = craft_tasks()
    texts = [craft_map(number) for number in range(1, 11)] if maps is None else _read(maps, tasks)
    texts = texts[:runs]
    settings = _settings(methods, steps, paper=_Budget(10**6, 10_000), rmax=_Budget(20_000, 200))
    # The runs on one map share a job, up to about a second's work, so that it is solved once.
    size = max(1, _STEPS_IN_A_JOB // max(own["steps"] for own in settings.values()))
    jobs = []
    for first, text in enumerate(texts):
        training = Training(Problem(partial(CraftWorld, text), tasks), _GAMMA, settings)
        seeds = range(seed + first, seed + runs, len(texts))
        on_map = [Run("Craft", method, each) for each in seeds for method in settings]
        jobs += [training.job(on_map[at : at + size]) for at in range(0, len(on_map), size)]
    digests = {"tasks": fingerprint(tasks), "maps": fingerprint([read_map(text) for text in texts])}
    states = [f"{task.num_states} states" for task in tasks]
    source = "generated (--maps takes others)" if maps is None else f"from {maps}"
    return Experiment(
        "craft",
        {"methods": settings, "runs": runs, "seed": seed, **digests},
        [_panel("Craft", settings)],
        jobs,
        f"Each task, the size of its machine and its formula:\n{_listed(tasks, states)}\n\n"
        f"{_protocol(runs, settings)}\nMaps: {len(texts)}, {source}.",
        _by_name(tasks),
    )


def _read(folder: StrPath, tasks: Sequence[RewardMachine]) -> list[str]:
    """The text of each map in a folder. A task that cannot be done would have no optimum."""
    paths = map_files(folder).values()
    for path in paths:
        within_reach = read_map(path).objects_within_reach()
        for task in tasks:
            if missing := set(task.propositions) - within_reach:
                raise SpecError(
                    f"{path} has no {min(missing)} that the agent can reach, and the task "
                    f"{task.rewards[0].name!r} needs it. Add one to the map."
                )
    return [read_text(path) for path in paths]


def _settings(
    methods: Iterable[str], steps: int | None, paper: _Budget, rmax: _Budget
) -> dict[str, dict[str, Any]]:
    """The keywords of `rs.train` for each method. R-max is not the paper's, and far quicker."""
    settings = {}
    for method in chosen_methods(methods, with_shaped(_NAMES)):
        budget, preset = (rmax, {}) if method.startswith("rmax") else (paper, {"preset": "paper"})
        total = steps or budget.steps
        evaluate_every = min(budget.evaluate_every, math.ceil(total / _EVALUATIONS))
        settings[method] = {"steps": total, "evaluate_every": evaluate_every, **preset}
    return settings


def _panel(title: str, settings: Mapping[str, Any]) -> Panel:
    shaped = {method + SHAPED: f"{name} + shaping" for method, name in _NAMES.items()}
    legend = {method: (_NAMES | shaped)[method] for method in settings}
    one_scale = len({own["evaluate_every"] for own in settings.values()}) == 1
    return Panel(title, log_x=not one_scale, legend=legend)


def _protocol(runs: int, settings: Mapping[str, Any]) -> str:
    alike: dict[str, list[str]] = {}
    for method, own in settings.items():
        budget = f"{runs} × {own['steps']:,} steps, evaluated every {own['evaluate_every']:,}"
        alike.setdefault(budget, []).append(method)
    return "\n".join(f"Runs of {', '.join(names)}: {budget}." for budget, names in alike.items())


def _listed(tasks: Sequence[RewardMachine], facts: Sequence[str]) -> str:
    rewards = [task.rewards[0] for task in tasks]
    width = max(len(reward.name) for reward in rewards)
    return "\n".join(
        f"  {reward.name:{width}}  {fact}  {reward.text}"
        for reward, fact in zip(rewards, facts, strict=True)
    )


def _by_name(tasks: Sequence[RewardMachine]) -> dict[str, RewardMachine]:
    return {task.rewards[0].name: task for task in tasks}
