"""Stored runs are reused if the user's code is unchanged, and only then."""

import json
import os
import random
import runpy
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support.corridor import GOAL, ONE_RUN, Corridor, at, final
from support.toy_experiment import contents

import rewardspec as rs
from rewardspec.experiments.runner import run_experiment
from rewardspec.experiments.sweeps import plan_sweep

pytestmark = pytest.mark.usefixtures("scratch_folder_without_plots")
sweep = partial(rs.sweep, **ONE_RUN)
RELEASED = Path(__file__).parents[1] / "fixtures" / "sweeps-v1"
RELEASED_SETTINGS = {"methods": "ql", "runs": 3, "steps": 1500, "evaluate_every": 100}


def reused(*problem, **settings):
    """How many runs a sweep took from its folder."""
    counts = []
    sweep(*problem, **settings, progress=lambda done, _: counts.append(done))
    return counts[0]


class Noisy:
    """True in one cell, but now and then wrong; and never true twice in an episode."""

    def __init__(self, cell, errors=0.05, seed=None):
        self.cell, self.errors, self.chance = cell, errors, np.random.default_rng(seed)

    def reset(self):
        self.was_true = False

    def __call__(self, e):
        is_true = (e.next_obs == self.cell) != (self.chance.random() < self.errors)
        is_new, self.was_true = is_true and not self.was_true, is_true
        return is_new


def noisy(cell, errors, seed):
    chance = random.Random(seed)
    return {"goal": lambda e: (e.next_obs == cell) != (chance.random() < errors)}


def problem(label=3, far=14, value=1.0, stride=1, seen=12):
    env = Corridor(stride=stride)
    labels = {
        "near": lambda e: e.next_obs == label,
        "goal": lambda e: env.place[0] == seen,
        "far": lambda e: e.info["cell"] > far,
    }
    return env, rs.compile("F(near & F goal) & G !far", pay="once", value=lambda e: value), labels


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": 2}, "labels: the label 'near' changed"),
        ({"far": 20}, "labels: the label 'far' changed"),
        ({"seen": 13}, "labels: the label 'goal' changed, on an episode that qrm learned"),
        ({"value": 2.0}, "tasks: the value of 'reward' in task 1 changed"),
        ({"stride": 3}, "envs: the observations changed"),
    ],
)
def test_a_changed_value_is_refused_though_no_source_changed(change, message):
    stored = contents(sweep(*problem(), out="out").folder)
    with pytest.raises(rs.SpecError, match=message):
        sweep(*problem(**change), out="out", reuse=True)
    assert contents(Path("out")) == stored


def test_without_out_each_version_keeps_its_own_folder():
    def labels(cell):  # As in a notebook or a prompt, no file has the source.
        return eval(f"lambda e: ['goal'] if e.next_obs == {cell} else []")

    assert [reused(Corridor, GOAL, labels(cell)) for cell in (2, 3, 2, 3)] == [0, 0, 1, 1]


def test_seeded_noise_resumes_in_silence(recwarn):
    for labels in (
        lambda: {"goal": Noisy(2, seed=0)},
        lambda: {"goal": lambda e: e.next_obs == 2 and np.random.random() < 0.9},
    ):
        assert [reused(Corridor(), GOAL, labels()) for _ in range(2)] == [0, 1]
    assert not recwarn


def test_other_noise_is_compared_by_its_frequencies():
    sweep(Corridor(), GOAL, noisy(2, 0.05, seed=0), out="out")
    with pytest.warns(rs.RewardWarning, match="noise in the label 'goal'"):
        assert reused(Corridor(), GOAL, noisy(2, 0.05, seed=1), out="out") == 1
    for changed in (noisy(3, 0.05, seed=2), noisy(2, 0.2, seed=3), at(2)):
        with pytest.raises(rs.SpecError, match="'goal' changed"):
            sweep(Corridor(), GOAL, changed, out="out")


@pytest.mark.filterwarnings("ignore:The runs in out are reused")
def test_a_small_change_to_a_noisy_object_shows_in_its_attributes():
    sweep(Corridor(), GOAL, {"goal": Noisy(2, seed=0)}, out="out")
    assert reused(Corridor(), GOAL, {"goal": Noisy(2, seed=1)}, out="out") == 1
    with pytest.raises(rs.SpecError, match=r"labels: goal\.errors holds other data"):
        sweep(Corridor(), GOAL, {"goal": Noisy(2, errors=0.051, seed=0)}, out="out")


