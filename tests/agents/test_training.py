"""What `rs.train` refuses and reports, and how its agents are stored."""

import json
import warnings
from dataclasses import fields
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support.mazes import at, corridor, goal

import rewardspec as rs
from rewardspec.agents.deep.settings import DeepSettings
from rewardspec.agents.tabular.learn import QSettings

FIXTURES = Path(__file__).parents[1] / "fixtures"


def train(env=None, tasks=None, **changes):
    tasks = goal("F a") if tasks is None else tasks
    return rs.train(env or corridor(4), tasks, at(a=3, b=9), **{"steps": 300, **changes})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "qmr"}, "not 'qmr'.*Did you mean"),
        ({"method": "qrm-rs"}, r"shaping=rs.Shaping"),
        ({"steps": 0}, "steps must be a whole number"),
        ({"steps": 2.5}, "steps must be a whole number"),
        ({"gamma": 1.5}, "gamma is the discount"),
        ({"seed": -1}, "seed must be"),
        ({"seed": [1, "2"]}, "seed must be"),
        ({"seed": []}, "list is empty"),
        ({"shaping": True}, "shaping is rs.Shaping"),
        ({"shaping": rs.Shaping(0.99)}, "gamma=0.9, but the shaping assumes 0.99"),
        ({"env": rs.shape(corridor(4), float, gamma=0.5)}, "the shaping assumes 0.5"),
        ({"env": rs.wrap(corridor(4), goal("F a"), at(a=3))}, "bare environment"),
        ({"env": "FrozenLake-v1"}, "gym.make"),
        ({"tasks": "F a"}, "rs.compile"),
        ({"tasks": []}, "list of machines"),
        ({"epsilom": 0.2}, "Did you mean 'epsilon'"),
        ({"epsilon": 2}, "epsilon is from 0 to 1"),
        ({"step_size": 0}, "step_size is above 0"),
        ({"preset": "2019"}, "preset is 'paper'"),
        ({"method": "rmax", "epsilon": 0.1}, "'rmax' has no setting 'epsilon'"),
    ],
)
def test_a_wrong_argument_is_named(changes, message):
    with pytest.raises(rs.SpecError, match=message):
        train(**changes)


@pytest.mark.parametrize("method", ["qrm", "rmax"])
def test_propositions_that_never_became_true_are_reported(method):
    with pytest.warns(rs.RewardWarning, match="never became true in 300 steps of training: 'b'"):
        assert train(tasks=goal("F a & F b"), method=method).never_true == ("b",)
    with warnings.catch_warnings(action="error"):
        assert train(method=method).never_true == ()


def test_a_list_of_seeds_gives_each_seeds_own_agent():
    reports, env, labels = [], gym.make("FrozenLake-v1"), at(a=2)
    agents = rs.train(
        env, goal("F a"), labels, steps=400, seed=(5, 2), progress=lambda *r: reports.append(r)
    )
    alone = [rs.train(env, goal("F a"), labels, steps=400, seed=seed) for seed in (5, 2)]
    assert [a.value(0, 0) for a in agents] == [a.value(0, 0) for a in alone]
    assert agents[0].value(0, 0) != agents[1].value(0, 0)
    assert reports == sorted(set(reports)) and reports[-1] == (800, 800)


def test_an_agent_without_a_model_says_that_it_cannot_take_a_new_task():
    for agent in (train(), rs.load_agent(FIXTURES / "deep_agent_v1.safetensors")):
        with pytest.raises(rs.SpecError, match=f"'{agent.method}' .* cannot take a new .*'rmax'"):
            agent.add_task(goal("F b"))


def test_the_help_explains_every_setting():
    for field in (*fields(QSettings), *fields(DeepSettings)):
        assert f" {field.name}: " in rs.train.__doc__


def test_a_finding_is_raised_once():
    task = rs.compile("F(a & X a)", name="twice on the spot")
    with warnings.catch_warnings(record=True, action="always") as caught:
        train(tasks=task)
        train(tasks=task)
    assert sum("paid-forever" in str(warning.message) for warning in caught) == 1


