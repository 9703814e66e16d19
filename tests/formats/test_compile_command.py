import json
import subprocess
import sys

import pytest

import rewardspec as rs
from rewardspec.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs `rewardspec compile`, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rewardspec", "compile", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def test_the_summary_names_each_reward(run, fixtures):
    status, out, _ = run(fixtures / "bridge.toml")
    assert status == 0
    assert "5 (state 4 is terminal)" in out
    assert "'bridge' pays 1 once, and ends the task" in out
    assert "night & !shelter" in out


def test_a_file_of_events_waits_on_request(run, tmp_path):
    (tmp_path / "gate.txt").write_text("0\n(0, 1, 'lever', 0)\n(1, 2, 'gate', Pace(0.5))")
    status, out, err = run("gate.txt", "--wait", "-o", "m.json")
    assert (status, err) == (0, "")
    assert "pays Pace(0.5) " in out
    assert rs.load("m.json", functions={"Pace(0.5)": abs}).step(0, set()) == (0, 0)
    assert "--wait applies to" in run("F a", "--wait")[2]


def test_a_modules_constants_are_flags(run, tmp_path):
    (tmp_path / "M.tla").write_text("CONSTANTS N, S\nStay == [](x \\in S \\cup {N})")
    status, out, err = run("M.tla", "--constant", "N=4", "--constant", "S={1, 2}", "--json")
    assert (status, err) == (0, "")
    assert json.loads(out)["propositions"] == ["x = 1", "x = 2", "x = 4"]


def test_json_and_several_outputs(run):
    status, out, _ = run("F(a & F b)", "--pay=once", "--json", "-o", "m.json", "-o", "m.dot")
    result = json.loads(out)
    assert (status, result["num_states"], result["propositions"]) == (0, 3, ["a", "b"])
    assert result["written"] == ["m.json", "m.dot"]
    assert rs.load("m.json") == rs.compile("F(a & F b)", pay="once")


def test_a_sentence_shows_the_formula_understood(run):
    understood = rs.compile("never zombie", "english").rewards[0].understood
    assert f"understood:  {understood}" in run("never zombie", "-l", "english")[1]


def test_around_applies_to_the_drawings_alone(run, tmp_path):
    status, _, error = run("F[<=200] a", "-o", "m.dot")
    assert (status, "--around 0" in error) == (2, True)
    assert run("F[<=200] a", "-o", "m.dot", "-o", "m.json", "--around", 50)[0] == 0
    assert "dashed" in (tmp_path / "m.dot").read_text()
    assert run("F a", "--around", 0)[0] == 2


def test_a_limit_flag(run):
    status, out, error = run("F[<=20] a", "--max-states", 5)
    assert (status, out, "max_states = 5" in error) == (2, "", True)


def test_an_output_never_replaces_the_input(run, tmp_path):
    text = "0 # my notes\n[1]\n(0,1,'a',1)\n"
    (tmp_path / "m.txt").write_text(text)
    assert run("m.txt", "-o", "./m.txt")[0] == 2
    assert (tmp_path / "m.txt").read_text() == text


def test_a_small_file_loads_nothing_heavy(fixtures):
    code = (
        "import sys, rewardspec as rs; rs.load(sys.argv[1]); "
        "print(*(name for name in sys.modules if name in sys.argv[2:]))"
    )
    heavy = ["numba", "matplotlib", "pygraphviz", "rewardspec.formats.icarte"]
    command = [sys.executable, "-c", code, fixtures / "bridge.toml", *heavy]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize(
    "arguments",
    [["Spec.tla"], ["Spec.tla", "-l", "tla"], ["my spec.md", "-l", "tla"], ["s.txt", "-l", "tla"]],
)
def test_a_file_may_hold_a_formula(run, tmp_path, arguments):
    (tmp_path / arguments[0]).write_text("<>key\n")
    assert run(*arguments, "--pay", "once", "-o", "m.json")[0] == 0
    assert rs.diff(rs.load("m.json"), rs.compile("F key", pay="once")) is None


@pytest.mark.parametrize(
    ("formula", "hint"), [("true*; key", "regex"), ("if night, stay in bed until day", "english")]
)
def test_a_formula_of_another_language_is_recognised(run, formula, hint):
    status, _, error = run(formula)
    assert (status, hint in error.partition("valid with --language")[2]) == (2, True)
    assert "--language" not in run("F(key &")[2]


@pytest.mark.parametrize(
    ("formula", "language"), [("Y a", "ltlf"), ("F a", "pltl"), ("G a", "cosafe"), ("F a", "ldlf")]
)
def test_an_error_that_names_the_right_language_gets_no_second_hint(run, formula, language):
    error = run(formula, "-l", language)[2]
    assert "language '" in error
    assert "--language" not in error


def test_drawing_says_nothing_on_standard_error(tmp_path):
    command = [sys.executable, "-m", "rewardspec", "compile", "F a", "-o", tmp_path / "m.png"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""


def test_a_missing_extra_names_its_packages(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert run("F a", "-o", "m.svg")[2].endswith('Anywhere else: pip install "pygraphviz>=2"\n')
