"""Deep QRM on a Gymnasium `FuncEnv`: through `env.step`, in compiled code, and as a batch of seeds.

taskset -c 0 python benchmarks/deep_func_env.py
"""

import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.envs.functional_jax_env import FunctionalJaxEnv
from gymnasium.experimental.functional import FuncEnv

import rewardspec as rs

TASK = rs.compile("F(x < -0.5 & F y > 0.5)", pay="once")
LABELS = {"x": lambda e: e.next_obs[0], "y": lambda e: e.next_obs[1]}
SETTINGS = {"method": "deep-qrm", "steps": 20_000, "hidden": (64, 64), "update_every": 4}
PUSHES = 0.15 * np.array([[0, 1], [1, 0], [0, -1], [-1, 0]], np.float32)


class Table(FuncEnv):
    """A point that is pushed about with noise, and falls off at the edges."""

    observation_space = gym.spaces.Box(-2, 2, (2,))
    action_space = gym.spaces.Discrete(4)

    def initial(self, rng, params=None):
        return jax.random.uniform(rng, (2,), minval=-0.2, maxval=0.2)

    def transition(self, state, action, rng, params=None):
        return state + jnp.asarray(PUSHES)[action] + 0.02 * jax.random.normal(rng, (2,))

    def observation(self, state, rng, params=None):
        return state

    def reward(self, state, action, next_state, rng, params=None):
        return 0.0

    def terminal(self, state, rng, params=None):
        return jnp.abs(state).max() > 1


def mean_return(agent, episodes=100):
    """In the Gymnasium environment, on seeds that training did not use."""
    env, total = rs.wrap(FunctionalJaxEnv(Table()), TASK, LABELS), 0.0
    for seed in range(1000, 1000 + episodes):
        obs, _ = env.reset(seed=seed)
        for step in range(100):
            obs, reward, terminated, *_ = env.step(agent.act(obs["observation"], obs["machine"]))
            total += agent.gamma**step * reward
            if terminated:
                break
    return total / episodes


if __name__ == "__main__":
    clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    ways = {
        "through env.step": (gym.Wrapper(FunctionalJaxEnv(Table())), [[0], [1], [2]]),
        "compiled": (Table(), [[0], [1], [2]]),
        "compiled, 8 seeds at once": (Table(), [range(8), range(8, 16)]),
    }
    for name, (env, batches) in ways.items():
        seconds, agents = [], []
        for seeds in batches:
            start = clock()
            agents += rs.train(env, TASK, LABELS, seed=seeds, **SETTINGS)
            seconds.append(clock() - start)
        earned = np.median([mean_return(agent) for agent in agents])
        each = seconds[-1] / len(batches[-1])
        print(f"{name:26} first call {seconds[0]:.1f} s; then {each:.1f} s a seed; {earned:.2f}")
