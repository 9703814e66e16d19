"""`rs.satisfaction`, and the discounts under which the best policy is the likeliest to satisfy."""

import itertools
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy.optimize import linprog
from support.chains import CSRL_FREE, CSRL_TASK, Labelled, csrl_grid, farm
from support.lake import LABELS, errand, lake

import rewardspec as rs
from rewardspec.analysis.solver.trial import Trial

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

CASES = Path(__file__).parents[1] / "cases" / "ltl_probabilities.jsonl"
ROWS = [json.loads(line) for line in CASES.read_text().splitlines()]


@pytest.fixture
def unchecked(monkeypatch):
    """To try each model on real episodes would be nearly all of these tests' time."""
    monkeypatch.setattr(Trial, "run", lambda self: [])


def problems(rows):
    for row in rows:
        env = Labelled(row["transitions"], row["labels"])
        yield env, rs.compile(row["formula"], "ltl"), row["probability"]


def test_the_probabilities_are_those_of_a_deterministic_parity_automaton(unchecked):
    for env, task, best in problems(ROWS):
        assert rs.satisfaction(env, task) == pytest.approx(best, abs=1e-6)


def test_the_optimal_policy_is_the_likeliest_to_satisfy(unchecked):
    for env, task, best in problems(ROWS):
        solution = rs.solve(env, task, gamma=0.9999)
        assert rs.satisfaction(env, task, policy=solution) == pytest.approx(best, abs=1e-6)
        assert (1 - 0.9999) * solution.value == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize(("method", "steps"), [("qrm", 100_000), ("rmax", 4000)])
def test_learners_come_near_the_best_probability(unchecked, method, steps):
    for env, task, best in problems(ROWS[:: 7 if method == "qrm" else 25]):
        agent = rs.train(env, task, method=method, steps=steps, gamma=0.99)
        assert rs.satisfaction(env, task, policy=agent) > best - 0.02


def test_the_grid_of_csrl(unchecked):
    task = rs.compile(CSRL_TASK, "ltl")
    expected = [0.8 if cell in [(1, 2), (4, 2)] else 1 for cell in CSRL_FREE]
    assert [rs.satisfaction(csrl_grid([c]), task) for c in CSRL_FREE] == pytest.approx(expected)
    agent = rs.train(csrl_grid(CSRL_FREE), task, steps=100_000, gamma=0.99)
    chances = [rs.satisfaction(csrl_grid([cell]), task, policy=agent) for cell in CSRL_FREE]
    assert chances == pytest.approx(expected)


@pytest.mark.parametrize("formula", ["GF a", "GF a & FG !b"])
def test_laps_that_are_farmed_and_then_lost_do_not_win(formula):
    """The risky way gives F = 50 laps on average, and the safe one takes T = 22 steps a lap."""
    env, task = farm(leak=0.02, length=20), rs.compile(formula, "ltl")
    assert rs.satisfaction(env, task, policy=rs.solve(env, task, gamma=0.9)) == 0
    assert rs.satisfaction(env, task, policy=rs.solve(env, task, gamma=0.99)) == 1
    for method, shaping in [("qrm", None), ("qrm", rs.Shaping(0.99)), ("rmax", None)]:
        agent = rs.train(env, task, method=method, steps=5000, gamma=0.99, shaping=shaping)
        assert rs.satisfaction(env, task, policy=agent) == 1


@pytest.mark.parametrize("gamma", [0.9, 0.99, 0.999])
def test_the_loss_is_within_the_stated_bound(unchecked, gamma):
    task = rs.compile("GF a", "ltl")
    for leak, length in [(0.5, 3), (0.2, 3), (0.02, 20), (0.002, 200), (0.05, 400)]:
        env = farm(leak, length)
        loss = 1 - rs.satisfaction(env, task, policy=rs.solve(env, task, gamma=gamma))
        assert loss <= (1 - gamma) * (1 / leak + length / 0.9)


def test_no_discount_at_all_is_refused():
    with pytest.raises(rs.SpecError, match="discount of a lap"):
        rs.solve(farm(0.1, 3), rs.compile("GF a", "ltl"), gamma=1)


