"""A learning curve is what the agent earns, and to measure it changes nothing."""

import pickle
import random
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from support.lake import LABELS, errand, lake

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

SHARED = lake()
TABULAR = ["ql", "qrm", "lpopl", "crm", "hrm", "rmax"]


def stands_on(cells, _):
    return SHARED.unwrapped.s in cells


class NewRecord:
    """Whether the cell is the highest of the episode so far."""

    def reset(self):
        self.best = 0

    def __call__(self, experience):
        is_new, self.best = experience.next_obs > self.best, max(self.best, experience.next_obs)
        return is_new


@pytest.mark.parametrize("method", ["qrm", "rmax"])
def test_labels_may_reach_the_environment_in_any_way(method):
    cells = {"key": [2], "door": [15], "hole": [5, 7, 11, 12]}
    labels = {name: partial(stands_on, own) for name, own in cells.items()}
    agent = rs.train(SHARED, errand(), labels, method=method, steps=3000, evaluate_every=1000)
    assert agent.curve.returns[-1, 0] == pytest.approx(0.9**5)
    assert agent.curve.success[-1, 0] == 1
    assert not agent.curve.optimum[0] < 0.59


@pytest.mark.parametrize("method", ["qrm", "rmax", "deep-qrm"])
def test_evaluating_changes_nothing_even_with_a_noisy_label(method):
    def values(**settings):
        noise = random.Random(0)
        labels = {**LABELS, "key": lambda e: e.next_obs == 2 and noise.random() < 0.8}
        settings |= {"hidden": (8,), "warm_up": 50} if "deep" in method else {}
        task = rs.compile("F key", pay="once")
        agent = rs.train(lake(True), task, labels, method=method, steps=600, **settings)
        return [agent.value(cell, 0) for cell in range(16)]

    np.testing.assert_equal(values(evaluate_every=100, evaluate_episodes=2), values())


def test_each_point_is_what_the_agent_of_that_time_earns():
    settings = {"env": lake(True), "tasks": errand(), "labels": LABELS, "evaluate_every": 1500}
    curve = rs.train(steps=6000, **settings).curve
    assert len(set(curve.returns[:, 0])) > 1
    for point, steps in enumerate(curve.steps.tolist()):
        assert rs.train(steps=steps, **settings).curve.returns[-1] == curve.returns[point]


def test_an_environment_that_copies_would_rebuild_is_evaluated_as_it_was_changed():
    class Rebuilt(FrozenLakeEnv, gym.utils.EzPickle):
        def __init__(self):
            FrozenLakeEnv.__init__(self, is_slippery=False)
            gym.utils.EzPickle.__init__(self)

    env = Rebuilt()
    env.initial_state_distrib = np.eye(16)[14]
    agent = rs.train(env, rs.compile("F door", pay="once"), LABELS, steps=300, evaluate_every=300)
    assert agent.curve.returns.tolist() == [[1]]


@pytest.mark.parametrize("method", ["qrm", "rmax"])
def test_label_objects_are_reset_in_training_and_in_evaluation(method):
    task, labels = rs.compile("record", pay="once"), {"record": NewRecord()}
    agent = rs.train(lake(), task, labels, method=method, steps=300, evaluate_every=300)
    assert agent.curve.success.tolist() == [[1]]
    assert agent.value(0, 0) > 0.8
    assert rs.evaluate(lake(), agent, labels, episodes=3).success == 1


@pytest.mark.parametrize("method", TABULAR)
def test_success_in_compiled_tables_is_that_of_real_episodes(method):
    tasks = [
        rs.compile("F(coffee & F office) & G !decoration", pay="end"),
        rs.compile("F a", pay="once") + rs.compile("F[<=1] mail", pay="once"),
        rs.compile("F a", pay="once", value=0.5) + rs.compile("F a", pay="once", value=0.5),
        rs.compile("F a", pay="once"),
        rs.compile("F coffee", pay="once") + rs.compile("G !decoration", value=0, required=True),
        rs.compile("mail", "pltl") + rs.compile("true", value=-0.1),
    ]
    office = gym.make("rewardspec/Office-v0", max_episode_steps=40)
    agent = rs.train(office, tasks, method=method, steps=8000, evaluate_every=8000, optimum=False)
    real = [rs.evaluate(office, agent, task=task, episodes=1).success for task in range(len(tasks))]
    assert agent.curve.success.tolist() == [real]
    assert set(real) == {0, 1}


