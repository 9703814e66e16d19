"""`rewardspec train` and `rewardspec evaluate`, as a user runs them."""

import csv
import json
import sys

import pytest

import rewardspec as rs
from rewardspec.cli import main

LABELS = """
import gymnasium as gym

labels = {"key": lambda e: e.next_obs == 2, "door": lambda e: e.next_obs == 15}
functions = {"prize": lambda e: 3}
right = lambda obs: 2

def lake(slippery):
    return gym.make("FrozenLake-v1", is_slippery=slippery)
"""
LAKE = ["--env", "FrozenLake-v1", "--env-arg", "is_slippery=False", "--steps", "2000"]


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text("\ufeff" + LABELS, encoding="utf-8", newline="\r\n")
    (tmp_path / "broken.py").write_text("x = 1\ny = z\n")
    (tmp_path / "task.toml").write_text(
        '[[reward]]\nname = "$^$"\nvalue = "prize"\npay = "once"\nltlf = "F key"\n'
    )

    def run(*arguments, command="train"):
        monkeypatch.setattr(sys, "argv", ["rewardspec", command, *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_it_saves_the_agent_and_its_curve(train, tmp_path):
    tasks = ["F(key & F door)", "F key", "--pay", "once"]
    code, out, _ = train(
        *tasks, *LAKE, "--labels", "mine.py:labels", "--set", "epsilon=0.2", "--json"
    )
    result = json.loads(out)
    assert code == 0
    assert [task["return"] for task in result["tasks"]] == pytest.approx([0.9**5, 0.9])
    assert rs.load_agent(result["files"]["agent"]).act(0, 0, task=1) == 2
    rows = list(csv.reader((tmp_path / result["files"]["curve"]).read_text().splitlines()))
    assert [row[0] for row in rows] == ["steps", *map(str, range(100, 2001, 100))]
    assert (tmp_path / result["files"]["plot"]).read_bytes().startswith(b"\x89PNG")


def test_the_environment_and_function_values_may_come_from_the_users_file(train):
    own = [
        "--labels",
        "mine.py:labels",
        "--functions",
        "mine.py:functions",
        "--env",
        "mine.py:lake",
    ]
    code, out, _ = train("task.toml", *own, "--env-arg", "slippery=false", "--steps", "1000")
    assert (code, out.splitlines()[0]) == (0, "$^$: discounted return 2.7")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--labels", "mine.py"], "such as labels.py:labels"),
        (["--labels", "mine.py:lables"], "Did you mean 'labels'?"),
        (["--labels", "missing.py:labels"], "no such file"),
        (["--labels", "broken.py:labels"], "broken.py, line 2: NameError"),
        ([], "gives no info['labels']"),
        (["--env", "FrozenLak-v1"], "Did you mean: `FrozenLake`"),
        (["--env-arg", "slippery"], "KEY=VALUE"),
        (["--set", "steps=3"], "'steps' is not one"),
        (["--out", "mine.py/results"], "Cannot write mine.py/results: mine.py is a file"),
        (["--env", "Unregistered-v0"], "name the package first"),
        (["--max-states", "1"], "max_states = 1"),
    ],
)
def test_a_mistake_gets_a_message(train, arguments, message):
    code, out, error = train("F key", "--pay", "once", *LAKE, *arguments)
    assert (code, out) == (2, "")
    assert message in error
    assert "━" not in error


def test_continuous_actions_are_sent_to_the_deep_learners(train):
    _, _, error = train("F key", "--pay", "once", "--env", "Pendulum-v1")
    assert "--method deep-qrm" in error


def test_a_function_value_that_was_not_supplied_is_refused(train):
    code, _, error = train("task.toml", *LAKE, "--labels", "mine.py:labels")
    assert code == 2
    assert "--functions" in error


def test_gymnasiums_warnings_lose_their_colours(train):
    _, _, error = train("F key", "--env", "FrozenLake-v0")
    assert error.startswith("warning: The environment")
    assert "[0m" not in error


def test_a_machine_in_letters_is_shown_the_worlds_names(train, tmp_path):
    (tmp_path / "t1.txt").write_text("0\n[1]\n(0,0,'!f',0)\n(0,1,'f',1)\n")
    code, out, error = train("t1.txt", "--env", "rewardspec/Office-v0", "--steps", "2000")
    assert (code, out.split(":")[0]) == (0, "t1.txt")
    assert "'coffee'" in error


ERRAND = ["F(key & F door)", "--pay", "once", *LAKE, "--labels", "mine.py:labels"]


def test_it_reports_success_and_the_optimum(train, tmp_path):
    (task,) = json.loads(train(*ERRAND, "--json")[1])["tasks"]
    assert (task["success"], task["optimum"]) == (1, pytest.approx(0.9**5))
    header, *_, last = csv.reader((tmp_path / "trained/curve.csv").read_text().splitlines())
    assert (header, last[-1]) == (["steps", "return_0", "success_0"], "1.0")


def test_a_used_folder_keeps_nothing_of_the_earlier_agent(train, tmp_path):
    train(*ERRAND)
    for name in ("agent.safetensors", "notes.txt"):
        (tmp_path / "trained" / name).touch()
    train(*ERRAND, "--evaluate-every", "0")
    assert {path.name for path in (tmp_path / "trained").iterdir()} == {"agent.npz", "notes.txt"}


def test_evaluate_takes_the_folder_or_a_function(train, tmp_path):
    train(*ERRAND, "--evaluate-every", "0")
    world = [*LAKE[:-2], "--labels", "mine.py:labels", "--episodes", "3"]
    code, out, _ = train("trained", *world, "--json", command="evaluate")
    assert (code, json.loads(out)["success"], json.loads(out)["steps"]) == (0, 1, 6)

    code, out, _ = train("mine.py:right", *world, "--spec", *ERRAND[:3], command="evaluate")
    assert code == 0
    assert out.split("out of time at step 100")[1].split()[0] == "door"
    assert "--spec" in train("mine.py:right", *world, command="evaluate")[2]
