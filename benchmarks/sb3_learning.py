"""Steps to 90% success in Stable-Baselines3: with the counterfactual buffer, without it, and with
pyrewardmachines. The task is three goals in order, paid only at the end.

    pip install pyrewardmachines    # for the method "peer"
    python benchmarks/sb3_learning.py --tasks grid6 grid8 point --methods buffer plain peer

The three methods share every setting. A test is 20 greedy episodes from random starts; its time
is not counted.
"""

import argparse
import importlib
import math
import time
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback

import rewardspec as rs
from rewardspec.sb3 import CounterfactualReplayBuffer

EPISODE = 50
TEST_EVERY, TEST_EPISODES = 500, 20


class Grid(gym.Env):
    """Six by six cells, seen one-hot, with four moves. The goals are three of the corners."""

    SIDE = 6
    MOVES = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])

    def __init__(self):
        self.observation_space = gym.spaces.Box(0, 1, (self.SIDE**2,))
        self.action_space = gym.spaces.Discrete(4)
        self.one_hot = np.eye(self.SIDE**2, dtype=np.float32).reshape(self.SIDE, self.SIDE, -1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.np_random.integers(self.SIDE, size=2)
        return self.one_hot[*self.cell], {}

    def step(self, action):
        self.cell = np.clip(self.cell + self.MOVES[action], 0, self.SIDE - 1)
        return self.one_hot[*self.cell], 0.0, False, False, {}

    @classmethod
    def is_at(cls, obs, goal):
        return obs[(0, -1, cls.SIDE - 1)[goal]] == 1


class LargeGrid(Grid):
    SIDE = 8


class Point(gym.Env):
    """A point in the square from -1 to 1, steered by its velocity. The goals are three discs."""

    CENTRES = ((-0.6, -0.6), (0.6, 0.6), (-0.6, 0.6))
    RADIUS, SPEED = 0.3, 0.3

    def __init__(self):
        self.observation_space = gym.spaces.Box(-1, 1, (2,))
        self.action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.place, {}

    def step(self, action):
        self.place = np.clip(self.place + self.SPEED * action, -1, 1)
        return self.place, 0.0, False, False, {}

    @classmethod
    def is_at(cls, obs, goal):
        return math.dist(obs, cls.CENTRES[goal]) < cls.RADIUS


class Setting(NamedTuple):
    world: type
    algorithm: str
    most_steps: int
    options: dict


DQN = {
    "learning_rate": 1e-3,
    "target_update_interval": 200,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.2,
}
SAC = {"learning_rate": 3e-3, "train_freq": 4, "tau": 0.05, "ent_coef": 0.01}
SETTINGS = {
    "grid6": Setting(Grid, "DQN", 100_000, DQN),
    "grid8": Setting(LargeGrid, "DQN", 100_000, DQN),
    "point": Setting(Point, "SAC", 40_000, SAC),
}
TASK = rs.compile("F(a & F(b & F c))", pay="once")


def make_env(world, method, seed):
    bare = world()
    if method == "peer":
        from wrap_peer import peer_env

        env = peer_env(bare, world.is_at, EPISODE)
    else:
        labels = {
            name: lambda e, goal=goal: world.is_at(e.next_obs, goal)
            for goal, name in enumerate("abc")
        }
        env = rs.wrap(gym.wrappers.TimeLimit(bare, EPISODE), TASK, labels)
    bare.reset(seed=seed)
    return env


def make_model(setting, method, seed):
    env = make_env(setting.world, method, seed)
    options = {
        "gamma": 0.9,
        "learning_starts": 1000,
        "batch_size": 128,
        "seed": seed,
        "device": "cpu",
    }
    options |= {"policy_kwargs": {"net_arch": [64, 64]}, **setting.options}
    if method == "peer":
        module = importlib.import_module(f"pycrm.agents.sb3.{setting.algorithm.lower()}")
        return getattr(module, f"Counterfactual{setting.algorithm}")("MlpPolicy", env, **options)
    if method == "buffer":
        options["replay_buffer_class"] = CounterfactualReplayBuffer
    return getattr(sb3, setting.algorithm)("MultiInputPolicy", env, **options)


class StopAtSuccess(BaseCallback):
    def __init__(self, env):
        super().__init__()
        self.env, self.seconds, self.solved = env, 0.0, False

    def _on_step(self):
        if self.num_timesteps % TEST_EVERY == 0:
            start, failures = time.process_time(), 0
            for _ in range(TEST_EPISODES):
                failures += not self.succeeds()
                if failures > TEST_EPISODES // 10:
                    break
            else:
                self.solved = True
            self.seconds += time.process_time() - start
        return not self.solved

    def succeeds(self):
        obs, _ = self.env.reset()
        for _ in range(EPISODE):
            obs, reward, *_ = self.env.step(self.model.predict(obs, deterministic=True)[0])
            if reward:
                return True
        return False


def run(setting, method, seed):
    """Steps to success (infinite past the limit), and the CPU seconds of training."""
    model = make_model(setting, method, seed)
    tests = StopAtSuccess(make_env(setting.world, method, 1000 + seed))
    start = time.process_time()
    model.learn(setting.most_steps, tests, log_interval=None)
    seconds = time.process_time() - start - tests.seconds
    return model.num_timesteps if tests.solved else math.inf, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    methods = ["buffer", "plain", "peer"]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for task in arguments.tasks:
        results = {method: [] for method in arguments.methods}
        for seed in arguments.seeds:
            for method, runs in results.items():
                runs.append(run(SETTINGS[task], method, seed))
                print(f"{task} {method} seed {seed}: {runs[-1][0]} steps, {runs[-1][1]:.1f} s")
        for method, runs in results.items():
            steps, seconds = np.median(runs, axis=0)
            print(f"{task} {method} median: {steps:.0f} steps, {seconds:.1f} CPU seconds")


if __name__ == "__main__":
    main()
