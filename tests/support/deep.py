"""Small problems for the deep learners."""

import gymnasium as gym
import numpy as np

ENDS = {"left": lambda e: e.next_obs == 0, "right": lambda e: e.next_obs == 4}


class Corridor(gym.Env):
    """Five cells. A move slips with the given chance, and then goes nowhere."""

    observation_space = gym.spaces.Discrete(5)
    action_space = gym.spaces.Discrete(2, start=1)

    def __init__(self, slip=0.0):
        self.slip, self.calls = slip, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 2
        return self.cell, {}

    def step(self, action):
        self.calls += 1
        if self.np_random.random() >= self.slip:
            self.cell = int(np.clip(self.cell + {1: -1, 2: 1}[action], 0, 4))
        return self.cell, 0.0, False, False, {}
