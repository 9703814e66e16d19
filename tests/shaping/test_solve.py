import gymnasium as gym
import numpy as np
import pytest
from support.mdps import TableEnv, all_policies, optimal_policies, policy_values, random_table

import rewardspec as rs
from rewardspec.worlds import office_tasks

LAKE = {
    "key": lambda e: e.next_obs == 2,
    "door": lambda e: e.next_obs == 15,
    "hole": lambda e: e.next_obs in (5, 7, 11, 12),
}


@pytest.mark.parametrize(("gamma", "ending"), [(0, 0), (0.9, 0), (0.99999, 0), (1, 0.2), (1, 1e-3)])
@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_trying_every_policy(seed, gamma, ending):
    table = random_table(np.random.default_rng(seed), 5, ending=ending)
    solution = rs.solve(table, gamma=gamma)
    values = {policy: policy_values(table, policy, gamma) for policy in all_policies(table)}
    assert solution.values[:5] == pytest.approx(np.max(list(values.values()), axis=0), rel=1e-8)
    assert values[tuple(solution.policy[:5])] == pytest.approx(solution.values[:5], rel=1e-8)
    some = all_policies(table)[seed]
    assert solution.evaluate(some.__getitem__) == pytest.approx(values[some][0], rel=1e-8)


def test_q_values_rank_the_actions():
    table = random_table(np.random.default_rng(0), ending=0)
    solution = rs.solve(table, gamma=0.9)
    assert {tuple(solution.q_values.argmax(axis=1))} == optimal_policies(table, 0.9)
    backup = sum(p * (r + 0.9 * solution.values[to]) for p, to, r, _ in table[2][1])
    assert solution.q_values[2, 1] == pytest.approx(backup)


def test_known_optima_of_the_toy_text_environments():
    assert rs.solve(gym.make("FrozenLake-v1"), gamma=1).value == pytest.approx(14 / 17)
    assert rs.solve(gym.make("CliffWalking-v1"), gamma=1).value == pytest.approx(-13)
    taxi = next(name for name in gym.registry if name.startswith("Taxi"))
    assert rs.solve(gym.make(taxi), gamma=1).value == pytest.approx(7.93)


def test_office_optima():
    env = gym.make("rewardspec/Office-v0")
    values = [rs.solve(env, task, gamma=0.9).value for task in office_tasks()]
    assert values == pytest.approx([0.9 ** (steps - 1) for steps in (15, 29, 29, 30)])


def mean_return(env, solution, episodes):
    total = 0.0
    for seed in range(episodes):
        (obs, _), discount = env.reset(seed=seed), 1.0
        while discount > 1e-4:
            obs, reward, ended, *_ = env.step(solution.act(obs["observation"], obs["machine"]))
            total, discount = total + discount * reward, discount * solution.gamma * (not ended)
    return total / episodes


@pytest.mark.filterwarnings("ignore::rewardspec.errors.RewardWarning")
@pytest.mark.parametrize("env_reward", [0, 0.5])
@pytest.mark.parametrize("ends", [False, True])
def test_the_value_is_what_the_wrapped_environment_pays(env_reward, ends):
    task = rs.compile("F(key & X F key)", value=lambda e: e.obs + 1.0, pay="once", ends=ends)
    task += rs.compile("F hole", value=-1, pay="once")
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    solution = rs.solve(lake, task, LAKE, gamma=0.9, env_reward=env_reward)
    played = mean_return(rs.wrap(lake, task, LAKE, env_reward=env_reward), solution, 1)
    assert solution.value == pytest.approx(played)


def test_slippery_product_against_simulation():
    task = rs.compile("F(key & F door) & G !hole", pay="once")
    lake = gym.make("FrozenLake-v1").unwrapped
    solution = rs.solve(lake, task, LAKE, gamma=0.98)
    assert solution.values.shape == (16, task.num_states)
    played = mean_return(rs.wrap(lake, task, LAKE), solution, 500)
    assert solution.value == pytest.approx(played, abs=0.03)


