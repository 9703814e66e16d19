"""Stable-Baselines3's PPO with a task for each episode: its success on tasks that it has never
met, with the description of what is left to do, and without it.

    python benchmarks/ppo_tasks.py

It trains on avoidance tasks of one or two stages. A fifth of those with two are kept for the test,
and so are all with three. A test is 200 greedy episodes.
"""

import argparse
import time
import zlib

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import rewardspec as rs

MAP = ["a.b.c", ".....", "d.e.f"]
LETTERS = list("abcdef")
EPISODE, GAMMA = 25, 0.9


class Board(gym.Env):
    """The agent sees its cell, starts on a free one, and has four moves."""

    CELLS = np.array([list(row) for row in MAP])
    MOVES = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])

    def __init__(self):
        self.observation_space = gym.spaces.Discrete(self.CELLS.size)
        self.action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.choice(np.flatnonzero(self.CELLS == ".")))
        return self.cell, {}

    def step(self, action):
        place = np.unravel_index(self.cell, self.CELLS.shape) + self.MOVES[action]
        self.cell = int(np.ravel_multi_index(place, self.CELLS.shape, mode="clip"))
        return self.cell, 0.0, False, False, {"labels": {self.CELLS.item(self.cell)} - {"."}}


def is_held_out(task):
    return len(task.propositions) > 2 and zlib.crc32(task.rewards[0].text.encode()) % 5 == 0


def sampler(length, held_out=None):
    family = rs.samplers.avoidance(LETTERS, chains=1, length=length, exclusive=True)

    def draw(random):
        while is_held_out(task := family(random)) != held_out:
            pass
        return task

    return family if held_out is None else draw


def make_env(tasks, described):
    env = rs.wrap(gym.wrappers.TimeLimit(Board(), EPISODE), tasks, propositions=LETTERS)
    return env if described else gym.wrappers.FilterObservation(env, ["observation"])


def run(described, steps, seed):
    """The shares of successes with two stages and with three, and the CPU seconds of training."""
    envs = make_vec_env(lambda: make_env(sampler((1, 2), held_out=False), described), 16, seed)
    settings = {"n_steps": 64, "batch_size": 256, "learning_rate": 3e-3, "ent_coef": 0.01}
    model = PPO("MultiInputPolicy", envs, gamma=GAMMA, seed=seed, device="cpu", **settings)
    start = time.process_time()
    model.learn(steps)
    seconds = time.process_time() - start
    tests = (make_env(tasks, described) for tasks in (sampler(2, held_out=True), sampler(3)))
    return *(rs.evaluate(env, model, episodes=200).success for env in tests), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    row = "{}: two stages {:.3f}, three stages {:.3f}, {:.0f} CPU seconds"
    for name, described in ("with the description", True), ("without it", False):
        runs = []
        for seed in arguments.seeds:
            runs.append(run(described, arguments.steps, seed))
            print(row.format(f"{name}, seed {seed}", *runs[-1]), flush=True)
        print(row.format(f"{name}, median", *np.median(runs, axis=0)))


if __name__ == "__main__":
    main()
