"""The experiments of Ng, Harada and Russell (1999): Figures 1 and 2b.

Our copy of the paper lacks its figures, footnotes and formulas. docs/shaping.md says which settings
are in its text, which come from a transcription, and which are assumed.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rewardspec.agents.tabular.sarsa import sarsa
from rewardspec.analysis.solver.model import Model, read_model
from rewardspec.arrays import Floats
from rewardspec.experiments.runner.jobs import Curve, Experiment, Job, Panel, Run
from rewardspec.experiments.training import chosen_methods
from rewardspec.shaping import distance_potential, subgoal_potential
from rewardspec.worlds.ng import SPEED, NgFlags, NgGrid

_SARSA = {"gamma": 1.0, "step_size": 0.02, "epsilon": 0.1}
_LEGEND = {"none": "no shaping", "half-phi0": "½ Φ₀", "phi0": "Φ₀", "phi1": "Φ₁"}
_PANEL = Panel("", "trial", "steps to the goal", normalised=False, average="mean", legend=_LEGEND)
_RUNS_PER_JOB = 10
_DESCRIPTION = (
    "Sarsa with and without potential-based shaping (Ng, Harada and Russell 1999, {figure}). The "
    "worlds' rules and the 40 runs are in the paper's text. Their sizes, the flags' positions and "
    "the formulas for Φ₀ come from a transcription of it. Assumed: the flag world's Φ₁ and total "
    "time, Sarsa with step size 0.02 and ε = 0.1, Q starting at 0, random ties, and the number of "
    "trials."
)


class _Setup(NamedTuple):
    """One panel: a world, and each method's potential."""

    title: str
    world: NgGrid | NgFlags
    trials: int
    potentials: Mapping[str, Callable[[int], float]]
    log_y: bool = False


def ng_grid(
    *, methods: str | Iterable[str] = "none half-phi0 phi0", runs: int = 40, seed: int = 0
) -> Experiment:
    """The shortest path across two empty grids, with Φ₀ = −Manhattan distance / 0.8."""

    def setup(size: int, trials: int) -> _Setup:
        world = NgGrid(size)
        potentials = {
            "none": _no_potential,
            "half-phi0": distance_potential(world.distance, speed=SPEED, step_cost=0.5),
            "phi0": distance_potential(world.distance, speed=SPEED),
        }
        return _Setup(f"{size}x{size}", world, trials, potentials, log_y=True)

    setups = [setup(10, trials=1000), setup(50, trials=500)]
    return _experiment("ng-grid", "Figure 1", setups, methods, runs, seed)


def ng_flags(
    *, methods: str | Iterable[str] = "none phi0 phi1", runs: int = 40, seed: int = 0
) -> Experiment:
    """Flags in order. Φ₀ counts the flags held, and Φ₁ estimates the steps that are left.

    The paper's text gives neither Φ₀'s total time nor a formula for Φ₁. We take both from the
    length of the route, divided by the speed.
    """
    world = NgFlags()
    total_cost = world.distance(world.reset()[0]) / SPEED
    potentials = {
        "none": _no_potential,
        "phi0": subgoal_potential(
            world.achieved, subgoals=len(world.subgoals), total_cost=total_cost
        ),
        "phi1": distance_potential(world.distance, speed=SPEED),
    }
    setups = [_Setup("flags", world, 800, potentials)]
    return _experiment("ng-flags", "Figure 2b", setups, methods, runs, seed)


def _no_potential(obs: int) -> float:
    return 0.0


def _experiment(
    name: str,
    figure: str,
    setups: Sequence[_Setup],
    methods: str | Iterable[str],
    runs: int,
    seed: int,
) -> Experiment:
    methods, seeds = chosen_methods(methods, setups[0].potentials), range(seed, seed + runs)
    panels, jobs = [], []
    for title, world, trials, potentials, log_y in setups:
        panels.append(replace(_PANEL, title=title, log_y=log_y))
        model = read_model(world)
        for method in methods:
            potential = np.array([potentials[method](obs) for obs in model.states])
            for start in range(0, runs, _RUNS_PER_JOB):
                batch = seeds[start : start + _RUNS_PER_JOB]
                work = partial(_learn, model, potential, trials, batch)
                jobs.append(Job([Run(title, method, each) for each in batch], work))
    settings: dict[str, Any] = {"methods": methods, "runs": runs, "seed": seed, **_SARSA}
    settings["trials"] = {setup.title: setup.trials for setup in setups}
    return Experiment(name, settings, panels, jobs, _DESCRIPTION.format(figure=figure))


def _learn(
    model: Model, potential: Floats, trials: int, seeds: Iterable[int], _checkpoints: Path
) -> list[Curve]:
    learnt = (sarsa(model, potential, trials=trials, seed=seed, **_SARSA) for seed in seeds)
    return [
        Curve(np.arange(1, trials + 1), steps.astype(float), {"total_steps": int(steps.sum())})
        for steps, _ in learnt
    ]
