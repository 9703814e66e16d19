"""MiniGrid's DoorKey, with DQN and counterfactual replay (extra `sb3`, and `pip install minigrid`).

The task: fetch the key, open the door, then reach the goal. The labels read the level itself.
"""

import gymnasium as gym
import minigrid  # noqa: F401  (registers the levels)
import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.monitor import Monitor

import rewardspec as rs
from rewardspec.sb3 import CounterfactualReplayBuffer

GAMMA = 0.9

task = rs.compile("F(key & F(open & F goal))", pay="once")


def make_env():
    env = gym.make("MiniGrid-DoorKey-5x5-v0", max_steps=100)
    level = env.unwrapped

    def labels(_):
        return {
            "key": level.carrying is not None,
            "open": any(cell and cell.type == "door" and cell.is_open for cell in level.grid.grid),
            "goal": getattr(level.grid.get(*level.agent_pos), "type", None) == "goal",
        }

    # Stable-Baselines3 reads no text, so the mission goes; and this view is too small for a CNN.
    env = gym.wrappers.TransformObservation(
        env,
        lambda obs: obs["image"].ravel().astype(np.float32) / 8,
        gym.spaces.Box(0, 2, (7 * 7 * 3,)),
    )
    return Monitor(rs.wrap(env, task, labels))


model = DQN(
    "MultiInputPolicy",
    make_env(),
    replay_buffer_class=CounterfactualReplayBuffer,
    gamma=GAMMA,
    learning_rate=1e-3,
    batch_size=128,
    buffer_size=30_000,
    target_update_interval=200,
    exploration_fraction=0.5,
    seed=0,
).learn(30_000)

print(rs.evaluate(make_env(), model, episodes=20))
