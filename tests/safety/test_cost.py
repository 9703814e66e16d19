"""`cost=True`: an amount that goes to `info["cost"]` and nowhere near the reward."""

import gymnasium as gym
import numpy as np
import pytest
from support.lake import BY_THE_KEY, DOWN, LABELS, RIGHT, errand, following, lake

import rewardspec as rs

TASK = errand(ends=True, required=True, exclusive=True)
TOLL = rs.compile("key", "pltl", value=5, cost=True, name="toll")
WEAR = rs.compile("true", value=lambda e: 0.5 * (e.action == DOWN), cost=True, name="wear")
COSTLY, ROUTE = TASK + TOLL + WEAR, [RIGHT, RIGHT, DOWN, DOWN, DOWN, RIGHT]
COSTS = [0, 5, 0.5, 0.5, 0.5, 0]


def test_a_cost_is_in_the_info_and_neither_in_the_reward_nor_in_the_shaping():
    with_costs, without = (
        rs.wrap(lake(), t, LABELS, shaping=rs.Shaping(0.9)) for t in (COSTLY, TASK)
    )
    with_costs.reset(), without.reset()
    for action, cost in zip(ROUTE, COSTS, strict=True):
        _, *paid, info = with_costs.step(action)
        _, *expected, plain = without.step(action)
        assert (paid, info["cost"], info["is_success"]) == (expected, cost, plain["is_success"])
        assert info["rewardspec"]["rewards"] == plain["rewardspec"]["rewards"]
        assert sum(info["rewardspec"]["costs"].values()) == cost
        assert "cost" not in plain
    assert rs.check(COSTLY) == []
    assert (TASK + TOLL).run([{"key"}, {"door"}]) == [0, 1]


class OwnCost(gym.Wrapper):
    def step(self, action):
        *rest, info = self.env.step(action)
        return *rest, {**info, "cost": 100.0}


@pytest.mark.parametrize("tasks", [COSTLY, [COSTLY]])
def test_the_environments_own_cost_is_added_singly_and_in_a_vector(tasks):
    def make():
        return OwnCost(lake())

    labels = {**LABELS, "hole": lambda e: np.isin(e.next_obs, (5, 7, 11, 12))}
    single, vector = (
        rs.wrap(env, tasks, labels) for env in (make(), gym.vector.SyncVectorEnv([make] * 2))
    )
    single.reset(), vector.reset()
    for action, cost in zip(ROUTE, COSTS, strict=True):
        assert single.step(action)[4]["cost"] == 100 + cost
        _, reward, _, _, info = vector.step(np.array([action, 0]))
        assert info["cost"].tolist() == [100 + cost, 100]
    assert reward.tolist() == [1, 0]


@pytest.mark.parametrize("method", ["qrm", "rmax"])
def test_learners_and_the_solver_ignore_it_and_an_evaluation_reports_it(method):
    agent = rs.train(lake(), COSTLY, LABELS, method=method, steps=3000)
    assert agent.value(0, 0) == pytest.approx(rs.solve(lake(), COSTLY, LABELS, gamma=0.9).value)
    assert agent.value(0, 0) == pytest.approx(0.9**5)
    wrapped = rs.evaluate(rs.wrap(lake(), COSTLY, LABELS), following(BY_THE_KEY), episodes=2)
    for result in (rs.evaluate(lake(), agent, LABELS, episodes=2), wrapped):
        assert (result.success, result.rewards) == (1, {"errand": 1})
        assert (result.costs, result.mean_cost) == ({"toll": 5, "wear": 1.5}, 6.5)
        assert "6.5 (toll 5, wear 1.5)" in str(result)


def test_a_cost_that_is_paid_once_is_no_goal():
    task = TASK + rs.compile("F hole", pay="once", cost=True)
    assert (
        rs.evaluate(rs.wrap(lake(), task, LABELS), following(BY_THE_KEY), episodes=1).success == 1
    )


def test_files_comparisons_and_explanations_keep_it_apart(tmp_path):
    (spec := tmp_path / "toll.toml").write_text(
        '[[reward]]\npltl = "key"\nname = "toll"\nvalue = 5\ncost = true\n'
    )
    assert rs.load(spec) == TOLL
    for extension in ("json", "hoa"):
        rs.save(TOLL, path := tmp_path / f"toll.{extension}")
        assert rs.load(path) == TOLL
    with pytest.raises(rs.SpecError, match="no cost"):
        rs.save(TOLL, tmp_path / "toll.txt")
    for other in ({"value": 5}, {"value": 4, "cost": True}):
        assert rs.diff(TOLL, rs.compile("key", "pltl", **other)) == [{"key"}]
    (step,) = rs.explain(TOLL, "{key}")
    assert (step.paid, step.reward) == ({"toll (cost)": 5}, 0)
    assert {edge.value for edge in TOLL.edges(0)} == {0}
