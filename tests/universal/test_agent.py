"""`method="universal"` as a user meets it. The networks are tiny, so the worlds are too."""

import json
import pickle
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs
from rewardspec.cli import main

TINY = {"method": "universal", "hidden": (8,), "batch_size": 8, "updates": 3}
LABELS = {
    "key": lambda e: e.next_obs == 2,
    "door": lambda e: e.next_obs == 8,
    "top": lambda e: e.next_obs < 4,
    "moon": lambda e: e.next_obs < 0,
}


def lake():
    return gym.make("FrozenLake-v1", is_slippery=False)


def once(formula, **more):
    return rs.compile(formula, pay="once", **more)


@pytest.fixture(scope="module")
def agent():
    with pytest.warns(rs.RewardWarning, match="moon"):
        labels, names = {**LABELS, "cell": lambda e: e.next_obs}, [*LABELS, "cell > 3"]
        return rs.train(lake(), [], labels, propositions=names, steps=3_000, **TINY)


@pytest.mark.parametrize(
    "task",
    [
        once("F(key & F door)"),
        once("!door U (key & top)"),
        once("F(door & F key)") + rs.compile("F(top & last)", value=-0.05),
    ],
)
def test_a_small_world_is_solved_exactly(agent, task):
    best, number = rs.solve(lake(), task, LABELS, gamma=0.9), agent.add_task(task)
    assert agent.value(0, task.initial, number) == pytest.approx(best.value)
    assert rs.evaluate(lake(), agent, LABELS, task=number, episodes=1).success == 1


def test_a_loaded_agent_keeps_its_tasks_and_takes_more(agent, tmp_path):
    known = agent.add_task(once("F door"))
    agent.save(tmp_path / "agent")
    for other in rs.load_agent(tmp_path / "agent"), pickle.loads(pickle.dumps(agent)):
        assert other.add_task(once("F(door & F key)")) == known + 1
        for task in known, known + 1:
            assert rs.evaluate(lake(), other, LABELS, task=task, episodes=1).success == 1


def test_it_follows_an_environment_that_draws_its_tasks(agent):
    env = rs.wrap(lake(), rs.samplers.chains(["key", "door"], choice=0, length=(1, 3)), LABELS)
    assert rs.evaluate(env, agent, episodes=6).success == 1


def test_it_takes_the_task_of_a_wrapped_environment(agent):
    agent.add_task(once("!door U key"))
    assert rs.evaluate(rs.wrap(lake(), once("!key U door"), LABELS), agent, episodes=1).success == 1


def test_a_comparison_gives_its_opposite(agent):
    labels, task = {**LABELS, "cell": lambda e: e.next_obs}, once("F(door & F cell <= 3)")
    assert rs.evaluate(rs.wrap(lake(), task, labels), agent, episodes=1).steps == 4


def test_labels_may_turn_up_late():
    labels = {f"c{cell}": lambda e, cell=cell: e.next_obs == cell for cell in range(16)}
    with pytest.warns(rs.RewardWarning, match="never became true"):
        agent = rs.train(lake(), [], labels, steps=400, **{**TINY, "updates": 20})
    assert len(labels) - len(agent.never_true) > 8
    with pytest.raises(rs.SpecError, match="no task yet"):
        agent.act(0, 0)


def test_the_commands_train_with_no_task_and_then_follow_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "lake.py").write_text("labels = {'key': lambda e: e.next_obs == 2}")
    world = "--env FrozenLake-v1 --env-arg is_slippery=false --labels lake.py:labels --json"
    for command in (
        "train --method universal --steps 1000 --set hidden=[8] --set batch_size=8 --set updates=3",
        "evaluate trained --spec F(key) --pay once",
    ):
        monkeypatch.setattr(sys, "argv", f"rewardspec {command} {world}".split())
        with pytest.raises(SystemExit):
            main()
        printed = json.loads(capsys.readouterr().out)
    assert (printed["success"], printed["steps"]) == (1, 2)


def test_a_label_that_training_never_saw_is_named(agent):
    with pytest.warns(rs.RewardWarning, match="'moon', which never became true"):
        agent.add_task(once("F(key & F moon)"))


