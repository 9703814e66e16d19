import warnings

import jax
import numpy as np
import pytest
from support.deep import parts_for

import rewardspec as rs
from rewardspec.agents.deep.compiled import CompiledLoop
from rewardspec.agents.deep.tracing import trace
from rewardspec.product.environments import with_step
from rewardspec.shaping.margins import Margins

gymnax = pytest.importorskip("gymnax")

X = {"x": lambda e: e.next_obs[0]}


def test_a_batch_of_seeds_learns_in_compiled_code():
    task = rs.compile("F(x < -0.6 & F x > -0.4)", pay="once")
    settings = {"steps": 3000, "hidden": (32,), "gamma": 0.95, "warm_up": 500, "update_every": 2}
    car, shaping = gymnax.make("MountainCarContinuous-v0"), rs.Shaping(0.95, kind="margin")
    with warnings.catch_warnings(action="error", category=rs.RewardWarning):
        more = {"shaping": shaping, "seed": [0, 1], "max_episode_steps": 100}
        agents = rs.train(car, task, X, method="deep-qrm", **settings, **more)
    for agent in agents:
        assert rs.evaluate(car, agent, X, episodes=3, max_episode_steps=100).success == 1


def test_replay_has_the_environments_reward_the_margins_and_true_endings():
    (world, params), task = gymnax.make("CartPole-v1"), rs.compile("F x > 2", pay="once")
    env, shaping = (
        with_step((world, params.replace(max_steps_in_episode=15))),
        rs.Shaping(0.9, kind="margin"),
    )
    more = {"shaping": shaping, "env_reward": 0.5, "hidden": (4,), "epsilon": 1, "hold": 8}
    run, settings, learner = parts_for(env, [task], X, steps=300, **more)
    loop = CompiledLoop(learner, trace(run, learner, 15, ()), [run], settings)
    loop.advance(0, 200)
    buffer = jax.tree.map(lambda array: array[0], loop.memory.buffer)
    steps = buffer.steps.read(np.arange(200))
    frames = [buffer.frames.read(steps.frame + ahead) for ahead in (0, 1)]
    batch = learner.replay.relabel(steps._replace(frame=frames[0], next_frame=frames[1]))

    (before,), (after,) = (np.array(frame.arrays) for frame in frames)
    fallen = abs(after[:, 2]) > params.theta_threshold_radians
    ends = np.diff(steps.frame) > 1
    assert 0 < fallen[:-1].sum() < ends.sum(), "some episodes fall, and others run out of time"
    assert batch.terminated[:, task.initial].tolist() == fallen.tolist()
    then, now = (Margins(task, 0.9).of_all(obs[:, :1])[:, task.initial] for obs in (before, after))
    expected = 0.5 + 0.9 * now * ~fallen - then
    assert np.array(batch.rewards[:, task.initial]) == pytest.approx(expected, abs=1e-5)
