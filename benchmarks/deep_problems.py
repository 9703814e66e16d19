"""The problems of `deep_targets.py`, and those on which the deep learners' defaults were tuned."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import rewardspec as rs


class Problem(NamedTuple):
    """`make` returns an environment and its labels. `reach` is a success rate, or a return."""

    make: Callable[[], tuple[gym.Env, Any]]
    task: rs.RewardMachine
    steps: int = 100_000
    gamma: float = 0.99
    reach: float = 0.9
    shaping: rs.Shaping | None = None


class PointMass(gym.Env):
    """A mass with friction in a square, pushed by a force. A disc lies in the middle."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))
    action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed = self.np_random.uniform(-0.9, -0.6, 2), np.zeros(2)
        return self._observe(), {}

    def step(self, action):
        self.speed = 0.8 * self.speed + 0.015 * np.clip(action, -1, 1)
        self.place = np.clip(self.place + self.speed, -1, 1)
        return self._observe(), 0.0, False, False, {}

    def _observe(self):
        return np.concatenate([self.place, self.speed], dtype=np.float32)


def entries(name, **indices):
    labels = {variable: lambda e, at=at: e.next_obs[at] for variable, at in indices.items()}
    return lambda: (gym.make(name), labels)


def point_mass(**places):
    def distance(place):
        return lambda e: np.linalg.norm(e.next_obs[:2] - place)

    labels = {name: distance(np.array(place)) for name, place in places.items()}
    return lambda: (gym.wrappers.TimeLimit(PointMass(), 200), labels)


def acrobot():
    def height(e):
        cos_1, sin_1, cos_2, sin_2 = e.next_obs[:4]
        return -cos_1 - (cos_1 * cos_2 - sin_1 * sin_2)

    return gym.make("Acrobot-v1"), {"side": lambda e: e.next_obs[1], "height": height}


def level(name):
    def make():
        from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

        env = ImgObsWrapper(RGBImgPartialObsWrapper(gym.make(name)))
        world = env.unwrapped
        return env, {
            "key": lambda e: world.carrying is not None,
            "open": lambda e: any(c and c.type == "door" and c.is_open for c in world.grid.grid),
            "goal": lambda e: getattr(world.grid.get(*world.agent_pos), "type", None) == "goal",
        }

    return make


def once(formula, **settings):
    return rs.compile(formula, pay="once", **settings)


def cheetah(task, steps, reach):
    shaping = rs.Shaping(0.99, kind="margin")
    return Problem(entries("rewardspec/Cheetah-v0", x=0), task, steps, reach=reach, shaping=shaping)


def reported():
    tasks = rs.worlds.cheetah_tasks()
    return {
        "course": cheetah(tasks["course"], 40_000, 938),
        "laps": cheetah(tasks["laps"], 200_000, 8271),
        "cartpole": Problem(entries("CartPole-v1", x=0), once("F(x < -0.5 & F x > 0.5)")),
        "acrobot": Problem(acrobot, once("F(side > 0.7 & F(side < -0.7 & F height > 1))")),
        "mountaincar": Problem(entries("MountainCar-v0", x=0), once("F(x < -1 & F x >= 0.5)")),
        "pendulum": Problem(
            entries("Pendulum-v1", height=0, spin=2),
            once("F(spin > 4 & F(spin < -4 & F(height > 0.9 & spin > -3 & spin < 3)))"),
        ),
        "point": Problem(
            point_mass(a=(0.7, 0.7), b=(-0.7, 0.7), c=(0.7, -0.7), disc=(0, 0)),
            once("F(a < 0.15 & F(b < 0.15 & F c < 0.15)) & G disc > 0.35"),
        ),
        "doorkey": Problem(
            level("MiniGrid-DoorKey-5x5-v0"), once("F(key & F(open & F goal))"), 50_000
        ),
    }


def for_tuning():
    from rewardspec.worlds.cheetah import control, with_control_cost

    there = [(0, 0, "!(x < -3)", control), (0, 1, "x < -3", control)]
    back = [(1, 1, "!(x > 2.5)", control), (1, 0, "x > 2.5", 1000)]
    return {
        "shuttle": cheetah(rs.from_edges([*there, *back]), 200_000, 6000),
        "slalom": cheetah(with_control_cost("F(x < -3 & F x > 3)"), 40_000, 900),
        "back": cheetah(with_control_cost("F(x < -2 & F(x < -5 & F x < -8))"), 40_000, 900),
        "cart": Problem(entries("CartPole-v1", x=0), once("F(x > 0.8 & F(x < 0 & F x > 0.4))")),
        "car": Problem(entries("MountainCar-v0", x=0), once("F(x > 0.3 & F x < -1.1)")),
        "continuous-car": Problem(
            entries("MountainCarContinuous-v0", x=0), once("F(x < -1.1 & F x > 0.4)")
        ),
        "balance": Problem(
            entries("Pendulum-v1", height=0),
            once("F(height < -0.9 & F(G[<=30] height > 0.9 & X[30] true))"),
        ),
        "corner": Problem(
            point_mass(a=(0.6, -0.2), b=(0, 0.8), disc=(0.1, -0.2)),
            once("F(a < 0.12 & F b < 0.12) & G disc > 0.3"),
        ),
        "room": Problem(level("MiniGrid-DoorKey-6x6-v0"), once("F(key & F open)"), 30_000),
        "rooms": Problem(
            level("MiniGrid-DoorKey-6x6-v0"), once("F(key & F(open & F goal))"), 50_000
        ),
    }
