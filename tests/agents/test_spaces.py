"""Any observation or action that can be counted is learned; the rest is refused before a step."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformAction, TransformObservation
from support.mazes import corridor, goal

import rewardspec as rs

BUFFER = np.zeros(2, np.int8)


def reused_buffer(cell):
    BUFFER[:] = divmod(cell, 3)
    return BUFFER


OBSERVATIONS = {
    "start": (spaces.Discrete(6, start=-2), lambda cell: np.int64(cell - 2)),
    "tuple": (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), lambda c: divmod(c, 3)),
    "multi": (spaces.MultiDiscrete([2, 3], start=[5, 0]), lambda c: np.array([5 + c // 3, c % 3])),
    "binary": (spaces.MultiBinary(6), lambda cell: np.eye(6, dtype=np.int8)[cell]),
    "box": (spaces.Box(0, 255, (2,), np.int16), lambda cell: np.array([cell, 9], np.int16)),
    "reused": (spaces.Box(0, 2, (2,), np.int8), reused_buffer),
    "nested": (
        spaces.Dict(z=spaces.Tuple([spaces.Discrete(3)]), a=spaces.Text(5)),
        lambda cell: {"z": (cell % 3,), "a": "xy"[cell // 3]},
    ),
}


def far_end(env):
    return {"a": lambda e: env.unwrapped.state == 5}


@pytest.mark.parametrize("method", ["qrm", "rmax"])
@pytest.mark.parametrize("kind", OBSERVATIONS)
def test_observations_of_any_countable_kind(kind, method, tmp_path):
    space, shown = OBSERVATIONS[kind]
    env = TransformObservation(corridor(6), shown, space)
    rs.train(env, goal("F a"), far_end(env), method=method, steps=1500).save(tmp_path / "a.npz")
    agent = rs.load_agent(tmp_path / "a.npz")
    assert [agent.act(shown(cell), 0) for cell in range(5)] == [1] * 5
    assert [agent.value(shown(c), 0) for c in range(5)] == pytest.approx(
        0.9 ** np.arange(4, -1, -1)
    )
    with pytest.raises(rs.SpecError, match="bare observation"):
        agent.act({"observation": shown(0), "machine": 0}, 0)


@pytest.mark.parametrize(
    ("space", "right"),
    [
        (spaces.Discrete(3, start=-1), -1),
        (spaces.MultiDiscrete([2, 3], start=[0, 4]), [1, 5]),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2, start=7)]), [0, 8]),
        (spaces.MultiBinary(2), [1, 0]),
    ],
)
def test_actions_of_any_countable_kind(space, right):
    env = TransformAction(corridor(6), lambda action: int(np.array_equal(action, right)), space)
    action = rs.train(env, goal("F a"), far_end(env), steps=1500).act(0, 0)
    assert space.contains(action)
    assert np.array_equal(action, right)


def test_minigrid_is_indexed_by_what_it_really_shows():
    pytest.importorskip("minigrid")
    env = gym.make("MiniGrid-Empty-5x5-v0")
    labels = {"goal": lambda e: tuple(env.unwrapped.agent_pos) == (3, 3)}
    agent = rs.train(env, goal("F goal"), labels, method="rmax", steps=600)
    assert agent.value(env.reset()[0], 0) == pytest.approx(0.9**4)


@pytest.mark.parametrize("method", ["qrm", "hrm", "rmax"])
@pytest.mark.parametrize(
    ("space", "error", "message"),
    [
        (spaces.Box(0, 1, (2,)), rs.SpecError, "continuous.*deep-qrm"),
        (spaces.Dict(x=spaces.Box(0, 1), y=spaces.Discrete(2)), rs.SpecError, "continuous.*deep"),
        (spaces.Sequence(spaces.Discrete(2)), rs.SpecError, "Sequence.*deep-qrm"),
        (spaces.Box(0, 255, (84, 84, 3), np.uint8), rs.LimitError, "21,168 numbers.*deep-qrm"),
        (spaces.Discrete(10**10), rs.LimitError, r"need [\d.]+ TB: 10,000,000,000 observations"),
        (spaces.MultiBinary(2000), rs.LimitError, r"1.15e\+602 observations.*max_memory"),
    ],
)
def test_what_no_table_can_hold_is_refused_up_front(space, error, message, method):
    env = corridor(3)
    env.observation_space = space
    with pytest.raises(error, match=message):
        rs.train(env, goal("F a"), far_end(env), method=method, steps=10)
    assert env.steps == 0


def test_continuous_actions_are_refused():
    env = TransformAction(corridor(3), round, spaces.Box(0, 1))
    with pytest.raises(rs.SpecError, match=r"actions .* continuous"):
        rs.train(env, goal("F a"), far_end(env), steps=10)


@pytest.mark.parametrize("method", ["qrm", "rmax"])
def test_a_table_that_grows_past_the_limit_stops_with_its_size(method):
    env = TransformObservation(
        corridor(500), lambda c: np.array([c]), spaces.Box(0, 500, (1,), int)
    )
    with pytest.raises(rs.LimitError, match="max_memory = 10 kB"):
        rs.train(env, goal("F a"), far_end(env), method=method, steps=9999, max_memory=10_000)


@pytest.mark.parametrize("method", ["qrm", "rmax", "deep-qrm"])
def test_tuple_actions_are_tuples_also_after_loading(method, tmp_path):
    if method == "deep-qrm":
        pytest.importorskip("jax")
    moves = {(0, 7): 0, (0, 8): 1, (1, 7): 0, (1, 8): 0}
    space = spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2, start=7)])
    env = TransformAction(corridor(2), moves.__getitem__, space)
    labels = {"a": lambda e: e.action == (0, 8)}
    agent = rs.train(env, goal("F a"), labels, method=method, steps=40, evaluate_every=40)
    agent.save(tmp_path / "agent")
    assert rs.load_agent(tmp_path / "agent").act(0, 0) == agent.act(0, 0) in moves
