"""Small problems for the deep learners."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.experimental.functional import FuncEnv

import rewardspec as rs
from rewardspec.agents.deep.assembly import learner_for
from rewardspec.agents.deep.settings import deep_settings
from rewardspec.agents.run import TrainingRun

ENDS = {"left": lambda e: e.next_obs == 0, "right": lambda e: e.next_obs == 4}
QUICK = {"steps": 5000, "hidden": (32,), "learning_rate": 5e-3, "warm_up": 100, "epsilon": 0.5}
QUICK |= {"update_every": 3, "target_rate": 0.2, "max_episode_steps": 12}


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


class Ledge(FuncEnv):
    """The corridor in JAX, from any of the middle cells. The last cell may be a cliff."""

    observation_space = gym.spaces.Discrete(5)
    action_space = gym.spaces.Discrete(2, start=1)
    slip, cliff = 0.3, False

    def initial(self, rng, params=None):
        return jax.random.randint(rng, (), 1, 4)

    def transition(self, state, action, rng, params=None):
        moved = jnp.clip(state + 2 * action - 3, 0, 4)
        return jnp.where(jax.random.uniform(rng) < self.slip, state, moved)

    def observation(self, state, rng, params=None):
        return state

    def reward(self, state, action, next_state, rng, params=None):
        return 0.0

    def terminal(self, state, rng, params=None):
        return self.cliff & (state == 4)

    def transition_info(self, state, action, next_state, params=None):
        return {"labels": {"left": next_state == 0, "right": next_state == 4}, "place": "ledge"}


def parts_for(
    env, tasks, labels=None, method="deep-qrm", steps=1000, shaping=None, env_reward=0.0, **given
):
    """A run, its settings and the learner that `rs.train` would choose."""
    run = TrainingRun(env, tuple(tasks), labels, method, steps, 0.9, shaping, env_reward=env_reward)
    settings = deep_settings(run, given)
    return run, settings, learner_for(run, settings)


def exact_q(task, slip, cliff=False):
    """`[cell, q, action]` in the corridor."""
    q = np.zeros((5, task.num_states, 2))
    for _ in range(100):
        values = q.max(axis=-1)
        values[4] *= not cliff
        for cell, state, action in np.ndindex(q.shape):
            q[cell, state, action] = 0
            for to, chance in ((min(max(cell + 2 * action - 1, 0), 4), 1 - slip), (cell, slip)):
                step = rs.Experience(cell, action + 1, to, {})
                after, reward = task.step(state, {n: f(step) for n, f in ENDS.items()}, step)
                q[cell, state, action] += chance * (reward + 0.9 * values[to, after])
    return q


def assert_learned(agent, slip, tolerance, extra=lambda cell, q: 0, cliff=False):
    for number, task in enumerate(agent.tasks):
        exact = exact_q(task, slip, cliff)
        for cell, q in np.ndindex(5 - cliff, task.num_states):
            if task.is_terminal(q) or (q, cell) in ((0, 0), (1, 4)):  # The tour is never there.
                continue
            best = pytest.approx(exact[cell, q].max(), abs=tolerance * abs(exact).max())
            assert agent.value(cell, q, number) + extra(cell, q) == best
            assert exact[cell, q, agent.act(cell, q, number) - 1] == best
