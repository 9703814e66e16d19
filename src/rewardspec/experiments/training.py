"""Runs that call `rs.train` and score its greedy tests against the exact optimum."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium as gym

from rewardspec.agents import train
from rewardspec.analysis.solver.solve import solve
from rewardspec.experiments.experiment import Curve, Job, Run
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.shaping import Shaping

SHAPED = "-rs"
"""After a method's name, as in `qrm-rs`, this turns reward shaping on."""


@dataclass(frozen=True)
class Problem:
    """An environment, with tasks that are learned together."""

    make_env: Callable[[], gym.Env[Any, Any]]
    tasks: Sequence[RewardMachine]
    labels: Labels
    gamma: float

    @cached_property
    def optima(self) -> list[float]:
        """The best return on each task. Once known, it travels with the problem to the workers."""
        with self.make_env() as env:
            optima = [solve(env, task, self.labels, gamma=self.gamma).value for task in self.tasks]
        return optima


def with_shaped(methods: Iterable[str]) -> list[str]:
    return [method + suffix for method in methods for suffix in ("", SHAPED)]


def training_job(
    problem: Problem,
    runs: Sequence[Run],
    settings: Mapping[str, Mapping[str, Any]],
    normalised: bool = True,
) -> Job:
    """The job that trains these runs. `settings` has the keywords of `rs.train` for each method."""
    return Job(runs, partial(_train_each, problem, runs, settings, normalised))


def _train_each(
    problem: Problem,
    runs: Sequence[Run],
    settings: Mapping[str, Mapping[str, Any]],
    normalised: bool,
    _checkpoints: Path,
) -> list[Curve]:
    curves = []
    for run in runs:
        with problem.make_env() as env:
            agent = train(
                env,
                problem.tasks,
                problem.labels,
                method=run.method.removesuffix(SHAPED),
                gamma=problem.gamma,
                shaping=Shaping(problem.gamma) if run.method.endswith(SHAPED) else None,
                seed=run.seed,
                **settings[run.method],
            )
        steps, returns = agent.curve
        if normalised:
            # The last digits of an optimum may differ from one worker's processor to another's.
            returns = (returns / problem.optima).round(9)
        curves.append(Curve(steps, returns.mean(axis=1)))
    return curves
