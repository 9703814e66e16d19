"""Rewards at the end, and evaluations that wait for the end of training, in both loops."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.functional_jax_env import FunctionalJaxEnv
from support.deep import ENDS, QUICK, Corridor, Ledge

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

TASKS = [rs.compile("F(left & last) & G !right", pay="end"), rs.compile("F right", pay="once")]
SETTINGS = QUICK | {"method": "deep-qrm", "max_episode_steps": 4, "steps": 3000}
SETTINGS |= {"evaluate_every": 500}


def corridor():
    return Corridor(slip=0.2)


@pytest.fixture(scope="module")
def stepped():
    return rs.train(corridor(), TASKS, ENDS, **SETTINGS)


def test_the_stepped_loop_learns_a_reward_at_the_time_limit(stepped):
    result = rs.evaluate(Corridor(), stepped, ENDS, episodes=1, max_episode_steps=4)
    assert (result.success, result.steps) == (1, 4)
    assert stepped.curve.success[-1].min() > 0.7


def test_the_compiled_loop_does_too_and_reports_the_real_success_rate():
    settings = SETTINGS | {"evaluate_every": 3000, "evaluate_episodes": 2000}
    agent = rs.train(Ledge(), TASKS, **settings)
    assert [agent.act(cell, 0) for cell in range(4)] == [1] * 4
    # From cell 1, 2 or 3, as many of the four moves must not slip.
    chance = np.mean([1 - 0.3**4, 1 - 0.3**4 - 4 * 0.7 * 0.3**3, 0.7**4 + 4 * 0.7**3 * 0.3])
    assert agent.curve.success[-1] == pytest.approx([chance, chance], abs=0.03)
    assert agent.curve.returns[-1, 0] == pytest.approx(0.9**3 * agent.curve.success[-1, 0], 1e-3)
    assert rs.evaluate(Ledge(), agent, episodes=2, max_episode_steps=30).success > 0


def test_networks_that_wait_for_their_evaluation_are_in_the_checkpoint(stepped, tmp_path):
    def interrupt(done, _):
        if done > 1600:
            raise KeyboardInterrupt

    settings = SETTINGS | {"checkpoint": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        rs.train(corridor(), TASKS, ENDS, progress=interrupt, **settings)
    resumed, again = (rs.train(corridor(), TASKS, ENDS, **settings).curve for _ in range(2))
    assert resumed.steps.tolist() == stepped.curve.steps.tolist()
    np.testing.assert_equal(resumed.returns[:3], stepped.curve.returns[:3])
    np.testing.assert_equal((again.returns, again.success), (resumed.returns, resumed.success))


def test_a_label_with_a_reset_is_not_compiled():
    class Left:
        resets = 0

        def reset(self):
            self.resets += 1

        def __call__(self, experience):
            return experience.next_obs == 0

    env, left = gym.wrappers.TimeLimit(FunctionalJaxEnv(Ledge()), 1), Left()
    with pytest.warns(rs.RewardWarning, match="remembers its episode"):
        rs.train(env, rs.compile("F left"), {"left": left}, method="dqn", steps=3, hidden=(4,))
    assert left.resets == 3
