"""Checkpoints of earlier releases resume, and come to the agent that their release came to."""

import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from support import stored_runs

import rewardspec as rs
from rewardspec.agents.deep import settings

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"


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
@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run_resumes(version, name, stage, tmp_path):
    folder, train = FIXTURES / f"checkpoints-v{version}", getattr(stored_runs, name)
    checkpoint = shutil.copy(folder / f"{name}_{stage}.safetensors", tmp_path)
    agent, functions = train(checkpoint=checkpoint), {"toll": stored_runs.toll}
    released = rs.load_agent(folder / f"{name}_agent.safetensors", functions=functions)
    # Prioritised sampling amplifies the rounding, which differs between processors.
    tolerance = 5e-3 if (name, stage) == ("per_task", "unfinished") else 1e-4
    assert beliefs(agent, name) == pytest.approx(beliefs(released, name), abs=tolerance)
    assert agent.curve.steps.tolist() == [100, 200, 300, 400]
    assert agent.curve.returns == pytest.approx(released.curve.returns, abs=1e-5)
    assert agent.never_true == released.never_true
    assert beliefs(train(checkpoint=checkpoint), name) == beliefs(agent, name)


def test_version_1_resumes_although_a_default_has_changed(tmp_path, monkeypatch):
    checkpoint = shutil.copy(FIXTURES / "checkpoints-v1" / "water_finished.safetensors", tmp_path)
    given, changed = settings.settings_of, {"learning_rate": 0.5, "bounded": False}
    monkeypatch.setattr(settings, "settings_of", lambda *a: given(*a[:2], changed | a[2]))
    released = rs.load_agent(FIXTURES / "checkpoints-v1" / "water_agent.safetensors")
    agent = stored_runs.water(checkpoint=checkpoint)
    assert beliefs(agent, "water") == pytest.approx(beliefs(released, "water"), abs=1e-5)


def test_an_old_checkpoint_has_no_checksum_but_its_evaluations_must_fit(tmp_path):
    whole = (FIXTURES / "checkpoints-v2" / "corridor_finished.safetensors").read_bytes()
    point = whole.index(b".", whole.index(b'returns\\":'))
    (tmp_path / "run").write_bytes(whole[:point] + b",1" + whole[point + 2 :])
    with pytest.raises(rs.SpecError, match="do not fit the tasks"):
        stored_runs.corridor(checkpoint=tmp_path / "run")
