"""Sums of many rewards that need no memory stay small, and are what `+` always gave."""

import json
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from support.factored import Script, random_trace

import rewardspec as rs
from rewardspec import memoryless

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

TASKS = [
    ("F(a & F b)", {"pay": "once"}),
    ("F(b & F p1) & G !c", {"pay": "once", "ends": True, "value": 5}),
    ("F[<=3] (p5 & c)", {"pay": "once", "required": True}),
    ("G !p2 & F a", {"pay": "end"}),
]


def penalties(count):
    return [rs.compile(f"p{n}", "pltl", value=-1 - n, name=f"p{n}") for n in range(count)]


def parts_for(seed):
    rng = random.Random(seed)
    guards = ["p{0}", "p{0}", "p{0} & !p{1}", "p{0} | a", "!p{0}", "x > {0}"]
    parts = [
        rs.compile(
            rng.choice(guards).format(n, rng.randrange(6)), "pltl", value=rng.choice([-1, -2, 1])
        )
        for n in range(6)
    ]
    parts += [
        rs.compile(text, **settings) for text, settings in rng.sample(TASKS, rng.randint(0, 2))
    ]
    rng.shuffle(parts)
    return parts


@pytest.mark.parametrize("seed", range(16))
def test_it_is_the_product_state_for_state(seed, monkeypatch, tmp_path):
    parts = parts_for(seed)
    whole = sum(parts)
    monkeypatch.setattr(memoryless, "MOST_MULTIPLIED", 1)
    machine = sum(parts)
    assert machine.aside
    assert not whole.aside
    assert (machine.num_states, machine.terminal) == (whole.num_states, whole.terminal)
    assert machine == whole
    rng, states = random.Random(seed), np.arange(whole.num_states)
    for true in map(frozenset, random_trace(rng, whole.propositions)):
        truths = {name: np.array(name in true) for name in whole.propositions}
        for ours in machine.advance_all(true), machine.advance_batch(states, truths, np):
            assert all(map(np.array_equal, ours, whole.advance_all(true)))
        assert [machine.advance(q, true) for q in states] == [
            whole.advance(q, true) for q in states
        ]
    for task, name in (machine, "ours.json"), (whole, "theirs.json"):
        rs.save(task, tmp_path / name)
    assert (tmp_path / "ours.json").read_text() == (tmp_path / "theirs.json").read_text()
    monkeypatch.setattr(memoryless, "_MOST_NODES_IN_ALL", 0)
    assert rs.potentials(machine, 0.9) == pytest.approx(rs.potentials(whole, 0.9))


@pytest.fixture(scope="module")
def hundred():
    return sum(penalties(100))


def test_a_hundred_penalties(hundred, tmp_path):
    assert (hundred.num_states, len(hundred.propositions)) == (1, 100)
    assert hundred.run([{"p0", "p99"}, set(), {"p50"}]) == [-101, 0, -51]
    assert rs.check(hundred) == []
    rs.save(hundred, tmp_path / "task.json")
    assert json.loads((tmp_path / "task.json").read_text())["version"] == 4
    for copy in rs.load(tmp_path / "task.json"), pickle.loads(pickle.dumps(hundred)):
        assert copy == hundred
        assert copy.run([{"p99"}]) == [-100]
    with pytest.raises(rs.LimitError):
        rs.save(hundred, tmp_path / "task.hoa")


def test_they_stop_with_the_task(hundred):
    task = rs.compile("F goal", pay="once", ends=True, value=500) + hundred
    assert task.run([{"p99"}, {"goal", "p9"}, {"p99"}]) == [-100, 490, 0]
    env = rs.wrap(Script(["goal", "p70"]), task, shaping=rs.Shaping(0.9))
    assert env.observation_space["machine"] == gym.spaces.Discrete(2)
    result = rs.evaluate(env, lambda obs: 0, episodes=20)
    assert result.success > 0.5
    assert result.mean_return == pytest.approx(500 * result.success + result.rewards["p70"])


def test_a_mistake_among_them_is_found(hundred):
    task = hundred + rs.compile("x > 1 & x < 0", "pltl", value=-1, name="never")
    assert [(each.code, each.rewards) for each in rs.check(task)] == [("unsatisfiable", ("never",))]


def test_they_are_learned_from(hundred):
    labels = {f"p{n}": lambda e, n=n: n == 99 and e.next_obs == 4 for n in range(100)}
    labels["goal"] = lambda e: e.next_obs in (3, 8)
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    task = rs.compile("F goal", pay="once", ends=True) + hundred
    result = rs.evaluate(lake, rs.train(lake, task, labels, steps=3_000), labels, episodes=1)
    assert (result.mean_return, result.steps) == (1, 3)
