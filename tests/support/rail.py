"""Worlds on a line, in which a comparison's variable is the agent's place."""

import gymnasium as gym
import numpy as np

PLACE = {"x": lambda e: e.next_obs}
X = {"x": lambda e: e.next_obs[..., 0]}


class Rail(gym.Env):
    """Seven cells. A move fails one time in five. The environment pays `tip` on cell 1."""

    observation_space = gym.spaces.Discrete(7)
    action_space = gym.spaces.Discrete(2)
    initial_state_distrib = np.eye(7)[3]

    def __init__(self, slip=0.2, tip=0.0):
        def outcome(chance, cell):
            return chance, cell, tip * (cell == 1), False

        self.P = {
            cell: {
                action: [outcome(1 - slip, min(max(cell + move, 0), 6)), outcome(slip, cell)]
                for action, move in enumerate((-1, 1))
            }
            for cell in range(7)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 3
        return self.s, {}

    def step(self, action):
        moved, stayed = self.P[self.s][int(action)]
        _, self.s, reward, _ = moved if self.np_random.random() < moved[0] else stayed
        return self.s, reward, False, False, {}


class Slider(gym.Env):
    """A point that moves by its action, within ±1. The observation is in units of `unit`."""

    action_space = gym.spaces.Box(-0.25, 0.25, (1,))
    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, unit=1.0):
        self.unit = unit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-0.2, 0.2)
        return np.float32([self.x / self.unit]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.x = np.clip(self.x + action[0], -1, 1)
        return np.float32([self.x / self.unit]), -abs(self.x - 0.5), False, False, {}


def slider(unit=1.0):
    return gym.wrappers.TimeLimit(Slider(unit), 20)
