import warnings
from itertools import groupby

import gymnasium as gym
import jax
import numpy as np
import pytest
from support.deep import ENDS, Corridor, parts_for

import rewardspec as rs
from rewardspec.agents.deep.replay import Batch

TOUR = rs.compile("F(left & F right)", pay="once")


def exploration(env, steps=50_000, **settings):
    return parts_for(env, [TOUR], ENDS, steps=steps, **settings)[2].exploration


def draws(own, count):
    return jax.device_get(own.draw(jax.random.key(0), 0, count, 0))


def test_held_actions_find_the_top_of_the_mountain_and_fresh_ones_do_not():
    def highest(hold):
        env = gym.make("MountainCar-v0")
        env.reset(seed=0)
        top = -1
        for action in draws(exploration(env, hold=hold), 30_000)[1].tolist():
            obs, _, *ending, _ = env.step(action)
            top = max(top, obs[0])
            if any(ending):
                env.reset()
        return top

    assert highest(1) < 0 and highest(64) > 0.4


def test_epsilon_stays_the_share_of_random_steps():
    explores, _ = draws(exploration(Corridor(), epsilon=0.2, epsilon_fall=0), 100_000)
    assert explores.mean() == pytest.approx(0.2, abs=0.02)
    assert max(len([*run]) for is_random, run in groupby(explores) if is_random) >= 64


def test_only_deep_qrm_borrows_and_not_at_the_end():
    def share(done, **settings):
        own = exploration(Corridor(), **settings)
        return (own.manner(jax.random.key(0), 0, 50_000, done)[1] >= 0).mean()

    assert share(0, borrow=0.4) == pytest.approx(0.4, abs=0.1)
    assert share(50_000) == share(0, method="dqn") == 0


@pytest.mark.parametrize("shaping", [None, rs.Shaping(0.9)])
def test_only_progress_is_hoped_for_and_only_early(shaping):
    task = rs.compile("F(left & F right)", pay="once", value=10)
    learner = parts_for(Corridor(), [task], ENDS, shaping=shaping)[2]
    first, second = (learner.states.of_task[0][q] for q in (0, task.step(0, {"left"})[0]))
    after = np.array([[first, first], [second, second]])
    batch, potential = Batch(None, None, None, None, None, after, None), learner.states.potential

    def unshaped(progress):
        raised = learner.algorithm.hope.raised(-potential[after], batch, progress)
        return (raised + potential[after])[:, [first, second]]

    assert unshaped(0) == pytest.approx(np.array([[0, 0], [1, 0]]), abs=1e-5)
    assert unshaped(0.25)[1, 0] == pytest.approx(0.5, abs=1e-5)
    assert unshaped(0.5) == pytest.approx(0, abs=1e-5)


def test_the_discount_rises_to_the_users():
    discount = parts_for(Corridor(), [TOUR], ENDS, first_gamma=0.5)[2].discount
    batch = Batch(None, None, None, None, np.ones((1, 2)), np.zeros((1, 2), int), None)
    batches = [discount.applied(batch, progress) for progress in (0, 0.3, 0.6, 0.95)]
    gammas = [float(each.gamma) for each in batches]
    assert gammas == sorted(set(gammas)) and gammas[::3] == pytest.approx([0.5, 0.9])
    assert batches[-1].rewards == pytest.approx(batch.rewards)


@pytest.mark.parametrize(("gamma", "warns"), [(0.9, True), (0.99, False)])
def test_a_discount_far_too_short_for_the_episodes_gets_a_warning(gamma, warns):
    task, labels = rs.compile("F x > 0", pay="once"), {"x": lambda e: e.next_obs[0]}
    call = {"method": "deep-qrm", "steps": 10, "gamma": gamma, "hidden": (10**6, 10**6)}
    refused = pytest.raises(rs.LimitError)  # This spares the training.
    with warnings.catch_warnings(record=True, action="always") as caught, refused:
        rs.train(gym.make("CartPole-v1"), task, labels, **call)
    assert any("try gamma=0.99" in str(each.message) for each in caught) == warns
