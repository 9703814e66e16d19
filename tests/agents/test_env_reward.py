"""The environment's own reward and function values count in every tabular learner."""

import gymnasium as gym
import pytest
from gymnasium.envs.toy_text import CliffWalkingEnv
from gymnasium.wrappers import TimeLimit
from support.rail import PLACE, Rail

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

# Alone, the task leads right. With the tips, it is best to come back to them afterwards.
TASK = rs.compile("F x > 4", pay="once", value=lambda e: e.next_obs)
SETTINGS = {"steps": 6000, "env_reward": 0.5, "max_episode_steps": 40}


def rail():
    return Rail(slip=0, tip=1.0)


@pytest.mark.parametrize("method", ["ql", "qrm", "lpopl", "crm", "rmax"])
def test_each_learner_comes_to_the_solvers_value(method, tmp_path):
    best = rs.solve(rail(), TASK, PLACE, gamma=0.9, env_reward=0.5)
    assert best.value > rs.solve(rail(), TASK, PLACE, gamma=0.9).value + 1
    rs.train(rail(), TASK, PLACE, method=method, **SETTINGS).save(tmp_path / "agent")
    agent = rs.load_agent(tmp_path / "agent", functions={r.name: r.value for r in TASK.rewards})
    assert best.evaluate(agent.act) == pytest.approx(best.value)
    assert agent.value(3, TASK.initial) == pytest.approx(best.value, rel=0.01)


def test_options_go_on_earning_after_the_task():
    agent = rs.train(rail(), TASK, PLACE, method="hrm", **SETTINGS)
    result = rs.evaluate(rail(), agent, PLACE, episodes=1, max_episode_steps=40)
    assert result.success == 1 and result.mean_return > 5 + 0.5 * 10


def test_the_curve_counts_it():
    agent = rs.train(rail(), TASK, PLACE, evaluate_every=6000, **SETTINGS)
    best = rs.solve(rail(), TASK, PLACE, gamma=0.9, env_reward=0.5).value
    assert agent.curve.returns[-1, 0] == pytest.approx(best, rel=0.01)


def test_a_task_that_rmax_adds_later_counts_it_too():
    agent = rs.train(rail(), TASK, PLACE, method="rmax", **SETTINGS)
    later = rs.compile("F x > 5", pay="once", value=9)
    best = rs.solve(rail(), later, PLACE, gamma=0.9, env_reward=0.5).value
    assert agent.value(3, later.initial, agent.add_task(later)) == pytest.approx(best, rel=0.01)


def test_a_table_learns_from_the_first_of_a_vector_environment():
    rows = gym.vector.SyncVectorEnv([rail] * 2)
    with pytest.warns(rs.RewardWarning, match="first of the 2 environments"):
        agent = rs.train(rows, rs.compile("F x > 4", pay="once"), PLACE, steps=500)
    assert agent.value(3, 0) == pytest.approx(0.9)


def test_options_reach_a_far_reward_after_the_task():
    env, task = CliffWalkingEnv(), rs.compile("F a", pay="once")
    labels = {"a": lambda e: True}
    settings = {"steps": 20_000, "env_reward": 1, "gamma": 0.95, "max_episode_steps": 100}
    agent = rs.train(env, task, labels, method="hrm", **settings)
    assert rs.evaluate(env, agent, labels, episodes=1, max_episode_steps=100).mean_return == 1 - 13


def test_the_time_limit_of_a_vector_environments_rows_is_kept():
    rows, lengths = gym.vector.SyncVectorEnv([lambda: TimeLimit(rail(), 1200)]), []
    labels = {"x": lambda e: lengths.append(rows.envs[0]._elapsed_steps) or e.next_obs}
    rs.train(rows, rs.compile("F x > 9", pay="once"), labels, steps=1300)
    assert max(lengths) == 1200
