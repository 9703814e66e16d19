"""Continuous actions. Runs with the same settings share their compiled code, so few differ."""

import shutil
from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from support.deep import ENDS, Corridor, parts_for
from support.rail import Slider, X, slider
from support.stored_runs import CONTINUOUS, SWING, swing

import rewardspec as rs
from rewardspec.agents.deep.tensors import read_tensors

STORED = Path(__file__).parents[1] / "fixtures" / "checkpoints-v4"


def assert_swings(agent, env=None, labels=X):
    """The best takes about 10 steps."""
    result = rs.evaluate(env or slider(), agent, labels, episodes=10, seed=99)
    assert result.success == 1 and result.steps < 14


@pytest.fixture(scope="module")
def agent():
    return swing()


def test_it_learns_a_task_and_its_value(agent):
    assert_swings(agent)
    carrying = SWING.step(SWING.initial, {"x": -1})[0]
    assert agent.value([0.1], carrying) == pytest.approx(0.9**2, abs=0.08)
    assert agent.act([0.0], SWING.initial) < -0.15 < 0.15 < agent.act([0.0], carrying)


def test_the_unit_of_an_unbounded_observation_does_not_matter():
    labels = {"x": lambda e: e.next_obs[0] * 1e-4}
    assert_swings(rs.train(slider(1e-4), SWING, labels, **CONTINUOUS), slider(1e-4), labels)


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_environment_in_any_autoreset_mode(mode, tmp_path):
    rows = gym.vector.SyncVectorEnv([slider] * 4, autoreset_mode=mode)
    assert_swings(rs.train(rows, SWING, X, checkpoint=tmp_path / "run", **CONTINUOUS))
    # No stored step reaches across a reset, or from one row to another.
    stored = read_tensors(tmp_path / "run")[1]
    first, actions, (frames,) = (
        [array.ravel() for name, array in stored.items() if "buffer" in name and part in name]
        for part in ("steps/arrays/frame", "steps/arrays/action", "frames/arrays/arrays")
    )
    moved = np.clip(frames[first[0]] + actions[0] / 4, -1, 1)
    assert frames[first[0] + 1] == pytest.approx(moved, abs=1e-6)


def test_a_saved_agent_acts_alike_and_trains_on(agent, tmp_path):
    agent.save(tmp_path / "agent")
    loaded = rs.load_agent(tmp_path / "agent")
    assert loaded.act([0.3], 0) == agent.act([0.3], 0)
    # With next to no learning, only the networks that it started from can succeed.
    more = swing(start_from=loaded, steps=20, warm_up=10, learning_rate=1e-6)
    assert_swings(more)
    assert more.value([0.3], 0) != agent.value([0.3], 0)


def test_a_stored_agent_opens_and_a_stored_run_resumes(tmp_path):
    assert_swings(rs.load_agent(STORED / "swing_agent.safetensors"))
    assert_swings(swing(checkpoint=shutil.copy(STORED / "swing_unfinished.safetensors", tmp_path)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks": rs.compile("F x > 0.7", pay="once")}, "other tasks"),
        ({"env": gym.make("Pendulum-v1")}, "other observations"),
        ({"env_reward": 1}, "another env_reward"),
        ({"gamma": 0.5}, "trained with gamma="),
        ({"hidden": (8,)}, "'hidden'"),
        ({"start_from": "agent.safetensors"}, "rs.load_agent"),
    ],
)
def test_to_train_on_at_another_problem_is_refused(agent, change, message):
    call = {"env": slider(), "tasks": SWING, "labels": X, "start_from": agent, **CONTINUOUS}
    with pytest.raises(rs.SpecError, match=message):
        rs.train(**call | change)


def test_where_no_range_is_known_the_shaping_must_still_be_the_same(tmp_path):
    brief = {"steps": 5, "gamma": 0.9}
    swing(shaping=rs.Shaping(0.9, kind="margin"), **brief).save(tmp_path / "agent")
    with pytest.raises(rs.SpecError, match="other shaping"):
        swing(start_from=rs.load_agent(tmp_path / "agent"), bounded=False, **brief)


def test_a_checkpoint_is_not_taken_for_a_run_from_another_agent(agent, tmp_path):
    brief = {"steps": 20, "warm_up": 10, "learning_rate": 1e-6, "checkpoint": tmp_path / "run"}
    more = swing(start_from=agent, **brief)
    assert swing(start_from=agent, **brief).value([0.3], 0) == more.value([0.3], 0)
    with pytest.raises(rs.SpecError, match="another run:\n  start_from"):
        swing(start_from=more, **brief)


