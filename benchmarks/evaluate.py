"""What `rs.evaluate` costs on FrozenLake, beside the same episodes in a loop written by hand.

python benchmarks/evaluate.py
"""

import time
import warnings

import gymnasium as gym
import numpy as np

import rewardspec as rs

EPISODES = 100
TASK = rs.compile("F(key & F door) & G !hole", pay="once")
LABELS = {
    "key": lambda e: e.next_obs == 2,
    "door": lambda e: e.next_obs == 15,
    "hole": lambda e: e.next_obs in (5, 7, 11, 12),
}


def by_hand(env, agent, seeds):
    """The least that a user could write: it follows the machine, and counts nothing."""
    for seed in seeds:
        obs, q, done = env.reset(seed=seed)[0], TASK.initial, False
        while not done:
            action = agent.act(obs, q)
            next_obs, _, terminated, truncated, info = env.step(action)
            step = rs.Experience(obs, action, next_obs, info)
            q, _ = TASK.step(q, {name for name, holds in LABELS.items() if holds(step)})
            obs, done = next_obs, terminated or truncated or q == TASK.terminal


def on_the_wrapper(env, agent, seeds):
    for seed in seeds:
        obs, done = env.reset(seed=seed)[0], False
        while not done:
            obs, _, terminated, truncated, _ = env.step(
                agent.act(obs["observation"], obs["machine"])
            )
            done = terminated or truncated


def without_labels(env, agent, seeds, after):
    """A lower bound, which no user could write: the machine's moves are looked up by cell."""
    for seed in seeds:
        obs, q, done = env.reset(seed=seed)[0], TASK.initial, False
        while not done:
            obs, _, terminated, truncated, _ = env.step(agent.act(obs, q))
            q, done = after[q][obs], terminated or truncated


class Seeds(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        self.seen.append(seed)
        return self.env.reset(seed=seed, options=options)


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def compare(slippery):
    lake = gym.make("FrozenLake-v1", is_slippery=slippery)
    agent = rs.train(lake, TASK, LABELS, method="rmax", steps=10_000, gamma=0.99)
    wrapped, spy = rs.wrap(lake, TASK, LABELS), Seeds(lake)
    seeds = spy.seen = []
    rs.evaluate(spy, agent, LABELS, episodes=EPISODES)
    cells = [rs.Experience(0, 0, cell, {}) for cell in range(16)]
    labels = [{name for name, holds in LABELS.items() if holds(cell)} for cell in cells]
    after = [[TASK.step(q, label)[0] for label in labels] for q in range(TASK.num_states)]
    loops = {
        "rs.evaluate": lambda: rs.evaluate(lake, agent, LABELS, episodes=EPISODES),
        "by hand": lambda: by_hand(lake, agent, seeds),
        "on the wrapper": lambda: on_the_wrapper(wrapped, agent, seeds),
        "without labels": lambda: without_labels(lake, agent, seeds, after),
    }
    rounds = np.array([[seconds(loop) for loop in loops.values()] for _ in range(21)])
    print(f"{'slippery' if slippery else 'calm'}: {np.median(rounds[:, 0]) * 1e3:.1f} ms")
    for name, times in list(zip(loops, rounds.T, strict=True))[1:]:
        print(f"  {np.median(rounds[:, 0] / times):.2f} times the loop {name}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", rs.RewardWarning)  # A good agent never makes `hole` true.
    compare(slippery=False)
    compare(slippery=True)
