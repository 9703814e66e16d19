"""Runs that call `rs.train` and score its evaluations against the exact optimum."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym

from rewardspec.agents import train
from rewardspec.analysis.solver.solve import solve
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.experiments.runner.jobs import Curve, Job, Run
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.shaping import Shaping

SHAPED = "-rs"
"""After a method's name, as in `qrm-rs`, this turns reward shaping on."""


@dataclass(frozen=True)
class Training:
    """The arguments of `rs.train` that some runs share. `settings` has those of each method."""

    make_env: Callable[[], gym.Env[Any, Any]]
    tasks: Sequence[RewardMachine]
    labels: Labels
    gamma: float
    settings: Mapping[str, Mapping[str, Any]]

    @cached_property
    def optima(self) -> list[float]:
        """The best return on each task. Once known, it travels with the jobs to the workers."""
        with self.make_env() as env:
            optima = [solve(env, task, self.labels, gamma=self.gamma).value for task in self.tasks]
        return optima

    def job(self, runs: Sequence[Run], normalised: bool = True) -> Job:
        return Job(runs, lambda _checkpoints: [self._curve(run, normalised) for run in runs])

    def _curve(self, run: Run, normalised: bool) -> Curve:
        with self.make_env() as env:
            steps, returns = train(
                env,
                self.tasks,
                self.labels,
                method=run.method.removesuffix(SHAPED),
                gamma=self.gamma,
                shaping=Shaping(self.gamma) if run.method.endswith(SHAPED) else None,
                seed=run.seed,
                **self.settings[run.method],
            ).curve
        if normalised:
            # The last digits of an optimum may differ from one worker's processor to another's.
            returns = (returns / self.optima).round(9)
        return Curve(steps, returns.mean(axis=1))


def with_shaped(methods: Iterable[str]) -> list[str]:
    return [method + suffix for method in methods for suffix in ("", SHAPED)]


def chosen_methods(methods: str | Iterable[str], known: Collection[str]) -> list[str]:
    """The methods in the order given, each once. Commas or spaces may separate them."""
    listed = methods if isinstance(methods, str) else " ".join(map(str, methods))
    chosen = list(dict.fromkeys(listed.replace(",", " ").lower().split()))
    choose = f"Choose from {', '.join(known)}."
    for method in chosen:
        if method not in known:
            raise SpecError(f"There is no method {method!r}.{did_you_mean(method, known)} {choose}")
    if not chosen:
        raise SpecError(f"No method is given. {choose}")
    return chosen
