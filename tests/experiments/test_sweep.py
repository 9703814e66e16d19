import json
import runpy
import subprocess
import sys
import threading
import uuid
from functools import partial

import gymnasium as gym
import pytest
from support.toy_experiment import contents

import rewardspec as rs

pytestmark = pytest.mark.usefixtures("scratch_folder_without_plots")
LABELS = {"corner": lambda e: e.next_obs == 3, "goal": lambda e: e.next_obs == 15}
CORNER = rs.compile("F corner", pay="once")
TOUR = rs.compile("F(corner & F goal)", pay="once", name="tour", exclusive=True)
sweep = partial(rs.sweep, methods="qrm", runs=1, steps=500, evaluate_every=250, workers=1)
lake = partial(gym.make, "FrozenLake-v1", is_slippery=False)


def test_a_run_is_rs_train_divided_by_the_optimum():
    settings = {"steps": 3_000, "evaluate_every": 100, "gamma": 0.8, "epsilon": 0.3}
    results = sweep(lake(), [CORNER, TOUR], LABELS, methods="qrm-rs", seed=7, **settings)
    agent = rs.train(lake(), [CORNER, TOUR], LABELS, shaping=rs.Shaping(0.8), seed=7, **settings)
    # The corner is 3 steps away, and the goal 5 more.
    expected = (agent.curve.returns / [0.8**2, 0.8**7]).mean(axis=1)
    assert results.curves["FrozenLake-v1: 2 tasks", "qrm-rs", 7].y == pytest.approx(expected)
    assert expected[-1] == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:These propositions never")
def test_every_combination_runs_and_workers_change_nothing():
    envs, tasks = {"dry": lake(), "icy": lambda: lake(is_slippery=True)}, {"a": CORNER, "b": TOUR}
    one, two = (
        sweep(envs, tasks, LABELS, methods=["ql", "qrm"], runs=2, out=str(count), workers=count)
        for count in (1, 2)
    )
    assert len(one.curves) == 16
    assert contents(one.folder) == contents(two.folder)
    panels = one.summary()["panels"]
    assert list(panels) == ["dry: a", "dry: b", "icy: a", "icy: b"]
    assert "steps_to_optimal" in panels["dry: a"]["methods"]["qrm"]
    assert "steps_to_optimal" not in panels["icy: a"]["methods"]["qrm"]


def test_without_a_positive_optimum_the_plain_return_is_shown():
    cost = rs.compile("H !corner", "pltl", value=-1)
    results = sweep(gym.make("CliffWalking-v1"), cost, LABELS, steps=4_000, evaluate_every=4_000)
    # The cell numbered 3 is six steps from the start, and the sixth costs nothing.
    assert results.panels[0].y_label == "discounted return"
    assert results.summary()["methods"]["qrm"] == {"final": pytest.approx(-(1 - 0.9**5) / 0.1)}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"env": lake(map_name="8x8")}, "envs"),
        ({"tasks": rs.compile("F corner", pay="once", value=2)}, "tasks"),
        ({"labels": {"corner": lambda e: e.next_obs == 2}}, "labels"),
        ({"gamma": 0.8}, "gamma"),
        ({"epsilon": 0.5}, "epsilon"),
    ],
)
def test_any_changed_setting_is_refused(change, named):
    settings = {"env": lake(), "tasks": CORNER, "labels": LABELS, "out": "out"}
    sweep(**settings)
    with pytest.raises(rs.SpecError, match=f"other settings:\n  {named}"):
        sweep(**settings | change)


def test_an_environment_that_is_never_the_same_twice_still_resumes():
    def unique():
        env = lake()
        env.unwrapped.name = uuid.uuid4().hex
        return env

    assert sweep(unique, CORNER, LABELS).folder == sweep(unique, CORNER, LABELS).folder


def locked():
    env = lake()
    env.unwrapped.lock = threading.Lock()
    return env


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"env": "FrozenLake-v1"}, "lambda: gym.make"),
        ({"env": locked()}, "one that can be copied"),
        ({"env": {}}, "one or more"),
        ({"env": gym.make("CartPole-v1"), "labels": lambda e: ()}, "deep"),
        ({"tasks": "F corner"}, "rs.compile"),
        ({"labels": {"conrer": LABELS["corner"]}}, "'corner'"),
        ({"labels": {"corner": lambda e: 1 / 0}, "workers": 2, "runs": 2}, "test_sweep.py"),
        ({"method": "ql"}, "as in methods="),
        ({"epsilom": 0.1}, "Did you mean 'epsilon'"),
        ({"workers": 0}, "workers must be"),
        ({"cluster": "tcp://127.0.0.1:0"}, "Leave it out"),
    ],
)
def test_mistakes_are_explained(change, message):
    with pytest.raises(rs.SpecError, match=message):
        sweep(**{"env": lake(), "tasks": CORNER, "labels": LABELS} | change)


def test_the_command_sends_a_labels_file_to_its_workers(tmp_path, monkeypatch):
    (tmp_path / "lake.py").write_text(
        "import functools\n\n@functools.cache\n"
        "def at(cell):\n    return lambda e: e.next_obs == cell\n\n"
        "def labels(e):\n    return {'corner'} if at(3)(e) else set()\n"
    )
    arguments = [
        *("sweep", "F corner", "--pay=once", "--env=FrozenLake-v1", "--labels=lake.py:labels"),
        *("--env-arg=is_slippery=false", "--runs=1", "--steps=2000", "--workers=2", "--json"),
    ]
    printed = subprocess.check_output([sys.executable, "-m", "rewardspec", *arguments])
    methods = json.loads(printed)["methods"]
    assert (methods["ql"]["final"], methods["qrm"]["final"]) == (1, 1)

    # This process has another hash seed, and finds the runs from another directory.
    (folder,) = tmp_path.glob("results/*")
    monkeypatch.chdir(folder)
    labels, counts = runpy.run_path(str(tmp_path / "lake.py"))["labels"], []
    settings = {"runs": 1, "steps": 2000, "out": ".", "progress": lambda *n: counts.append(n)}
    rs.sweep(lake(), {"F corner": CORNER}, labels, **settings)
    assert counts == [(2, 2)]


def test_odd_names_are_kept_as_keys_and_written_as_text():
    results = sweep({"=1\x1b[2J": lake()}, {"../a\nb": CORNER}, LABELS, out="out")
    assert list(rs.load_results("out").curves) == [("=1\x1b[2J: ../a\nb", "qrm", 0)]
    assert [path.name for path in results.folder.glob("runs/*")] == ["panel1-qrm-seed0.json"]
    for path in results.folder.rglob("*.*"):
        assert path.read_text().replace("\n", "").isprintable()


def test_two_panels_with_one_title_are_refused():
    with pytest.raises(rs.SpecError, match="one title"):
        sweep({"a": lake(), "a: b": lake()}, {"b: c": CORNER, "c": CORNER}, LABELS)


def test_checkpoints_alone_give_way_to_other_settings_and_are_not_resumed_under_them():
    folder = sweep(lake(), CORNER, LABELS, out="out").folder
    (run,) = folder.glob("runs/*")
    run.unlink()
    (other := folder / "runs/panel1-qrm-seed1.checkpoints").mkdir()
    with pytest.warns(rs.RewardWarning, match="Starting afresh"):
        assert sweep(lake(), CORNER, LABELS, out="out", gamma=0.8).settings["gamma"] == 0.8
    assert not other.exists()