def test_what_cannot_be_planned_is_refused(agent):
    with pytest.raises(rs.SpecError, match="is a function"):
        agent.add_task(once("F key", value=lambda e: 1.0))
    with pytest.raises(rs.SpecError, match="cannot take new"):
        agent.add_task(once("F key"), LABELS)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"tasks": [], "labels": None}, "propositions="),
        ({"tasks": "F key"}, "may be empty"),
        ({"tasks": lambda rng: "F key"}, "must return a machine"),
        ({"tasks": once("F kye"), "propositions": ["key"]}, "Did you mean 'key'"),
        ({"tasks": [], "shaping": rs.Shaping(0.9)}, "Leave out shaping"),
        ({"tasks": [], "method": "qrm"}, "method='universal'"),
    ],
)
def test_bad_arguments(arguments, said):
    with pytest.raises(rs.SpecError, match=said):
        rs.train(lake(), **{"labels": LABELS, "steps": 10, "method": "universal", **arguments})


def test_a_vector_environment_and_listed_tasks_give_a_curve():
    envs, points = gym.make_vec("FrozenLake-v1", 3, is_slippery=False), []
    labels = {name: LABELS[name] for name in ("key", "door", "top")}
    tasks, more = [once("F key"), once("F door")], {"evaluate_every": 1_500, **TINY}
    agent = rs.train(envs, tasks, labels, steps=3_000, report=points.append, **more)
    assert [point["step"] for point in points] == [1_500, 3_000]
    assert agent.curve.returns[-1] == pytest.approx([0.9, 0.9])


class Beacons(gym.Env):
    """A point on a line is pushed about. It sees how far off three beacons are, which move in each
    episode, so no two episodes share an observation and only the network can act."""

    observation_space = gym.spaces.Box(-9, 9, (4,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0.0
        self.beacons = self.np_random.permutation([-2, 1.2, 2.6]) * self.np_random.choice([-1, 1])
        self.beacons += self.np_random.uniform(-0.2, 0.2, 3)
        return self.seen(), {}

    def step(self, action):
        self.x = np.clip(self.x + 0.5 * action[0], -3, 3)
        labels = {name: abs(b - self.x) < 0.6 for name, b in zip("abc", self.beacons, strict=True)}
        return self.seen(), 0.0, False, False, {"labels": labels}

    def seen(self):
        return np.float32([*(self.beacons - self.x), self.x])


def test_the_network_learns_continuous_control_from_a_sampler():
    env, sampler = gym.wrappers.TimeLimit(Beacons(), 40), rs.samplers.chains(list("abc"), length=1)
    small = {"hidden": (48, 48), "batch_size": 128, "updates": 1_200, "learning_rate": 0.01}
    agent = rs.train(env, sampler, method="universal", steps=3_000, **small)
    task = agent.add_task(once("F(a & F(c & F b))"))
    assert rs.evaluate(env, agent, task=task, episodes=30).success >= 0.9


@pytest.mark.parametrize(
    "parts",
    [
        [("F(key & F door) & F(door & F top) & G !(cell > 3 & key)", {"pay": "once"})],
        [("F key & F door", {"pay": "once", "ends": True}), ("true", {"value": -0.05})],
        [("F(door & F top) & F key & G(key -> G !door)", {"pay": "once"})],
        [("F key", {"pay": "once"}), ("F door", {"pay": "once", "value": 2})],
    ],
)
@pytest.mark.parametrize("most_states", [1, 40])
def test_a_lazy_machine_is_followed(agent, parts, most_states, monkeypatch, tmp_path):
    monkeypatch.setattr("rewardspec.agents.universal.windows._MOST_STATES", most_states)
    task, labels = sum(rs.compile(text, lazy=True, **more) for text, more in parts), LABELS.copy()
    labels["cell"] = lambda e: e.next_obs
    with warnings.catch_warnings(action="ignore"):
        number, whole = agent.add_task(task), agent.add_task(task.whole())
    ours, best = (rs.evaluate(lake(), agent, labels, task=n, episodes=1) for n in (number, whole))
    assert ours.success == 1
    assert ours.steps == best.steps or most_states == 1
    agent.save(tmp_path / "agent")
    loaded = rs.load_agent(tmp_path / "agent")
    assert rs.evaluate(rs.wrap(lake(), task, labels), loaded, episodes=1).success == 1
