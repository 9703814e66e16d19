"""A stored agent with one flipped bit is refused, unless the bit is of no consequence."""

import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.corridor import GOAL, Corridor, at

import rewardspec as rs

FIXTURES = Path(__file__).parent / "fixtures"


def flipped(path, count):
    """Rewrites the file in turn with each of some bits flipped."""
    whole = path.read_bytes()
    for bit in random.Random(0).sample(range(8 * len(whole)), count):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        yield bit


def content(agent):
    own, arrays = agent._stored()
    arrays = {**arrays, **vars(agent.curve), **agent.curve._asdict()}
    described = agent.method, agent.gamma, agent.never_true, agent.tasks, json.dumps(own)
    return described, {name: (a.shape, a.tobytes()) for name, a in arrays.items()}


@pytest.mark.parametrize("method", ["qrm", "rmax", "deep"])
def test_an_agent_is_refused_or_the_same(method, tmp_path):
    if method == "deep":
        agent = rs.load_agent(FIXTURES / "deep_agent_v1.safetensors")
    else:
        agent = rs.train(Corridor(), GOAL, at(2), method=method, steps=100, evaluate_every=50)
    agent.save(path := tmp_path / "agent")
    expected = content(rs.load_agent(path))
    for bit in flipped(path, 400):
        try:
            loaded = rs.load_agent(path)
        except rs.SpecError:
            continue
        assert content(loaded) == expected, bit


def test_the_header_of_a_long_array_is_covered_by_the_checksum(tmp_path):
    """NumPy parses it long before the end of the member, where the checksum is compared."""
    with zipfile.ZipFile(FIXTURES / "table_agent_v1.npz") as archive:
        arrays = {name[:-4]: np.load(archive.open(name)) for name in archive.namelist()}
    np.savez(path := tmp_path / "agent.npz", **arrays | {"curve_steps": np.arange(19_999)})
    whole = path.read_bytes()
    for damage in (b"(19998,), }", b"(19999,), |"):
        path.write_bytes(whole.replace(b"(19999,), }", damage))
        with pytest.raises(rs.SpecError, match="does not match its checksum"):
            rs.load_agent(path)
