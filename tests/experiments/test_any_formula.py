from functools import partial

import pytest

import rewardspec as rs
from rewardspec.experiments.papers import plan
from rewardspec.experiments.runner import run_experiment


def test_both_ends_of_the_conveyor_are_reached(tmp_path, monkeypatch):
    tiny = partial(rs.train, hidden=(8,), batch_size=8, updates=3)
    monkeypatch.setattr("rewardspec.experiments.papers.any_formula.train", tiny)
    results = run_experiment(plan("conveyor", runs=1, steps=5_000), tmp_path, workers=1)
    for panel in results.summary()["panels"].values():
        assert panel["methods"]["universal"] == {"final": 1, "steps": 32}


@pytest.mark.parametrize("name", ["letters", "flat"])
def test_the_published_mean_is_that_of_the_published_tasks(name):
    panels = [panel for panel in plan(name).panels if panel.published]
    *each, mean = (panel.published["DeepLTL, published"][0][1] for panel in panels)
    assert panels[-1].title == "mean of the tasks"
    assert mean == pytest.approx(sum(each) / 5, abs=5e-4)
