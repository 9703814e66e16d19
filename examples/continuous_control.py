"""Pendulum with numeric atoms, learnt by SAC with counterfactual replay (extra `sb3`).

The task: spin fast one way, then fast the other way, then pass slowly over the top.
"""

import gymnasium as gym
from stable_baselines3 import SAC
from stable_baselines3.common.monitor import Monitor

import rewardspec as rs
from rewardspec.sb3 import CounterfactualReplayBuffer

task = rs.compile("F(spin > 4 & F(spin < -4 & F(height > 0.9 & spin > -3 & spin < 3)))", pay="once")
labels = {"height": lambda e: e.next_obs[0], "spin": lambda e: e.next_obs[2]}


def make_env():
    return Monitor(rs.wrap(gym.make("Pendulum-v1"), task, labels))


model = SAC(
    "MultiInputPolicy",
    make_env(),
    replay_buffer_class=CounterfactualReplayBuffer,
    policy_kwargs={"net_arch": [64, 64]},
    gamma=0.97,
    learning_rate=3e-3,
    learning_starts=3000,
    train_freq=3,
    tau=0.05,
    ent_coef=0.005,
    seed=0,
).learn(20_000)

print(rs.evaluate(make_env(), model, episodes=20))
