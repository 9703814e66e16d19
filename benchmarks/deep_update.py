"""The cost of one update on WaterWorld's 77 machine states, in milliseconds.

    taskset -c 0 python benchmarks/deep_update.py

An update is all of it: storing the new steps, sampling and relabelling, both targets' networks, the
gradient, Adam, the priorities and the target network. The last row does the same work one network
at a time.
"""

import time

import jax
import numpy as np

from rewardspec.agents.deep.assembly import learner_for
from rewardspec.agents.deep.replay import Frame, StoredStep
from rewardspec.agents.deep.settings import deep_settings
from rewardspec.agents.run import TrainingRun
from rewardspec.spec import compile
from rewardspec.worlds.water import WaterWorld, water_tasks

STEPS = 500_000
UPDATES = 100


def milliseconds(tasks, **settings):
    run = TrainingRun(WaterWorld(), tasks, None, "deep-qrm", STEPS, 0.9)
    learner = learner_for(run, deep_settings(run, settings))
    count = learner.update_every

    def one_update(number, memory):
        key = jax.random.key(number)
        none, zeros, never = np.zeros((count, 0)), np.zeros(count, np.int32), np.zeros(count, bool)
        frame, after = (
            Frame([x], none) for x in jax.random.uniform(key, (2, count, 52), minval=-1)
        )
        label = jax.random.bits(key, (count, 1), np.uint8)
        steps = StoredStep(frame, zeros + number % 5, after, zeros, label, none, never, ~never)
        return learner.learn(memory, steps, key, STEPS // 2 + number)

    updates = jax.jit(lambda old: jax.lax.fori_loop(0, UPDATES, one_update, old), donate_argnums=0)
    memory = jax.jit(learner.begin)(jax.random.key(0))
    clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    times = []
    for _ in range(6):  # The first compiles.
        start = clock()
        memory = jax.block_until_ready(updates(memory))
        times.append(clock() - start)
    return 1000 * np.median(times[1:]) / UPDATES


if __name__ == "__main__":
    print(jax.devices()[0].device_kind)
    print(f"default design:           {milliseconds(water_tasks()):6.2f}")
    print(f"77 networks, batched:     {milliseconds(water_tasks(), preset='paper'):6.2f}")
    one = milliseconds([compile("F red", pay="once")], preset="paper")
    print(f"77 × one network, alone:  {77 * one:6.2f}")
