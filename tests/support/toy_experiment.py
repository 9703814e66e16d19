"""An experiment whose runs cost nothing, and whose jobs a test can watch, hold up or break."""

import os
import time
from contextlib import suppress
from functools import partial

import numpy as np
from support.corridor import Corridor

from rewardspec.experiments.runner.jobs import Curve, Experiment, Job, Panel, Run


def toy(seeds=6, before=None, **settings):
    """One job for each seed, which calls `before(seed, checkpoints)` first."""
    runs = [Run("Toy", "walk", seed) for seed in range(seeds)]
    jobs = [Job([run], partial(_walk, run.seed, before)) for run in runs]
    return Experiment("toy", {"seeds": seeds, **settings}, [Panel("Toy")], jobs)


def _walk(seed, before, checkpoints):
    if before:
        before(seed, checkpoints)
    return [Curve(np.arange(10, 60, 10), np.random.default_rng(seed).random(5), {"seed": seed})]


def stall_once(folder, stalled_seed, seed, _checkpoints):
    """Hang on the first try at one seed, having left the process's id in the file `stalled`."""
    if seed == stalled_seed and not (folder / "stalled").exists():
        (own := folder / str(os.getpid())).write_text(own.name)
        with suppress(FileExistsError):  # Another process has just stalled.
            (folder / "stalled").hardlink_to(own)
            time.sleep(120)


class Stalling(Corridor):
    """The first copy to take 1,000 steps hangs. A reset with a high seed leaves a file."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.steps = folder, 0

    def reset(self, *, seed=None, options=None):
        if seed and seed > 500:
            (self.folder / f"seed-{seed}").touch()
        return super().reset(seed=seed)

    def step(self, action):
        self.steps += 1
        stall_once(self.folder, 1000, self.steps, None)
        return super().step(action)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def contents(folder):
    """The bytes of each run and of each table in a folder of results."""
    paths = [*folder.glob("runs/*.json"), folder / "curves.csv", folder / "summary.json"]
    return {path.name: path.read_bytes() for path in paths}
