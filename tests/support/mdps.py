"""Random finite problems as tables `P`, and their values by linear algebra and brute force."""

import itertools

import gymnasium as gym
import numpy as np

from rewardspec.analysis.solver.solve import quick_solutions

END = "end"


def random_table(rng, states=4, actions=2, *, ending=0.2):
    """A table in which every action ends the episode with probability `ending`."""

    def outcomes():
        targets = rng.choice(states, rng.integers(1, 3), replace=False).tolist()
        chances = rng.dirichlet(np.ones(len(targets))) * (1 - ending)
        onward = [(p, to, rng.normal(), False) for p, to in zip(chances, targets, strict=True)]
        return [*onward, (ending, END, rng.normal(), True)] if ending else onward

    return {state: {action: outcomes() for action in range(actions)} for state in range(states)}


def with_rewards(table, change):
    """The table with each reward replaced by `change(reward, state, action, next_state)`."""
    return {
        state: {
            action: [(p, to, change(r, state, action, to), done) for p, to, r, done in outcomes]
            for action, outcomes in row.items()
        }
        for state, row in table.items()
    }


def with_bonus(table, bonus):
    return with_rewards(table, lambda reward, *transition: reward + bonus(*transition))


def all_policies(table):
    """Each deterministic policy, as a tuple of actions in the order of the table's states."""
    return list(itertools.product(*table.values()))


def policy_values(table, policy, gamma):
    states = list(table)
    matrix, rewards = np.eye(len(states)), np.zeros(len(states))
    for row, action in enumerate(policy):
        for chance, to, reward, done in table[states[row]][action]:
            rewards[row] += chance * reward
            if not done:
                matrix[row, states.index(to)] -= gamma * chance
    return np.linalg.solve(matrix, rewards)


def optimal_policies(table, gamma):
    values = {policy: policy_values(table, policy, gamma) for policy in all_policies(table)}
    best = np.max(list(values.values()), axis=0)
    return {policy for policy in values if np.allclose(values[policy], best, rtol=0, atol=1e-8)}


class TableEnv(gym.Env):
    """Samples a table that has no `END`. It starts in state 0."""

    def __init__(self, table):
        self.P = table
        self.observation_space = gym.spaces.Discrete(len(table))
        self.action_space = gym.spaces.Discrete(len(table[0]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return self.state, {}

    def step(self, action):
        outcomes = self.P[self.state][action]
        drawn = self.np_random.choice(len(outcomes), p=[outcome[0] for outcome in outcomes])
        _, self.state, reward, terminated = outcomes[drawn]
        return self.state, reward, terminated, False, {}


def optima(*problem):
    """The optimal return of each task as `rs.train` finds it, or `None`."""
    solutions = quick_solutions(*problem)
    return solutions and [model.from_start(best.values) for model, best in solutions]
