from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.mdps import random_table

import rewardspec as rs
from rewardspec.agents.tabular.sarsa import sarsa
from rewardspec.analysis.solver.model import read_model
from rewardspec.experiments.papers import plan
from rewardspec.experiments.runner import run_experiment


@pytest.mark.parametrize("name", ["NgGrid-v0", "NgFlags-v0"])
def test_the_worlds_are_ordinary_environments(name):
    check_env(gym.make(f"rewardspec/{name}", render_mode="rgb_array").unwrapped)


def test_the_flags_lie_as_in_figure_2a():
    env = gym.make("rewardspec/NgFlags-v0", render_mode="ansi")
    obs, _ = env.reset(seed=0)
    rows = [row.split() for row in env.render().splitlines()]
    assert (rows[3][4], rows[1][1], rows[3][0], rows[4][4], rows[4][0]) == (*"abcd", "@")
    assert env.unwrapped.distance(obs) == 5 + 5 + 3 + 5 + 4

    solution, achieved, done = rs.solve(env, gamma=1), [], False
    while not done:
        obs, reward, done, *_ = env.step(solution.act(obs))
        assert reward == -1
        achieved.append(env.unwrapped.achieved(obs))
    assert achieved == sorted(achieved) and set(achieved) == set(range(6))


def test_steps_follow_the_model():
    env = gym.make("rewardspec/NgGrid-v0", size=3).unwrapped
    env.reset(seed=0)
    seen, model = Counter(), Counter()
    for _ in range(4000):
        start, _ = env.reset()
        seen[env.step(0)[0]] += 1 / 4000
    for chance, to, *_ in env.P[start][0]:
        model[to] += chance
    assert dict(model) == pytest.approx({3: 0.85, 7: 0.05, 6: 0.1})
    assert dict(seen) == pytest.approx(dict(model), abs=0.02)


def test_the_distance_heuristic_is_near_the_optimal_value():
    assert rs.solve(gym.make("rewardspec/NgGrid-v0"), gamma=1).value == pytest.approx(
        -18 / 0.8, rel=0.03
    )


def test_sarsa_learns_the_values_of_the_policy_that_it_follows():
    """With ε = 1 that is the uniform policy, whose values Q-learning would not find."""
    table, phi = random_table(np.random.default_rng(2), 3, ending=0.3), np.array([1.0, -2, 3, 0])
    uniform = {
        state: {0: [(p / 2, *rest) for outcomes in row.values() for p, *rest in outcomes]}
        for state, row in table.items()
    }
    settings = {"trials": 300_000, "gamma": 0.9, "step_size": 0.0005, "epsilon": 1, "seed": 0}
    q_values = sarsa(read_model(table), phi, **settings).q_values
    assert q_values.mean(axis=1) + phi == pytest.approx(
        rs.solve(uniform, gamma=0.9).values, abs=0.1
    )


def test_shaping_speeds_up_the_flag_world(tmp_path):
    results = run_experiment(plan("ng-flags", runs=4), tmp_path, workers=1)
    total = {name: own["total_steps"] for name, own in results.summary()["methods"].items()}
    assert total["none"] > 3 * total["phi0"] > 4 * total["phi1"]
    assert (tmp_path / "figure.png").exists()


def test_shaping_speeds_up_both_grids(tmp_path):
    experiment = plan("ng-grid", runs=1)
    steps = {job.runs[0][:2]: job.work(tmp_path)[0].y.mean() for job in experiment.jobs}
    for panel, gain in (("10x10", 2), ("50x50", 15)):
        assert steps[panel, "none"] / gain > steps[panel, "half-phi0"] > steps[panel, "phi0"]
    job = experiment.jobs[0]
    assert job.work(tmp_path)[0].y.mean() == steps[job.runs[0][:2]]
