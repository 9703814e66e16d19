import csv
import io
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

from rewardspec.experiments import Results, load_results
from rewardspec.experiments.runner.jobs import Curve, Panel, Run
from rewardspec.experiments.runner.plot import save_plot
from rewardspec.experiments.runner.results import as_csv

SCORES = {
    "quick": [[0.5, 1.0, 1.0], [0.99, 0.9, 1.0], [0.0, 0.0, 0.4]],
    "slow": [[0.0, 0.1, 0.2], [0.0, 0.2, 0.98], [0.0, 0.3, 1.0]],
}


def results(*panels):
    curves = {
        Run(panel.title, method, seed): Curve(np.array([10, 20, 30]), np.array(y), {"n": seed**2})
        for panel in panels
        for method, ys in SCORES.items()
        for seed, y in enumerate(ys)
    }
    return Results(Path(), {}, panels, curves)


def test_the_summary_takes_medians_over_runs():
    assert results(Panel("one")).summary() == {
        "methods": {
            "quick": {"final": 1.0, "steps_to_optimal": 20, "n": 1},
            "slow": {"final": 0.98, "steps_to_optimal": None, "n": 1},
        }
    }


def test_several_panels_are_summarised_apart():
    summary = results(Panel("one"), Panel("two", normalised=False, average="mean")).summary()
    assert summary["panels"]["one"] == results(Panel("one")).summary()
    assert summary["panels"]["two"]["methods"]["quick"] == {"final": 0.8, "n": 1}


def test_the_csv_has_the_quartiles_of_each_test():
    rows = list(csv.DictReader(io.StringIO(as_csv(results(Panel('a, "b"'))))))
    assert len(rows) == 6
    assert rows[4] == {
        **{"panel": 'a, "b"', "method": "slow", "steps": "20"},
        **{"mean": "0.2", "p25": "0.15", "median": "0.2", "p75": "0.25"},
    }


def test_the_table_has_a_row_for_each_method():
    quick, slow = str(results(Panel("one"))).splitlines()[2:]
    assert quick.split()[:3] == ["quick", "1.000", "20"]
    assert slow.split()[:4] == ["slow", "0.980", "not", "reached"]
    assert (slow.split()[-1][0], slow.split()[-1][-1]) == ("▁", "█")


@pytest.mark.filterwarnings("error")
def test_a_title_is_never_read_as_mathematics(tmp_path):
    save_plot(results(Panel("$\\oops{$\x1b"), Panel("two", log_x=True)), tmp_path / "figure.png")
    height, width, _ = matplotlib.image.imread(tmp_path / "figure.png").shape
    assert width > 2 * height


def test_a_folder_from_format_version_1_still_opens():
    stored = load_results(Path(__file__).parents[1] / "fixtures" / "run-v1")
    curve = stored.curves["Office", "qrm-rs", 0]
    assert stored.settings["experiment"] == "office"
    assert (curve.x[-1], curve.y[0], curve.y[-1]) == (12_000, 0, pytest.approx(1))
    assert stored.summary()["methods"]["qrm-rs"]["final"] == 1


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("=1+1", "'=1+1"),
        *((f"{mark}a", f"'{mark}a") for mark in ("+", "-", "@", " =")),
        ("a;=1+1", "a;'=1+1"),
        ("\t=1\x1b[2J\r\nb\u202e\ud800", "\\t=1\\x1b[2J\\r\\nb\\u202e\\ud800"),
        *((plain, plain) for plain in ("Lake-v1: F x = -1", "a; b", "Büro: ◇ café")),
    ],
)
def test_a_name_is_text_in_the_csv_and_the_table(title, cell):
    named = results(Panel(title))
    assert [row[0] for row in csv.reader(as_csv(named).splitlines()[1:])] == [cell] * 6
    lines = str(named).split("\n")
    assert len(lines) == 4 and all(map(str.isprintable, lines))
