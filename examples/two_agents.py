"""Two agents, one task: one holds a button down while the other goes through the gate.

Each learns alone, by Q-learning on its own cell and the team's machine state.

pip install pettingzoo
python examples/two_agents.py
"""

from collections import defaultdict

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import rewardspec as rs

GAMMA = 0.9
CELLS, START, TIME_LIMIT = 7, 3, 40


class Corridors(ParallelEnv):
    """Each agent walks along a corridor of its own: left, stay or right."""

    metadata, possible_agents = {"name": "corridors"}, ["porter", "runner"]
    observation_spaces = dict.fromkeys(possible_agents, spaces.Discrete(CELLS))
    action_spaces = dict.fromkeys(possible_agents, spaces.Discrete(3))

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        self.cells = dict.fromkeys(self.agents, START)
        return dict(self.cells), {agent: {} for agent in self.agents}

    def step(self, actions):
        for agent, action in actions.items():
            self.cells[agent] = min(max(self.cells[agent] + action - 1, 0), CELLS - 1)
        self.time += 1
        acted, is_over = self.agents, self.time == TIME_LIMIT
        self.agents = [] if is_over else acted
        flags = dict.fromkeys(acted, False), dict.fromkeys(acted, is_over)
        return dict(self.cells), dict.fromkeys(acted, 0), *flags, {agent: {} for agent in acted}


task = rs.compile("F(key & F(button & gate & F(home & treasure)))", pay="once")
labels = {
    "key": lambda e: e.next_obs["runner"] == 1,
    "button": lambda e: e.next_obs["porter"] == 0,
    "gate": lambda e: e.next_obs["runner"] == 4,
    "treasure": lambda e: e.next_obs["runner"] == 6,
    "home": lambda e: e.next_obs["porter"] == 5,
}
env = rs.wrap(Corridors(), task, labels)
values = defaultdict(lambda: np.zeros(3))
random = np.random.default_rng(0)


def row(agent, obs):
    return values[agent, obs[agent]["observation"], obs[agent]["machine"]]


def choose(agent, obs, epsilon):
    best = np.flatnonzero(row(agent, obs) == row(agent, obs).max())
    return int(random.integers(3) if random.random() < epsilon else random.choice(best))


def episode(epsilon, step_size):
    (obs, infos), steps = env.reset(), 0
    while env.agents:
        actions = {agent: choose(agent, obs, epsilon) for agent in env.agents}
        next_obs, rewards, terminations, _, infos = env.step(actions)
        for agent, action in actions.items():
            ahead = 0 if terminations[agent] else row(agent, next_obs).max()
            error = rewards[agent] + GAMMA * ahead - row(agent, obs)[action]
            row(agent, obs)[action] += step_size * error
        obs, steps = next_obs, steps + 1
    return infos["runner"]["is_success"], steps


for number in range(600):
    episode(epsilon=1 - number / 600, step_size=0.1)
successes, lengths = zip(*(episode(epsilon=0, step_size=0) for _ in range(100)), strict=True)
print(f"success {np.mean(successes):.0%}, in {np.mean(lengths):.1f} steps; the fewest are 10")