@pytest.mark.parametrize(
    "task",
    [
        rs.compile("F door", pay="once"),
        rs.compile("F door"),
        rs.compile("F door & G !hole", pay="end"),
        rs.compile("F door", pay="once") + rs.compile("true", value=-1),
        rs.compile("F door", pay="once", value=lambda e: 2.0),
        rs.compile("!hole U door", "ltl"),
        rs.compile("GF door", "ltl"),
        rs.compile("FG door", "ltl"),
    ],
)
def test_the_slippery_lake(task):
    assert rs.satisfaction(lake(slippery=True), task, LABELS) == pytest.approx(14 / 17, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_large_lakes_against_a_linear_program(unchecked, seed):
    env = lake(slippery=True, desc=generate_random_map(20, p=0.88, seed=seed))
    table, size = env.unwrapped.P, 400
    bounds, wins = np.zeros((size, 4, size)), np.zeros((size, 4))
    for obs, action in itertools.product(range(size), range(4)):
        bounds[obs, action, obs] -= 1
        for chance, after, reward, ends in table[obs][action]:
            bounds[obs, action, after] += chance * (not ends)
            wins[obs, action] += chance * reward
    strict = {"primal_feasibility_tolerance": 1e-10}
    least = linprog(np.ones(size), bounds.reshape(-1, size), -wins.ravel(), options=strict).x[0]
    labels = {"goal": lambda e: e.next_obs == size - 1}
    assert rs.satisfaction(env, rs.compile("F goal"), labels) == pytest.approx(least, abs=1e-6)


def test_a_rule_alone_is_met_by_keeping_it_for_ever():
    for language in ("ltlf", "safe", "ltl"):
        assert rs.satisfaction(lake(slippery=True), rs.compile("G !hole", language), LABELS) == 1


def test_several_goals_must_all_be_met():
    fork = Labelled(
        [[[(0.7, 1), (0.3, 2)]], [[(0.5, 2), (0.5, 3)]], [[(1, 2)]], [[(1, 3)]]], ["", "a", "b", ""]
    )
    both = rs.compile("F a", pay="once") + rs.compile("F b", pay="once")
    assert rs.satisfaction(fork, both) == pytest.approx(0.35)


def test_an_environment_that_ends_repeats_its_last_label():
    """The second action is the goal for good, which beats a quick lap and a fall."""
    moves = [
        [[(1, 1)], [(0.6, 2), (0.4, 3)]],
        [[(0.5, 1), (0.5, 3)]] * 2,
        *([[(1, n)]] * 2 for n in (2, 3)),
    ]
    env, task = Labelled(moves, ["", "a", "a", ""], ends=(2, 3)), rs.compile("GF a", "ltl")
    assert rs.satisfaction(env, task) == pytest.approx(0.6)
    agents = [rs.train(env, task, method=m, steps=3000, gamma=0.99) for m in ("ql", "qrm", "rmax")]
    for policy in (rs.solve(env, task, gamma=0.99), *agents):
        assert rs.satisfaction(env, task, policy=policy) == pytest.approx(0.6)
    result = rs.evaluate(env, agents[1], episodes=400)
    assert result.intervals["success"][0] < 0.6 < result.intervals["success"][1]
    assert rs.evaluate(rs.wrap(env, task), lambda obs: 0).failure == 1


def test_a_policy_in_any_form_has_the_share_that_long_episodes_show():
    env, task = lake(slippery=True, max_episode_steps=5000), errand()
    agent = rs.train(env, task, LABELS, method="rmax", steps=3000, gamma=0.95)
    forms = (
        agent,
        agent.act,
        lambda o, q: agent.act(o, q),
        lambda o: agent.act(o["observation"], o["machine"]),
    )
    (chance,) = {round(rs.satisfaction(env, task, LABELS, policy=form), 9) for form in forms}
    low, high = rs.evaluate(env, agent, LABELS, episodes=300).intervals["success"]
    assert 0 < low < chance < high < 1
    safety = rs.satisfaction(env, rs.compile("G !hole", "ltl"), LABELS, policy=agent)
    assert chance <= safety + 1e-9 < 1


def test_the_trace_is_judged_so_a_guess_is_not_needed_but_a_wrong_one_ends_the_episode():
    env = Labelled([[[(1, 1)]], [[(1, 2)]], [[(1, 3)]], [[(1, 3)]]], ["", "a", "", "a"])
    task = rs.compile("FG a", "ltl")
    assert rs.satisfaction(env, task, policy=lambda obs, q: 0) == 1
    assert rs.satisfaction(env, task, policy=lambda obs, q: 1) == 0
    assert rs.satisfaction(env, task, policy=lambda obs, q: np.int64(obs > 0)) == 1


def test_a_solution_follows_its_own_task_when_another_judges_it():
    env, door = lake(slippery=True), rs.compile("F door", pay="once")
    best = rs.solve(env, errand(), LABELS, gamma=0.99)
    own = rs.satisfaction(env, errand(), LABELS, policy=best.policy)
    assert 0 < own <= rs.satisfaction(env, door, LABELS, policy=best) + 1e-9


def test_actions_may_have_names():
    table = {"hall": {"go": [(1, "dock", 0, False)]}, "dock": {"wait": [(1, "dock", 0, False)]}}
    task, labels = rs.compile("FG d", "ltl", value=0), {"d": lambda e: e.next_obs == "dock"}
    for plan in ({"hall": "go", "dock": "wait"}, {"hall": ("go", 1), "dock": ("wait", 0)}):
        assert rs.satisfaction(table, task, labels, policy=lambda obs, q, p=plan: p[obs]) == 1


def test_a_patrol_in_ltlf_is_warned_of():
    with pytest.warns(rs.RewardWarning, match="finite-trace"):
        rs.satisfaction(lake(), rs.compile("GF key & GF door"), LABELS)


def test_refusals():
    task, random = errand(), np.random.default_rng(0)
    for arguments, policy, cause in [
        ((gym.make("CartPole-v1"), task, LABELS), None, "no complete model"),
        ((rs.wrap(lake(), task, LABELS), task), None, "bare environment"),
        ((lake(), "F door", LABELS), None, "one machine"),
        ((lake(), rs.compile("F hole", value=-1), LABELS), None, "nothing positive"),
        ((lake(), task, LABELS), lambda obs: random.integers(4), "no chance"),
        ((lake(), task, LABELS), 3, "The policy is"),
        ((lake(), task, LABELS), lambda obs, q: 7, "not an action"),
    ]:
        with pytest.raises(rs.SpecError, match=cause):
            rs.satisfaction(*arguments, policy=policy)
