"""The replay buffer with a lazy machine."""

import gymnasium as gym
import numpy as np
import pytest
from support.factored import Script, both

import rewardspec as rs

sb3 = pytest.importorskip("stable_baselines3")

from rewardspec.sb3 import CounterfactualReplayBuffer  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


class Spelt(Script):
    """The observation is the step's label, as a bit for each name."""

    def __init__(self, names, chance=0.25):
        super().__init__(names, chance)
        self.observation_space = gym.spaces.MultiBinary(len(names))

    def reset(self, **options):
        return np.zeros(len(self.names), np.int8), super().reset(**options)[1]

    def step(self, action):
        _, _, _, _, info = super().step(action)
        bits = np.array([name in info["labels"] for name in self.names], np.int8)
        return bits, 0.0, self.time == 10, False, info


def filled(env):
    settings = {"buffer_size": 200, "learning_starts": 10**6, "policy_kwargs": {"net_arch": [4]}}
    model = sb3.DQN(
        "MultiInputPolicy", env, replay_buffer_class=CounterfactualReplayBuffer, seed=0, **settings
    )
    return model.learn(150)


@pytest.mark.parametrize("seed", range(4))
def test_each_sample_is_a_step_of_the_machine(seed, tmp_path):
    task = both(seed)[0] + rs.compile("F(a & last) & G !b", value=lambda e: 3.0, lazy=True)
    model = filled(rs.wrap(Spelt(task.propositions), task))
    model.save_replay_buffer(tmp_path / "buffer")
    model.load_replay_buffer(tmp_path / "buffer")
    batch = model.replay_buffer.sample(200)
    model.train(1)
    before, after = batch.observations["machine"].numpy(), batch.next_observations
    for row, q in enumerate(before):
        label = {
            name
            for name, bit in zip(task.propositions, after["observation"][row], strict=True)
            if bit
        }
        is_last, experience = bool(batch.dones[row]), rs.Experience(None, None, None, {})
        next_q, reward = task.step(q, label, experience, last=is_last)
        assert not task.is_terminal(q)
        assert tuple(after["machine"][row].tolist()) == next_q
        assert batch.rewards[row].item() == pytest.approx(reward)
        assert is_last or not task.is_terminal(next_q)


def test_samples_reach_the_end_of_twenty_goals():
    task = rs.compile(" & ".join(f"F g{n}" for n in range(20)), pay="once", lazy=True)
    buffer = filled(rs.wrap(Spelt(task.propositions, 0.05), task)).replay_buffer
    assert not buffer.rewards.any()
    assert 0.005 < buffer.sample(2000).rewards.mean() < 0.3
