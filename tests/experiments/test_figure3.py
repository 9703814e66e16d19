"""`rewardspec reproduce office` and `craft`, at small sizes and against an independent replica."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support.toy_experiment import contents

import rewardspec as rs
from rewardspec.experiments.papers import plan
from rewardspec.experiments.runner import run_experiment
from rewardspec.experiments.runner.results import bands
from rewardspec.worlds import craft_map

WITHOUT_EXTRAS = (
    "import sys; sys.modules.update(dict.fromkeys(['pygraphviz', 'distributed', 'jax', 'torch']));"
    "from rewardspec.cli import main; main()"
)


def reproduce(folder, *arguments):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "reproduce", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return run_experiment(plan("office"), tmp_path_factory.mktemp("office"), workers=1)


def test_office_shows_the_papers_order(office):
    ql, qrm, shaped = office.summary()["methods"].values()
    assert ql["steps_to_optimal"] is None
    assert qrm == {"final": 1, "steps_to_optimal": pytest.approx(15_500, rel=0.15)}
    assert shaped == {"final": 1, "steps_to_optimal": pytest.approx(8_500, rel=0.15)}
    assert len(office.curves) == 90
    assert len(list(office.folder.glob("machines/*.png"))) == 4


def test_office_lies_near_the_replica(office, reference_data):
    for method, band in bands(office, office.panels[0]).items():
        replica = np.loadtxt(reference_data / f"replica_curves/office-{method}.tsv")
        assert np.array_equal(band.x, replica[:, 0])
        assert np.abs(band.median - replica[:, 2]).mean() < 0.03


def test_the_command_needs_no_extra_and_any_number_of_workers_agrees(tmp_path):
    done = reproduce(tmp_path, "office", "--runs=2", "--steps=9000", "--workers=2", "--json")
    (folder,) = (tmp_path / "results").iterdir()
    alone = run_experiment(plan("office", runs=2, steps=9000), tmp_path / "alone", workers=1)
    assert json.loads(done.stdout) == alone.summary()
    assert contents(folder) == contents(alone.folder)
    assert (folder / "machines/coffee.dot").read_text().startswith("digraph")
    assert 'pip install ".[draw]"' in done.stderr


def test_a_mistake_is_a_message_and_no_folder(tmp_path):
    done = reproduce(tmp_path, "office", "--methods", "ql,qmr")
    assert done.returncode == 2
    assert done.stderr.startswith("error: There is no method 'qmr'.")
    assert not list(tmp_path.iterdir())


def test_every_tabular_method_runs_and_rmax_is_tested_finely(tmp_path):
    methods = ["lpopl,crm", "hrm", "crm-rs", "rmax"]
    results = run_experiment(plan("office", methods=methods, runs=1), tmp_path, workers=1)
    figures = results.summary()["methods"]
    assert list(figures) == ["lpopl", "crm", "hrm", "crm-rs", "rmax"]
    assert all(own["final"] > 0.5 for own in figures.values())
    assert figures["rmax"]["steps_to_optimal"] < 2_000
    assert results.curves["Office", "rmax", 0].x[0] == 25


def test_craft_takes_a_folders_maps_in_turn_and_notices_an_edit(tmp_path):
    (tmp_path / "map_0.txt").write_text("for tuning, and never read")
    for number, size in ((1, 6), (2, 12)):
        (tmp_path / f"map_{number}.txt").write_text(craft_map(number, size))
    options = {"methods": ["qrm"], "runs": 4, "steps": 100_000, "maps": tmp_path}
    curves = run_experiment(plan("craft", **options), tmp_path / "out", workers=1).curves
    assert [curve.y[-1] for curve in curves.values()] == pytest.approx([1] * 4)
    area = {run.seed: curve.y.mean() for run, curve in curves.items()}
    assert min(area[0], area[2]) > max(area[1], area[3])

    (tmp_path / "map_2.txt").write_text(craft_map(3, 12))
    with pytest.raises(rs.SpecError, match="maps: "):
        run_experiment(plan("craft", **options), tmp_path / "out", workers=1)


def test_a_map_on_which_a_task_cannot_be_done_is_refused(tmp_path):
    (tmp_path / "map_1.txt").write_text(craft_map(1).replace("h", " "))
    with pytest.raises(rs.SpecError, match=r"map_1\.txt has no gem"):
        plan("craft", maps=tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ofice", {}, "Did you mean 'office'"),
        ("office", {"maps": "."}, "--maps does not apply to office"),
        ("office", {"runs": 0}, "--runs must be"),
        ("craft", {"seed": -1}, "--seed must be"),
        ("craft", {"methods": [","]}, "No method"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(rs.SpecError, match=message):
        plan(name, **options)
