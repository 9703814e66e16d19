"""The third panel of Figure 3 in Camacho et al. 2019: deep learners in WaterWorld."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rewardspec.agents.run import TrainingRun
from rewardspec.experiments.experiment import Curve, Experiment, Job, Panel, Run
from rewardspec.experiments.options import chosen_methods
from rewardspec.experiments.training import SHAPED
from rewardspec.experiments.water_search import fewest_steps
from rewardspec.shaping import Shaping
from rewardspec.worlds.water import water_tasks

_TITLE = "WaterWorld"
_GAMMA = 0.9
_MAPS = 10
_EPISODE = 600
_TESTS = 50
_LEARNERS = {"dqn": "dqn", "qrm": "deep-qrm", "qrm-rs": "deep-qrm"}
_LEGEND = {"dqn": "DQN", "qrm": "QRM", "qrm-rs": "QRM + shaping"}
_OWN_DESIGN = """\
The paper has 30 runs of 2,000,000 steps, and a network for each machine state or, in DQN, for each
task; --paper selects that. Here all three methods share one trunk among a head for each machine
state, and learn each value as a share of the range of returns. Shaping only moves that range, so
QRM with and without it differ by chance alone."""
_PAPERS_DESIGN = """\
The networks and their settings are the paper's. A QRM run of 2,000,000 steps takes eight hours
or more on one core; on a GPU the runs of a method are one batch."""
_ALWAYS = """\
The maps are generated, since the authors' are not ours to ship. A score of 1 is the optimum, found
by search; the authors divided by the best of their own runs, which gives higher scores."""


def water(
    methods: Iterable[str] = tuple(_LEARNERS),
    runs: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    paper: bool = False,
) -> Experiment:
    """The ten WaterWorld tasks, learned together. The runs take maps 1 to 10 in turn."""
    from rewardspec.agents.deep.settings import deep_settings

    chosen = chosen_methods(methods, _LEARNERS)
    runs, steps = runs or (30 if paper else 3), steps or (2_000_000 if paper else 250_000)
    every = min(1000 if paper else steps, math.ceil(steps / _TESTS))
    settings = {"preset": "paper"} if paper else {}
    size = runs if _has_accelerator() else 1
    jobs = []
    for first in range(0, runs, size):
        numbers = range(first, first + size)
        maps = [number % _MAPS + 1 for number in numbers]
        for method in chosen:
            batch = [Run(_TITLE, method, seed + number) for number in numbers]
            jobs.append(Job(batch, partial(_train, batch, maps, steps, every, settings)))
    learner = asdict(deep_settings("deep-qrm", steps, settings))
    return Experiment(
        "water",
        {"methods": chosen, "runs": runs, "steps": steps, "seed": seed, "learner": learner},
        [Panel(_TITLE, legend={method: _LEGEND[method] for method in chosen})],
        jobs,
        f"Runs of {', '.join(chosen)}: {runs} × {steps:,} steps, evaluated every {every:,}.\n"
        f"{_PAPERS_DESIGN if paper else _OWN_DESIGN}\n{_ALWAYS}",
    )


def _has_accelerator() -> bool:
    # Workers inherit this. Without it the first would take most of a GPU's memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    return jax.default_backend() != "cpu"


def _train(
    runs: Sequence[Run],
    maps: Sequence[int],
    steps: int,
    evaluate_every: int,
    settings: Mapping[str, Any],
    checkpoints: Path,
) -> list[Curve]:
    """Runs of one method, as one batch."""
    from rewardspec.agents.deep.learn import learn_together

    method, tasks = runs[0].method, tuple(water_tasks())
    shaping = Shaping(_GAMMA) if method.endswith(SHAPED) else None
    problem = _world(maps[0]), tasks, None, _LEARNERS[method], steps, _GAMMA, shaping
    agents = learn_together(
        [TrainingRun(*problem, run.seed, evaluate_every) for run in runs],
        *(_world(number).unwrapped.dynamics.start for number in maps),
        checkpoint=checkpoints / f"batch-of-{len(runs)}.safetensors",
        **settings,
    )
    curves = []
    for number, (tested, returns) in zip(maps, (agent.curve for agent in agents), strict=True):
        solved = {"tasks_solved": int(np.count_nonzero(returns[-1]))}
        curves.append(Curve(tested, (returns / _optima(number)).mean(axis=1), solved))
    return curves


def _world(number: int) -> Any:
    return gym.make("rewardspec/Water-v0", max_episode_steps=_EPISODE, map=number)


@cache
def _optima(number: int) -> Any:
    """The best return on each task of a map. A reward of 1 on step T is worth γ^(T − 1)."""
    fewest = fewest_steps(_world(number).unwrapped.dynamics, water_tasks(), _EPISODE)
    return _GAMMA ** (np.array(fewest) - 1)
