import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import rewardspec as rs

SAMPLE = Path(__file__).parents[1] / "fixtures" / "deep_agent_v1.safetensors"


def edited(path, arrays=None, **changes):
    with safe_open(SAMPLE, "numpy") as file:
        header = json.loads(file.metadata()["rewardspec"]) | changes
    save_file(load_file(SAMPLE) | (arrays or {}), path, {"rewardspec": json.dumps(header)})
    return path


def test_the_first_stored_version_still_opens_and_tours_the_corridor():
    agent = rs.load_agent(SAMPLE)
    assert (agent.method, agent.gamma) == ("deep-qrm", 0.9)
    assert [agent.act(cell, 0) for cell in (1, 2, 3)] == [1, 1, 1]
    assert [agent.act(cell, 1) for cell in (0, 1, 2, 3)] == [2, 2, 2, 2]
    assert agent.value(2, 0) == pytest.approx(0.9**5, abs=0.02)
    assert agent.value(2, agent.tasks[0].terminal) == 0


def test_saving_and_loading_changes_nothing(tmp_path):
    agent = rs.load_agent(SAMPLE)
    agent.save(tmp_path / "any name")
    again = rs.load_agent(tmp_path / "any name")
    assert again.tasks == agent.tasks and again.value(3, 1) == agent.value(3, 1)
    assert again.curve.returns.tolist() == agent.curve.returns.tolist() != []


def test_a_newer_version_is_refused(tmp_path):
    with pytest.raises(rs.SpecError, match="Upgrade rewardspec"):
        rs.load_agent(edited(tmp_path / "new", version=5))


def test_a_damaged_file_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:-20])
    save_file({"weights": np.zeros(3)}, tmp_path / "foreign")
    weights = load_file(SAMPLE)["weights_0"]
    edited(tmp_path / "shape", {"weights_0": weights[:, 1:].copy()})
    edited(tmp_path / "nan", {"weights_0": weights * np.nan})
    for path in tmp_path.iterdir():
        with pytest.raises(rs.SpecError, match="is damaged"):
            rs.load_agent(path)


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o077, 0o600)])
def test_a_file_has_the_mode_that_the_umask_gives(umask, mode, tmp_path):
    before = os.umask(umask)
    try:
        rs.load_agent(SAMPLE).save(tmp_path / "agent")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "agent").stat().st_mode) == mode