def test_a_cached_helper_edited_where_no_step_goes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("labels.py").write_text("import cells\ngoal = lambda e: cells.is_goal(e.next_obs)")

    def labels(others):
        helper = f"import functools\n@functools.cache\ndef is_goal(n): return n in (2, {others})"
        Path("cells.py").write_text(helper)
        goal = runpy.run_path("labels.py")["goal"]
        monkeypatch.setitem(sys.modules, "cells", sys.modules.pop("cells"))
        return {"goal": goal}

    first = sweep(Corridor, GOAL, labels(-1)).folder
    del sys.modules["cells"]
    edited = labels(-22)
    with pytest.raises(rs.SpecError, match=r"cells\.py was edited\n.*reuse=True"):
        sweep(Corridor, GOAL, edited, out=first)
    with pytest.warns(rs.RewardWarning, match=f"Starting afresh .* {first}"):
        assert reused(Corridor, GOAL, edited) == 0
    assert reused(Corridor, GOAL, edited, out=first, reuse=True) == 1
    assert reused(Corridor, GOAL, edited, out=first) == 1
    del sys.modules["cells"]


@pytest.mark.parametrize("name", ["experiment.json", "runs/panel1-qrm-seed0.json"])
def test_damaged_evidence_is_blamed_on_its_file(name):
    path = sweep(Corridor, GOAL, at(2), out="out").folder / name
    path.write_text(path.read_text().replace('"eJ', '"AA'))
    with pytest.raises(rs.SpecError, match=f"{name} is not a whole"):
        sweep(Corridor, GOAL, at(2), out="out")


def released_errand(key=2):
    labels = {"key": lambda e: e.next_obs == key, "door": lambda e: e.next_obs == 15}
    task = rs.compile("F(key & F door)", pay="once", name="errand")
    return gym.make("FrozenLake-v1", is_slippery=False), task, labels


@pytest.mark.parametrize("out", [None, "results/sweep-bd5f54"])
def test_a_folder_of_format_version_1_resumes(out):
    folder = Path(shutil.copytree(RELEASED / "sweep-bd5f54", "results/sweep-bd5f54"))
    kept, missing = (folder / f"runs/panel1-ql-seed{seed}.json" for seed in (0, 2))
    stored, expected = kept.read_bytes(), json.loads(missing.read_text())["y"]
    missing.unlink()
    if out:
        with pytest.raises(rs.SpecError, match="now gives another curve"):
            sweep(*released_errand(key=3), **RELEASED_SETTINGS, out=out)
    assert reused(*released_errand(), **RELEASED_SETTINGS, out=out) == 2
    assert (kept.read_bytes(), json.loads(missing.read_text())["y"]) == (stored, expected)
    assert json.loads((folder / "experiment.json").read_text())["version"] == 2


@pytest.mark.filterwarnings("ignore:These propositions never")
def test_an_optimum_that_fails_its_check_divides_nothing_and_is_not_mixed_in():
    taxi = gym.make(max(name for name in gym.registry if name.startswith("Taxi")))
    task = rs.compile("F pickup", pay="once", name="pickup")
    labels = {"pickup": lambda e: bool(e.info.get("action_mask", [0] * 6)[4]) or not e.next_obs}
    shutil.copytree(RELEASED / "taxi", "old")
    assert final(rs.load_results("old")) > 1
    with pytest.warns(rs.RewardWarning, match="shows plain returns.*'pickup'"):
        planned = plan_sweep(
            {"taxi": taxi}, task, labels, "qrm", 1, 500, 0.9, 0, 250, {}, reuse=True
        )
    with pytest.raises(rs.SpecError, match="divided by an optimum that no longer holds"):
        run_experiment(planned, "old", workers=1)
    results = run_experiment(planned, "new", workers=1)
    trained = rs.train(taxi, task, labels, steps=500, evaluate_every=250)
    assert results.panels[0].y_label == "discounted return"
    assert final(results) == pytest.approx(trained.curve.returns[-1, 0], abs=1e-6)


def test_old_runs_that_cannot_be_repeated_resume_unless_the_source_is_newer():
    folder = Path(shutil.copytree(RELEASED / "sweep-bd5f54", "old"))
    env, task, labels = released_errand()
    chance = random.Random(0)
    labels["key"] = lambda e: (e.next_obs == 2) != (chance.random() < 0.05)
    # Noise leaves no optimum, so the stored scores must be plain returns too.
    plan = folder / "experiment.json"
    plan.write_text(plan.read_text().replace("return / optimal return", "discounted return"))
    again = partial(reused, env, task, labels, **RELEASED_SETTINGS, out=folder)
    written = Path(__file__).stat().st_mtime
    os.utime(plan, (0, written - 60))
    with pytest.warns(rs.RewardWarning), pytest.raises(rs.SpecError, match=r"\.py is newer"):
        again()
    os.utime(plan, (0, time.time()))
    with pytest.warns(rs.RewardWarning) as said:
        assert again() == 3
    assert any("cannot be repeated" in str(each.message) for each in said)
