"""Runs that call `rs.train` and score its evaluations against the exact optimum."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from rewardspec.agents import train
from rewardspec.agents.agent import Agent
from rewardspec.agents.training import METHODS
from rewardspec.analysis.solver.mdp import optimum
from rewardspec.analysis.solver.model import read_models
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.experiments.problem import Problem
from rewardspec.experiments.runner.jobs import Curve, Job, Run
from rewardspec.product.step import Rules
from rewardspec.shaping import Shaping

SHAPED = "-rs"
"""After a method's name, as in `qrm-rs`, this turns reward shaping on."""


class Optimum(NamedTuple):
    """The best return on each task, and whether the world leaves nothing to chance."""

    returns: list[float]
    is_certain: bool


@dataclass(frozen=True)
class Training:
    """The arguments of `rs.train` that some runs share. `settings` has those of each method."""

    problem: Problem
    gamma: float
    settings: Mapping[str, Mapping[str, Any]]

    @cached_property
    def optimum(self) -> Optimum:
        """Once known, it travels with the jobs to the workers. A doubt of the model is an error."""
        limit = next(iter(self.settings.values())).get("max_episode_steps")
        with self.problem.copied() as (env, tasks, labels):
            models, doubts = read_models(env, [*map(Rules, tasks)], labels, limit)
        if doubts:
            raise SpecError(" ".join(doubts))
        return Optimum(
            [model.from_start(optimum(model.mdp, self.gamma).values) for model in models],
            is_certain=bool(models[0].mdp.probability.min() == 1 and models[0].start.max() == 1),
        )

    def job(self, runs: Sequence[Run]) -> Job:
        return Job(runs, lambda _checkpoints: [self.curve(self.agent(run)) for run in runs])

    def keeps_checkpoints(self, run: Run) -> bool:
        """A network's run does, unless the user has said where they go, or that there are none."""
        is_deep = METHODS[run.method.removesuffix(SHAPED)] == METHODS["dqn"]
        return is_deep and "checkpoint" not in self.settings[run.method]

    def agent(self, run: Run, checkpoints: Path | None = None) -> Agent:
        settings = dict(self.settings[run.method])
        if checkpoints and self.keeps_checkpoints(run):
            settings["checkpoint"] = checkpoints / "run.safetensors"
        with self.problem.copied() as (env, tasks, labels):
            return train(
                env,
                tasks,
                labels,
                method=run.method.removesuffix(SHAPED),
                gamma=self.gamma,
                shaping=Shaping(self.gamma) if run.method.endswith(SHAPED) else None,
                seed=run.seed,
                optimum=False,
                **settings,
            )

    def curve(self, agent: Agent, is_divided: bool = True) -> Curve:
        steps, returns = agent.curve
        if is_divided:
            # The last digits of an optimum may differ from one worker's processor to another's.
            returns = (returns / self.optimum.returns).round(9)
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
