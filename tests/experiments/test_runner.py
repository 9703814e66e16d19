"""Storing, resuming and refusing, on an experiment that costs nothing."""

import errno
import json
import os
import signal
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.toy_experiment import contents, toy, wait_until

import rewardspec as rs
from rewardspec.experiments import load_results
from rewardspec.experiments.runner import plot, run_experiment
from rewardspec.experiments.runner.jobs import Curve, Job

TESTS = Path(__file__).parents[1]
run = partial(run_experiment, workers=1)


@pytest.fixture(autouse=True)
def no_plot(monkeypatch):
    monkeypatch.setattr(plot, "save_plot", lambda results, path: None)


@pytest.fixture
def expected(tmp_path):
    return contents(run(toy(), tmp_path / "expected").folder)


@pytest.fixture
def importable_in_workers(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)


def test_a_run_is_stored_with_its_settings_and_versions(tmp_path):
    run(toy(colour="red"), tmp_path)
    stored = json.loads((tmp_path / "runs/panel1-walk-seed2.json").read_text())
    assert stored["version"] == 1
    assert stored["settings"] == {"experiment": "toy", "seeds": 6, "colour": "red"}
    assert stored["packages"]["numpy"] == np.__version__
    assert stored["y"] == np.random.default_rng(2).random(5).tolist()


def test_progress_counts_stored_runs_and_only_missing_ones_are_done_again(tmp_path, expected):
    folder, done, shown = tmp_path / "expected", [], []
    for seed in (1, 4):
        (folder / f"runs/panel1-walk-seed{seed}.json").unlink()
    assert len(load_results(folder).curves) == 4
    watched = toy(before=lambda seed, _: done.append(seed))
    run(watched, folder, progress=lambda *counts: shown.append(counts))
    assert (done, shown) == ([1, 4], [(4, 6), (5, 6), (6, 6)])
    assert contents(folder) == expected


@pytest.mark.usefixtures("importable_in_workers")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_folder_is_held_until_its_experiment_stops_and_then_resumes(tmp_path, expected, stop):
    script = (
        "import functools, pathlib, signal\n"
        "from support.toy_experiment import stall_once, toy\n"
        "from rewardspec.experiments.runner import run_experiment\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "stall = functools.partial(stall_once, pathlib.Path.cwd(), 3)\n"
        "run_experiment(toy(before=stall), 'out', workers=2)"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        try:
            wait_until(lambda: len(list(tmp_path.glob("out/runs/panel*.json"))) == 5)
            wait_until((tmp_path / "stalled").exists)
            worker = psutil.Process(int((tmp_path / "stalled").read_text()))
            plan = (tmp_path / "out/experiment.json").read_bytes()
            for second in (toy(), toy(colour="blue")):
                with pytest.raises(rs.SpecError, match="out is in use"):
                    run(second, tmp_path / "out")
            with pytest.raises(rs.SpecError, match="out is in use"):
                rs.sweep(pytest.fail, [], steps=1, out=tmp_path / "out")
            assert (tmp_path / "out/experiment.json").read_bytes() == plan
            assert len(load_results(tmp_path / "out").curves) == 5
        finally:
            process.send_signal(stop)
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)
    assert contents(run(toy(), tmp_path / "out").folder) == expected


def test_a_folder_is_held_before_its_first_run_has_finished(tmp_path):
    def intrude(*_):
        with pytest.raises(rs.SpecError, match="is in use"):
            run(toy(1, colour="blue"), tmp_path)

    assert run(toy(1, intrude, colour="red"), tmp_path).settings["colour"] == "red"


def test_a_dead_worker_is_an_error_that_says_how_to_go_on(tmp_path):
    with pytest.raises(rs.Error, match=r"worker process died.*resumes"):
        run(toy(before=lambda *_: os._exit(1)), tmp_path, workers=2)


def test_a_full_disk_leaves_whole_runs_and_resumes(tmp_path, expected, monkeypatch):
    write_text, written = Path.write_text, []

    def fill_up(path, text, **options):
        written.append(path)
        if len(written) <= 3:
            return write_text(path, text, **options)
        write_text(path, text[:50], **options)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", fill_up)
        with pytest.raises(rs.Error, match="No space left"):
            run(toy(), tmp_path / "out")
    assert len(list((tmp_path / "out/runs").iterdir())) == 2
    assert contents(run(toy(), tmp_path / "out").folder) == expected


def test_a_checkpoint_outlives_an_interruption_but_not_its_job(tmp_path):
    def interrupt_the_first_try(seed, checkpoints):
        if not (checkpoints / "half").exists():
            (checkpoints / "half").mkdir(parents=True)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(toy(1, interrupt_the_first_try), tmp_path)
    assert len(run(toy(1, interrupt_the_first_try), tmp_path).curves) == 1
    assert [path.suffix for path in (tmp_path / "runs").iterdir()] == [".json"]


def test_a_job_of_several_runs_stores_each(tmp_path):
    plain = toy(3)
    batch = Job(plain.runs, lambda _: [Curve(np.array([1]), np.array([y])) for y in (5, 6, 7)])
    curves = run(replace(plain, jobs=[batch]), tmp_path).curves
    assert {each.seed: curve.y[0] for each, curve in curves.items()} == {0: 5, 1: 6, 2: 7}


def test_other_settings_are_refused_and_change_nothing(tmp_path, expected):
    with pytest.raises(rs.SpecError, match="seeds: 6 there, 7 now"):
        run(toy(7), tmp_path / "expected")
    assert contents(tmp_path / "expected") == expected


def test_a_setting_that_failed_at_once_can_be_mended_in_the_same_folder(tmp_path):
    with pytest.raises(rs.SpecError):
        run(toy(before=lambda *_: rs.compile("F"), colour="wrong"), tmp_path)
    run(toy(colour="right"), tmp_path)
    assert load_results(tmp_path).settings["colour"] == "right"


def test_a_run_copied_in_from_other_settings_is_refused(tmp_path):
    name = "runs/panel1-walk-seed0.json"
    run(toy(colour="red"), tmp_path / "red")
    run(toy(colour="blue"), tmp_path / "blue")
    (tmp_path / "red" / name).replace(tmp_path / "blue" / name)
    with pytest.raises(rs.SpecError, match=r"seed0\.json holds results of other settings"):
        run(toy(colour="blue"), tmp_path / "blue")


def test_each_setting_has_its_own_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [run(toy(seeds)).folder for seeds in (1, 2, 1)]
    assert folders[0] == folders[2] != folders[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade rewardspec"),
        ("\n}", "", "not a whole rewardspec run file"),
        ('"y"', '"z"', "'y' is missing"),
        ('"y": [', '"y": [1, ', "as many numbers"),
        ('"seed": 0,', '"seed": 1,', "another run"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(tmp_path, old, new, message):
    path = run(toy(1), tmp_path).folder / "runs/panel1-walk-seed0.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(rs.SpecError, match=message):
        load_results(tmp_path)


def test_a_folder_that_cannot_be_written_is_refused_before_any_run(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(rs.Error, match="Cannot write"):
        run(toy(before=pytest.fail), tmp_path / "file")


def test_a_warning_in_every_run_is_shown_once(tmp_path):
    noisy = toy(before=lambda *_: warnings.warn("odd reward", rs.RewardWarning, stacklevel=1))
    with pytest.warns(rs.RewardWarning, match="odd reward") as caught:
        run(noisy, tmp_path)
    assert len(caught) == 1
