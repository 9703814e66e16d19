import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import rewardspec as rs
from rewardspec.experiments.papers import plan
from rewardspec.experiments.runner import run_experiment

pytest.importorskip("mujoco")


def paid(name, places):
    task, action = rs.worlds.cheetah_tasks()[name], np.full(6, 0.5)
    q, rewards = task.initial, []
    for x in places:
        q, reward = task.step(q, {"x": x}, rs.Experience(None, action, None, {}))
        rewards.append(reward)
    return rewards


def test_a_step_pays_the_control_cost_or_the_prize():
    assert paid("course", [1, 3, 5, 7, 9, 11]) == pytest.approx([-0.15] * 5 + [1000])
    assert paid("laps", [-3, 3, -3, 0, 3, -3]) == pytest.approx([-0.15, -0.15, 1000] * 2)


def test_the_label_and_the_cost_are_those_of_the_simulation():
    env = rs.wrap(gym.make("rewardspec/Cheetah-v0"), rs.worlds.cheetah_tasks()["course"])
    env.reset(seed=0)
    obs, reward, _, _, info = env.step(np.float32([1, -1, 0.5, 0, 0, 0.2]))
    assert info["labels"]["x"] == obs["observation"][0] == info["x_position"]
    assert reward == pytest.approx(info["reward_ctrl"])


def test_the_experiment_runs_and_names_the_published_figures_as_training_returns(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("rewardspec.experiments.papers.cheetah._EPISODES_EACH", 1)
    experiment = plan("cheetah", runs=1, steps=1)
    run_experiment(experiment, tmp_path, workers=1)
    results = rs.load_results(tmp_path)
    # An untrained policy stands nearly still, and pays a little for it.
    assert [-50 < curve.y.item() < 0 for curve in results.curves.values()] == [True, True]
    assert "training returns" in experiment.description
    assert results.panels[1].published["CRM, published (training returns)"][-1] == [3_000_000, 8271]


def test_without_mujoco_the_command_names_the_extra(tmp_path):
    code = "import sys; sys.modules['mujoco'] = None; from rewardspec.cli import main; main()"
    command = [sys.executable, "-c", code, "reproduce", "cheetah"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and "[mujoco]" in done.stderr and not [*tmp_path.iterdir()]
