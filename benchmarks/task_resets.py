"""What a new task costs: the mean time of a reset in LetterWorld, with each sampler's defaults.

python benchmarks/task_resets.py
"""

import time

import gymnasium as gym

import rewardspec as rs

RESETS = 200


def milliseconds(env):
    env.reset(seed=0)
    start = time.process_time()
    for _ in range(RESETS):
        env.reset()
    return 1000 * (time.process_time() - start) / RESETS


def main():
    world = gym.make("rewardspec/Letters-v0")
    print(f"bare: {milliseconds(world):.1f} ms")
    for name in rs.samplers.__all__:
        env = rs.wrap(world, getattr(rs.samplers, name)(world.unwrapped.propositions))
        milliseconds(env)  # The first tasks are checked, and a large one loads numba.
        print(f"{name}: {milliseconds(env):.1f} ms")


if __name__ == "__main__":
    main()
