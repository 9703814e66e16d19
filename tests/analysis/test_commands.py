import json
import sys

import pytest

import rewardspec as rs
from rewardspec.cli import main

SPEC = """
[[reward]]
name = "door"
pay = "once"
ltlf = "F(key & F door)"
"""


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.toml").write_text(SPEC)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rewardspec", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_check_exits_1_on_findings(run):
    assert run("check", "task.toml")[:2] == (0, "No findings.\n")
    code, out, _ = run("check", "task.toml", "--shaping")
    assert (code, out.split(":")[0]) == (1, "flat-potentials")
    assert run("check", "task.toml", "--gamma", "1")[0] == 0


def test_check_hears_of_env_reward(run, tmp_path):
    (tmp_path / "ends.toml").write_text(SPEC.replace("F door)", "F door) & G !bad") + "ends = true")
    assert run("check", "ends.toml")[0] == 0
    assert run("check", "ends.toml", "--env-reward", "1")[1].startswith("failure-goes-on")


def test_diff_names_the_step_before_the_end(run, tmp_path):
    (tmp_path / "end.toml").write_text(SPEC.replace("once", "end"))
    out = run("diff", "end.toml", "F(key & F door)")[1]
    assert out.startswith("They differ on step 1 of {door, key}{door, key}")
    assert "the first pays:  nothing" in out


def test_check_prints_examples_that_run(run):
    code, out, _ = run("check", "F(x > 1 & X a)", "--json")
    (finding,) = json.loads(out)["findings"]
    assert (code, finding["code"]) == (1, "paid-forever")
    assert rs.compile("F(x > 1 & X a)").run(finding["trace"]) == [0, 1, 1]


def test_explain_reads_text_and_files(run, tmp_path):
    code, out, err = run("explain", "task.toml", "{kye}{key}{door}")
    assert code == 0
    assert "door +1" in out
    assert "Did you mean 'key'" in err
    (tmp_path / "trace.json").write_text('[["key"], ["door"]]')
    steps = json.loads(run("explain", "task.toml", "trace.json", "--json")[1])["steps"]
    assert [(step["reward"], step["progress"]) for step in steps] == [(0, [["door"]]), (1, [])]


def test_diff_exits_1_on_a_difference(run):
    assert run("diff", "task.toml", "O(door & O key)", "-l", "pltl", "--pay", "once")[0] == 0
    assert run("diff", "F a", "O a", "--second-language", "pltl")[0] == 0
    other = ("diff", "task.toml", "F(key & X F door)", "--pay", "once")
    code, out, _ = run(*other)
    assert code == 1
    assert "{door, key}" in out
    assert run(*other, "--exclusive")[0] == 0


def test_explain_takes_the_output_of_diff(run, tmp_path):
    (tmp_path / "diff.json").write_text(run("diff", "F(x > 1)", "F(x > 2)", "--json")[1])
    assert "reward +1" in run("explain", "F(x > 1)", "diff.json")[1]
    assert "reward +1" not in run("explain", "F(x > 2)", "diff.json")[1]


def test_function_values_need_not_be_bound(run, tmp_path):
    (tmp_path / "speed.toml").write_text(SPEC + 'value = "speed"')
    assert run("check", "speed.toml")[0] == 0
    assert "speed()" in run("explain", "speed.toml", "{key, door}")[1]
    assert "speed()" in run("diff", "speed.toml", "task.toml")[1]


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "X X X a", "--max-states", "2"),
        ("diff", "a", "X X X a", "--max-states", "2"),
        ("explain", "X X X a", "{}", "--max-states", "2"),
        ("explain", "F a", "missing.txt"),
        ("diff", "task.toml", "task.toml", "--pay", "once"),
    ],
)
def test_errors_exit_2(run, arguments):
    code, out, err = run(*arguments)
    assert (code, out) == (2, "")
    assert err.startswith("error:")


def test_the_version(run):
    assert run("--version") == (0, f"rewardspec {rs.__version__}\n", "")