@pytest.mark.filterwarnings("ignore::rewardspec.errors.RewardWarning")
@pytest.mark.parametrize("method", ["ql", "qrm", "lpopl", "crm", "hrm", "rmax"])
def test_a_task_that_cannot_pay_does_not_stop_the_others(method):
    agent = train(
        tasks=[goal("F(a & !a)"), goal("F a")], method=method, evaluate_every=3000, steps=3000
    )
    assert agent.curve.returns.tolist() == [pytest.approx([0, 0.81])]


def test_progress_and_tests_end_at_the_last_step():
    env, reports = corridor(4), []
    agent = train(env, steps=1e3, evaluate_every=300, progress=lambda *done: reports.append(done))
    assert agent.curve.steps.tolist() == [300, 600, 900, 1000]
    assert reports == sorted(reports)
    assert reports[-1] == (1000, 1000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0, 2), "states of task 0"), ((0, 0, 1), "tasks"), ((4, 0), "space")],
)
def test_act_refuses_what_does_not_exist(arguments, message):
    with pytest.raises(rs.SpecError, match=message):
        train().act(*arguments)


@pytest.mark.parametrize("method", ["ql", "lpopl", "hrm", "rmax"])
def test_a_saved_agent_is_the_same_agent(method, tmp_path):
    def prize(experience):
        return 2.0

    tasks = [goal("F a"), goal("F(a & X F !a)", value=prize)]
    agent = train(tasks=tasks, method=method, evaluate_every=150, gamma=0.8)
    agent.save(tmp_path / "agent")
    with pytest.raises(rs.SpecError, match=r"load_agent\(path, functions=\{'prize'"):
        rs.load_agent(tmp_path / "agent")
    loaded = rs.load_agent(tmp_path / "agent", functions={"prize": prize})
    assert (loaded.tasks, loaded.method, loaded.gamma) == (agent.tasks, method, 0.8)
    np.testing.assert_equal(loaded.curve, agent.curve)
    for place in np.ndindex(4, 2, 2):
        assert (loaded.act(*place), loaded.value(*place)) == (
            agent.act(*place),
            agent.value(*place),
        )


def test_an_agent_of_version_1_still_opens():
    agent = rs.load_agent(FIXTURES / "agent_v1.npz")
    env = rs.wrap(gym.make("FrozenLake-v1", is_slippery=False), agent.tasks[0], at(key=2, door=15))
    obs, _ = env.reset()
    for _ in range(6):
        obs, reward, *_ = env.step(agent.act(obs["observation"], obs["machine"]))
    assert reward == 1
    assert agent.value(0, 0, agent.add_task(goal("F key"))) == pytest.approx(0.9)


def test_a_table_of_version_1_still_opens():
    agent = rs.load_agent(FIXTURES / "table_agent_v1.npz")
    assert (agent.method, agent.act(0, 0), agent.curve.steps.tolist()) == ("qrm", 2, [1000, 2000])
    assert agent.value(0, 0) == pytest.approx(0.9**5)


def rewritten(path, header=(), **arrays):
    with np.load(FIXTURES / "agent_v1.npz") as stored:
        text = json.dumps(json.loads(stored["header"].tobytes()) | dict(header))
        np.savez(path, **{**stored, "header": np.frombuffer(text.encode(), np.uint8), **arrays})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: None, "Cannot read"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.write_text("{}"), "not an agent"),
        (lambda path: path.write_bytes((FIXTURES / "agent_v1.npz").read_bytes()[:999]), "damaged"),
        (lambda path: rewritten(path, {"version": 99}), "version 99.*Upgrade"),
        (lambda path: rewritten(path, {"kind": "os:system"}), "damaged"),
        (lambda path: rewritten(path, actions=np.array([print], object)), "allow_pickle"),
        (lambda path: rewritten(path, actions=np.arange(2)), "unknown action"),
        (lambda path: rewritten(path, policy_0=np.zeros((1, 1), int)), "does not fit"),
    ],
)
def test_a_bad_file_is_refused(spoil, message, tmp_path):
    spoil(tmp_path / "agent.npz")
    with pytest.raises(rs.SpecError, match=message):
        rs.load_agent(tmp_path / "agent.npz")
