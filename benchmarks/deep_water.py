"""How many WaterWorld tasks deep QRM's defaults solve in 500,000 steps, and at what cost.

    taskset -c 0 python benchmarks/deep_water.py [--maps 1 2 3 4 5] [--seeds 1]

The agent is the network after the last step, rolled out in the Gymnasium environment. A map's first
seed is its own number. Several seeds train as one batch, which is for an accelerator.
"""

import argparse
import time

import gymnasium as gym
import jax
import numpy as np

import rewardspec as rs
from rewardspec.worlds import water_tasks


def succeeds(agent, env, task):
    env = rs.wrap(env, agent.tasks[task])
    (obs, _), done = env.reset(), False
    while not done:
        action = agent.act(obs["observation"], obs["machine"], task)
        obs, _, terminated, truncated, info = env.step(action)
        done = terminated or truncated
    return info["is_success"]


def solved(number, seeds, steps):
    """For each seed, the tasks solved on one map."""
    env, tasks = gym.make("rewardspec/Water-v0", map=number), water_tasks()
    wall, cpu = time.perf_counter(), time.process_time()
    agents = rs.train(
        env, tasks, method="deep-qrm", steps=steps, seed=range(number, number + seeds)
    )
    times = f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} CPU s"
    counts = [sum(succeeds(agent, env, task) for task in range(len(tasks))) for agent in agents]
    print(f"map {number}: solved {counts} in {times}", flush=True)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=500_000)
    options = parser.parse_args()
    print(jax.devices()[0].device_kind)
    counts = [solved(number, options.seeds, options.steps) for number in options.maps]
    print(f"median: {np.median(counts)}")
