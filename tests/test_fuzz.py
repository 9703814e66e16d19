"""Damaged traces, maps, agents and runs raise only `rs.Error`, when read and when first used.

Set REWARDSPEC_FUZZ to a count for a longer run.
"""

import json
import os
import random
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support.fuzzing import json_mutants, mutants

import rewardspec as rs
from rewardspec.analysis.traces import read_trace, spell_trace

FIXTURES = Path(__file__).with_name("fixtures")
COUNT = int(os.environ.get("REWARDSPEC_FUZZ", 150))
AGENTS = ["agent_v1.npz", "table_agent_v1.npz"]

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def rng():
    return random.Random(0)


def test_traces(rng):
    task = rs.compile("F(key & F(x > 1 & room = hall))")
    steps = [{"key": True, "x": 0.5, "room": "yard"}, {"x": 2, "room": "hall"}]
    samples = [spell_trace(steps), json.dumps({"trace": steps}), '{at(hall), !"a b"} # c\n{}']
    texts = [*mutants(rng, samples, COUNT), *map(json.dumps, json_mutants(rng, steps, COUNT))]
    for text in texts:
        with suppress(rs.Error):
            str(rs.explain(task, read_trace(text), rs.Shaping(0.9)))


def test_craft_maps(rng):
    samples = ["XXXXXX\nXA.eXX\nXa  fX\nXXXXXX\n", "X X\n", "XXX\nXAX\nXXX\n"]
    for text in mutants(rng, samples, COUNT):
        with suppress(rs.Error):
            env = gym.make("rewardspec/Craft-v0", map=text, render_mode="ansi")
            env.reset()
            env.step(1)
            env.render()


def use_agent(path):
    with suppress(rs.Error):
        agent = rs.load_agent(path)
        for obs in range(4):
            agent.act(obs, 0), agent.value(obs, 0)
        agent.act(99, 0)


@pytest.mark.parametrize("name", AGENTS)
def test_an_agents_bytes(rng, tmp_path, name):
    whole = (FIXTURES / name).read_bytes()
    directory = whole.index(b"PK\1\2")
    for _ in range(COUNT):
        damaged = bytearray(whole)
        # The archive's directory has no checksum, so it gets half the blows.
        damaged[rng.randrange(rng.choice([0, directory]), len(whole))] = rng.randrange(256)
        (tmp_path / name).write_bytes(damaged)
        use_agent(tmp_path / name)


@pytest.mark.parametrize("name", AGENTS)
def test_an_agents_content(rng, tmp_path, name):
    with np.load(FIXTURES / name) as stored:
        arrays = dict(stored)
    changes = [
        {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        for header in json_mutants(rng, json.loads(arrays["header"].tobytes()), COUNT)
    ]
    for key, array in arrays.items():
        kinds = [np.ones(array.shape, kind) for kind in (float, complex, bool, "U1", "i1")]
        changes += [{key: odd} for odd in [array[:0], array[1:], array[None], np.array(1), *kinds]]
    for change in changes:
        np.savez(tmp_path / name, **arrays | change)
        use_agent(tmp_path / name)


def test_an_agent_that_claims_a_huge_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as file:
        claim = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
        np.lib.format.write_array_header_1_0(file, claim)
    with pytest.raises(rs.SpecError, match="damaged"):
        rs.load_agent(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["experiment.json", "runs/panel1-qrm-rs-seed0.json"])
def test_stored_runs(rng, tmp_path, name):
    shutil.copytree(FIXTURES / "run-v1", tmp_path, dirs_exist_ok=True)
    whole = (tmp_path / name).read_text()
    changed = map(json.dumps, json_mutants(rng, json.loads(whole), COUNT))
    for text in [*changed, *mutants(rng, [whole], COUNT // 3)]:
        (tmp_path / name).write_text(text, encoding="utf-8", errors="surrogatepass")
        with suppress(rs.Error):
            results = rs.load_results(tmp_path)
            repr(results), results.summary()


def test_runs_that_do_not_fit_each_other(tmp_path):
    shutil.copytree(FIXTURES / "run-v1", tmp_path, dirs_exist_ok=True)
    plan = json.loads((tmp_path / "experiment.json").read_text())
    plan["runs"].append(["Office", "qrm-rs", 1])
    (tmp_path / "experiment.json").write_text(json.dumps(plan))
    run = json.loads((tmp_path / "runs/panel1-qrm-rs-seed0.json").read_text())
    short = run | {"seed": 1, "x": [1], "y": [0]}
    (tmp_path / "runs/panel1-qrm-rs-seed1.json").write_text(json.dumps(short))
    with pytest.raises(rs.SpecError, match=r"seed1\.json hold different"):
        rs.load_results(tmp_path)
