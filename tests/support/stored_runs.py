"""The calls that made the checkpoints and the SB3 files in `tests/fixtures`. Never change one."""

import gymnasium as gym
from support.deep import ENDS, Corridor
from support.line_world import ERRAND, Line
from support.rail import X, slider

import rewardspec as rs
from rewardspec.worlds import water_tasks

SMALL = {"steps": 400, "hidden": (8,), "warm_up": 40, "batch_size": 8, "buffer_size": 90}
SMALL |= {"evaluate_every": 100, "evaluate_episodes": 1}
SWING = rs.compile("F(x < -0.7 & F x > 0.7)", pay="once")
CONTINUOUS = {"method": "deep-qrm", "steps": 2400, "hidden": (32, 32), "batch_size": 32}
CONTINUOUS |= {"warm_up": 200, "update_every": 2, "learning_rate": 3e-3, "hold": 4}


def toll(experience):
    return -0.1 * experience.next_obs


def corridor(**more):
    """Through `env.step`, with a function value and a potential of the user's."""
    task = rs.compile("F(left & F right)", pay="once") + rs.compile("true", value=toll)
    shaping = rs.Shaping(0.9, extra=lambda cell, q: 0.2 * cell - 0.5 * q)
    settings = SMALL | {"shaping": shaping, "max_episode_steps": 12} | more
    return rs.train(Corridor(slip=0.2), task, ENDS, method="deep-qrm", **settings)


def swing(**more):
    """Continuous actions."""
    return rs.train(slider(), SWING, X, **CONTINUOUS | more)


def per_task(**more):
    """The paper's baseline: a network and a prioritised buffer for each task."""
    tasks = [rs.compile(text, pay="once") for text in ("F(left & F right)", "F right")]
    settings = SMALL | {"preset": "paper", "learning_rate": 1e-3, "max_episode_steps": 12} | more
    return rs.train(Corridor(), tasks, ENDS, method="dqn", target_every=10, **settings)


def water(**more):
    """In the compiled loop, where version 1 also kept each task's best network."""
    tasks = [rs.compile("F(cyan | magenta | yellow | green)", pay="once"), water_tasks()[0]]
    env = gym.make("rewardspec/Water-v0", map=0, max_episode_steps=70)
    settings = SMALL | {"shaping": rs.Shaping(0.9), "update_every": 4} | more
    return rs.train(env, tasks, method="deep-qrm", **settings)


def sb3_settings():
    task = rs.compile(ERRAND, pay="once", exclusive=True, ends=True)
    task += rs.compile("key", "pltl", value=toll)
    shaping = rs.Shaping(0.9, extra=rs.distance_potential(abs, step_cost=0.01))
    return {"machine": task, "shaping": shaping, "env_reward": 0.5}


def sb3_env():
    return rs.wrap(gym.wrappers.TimeLimit(Line(starts=(1, 3, 4)), 6), **sb3_settings())