@pytest.mark.parametrize("kind", ["-value", "+value", "distance"])
def test_a_shaped_learner_reaches_the_unshaped_optimum(kind):
    env, task = gym.make("rewardspec/Office-v0"), office_tasks()[0]
    agent = rs.train(env, task, steps=50_000, shaping=rs.Shaping(0.9, kind=kind))
    solution = rs.solve(env, task, gamma=0.9)
    assert solution.evaluate(agent.act) == pytest.approx(solution.value)


def test_an_undiscounted_policy_makes_progress_although_idling_ties():
    solution = rs.solve(gym.make("rewardspec/Office-v0"), office_tasks()[3], gamma=1)
    assert solution.value == pytest.approx(1)
    assert solution.evaluate(solution.policy) == pytest.approx(1)
    assert solution.evaluate(lambda obs, q: 0) == 0


def test_undiscounted_rewards_that_never_stop_are_infinite():
    table = {
        "start": {"quit": [(1, "end", -5, True)], "fall": [(1, "pit", 9, False)]},
        "pit": {"wait": [(1, "pit", -1e-6, False)]},
        "mine": {"dig": [(1, "mine", 1, False)], "quit": [(1, "end", 50, True)]},
    }
    solution = rs.solve(table, gamma=1)
    assert solution.values.tolist() == [-5, -np.inf, np.inf, 0]
    assert (solution.act("start"), solution.act("mine")) == ("quit", "dig")


def test_a_gain_that_must_be_repaid_is_no_gain():
    table = {
        0: {0: [(1, 0, 0, False)], 1: [(1, 1, 1, False)]},
        1: {0: [(1, 1, -2, True)]},
    }
    assert rs.solve(table, gamma=1).value == 0


def test_an_environment_without_a_start_distribution_is_left_alone():
    env = TableEnv(random_table(np.random.default_rng(1), ending=0))
    env.state = 3
    solution = rs.solve(env, gamma=0.9)
    assert (solution.value, env.state) == (solution.values[0], 3)


@pytest.mark.parametrize(
    ("problem", "complaint"),
    [
        (gym.make("CartPole-v1"), "no complete model"),
        ("FrozenLake-v1", "no complete model"),
        (gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), abs), "TransformReward"),
        ({}, "no transitions"),
        ({0: {0: [(0.5, 0, 0, False)]}}, r"P\[0\]\[0\].*add up to 0\.5"),
        ({0: {0: [(1, 0, 0, False), (-0.5, 0, 0, False)]}}, r"P\[0\]\[0\].*-0\.5"),
        ({0: {0: [(1, 0, 0)]}}, r"P\[0\]\[0\].*terminated"),
        ({0: {0: [(1, 0, np.nan, False)]}}, "finite"),
        ({"a": {"go": [(1, "b", 0, False)]}}, "'b', which is not in P"),
    ],
)
def test_problems_that_cannot_be_read(problem, complaint):
    with pytest.raises(rs.SpecError, match=complaint):
        rs.solve(problem, gamma=0.9)


def test_a_wrapper_that_may_change_steps_gives_a_warning():
    shaped = rs.shape(gym.make("FrozenLake-v1", is_slippery=False), float, gamma=0.9)
    with pytest.warns(rs.RewardWarning, match="PotentialShaping") as caught:
        solution = rs.solve(shaped, rs.compile("F door", pay="once"), LAKE, gamma=0.9)
    assert (solution.value, caught[0].filename) == (pytest.approx(0.9**5), __file__)


def test_limits_and_bad_policies():
    lake, task = gym.make("FrozenLake-v1"), rs.compile("F door", pay="once")
    with rs.limits(max_states=20), pytest.raises(rs.LimitError, match="product"):
        rs.solve(lake, task, LAKE, gamma=0.9)
    solution = rs.solve(lake, task, LAKE, gamma=0.9)
    with pytest.raises(rs.SpecError, match="shape"):
        solution.evaluate(np.zeros(16, int))
    with pytest.raises(rs.SpecError, match="does not exist"):
        solution.evaluate(lambda obs, q: 7)
