"""A lazy machine on an environment or a log, beside the whole machine on the same labels."""

import copy
import gc
import pickle
import random
import sys

import gymnasium as gym
import numpy as np
import pytest
from support.factored import Script, both, errands

import rewardspec as rs
from rewardspec.lazy import as_lazy

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


def episode(env, seed):
    steps = [env.reset(seed=seed) and env.step(0)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(0))
    return steps


@pytest.mark.parametrize("seed", range(24))
def test_a_wrapped_step_is_the_whole_machines(seed):
    tasks, settings = both(seed), {"env_reward": 0.5 * (seed % 2), "terminate": seed % 4 != 2}
    lazy, whole = (rs.wrap(Script(tasks[1].propositions), task, **settings) for task in tasks)
    for number in range(5):
        ours, theirs = episode(lazy, number), episode(whole, number)
        assert len(ours) >= len(theirs)
        for (obs, reward, _, _, info), (_, expected, _, _, known) in zip(
            ours, theirs, strict=False
        ):
            assert obs in lazy.observation_space
            assert reward == expected
            assert info.get("cost") == known.get("cost")
            assert info["rewardspec"]["satisfied"] == known["rewardspec"]["satisfied"]
        assert not any(info["rewardspec"]["rewards"] for *_, info in ours[len(theirs) :])
        if len(ours) == len(theirs):
            assert ours[-1][4]["is_success"] == theirs[-1][4]["is_success"]


@pytest.mark.parametrize("seed", range(12))
def test_vectors_and_logs_agree_with_one_environment(seed):
    task = both(seed)[0]
    kind = ("-value", "+value", "distance", "margin")[seed % 4]
    shaping = rs.Shaping(0.9, kind=kind, extra=(lambda obs, q: obs * sum(q)) if seed % 3 else None)
    settings = {"shaping": shaping, "env_reward": 0.5 * (seed % 2)}
    single = rs.wrap(Script(task.propositions), task, **settings)
    rows = gym.vector.SyncVectorEnv([lambda: Script(task.propositions)] * 3)
    vector = rs.wrap(rows, task, **settings)
    vector.reset(seed=[0, 1, 2])
    batches = [vector.step(np.zeros(3, int)) for _ in range(10)]
    for row in range(3):
        steps = episode(single, row)
        for (obs, reward, ended, _, info), batch in zip(steps, batches, strict=False):
            assert batch[0] in vector.observation_space
            assert batch[0]["machine"][row].tolist() == obs["machine"].tolist()
            assert (batch[1][row], batch[2][row]) == (pytest.approx(reward), ended)
            assert batch[4]["is_success"][row] == info["is_success"]
        infos = [{}, *({"labels": label} for label in single.unwrapped.trace)]
        log = {
            "observations": range(11),
            "actions": [0] * 10,
            "rewards": [1.0] * 10,
            "infos": infos,
        }
        (result,) = rs.relabel(task, [log], **settings)
        assert result.rewards[: result.steps] == pytest.approx([step[1] for step in steps])
        assert result.states[result.steps].tolist() == steps[-1][0]["machine"].tolist()
        assert result.is_success == steps[-1][4]["is_success"]


def test_the_potential_is_a_sum_over_the_factors():
    parts = ["F(a & F b)", "F(c & F(d & F a))"]
    task = rs.compile(" & ".join(parts), pay="once", value=4, exclusive=True, lazy=True)
    alone = [rs.compile(part, pay="once", value=2, exclusive=True) for part in parts]
    env = rs.wrap(Script("abcd"), task, shaping=rs.Shaping(0.9))
    envs = [
        rs.wrap(Script("abcd"), each, shaping=rs.Shaping(0.9), terminate=False) for each in alone
    ]
    for seed in range(10):
        ours, *theirs = (episode(each, seed) for each in (env, *envs))
        terms = [
            [reward - sum(info["rewardspec"]["rewards"].values()) for _, reward, *_, info in steps]
            for steps in (ours, *theirs)
        ]
        assert terms[0] == pytest.approx(np.sum(terms[1:], axis=0)[: len(ours)])


@pytest.mark.parametrize("kind", ["-value", "+value", "distance", "margin"])
def test_each_goal_that_is_met_raises_the_potential(kind):
    task = rs.compile("F a & F b & F c", pay="once", lazy=True)
    for own in rs.potentials(task, 0.9, kind=kind):
        assert own[1] >= own[0] + (kind != "margin") * 0.01


def test_margins_guide_each_factor():
    class Plane(Script):
        def step(self, action):
            return 0, 0.0, False, False, {"labels": dict(zip("xy", action, strict=True))}

    task = rs.compile("F(x > 1) & F(y > 1)", pay="once", lazy=True)
    env = rs.wrap(Plane(()), task, shaping=rs.Shaping(1.0, kind="margin"))
    env.reset()
    path = [(0, 0), (0.5, 0), (0.5, 0.5), (2, 0.5), (0, 0.5), (0, 0.2)]
    assert np.sign([env.step(place)[1] for place in path][1:]).tolist() == [1, 1, 1, 0, -1]


def test_evaluation_agrees_and_names_the_broken_part():
    text = "F(a & F b) & F c & G !d"
    lazy, whole = (
        rs.evaluate(
            rs.wrap(Script("abcd", 0.15), rs.compile(text, pay="once", lazy=is_lazy)), lambda obs: 0
        )
        for is_lazy in (True, False)
    )
    figures = ("success", "failure", "unfinished", "steps", "mean_return")
    assert [getattr(lazy, name) for name in figures] == [getattr(whole, name) for name in figures]
    assert min(lazy.success, lazy.failure, lazy.unfinished) > 0
    assert {stop.reason for stop in lazy.stops} == {stop.reason for stop in whole.stops}
    task = rs.compile("F a & F moon", pay="once", lazy=True)
    assert "Success needs moon" in str(rs.evaluate(rs.wrap(Script("a"), task), lambda obs: 0))


def test_a_long_run_holds_on_to_nothing():
    class Wander(Script):
        rng = random.Random(0)

        def step(self, action):
            return 0, 0.0, False, False, {"labels": {self.rng.choice(self.names)}}

    task = rs.compile(errands(20), pay="once", lazy=True)
    env = rs.wrap(Wander(task.propositions), task, shaping=rs.Shaping(0.9))

    def blocks_after(episodes):
        for seed in range(episodes):
            episode(env, seed)
        gc.collect()
        return sys.getallocatedblocks()

    assert -blocks_after(5) + blocks_after(25) < 300


def test_a_copy_goes_on_from_the_middle_of_an_episode():
    task = rs.compile("F(a & F b) & F(c & F d)", pay="once", lazy=True)
    env = rs.wrap(Script("abcd"), task, shaping=rs.Shaping(0.9))
    env.reset(seed=1)
    assert [env.step(0) for _ in range(3)][-1][0]["machine"].any()
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env]
    first, second, own = ([each.step(0)[1:] for _ in range(3)] for each in twins)
    assert first == second == own


def test_machines_of_edges_succeed_only_where_all_have_finished():
    def by_hand(first, second):
        edges = [(0, 1, first, 0.5), (0, 0, "else"), (1, 2, second, 3), (1, 1, "else")]
        return rs.from_edges(edges, terminal=[2])

    task = as_lazy(by_hand("a", "b")) + by_hand("c", "d")
    infos = [{}, *({"labels": {name}} for name in "abcd")]
    logs = [{"observations": [0] * n, "actions": [0] * (n - 1), "infos": infos[:n]} for n in (3, 5)]
    assert [result.is_success for result in rs.relabel(task, logs)] == [False, True]
