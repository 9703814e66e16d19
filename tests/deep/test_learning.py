"""What the learners come to believe, against value iteration on the product."""

import gymnasium as gym
import numpy as np
import pytest
from support.deep import ENDS, QUICK, Corridor, assert_learned

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


def tour():
    return rs.compile("F(left & F right)", pay="once")


def test_bounded_values_are_right_with_costs_repeats_shaping_and_chance():
    costly = rs.compile("F(left & F right)", pay="once", ends=True) + rs.compile("true", value=-0.3)
    repeated = rs.compile("right & O left", "pltl", value=20)
    env, shaping = Corridor(slip=0.3), rs.Shaping(0.9)
    agent = rs.train(
        env, [tour(), costly, repeated], ENDS, method="deep-qrm", shaping=shaping, **QUICK
    )
    assert env.calls == QUICK["steps"]
    assert_learned(agent, slip=0.3, tolerance=0.08)


def test_function_values_and_an_extra_potential_are_learned_without_bounds():
    def extra(cell, q):
        return 0.2 * cell - 0.5 * q

    task = tour() + rs.compile("true", value=lambda e: -0.1 * e.next_obs)
    shaping = rs.Shaping(0.9, extra=extra)
    agent = rs.train(Corridor(), task, ENDS, method="deep-qrm", shaping=shaping, **QUICK)
    assert_learned(agent, slip=0, tolerance=0.05, extra=extra)


@pytest.mark.parametrize("method", ["deep-qrm", "dqn"])
def test_the_papers_designs_learn(method):
    settings = QUICK | {"preset": "paper", "target_every": 20, "target_rate": 1, "anneal": True}
    agent = rs.train(Corridor(), [tour()] * 2, ENDS, method=method, evaluate_every=2500, **settings)
    assert_learned(agent, slip=0, tolerance=0.05)
    assert agent.curve.steps.tolist() == [2500, 5000]
    assert agent.curve.returns[-1] == pytest.approx([0.9**5] * 2)


def test_fractions_in_a_space_of_integers_are_kept():
    def scaled(cell):
        return np.eye(5)[cell] * (1 if cell == 2 else 0.9)

    space = gym.spaces.Box(0, 1, (5,), np.uint8)
    env = gym.wrappers.TransformObservation(Corridor(), scaled, space)
    labels = {"left": lambda e: e.next_obs[0] > 0, "right": lambda e: e.next_obs[4] > 0}
    agent = rs.train(env, tour(), labels, method="deep-qrm", **QUICK)
    values = [agent.value(scaled(cell), 0) for cell in (1, 2, 3)]
    assert values == pytest.approx(0.9 ** np.array([4, 5, 6]), abs=0.02)


def test_nothing_follows_the_environments_own_end():
    class Cliff(Corridor):
        def step(self, action):
            cell, reward, _, truncated, info = super().step(action)
            return cell, reward, cell == 4, truncated, info

    floats = gym.wrappers.TransformObservation(Cliff(), np.float32, gym.spaces.Box(0, 4, ()))
    task = rs.compile("right", "pltl")
    agent = rs.train(floats, task, ENDS, method="dqn", **QUICK)
    assert [agent.value(cell, 0) for cell in (2, 3)] == pytest.approx([0.9, 1], abs=0.15)
