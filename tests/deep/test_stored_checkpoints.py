"""Checkpoints of earlier releases resume, and come to the agent that their release came to."""

import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from support import stored_runs

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

FOLDER = Path(__file__).parents[1] / "fixtures" / "checkpoints-v1"


def beliefs(agent, name):
    cells = [gym.make("rewardspec/Water-v0", map=n).reset()[0] for n in range(3)]
    return [
        agent.value(obs, q, number)
        for obs in (cells if name == "water" else range(5))
        for number, task in enumerate(agent.tasks)
        for q in range(task.num_states)
    ]


@pytest.mark.parametrize("stage", ["unfinished", "finished"])
@pytest.mark.parametrize("name", ["corridor", "per_task", "water"])
def test_version_1_resumes(name, stage, tmp_path):
    checkpoint = shutil.copy(FOLDER / f"{name}_{stage}.safetensors", tmp_path)
    agent = getattr(stored_runs, name)(checkpoint=checkpoint)
    functions = {"toll": stored_runs.toll}
    released = rs.load_agent(FOLDER / f"{name}_agent.safetensors", functions=functions)
    assert beliefs(agent, name) == pytest.approx(beliefs(released, name), abs=1e-4)
    assert agent.curve.steps.tolist() == [100, 200, 300, 400]
    assert agent.curve.returns == pytest.approx(released.curve.returns, abs=1e-5)
    assert agent.never_true == released.never_true
