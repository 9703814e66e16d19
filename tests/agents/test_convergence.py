"""Every tabular method but `hrm` approaches the exact optimum where there is chance."""

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

METHODS = ["ql", "qrm", "lpopl", "crm", "rmax"]
LABELS = [set(), {"a"}, {"b"}, {"c"}]
TASKS = [
    rs.compile("F(a & F b)", pay="once"),
    rs.compile("!c U (a & X b)", pay="once", required=True) + rs.compile("true", value=-0.01),
    rs.compile("a & Y b", "pltl", value=0.2) + rs.compile("c", "pltl", value=-0.1),
    rs.compile("X a & F b", pay="once") + rs.compile("F c", pay="once", value=-0.3),
]


class World(gym.Env):
    """Samples its own tables."""

    def __init__(self, tables):
        self.tables, shape = tables, np.shape(tables.next_state)
        self.observation_space, self.action_space = map(gym.spaces.Discrete, shape[:2])
        self.sums = np.cumsum(tables.probability, axis=-1).tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = 0
        return 0, {}

    def step(self, action):
        at = self.obs, action, int(self.np_random.random() > self.sums[self.obs][action][0])
        self.obs = int(self.tables.next_state[at])
        return self.obs, 0.0, False, False, {"labels": LABELS[self.tables.label[at]]}


def random_world(seed):
    rng, shape = np.random.default_rng(seed), (5, 3, 2)
    next_obs, label = rng.integers(5, size=shape), rng.integers(4, size=shape)
    return World(rs.WorldTables(0, next_obs, label, LABELS, rng.dirichlet([2, 2], shape[:2])))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_on_random_problems(seed, method):
    env, task = random_world(seed), TASKS[seed % len(TASKS)]
    steps = 10_000 if method == "rmax" else 400_000
    agent = rs.train(env, task, method=method, steps=steps, seed=seed, max_episode_steps=20)
    best = rs.solve(env, task, gamma=0.9)
    assert best.evaluate(agent.act) == pytest.approx(best.value, abs=0.02)
    assert agent.value(0, 0) == pytest.approx(best.value, abs=0.06)


@pytest.mark.parametrize("method", ["qrm", "crm"])
@pytest.mark.parametrize("seed", range(8))
def test_a_state_that_only_the_first_step_is_in_is_learned(seed, method):
    chances = [[[0.7, 0.3], [0.3, 0.7]]]
    env = World(
        rs.WorldTables(0, np.zeros((1, 2, 2), int), np.array([[[0, 1]] * 2]), LABELS, chances)
    )
    task = rs.compile("a", pay="once") + rs.compile("true", value=-0.01)
    agent = rs.train(env, task, method=method, steps=50_000, seed=seed)
    assert (agent.act(0, 0), agent.value(0, 0)) == (1, pytest.approx(0.6, abs=0.03))
