"""The benchmarks of agents that follow any formula: train with no task, and then be given some."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rewardspec.agents import Agent, train
from rewardspec.errors import import_extra
from rewardspec.evaluation.evaluate import evaluate
from rewardspec.experiments.runner.jobs import Curve, Experiment, Job, Panel, Run
from rewardspec.machine import RewardMachine
from rewardspec.spec import compile
from rewardspec.worlds import conveyor_tasks, flat_tasks, letters_tasks, zones_tasks
from rewardspec.worlds.letters import fewest_steps

_METHOD, _MEAN = "universal", "mean of the tasks"
_DEEP_LTL_STEPS = 15_000_000
_FIRST_EPISODE = 10**6
_LONG_TASKS = {
    "12 goals in order": "F(a & F(b & F(c & F(d & F(e & F(f & F(g & F(h & F(i & F(j & F(k & F l"
    + ")" * 11,
    "6 avoidance stages": "!a U (b & (!c U (d & (!e U (f & (!g U (h & (!i U (j & (!k U l"
    + ")" * 10,
}


class _Benchmark(NamedTuple):
    """A world and its tasks.

    Attributes:
        published: DeepLTL's success and mean steps on each task, and then their means.
        further: More tasks for the same agent, which are left out of the mean.
        fewest: From an episode's first observation and its task, the fewest steps to success.
    """

    world: str
    gamma: float
    episodes: int
    tasks: Sequence[RewardMachine]
    about: str
    published: Sequence[tuple[float, float]] = ()
    further: Mapping[str, RewardMachine] = {}
    fewest: Callable[[Any, RewardMachine], int | None] | None = None


def letters(runs: int = 3, steps: int = 100_000, seed: int = 0) -> Experiment:
    benchmark = _Benchmark(
        "Letters",
        0.94,
        500,
        letters_tasks(),
        "The published figures are DeepLTL's, after 15 million steps.",
        [(0.999, 9.66), (0.982, 7.26), (1, 12.23), (0.969, 12.13), (0.997, 9.48), (0.989, 10.15)],
        {name: compile(text, pay="once", exclusive=True) for name, text in _LONG_TASKS.items()},
        fewest_steps,
    )
    return _experiment(benchmark, runs, steps, seed)


def flat(runs: int = 3, steps: int = 300_000, seed: int = 0) -> Experiment:
    about = "The published figures are DeepLTL's, after 15 million steps."
    published = [(1, 79.7), (0.999, 52.8), (0.978, 71.8), (0.86, 43.9), (0.996, 37), (0.967, 57)]
    benchmark = _Benchmark("Flat", 0.98, 500, flat_tasks(), about, published)
    return _experiment(benchmark, runs, steps, seed)


def conveyor(runs: int = 3, steps: int = 100_000, seed: int = 0) -> Experiment:
    about = "As published with Jaxolotl, an agent that sees only its next goal has a mean of 0.5."
    return _experiment(_Benchmark("Conveyor", 0.99, 10, conveyor_tasks(), about), runs, steps, seed)


def zones(runs: int = 3, steps: int = 2_000_000, seed: int = 0) -> Experiment:
    about = (
        "Published mean success in Jaxolotl's Zones NM: StructLTL 0.946, DeepLTL 0.917, GenZ-LTL "
        "0.812, LTL2Action 0.621.\nThere, velocity and acceleration are in the world's frame; "
        "here they are in the agent's."
    )
    return _experiment(_Benchmark("Zones", 0.99, 100, zones_tasks(), about), runs, steps, seed)


def _experiment(benchmark: _Benchmark, runs: int, steps: int, seed: int) -> Experiment:
    import_extra("jax", "deep", "The universal agent")
    titles = [*(task.rewards[0].name for task in benchmark.tasks), _MEAN, *benchmark.further]
    points = {
        title: {"DeepLTL, published": [(_DEEP_LTL_STEPS, success)]}
        for title, (success, _) in zip(titles, benchmark.published, strict=False)
    }
    return Experiment(
        benchmark.world.lower(),
        {"runs": runs, "steps": steps, "seed": seed},
        [
            Panel(t, y_label="success", normalised=False, log_x=True, published=points.get(t, {}))
            for t in titles
        ],
        [
            Job([Run(t, _METHOD, each) for t in titles], partial(_run, benchmark, steps, each))
            for each in range(seed, seed + runs)
        ],
        f"Runs of the universal agent: {runs} × {steps:,} steps with no task, and then "
        f"{benchmark.episodes} new episodes of each task.\nSteps count the successes only. "
        + benchmark.about,
    )


def _run(benchmark: _Benchmark, steps: int, seed: int, _checkpoints: Path) -> list[Curve]:
    with gym.make(f"rewardspec/{benchmark.world}-v0") as env:
        agent = train(env, [], method=_METHOD, steps=steps, gamma=benchmark.gamma, seed=seed)
        measure = partial(_figures, benchmark, env, agent, _FIRST_EPISODE * (seed + 1))
        figures = list(map(measure, benchmark.tasks))
        figures.append({name: fmean(each[name] for each in figures) for name in figures[0]})
        figures += map(measure, benchmark.further.values())
    for own, (success, length) in zip(figures, benchmark.published, strict=False):
        own |= {"published_success": success, "published_steps": length}
    return [Curve(np.array([steps]), np.array([own.pop("success")]), own) for own in figures]


def _figures(
    benchmark: _Benchmark, env: gym.Env[Any, Any], agent: Agent, first: int, machine: RewardMachine
) -> dict[str, float]:
    task, seeds = agent.add_task(machine), range(first, first + benchmark.episodes)
    results = {seed: evaluate(env, agent, task=task, episodes=1, seed=seed) for seed in seeds}
    won = {seed: result.steps for seed, result in results.items() if result.success}
    figures = {"success": len(won) / len(seeds), "steps": fmean(won.values()) if won else math.nan}
    if benchmark.fewest:
        fewest = [benchmark.fewest(env.reset(seed=seed)[0], machine) or math.nan for seed in won]
        figures["over_the_fewest"] = figures["steps"] / fmean(fewest) if won else math.nan
    return figures
