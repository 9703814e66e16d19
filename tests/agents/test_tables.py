"""A user's world that offers `rs.WorldTables`."""

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.errors.RewardWarning")

LABELS = [set(), {"a"}, {"b"}]
TASK = rs.compile("F(a & X F b)", pay="once") + rs.compile("true", value=-0.02)


class World(gym.Env):
    """Six observations and three actions, drawn from a seed. `P` says the same in another way."""

    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(3)

    def __init__(self, seed, outcomes=3):
        random, shape, self.calls = np.random.default_rng(seed), (6, 3, outcomes), 0
        after, chance = random.integers(6, size=shape), random.dirichlet([1] * outcomes, shape[:2])
        start = np.array([0, 0.3, 0, 0.7, 0, 0]) if outcomes > 1 else 1
        self.tables = rs.WorldTables(start, after, after % 3, LABELS, chance, after == 5)
        self.initial_state_distrib = start if outcomes > 1 else np.eye(6)[start]
        self.P = [
            [
                [(p, int(to), 0, to == 5) for p, to in zip(*pair, strict=True)]
                for pair in zip(*row, strict=True)
            ]
            for row in zip(chance, after, strict=True)
        ]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = int(self.np_random.choice(6, p=self.initial_state_distrib))
        return self.obs, {}

    def step(self, action):
        self.calls += 1
        outcomes = self.P[self.obs][action]
        drawn = self.np_random.choice(len(outcomes), p=[outcome[0] for outcome in outcomes])
        _, self.obs, _, terminated = outcomes[drawn]
        return self.obs, 0, terminated, False, {"labels": LABELS[self.obs % 3]}


@pytest.mark.parametrize("seed", range(4))
def test_with_chance_and_termination_it_is_solved_and_learned_without_a_step(seed):
    env, plain = World(seed), World(seed)
    del plain.tables
    best = rs.solve(plain, TASK, lambda e: LABELS[e.next_obs % 3], gamma=0.9)
    np.testing.assert_allclose(rs.solve(env, TASK, gamma=0.9).q_values, best.q_values)
    assert rs.solve(env, TASK, gamma=0.9).value == pytest.approx(best.value)

    agent = rs.train(env, TASK, steps=300_000, evaluate_every=300_000, evaluate_episodes=4000)
    assert env.calls == 0
    assert best.evaluate(agent.act) == pytest.approx(best.value, abs=0.01)
    assert agent.curve.returns[-1, 0] == pytest.approx(best.value, abs=0.03)


@pytest.mark.parametrize("method", ["ql", "qrm", "hrm"])
def test_without_chance_it_gives_the_very_agent_that_stepping_gives(method):
    shaping = rs.Shaping(0.9, extra=lambda obs, q: np.nan if obs == 5 else obs / 9)
    settings = {"method": method, "steps": 900, "evaluate_every": 300, "shaping": shaping}
    worlds = World(3, outcomes=1), gym.Wrapper(World(3, outcomes=1))
    inside, outside = (rs.train(env, TASK, max_episode_steps=20, **settings) for env in worlds)
    assert worlds[0].calls < 900 <= worlds[1].unwrapped.calls
    np.testing.assert_equal(*([a.value(obs, 0) for obs in range(6)] for a in (inside, outside)))
    np.testing.assert_allclose(inside.curve.returns, outside.curve.returns)
    np.testing.assert_equal(inside.curve.success, outside.curve.success)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"next_state": [[0, 2], [0, 1]]}, "observations in next_state are 0 to 1, not 2"),
        ({"next_state": [[0, -1], [0, 1]]}, "not -1"),
        ({"next_state": [[0, 1], [0]]}, "differ in length"),
        ({"next_state": [[0.0, 1.5], [0, 1]]}, "array of integers"),
        ({"label": [[0, 3], [0, 1]]}, "indices in label are 0 to 2"),
        ({"label": [0, 1]}, r"label must have the shape \(2, 2\)"),
        ({"labels": "ab"}, "labels is a list"),
        ({"start": 2}, "starts are 0 to 1"),
        ({"start": [0.5, 0.4]}, "start must be probabilities"),
        ({"terminated": [[0, 1], [0, 0]]}, "array of Booleans"),
        ({"probability": [[1, 1], [1, 1]]}, r"\[obs, action, outcome\]"),
        (
            {
                "next_state": [[[0, 1]]] * 2,
                "label": [[[0, 0]]] * 2,
                "probability": [[[1, 0]], [[2, -1]]],
            },
            r"probability\[1, 0\] must be",
        ),
    ],
)
def test_wrong_tables_are_refused(changes, message):
    right = {
        "start": 0,
        "next_state": [[0, 1], [0, 1]],
        "label": [[0, 1], [0, 1]],
        "labels": LABELS,
    }
    with pytest.raises(rs.SpecError, match=message):
        rs.WorldTables(**right | changes)


def test_tables_for_other_spaces_are_refused():
    env = World(0)
    env.action_space = gym.spaces.Discrete(3, start=1)
    for use in (lambda: rs.train(env, TASK, steps=9), lambda: rs.solve(env, TASK, gamma=0.9)):
        with pytest.raises(
            rs.SpecError, match=r"but it has Discrete\(6\) and Discrete\(3, start=1"
        ):
            use()