@pytest.mark.parametrize("method", [method for method in TABULAR if method != "hrm"])
def test_a_reward_at_the_time_limit_is_learned(method):
    """Only the last step counts, so the agent must find a wall to lean on beside the key."""
    env, task = lake(max_episode_steps=8), rs.compile("F(key & last)", pay="end")
    agent = rs.train(env, task, LABELS, method=method, steps=20_000, evaluate_every=20_000)
    assert agent.curve.optimum[0] == pytest.approx(0.9**7)
    assert agent.curve.returns[-1, 0] == pytest.approx(0.9**7)


def test_the_curve_unpacks_as_two_and_is_saved_whole(tmp_path):
    agent = rs.train(lake(), errand(), LABELS, steps=2000, evaluate_every=1000)
    assert repr(agent) == "<Agent: qrm, 1 task, success 100%, return 0.59, optimum 0.59>"
    agent.save(tmp_path / "agent")
    for curve in (rs.load_agent(tmp_path / "agent").curve, pickle.loads(pickle.dumps(agent.curve))):
        steps, returns = curve
        assert (steps.tolist(), returns.shape) == ([1000, 2000], (2, 1))
        assert curve.success.tolist() == agent.curve.success.tolist()
        assert curve.optimum.tolist() == agent.curve.optimum.tolist()


def test_rmax_knows_that_a_penalty_at_the_limit_can_be_outrun(tmp_path):
    env, penalty = lake(max_episode_steps=10), rs.compile("G !door", pay="end", value=-1)
    rs.train(env, errand(), LABELS, method="rmax", steps=1000).save(tmp_path / "agent")
    agent = rs.load_agent(tmp_path / "agent")
    assert rs.evaluate(env, agent, LABELS, task=agent.add_task(penalty)).mean_return == 0


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        (rs.compile("F(door & F key)", pay="once"), {}, "no policy can succeed"),
        (errand(), {"max_episode_steps": 5}, "at least 6 steps, but episodes are cut after 5"),
        (errand(required=True) + rs.compile("true", value=-0.3), {}, "not even the optimal"),
        (errand(), {"steps": 10}, None),
    ],
)
def test_a_warning_says_why_no_training_could_succeed(task, settings, cause):
    with warnings.catch_warnings(record=True, action="always") as caught:
        rs.train(lake(), task, LABELS, evaluate_every=10**6, **{"steps": 2000} | settings)
    messages = [str(w.message) for w in caught if "agent fails" in str(w.message)]
    assert [cause in message for message in messages] == ([True] if cause else [])


@pytest.mark.parametrize("method", ["qrm", "rmax", "deep-qrm"])
def test_a_report_gets_the_curve_as_it_grows_and_changes_nothing(method):
    if method == "deep-qrm":
        pytest.importorskip("jax")
    tasks = [rs.compile(f"F {goal}", pay="once") for goal in ("key", "hole")]
    settings = {"method": method, "steps": 600, "evaluate_every": 150, "optimum": False}
    settings |= {"hidden": (8,), "warm_up": 50} if method == "deep-qrm" else {}
    done, points = [0], []
    reported = rs.train(
        lake(slippery=True),
        tasks,
        LABELS,
        progress=lambda steps, _: done.append(steps),
        report=lambda point: points.append(point | {"late": done[-1] - point["step"]}),
        **settings,
    )
    quiet = rs.train(lake(slippery=True), tasks, LABELS, **settings)
    assert [point["step"] for point in points] == [150, 300, 450, 600]
    assert max(point["late"] for point in points) < 100  # The lake's time limit.
    assert [[p["success_0"], p["success_1"]] for p in points] == quiet.curve.success.tolist()
    assert [point["return"] for point in points] == quiet.curve.returns.mean(axis=1).tolist()
    np.testing.assert_array_equal(*([a.value(s, 0) for s in range(16)] for a in (reported, quiet)))


def test_a_report_needs_no_evaluate_every_and_names_each_seed():
    points, task = [], rs.compile("F mail", pay="once")
    rs.train(gym.make("rewardspec/Office-v0"), task, steps=200, seed=[4, 5], report=points.append)
    assert [(p["seed"], p["step"]) for p in points] == [
        (seed, step) for seed in (4, 5) for step in range(10, 201, 10)
    ]
    assert points[0].keys() == {"step", "seed", "return", "success"}