def test_the_plain_baseline_keeps_the_environments_reward_after_the_task():
    task = rs.compile("F x > 0.1", pay="once")
    agent = rs.train(slider(), task, X, env_reward=1, **CONTINUOUS | {"method": "sac"})
    # To stay at 0.5 costs nothing, and to stay at a wall 0.5 or more on each of 20 steps.
    assert rs.evaluate(slider(), agent, X, episodes=5).mean_return > -1.5


class Unstable(Slider):
    left = 1500

    def step(self, action):
        obs, *rest = super().step(action)
        self.left -= 1
        return obs * (np.nan if self.left == 0 else 1), *rest


def test_a_nan_observation_stops_training_and_leaves_the_checkpoint_whole(tmp_path):
    env, labels = gym.wrappers.TimeLimit(Unstable(), 20), {"x": lambda e: env.unwrapped.x}
    with pytest.raises(rs.SpecError, match="NaN"):
        rs.train(env, SWING, labels, checkpoint=tmp_path / "run", **CONTINUOUS)
    assert read_tensors(tmp_path / "run")[0]["done"] == 1440
    assert_swings(
        rs.train(env, SWING, labels, checkpoint=tmp_path / "run", **CONTINUOUS), env, labels
    )


def test_divergence_and_a_want_of_memory_leave_the_checkpoint_whole(tmp_path, monkeypatch):
    from rewardspec.agents.deep.stepped import SteppedLoop

    def diverge(loop):
        loop.memory = jax.tree.map(lambda a: (a * np.nan).astype(a.dtype), loop.memory)

    def exhaust(loop):
        np.empty(2**60, np.uint8)

    def exhaust_jax(loop):
        raise RuntimeError("INTERNAL: Error dispatching computation: Out of memory allocating 4 GB")

    advance, no_memory = SteppedLoop.advance, "Memory ran out"
    for fault, message in [(diverge, "diverged"), (exhaust, no_memory), (exhaust_jax, no_memory)]:

        def faulty(loop, done, until, fault=fault):
            advance(loop, done, until)
            if until == 480:
                fault(loop)

        monkeypatch.setattr(SteppedLoop, "advance", faulty)
        with pytest.raises(rs.Error, match=message):
            rs.train(slider(), SWING, X, checkpoint=tmp_path / "run", **CONTINUOUS)
        header, arrays = read_tensors(tmp_path / "run")
        assert header["done"] == 240 and all(np.isfinite(a).all() for a in arrays.values())


def test_a_run_keeps_the_buffer_that_it_began_with(tmp_path):
    def stop(*_):
        raise KeyboardInterrupt

    call = {"steps": 100_000, "checkpoint": tmp_path / "run", "progress": stop}
    with pytest.raises(KeyboardInterrupt):
        swing(max_memory=1_500_000, **call)
    assert read_tensors(tmp_path / "run")[0]["capacity"] < 100_000
    with pytest.raises(KeyboardInterrupt):
        swing(**call)
    with pytest.raises(rs.LimitError, match="raise max_memory"):
        swing(max_memory=1_000_000, **call)


def test_rows_go_on_where_a_wrapper_refuses_to_reset_one():
    rows = gym.wrappers.vector.NormalizeObservation(gym.vector.SyncVectorEnv([slider] * 2))
    pushes = {"x": lambda e: np.sign(e.action[:, 0])}  # The task is done within a few steps.
    assert not rs.train(rows, SWING, pushes, **CONTINUOUS | {"steps": 200}).never_true


def test_a_list_of_infos_is_refused_by_name():
    rows = gym.wrappers.vector.DictInfoToList(gym.vector.SyncVectorEnv([slider] * 2))
    with pytest.raises(rs.SpecError, match="DictInfoToList"):
        rs.train(rows, SWING, X, **CONTINUOUS)


def test_the_density_of_an_action_is_that_of_its_samples():
    policy = parts_for(slider(), [SWING], X, hidden=(8,))[2].algorithm.policy
    actor, noise = policy.begin(jax.random.key(0)).actor, jnp.linspace(-3, 3, 601)[:, None]
    actions, densities = policy.sample(actor, jnp.ones((601, 1)), jnp.zeros(601, int), noise)
    # The probability between two actions is that between the noises that gave them.
    assert jnp.trapezoid(jnp.exp(densities), actions[:, 0]) == pytest.approx(0.9973, abs=1e-3)


def test_each_baseline_names_the_other():
    with pytest.raises(rs.SpecError, match=r"continuous.*'sac'"):
        rs.train(slider(), SWING, X, method="dqn", steps=10)
    with pytest.raises(rs.SpecError, match=r"discrete.*'dqn'"):
        rs.train(Corridor(), rs.compile("F left"), ENDS, method="sac", steps=10)


def test_actions_without_limits_are_refused():
    env = Slider()
    env.action_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    with pytest.raises(rs.SpecError, match="no limits"):
        rs.train(env, SWING, X, method="sac", steps=10)
