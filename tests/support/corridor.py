"""A world for sweeps that costs almost nothing, and whose far end random play never reaches."""

import gymnasium as gym
import numpy as np

import rewardspec as rs

GOAL = rs.compile("F goal", pay="once", name="goal")
ONE_RUN = {"methods": "qrm", "runs": 1, "steps": 600, "evaluate_every": 600, "workers": 1}


class Corridor(gym.Env):
    """Action 1 moves `stride` cells on. Any other ends the episode."""

    def __init__(self, length=16, stride=1):
        self.observation_space = gym.spaces.Discrete(length)
        self.action_space = gym.spaces.Discrete(3)
        self.stride, self.last, self.place = stride, length - 1, np.zeros(1, int)

    def reset(self, *, seed=None, options=None):
        self.place[0] = 0
        return 0, {}

    def step(self, action):
        cell = self.place[0] = min(self.place.item() + self.stride * int(action == 1), self.last)
        return cell, 0.0, action != 1 or cell == self.last, False, {"cell": cell}


def at(cell):
    return {"goal": lambda e: e.next_obs == cell}


def final(results):
    return results.summary()["methods"]["qrm"]["final"]
