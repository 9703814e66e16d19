"""Lazy machines and large sums: compiling, stepping, memory, and the universal agent.

    python benchmarks/lazy.py [--agents letters0.safetensors ...]

The agents are LetterWorld's, trained as in docs/universal.md.
"""

import argparse
import random
import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import rewardspec as rs

STEPS = 20_000
TASKS, EPISODES = 50, 2


class Wander(gym.Env[int, int]):
    """One random proposition holds on each step, and an episode has 1,000."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(1)

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names, self.random = names, random.Random(0)

    def reset(self, **_: Any) -> Any:
        self.time = 0
        return 0, {}

    def step(self, action: int) -> Any:
        self.time += 1
        return 0, 0.0, False, self.time == 1_000, {"labels": {self.random.choice(self.names)}}


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def errands(count: int) -> rs.RewardMachine:
    text = " & ".join(f"F(a{n} & F b{n})" for n in range(count))
    return rs.compile(text, pay="once", exclusive=True, lazy=True)


def wander(env: gym.Env[Any, Any], steps: int) -> None:
    env.reset()
    for _ in range(steps):
        if any(env.step(0)[2:4]):
            env.reset()


def step_through(machine: rs.RewardMachine) -> None:
    rng, q = random.Random(0), machine.initial
    for step in range(STEPS):
        q, _ = machine.step(q if step % 50 else machine.initial, {rng.choice(machine.propositions)})


def penalties(count: int) -> None:
    task = sum(rs.compile(f"trap{n}", "pltl", value=-1) for n in range(count))
    rs.wrap(Wander(task.propositions), task)


def chains(path: str, length: int | tuple[int, int]) -> tuple[float, float]:
    """The share of successes on twelve random chains at once, and the steps that one takes."""
    agent, env = rs.load_agent(path), gym.make("rewardspec/Letters-v0")
    sampler, rng = rs.samplers.chains(list("abcdefghijkl"), length=length), np.random.default_rng(0)
    results = []
    for seed in range(TASKS):
        text = " & ".join(sampler(rng).rewards[0].text for _ in range(12))
        task = agent.add_task(rs.compile(text, pay="once", exclusive=True, lazy=True))
        results.append(rs.evaluate(env, agent, task=task, episodes=EPISODES, seed=seed))
    return np.mean([r.success for r in results]), np.nanmean([r.steps for r in results])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", nargs="*", default=[], help="saved universal agents")
    options = parser.parse_args()
    penalties(2)  # This loads the parsers and the checks.
    errands(2)
    print(f"100 penalties, compiled and wrapped: {seconds(lambda: penalties(100)):.2f} s")
    print(f"{'errands':>8}{'compile, s':>12}{'wrap, s':>9}{'step, us':>10}{'wrapped, us':>13}")
    for count in 4, 40, 400:
        compiling, machine = seconds(lambda n=count: errands(n).initial), errands(count)
        bare, envs = Wander(machine.propositions), []
        wrapping = seconds(lambda m=machine, b=bare, e=envs: e.append(rs.wrap(b, m)))
        stepping = seconds(lambda m=machine: step_through(m)) / STEPS * 1e6
        wrapped = seconds(lambda e=envs: wander(e[0], STEPS)) / STEPS * 1e6
        print(f"{count:8}{compiling:12.3f}{wrapping:9.3f}{stepping:10.1f}{wrapped:13.1f}")

    env = rs.wrap(Wander((task := errands(40)).propositions), task, shaping=rs.Shaping(0.99))
    tracemalloc.start()
    for steps in STEPS, 9 * STEPS:
        wander(env, steps)
        print(f"held after {steps:,} more steps: {tracemalloc.get_traced_memory()[0] / 1e3:.0f} kB")
    tracemalloc.stop()

    for length in ((1, 5), 3, 5) if options.agents else ():
        success, steps = zip(*(chains(path, length) for path in options.agents), strict=True)
        print(
            f"12 chains of length {length}: success {statistics.median(success):.2f} "
            f"{np.round(success, 2).tolist()}, in {statistics.median(steps):.1f} steps"
        )


if __name__ == "__main__":
    main()
