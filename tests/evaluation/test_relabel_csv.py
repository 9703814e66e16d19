"""`rs.relabel` and `rewardspec relabel` on CSV files, as people and spreadsheets save them."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import rewardspec as rs
from rewardspec.cli import main
from rewardspec.evaluation.relabel import functions

pytestmark = pytest.mark.filterwarnings("error::rewardspec.RewardWarning")

FORMULA = "F(clé & F(x > 1000.25 & room = hall))"
TASK = rs.compile(FORMULA, pay="once")
CLEAN = (
    "episode,clé,x,room\n0,1,0.5,hall\n0,0,1234.5,hall\n0,0,-2,den\n1,0,2000,hall\n1,1,1.5,hall\n"
)
EXPECTED = [(0, [0, 1, 0], [0, 1, 2, 2], True), (1, [0, 0], [0, 0, 1], False)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines()
X = rs.compile("true", value=lambda e: e.next_obs["x"])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["short log", "long log"])
def any_size(request, monkeypatch):
    if request.param == "long log":
        monkeypatch.setattr(functions, "LONG_LOG", 2)
        monkeypatch.setattr(functions, "TRIAL_STEPS", 1)


def saved(text):
    Path("log.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return "log.csv"


def outline(results):
    return [(r.id, r.rewards.tolist(), r.states.tolist(), r.is_success) for r in results]


def each_line(change, text=CLEAN):
    return "".join(f"{change(n, line)}\n" for n, line in enumerate(text.splitlines()))


def flags(true, false):
    def change(n, line):
        episode, flag, rest = line.split(",", 2)
        return ",".join([episode, {"1": true, "0": false}.get(flag, flag), rest])

    return each_line(change)


VARIANTS = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep=": "sep=;\n" + SEMICOLONS,
    "a title": "Trials of May, by episode\n,,,\n" + CLEAN,
    "savetxt": "# "
    + each_line(lambda n, line: line.replace("0,", "0.000000e+00,")).replace(
        "2000.000000e+00", "2.0e+03"
    ),
    "a wrapped name": each_line(lambda n, line: line + (",1" if n else ',"run\ntime"')),
    "quotes": each_line(lambda n, line: '"' + line.replace(";", '","') + '"', SEMICOLONS),
    "TRUE": flags("TRUE", "FALSE"),
    "WAHR": flags("WAHR", "FALSCH"),
    "yes": flags("yes", "No"),
    "1.0": flags("1.0", "0.0").replace("\n0,", "\n0.0,", 1),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": "\n".join([HEADER.upper(), *ROWS]),
    "empty rows and columns": each_line(lambda n, line: line + ",,") + ",,,,,\n\n \n",
    "a comma after each row": each_line(lambda n, line: line + "," * bool(n)),
    "an index": each_line(lambda n, line: f"{n or ''},{line}"),
    "exponents": SEMICOLONS.replace("1234,5", "1,2345E+03"),
    "NFD": CLEAN.replace("é", "e\u0301"),
    "a column twice": each_line(lambda n, line: f"{line},{line.split(',')[2]}"),
    "notes": each_line(lambda n, line: line + [",note", ",", ',"a,\n""b"""'][min(n, 2)]),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("2000", '"2,000"'),
    "German thousands": SEMICOLONS.replace("1234", "1.234").replace("2000", "2.000"),
    "French thousands": SEMICOLONS.replace("1234", "1\u202f234").replace("-", "−"),
    "interleaved": "\n".join(
        [f"step,{HEADER}", *(f"{step},{ROWS[n]}" for step, n in enumerate([0, 3, 1, 4, 2]))]
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_means_what_the_clean_one_does(variant, any_size):
    assert outline(rs.relabel(TASK, saved(VARIANTS[variant]))) == EXPECTED
    values = np.concatenate([result.rewards for result in rs.relabel(X, Path("log.csv"))])
    assert values.tolist() == [0.5, 1234.5, -2, 2000, 1.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1234.5", ""), "line 3, column 'x': the cell is empty"),
        (CLEAN.replace("1,1,", "1,,"), "line 6, column 'clé': the cell is empty. Write 0 or FALSE"),
        (CLEAN.replace("den", ""), "line 4, column 'room': the cell is empty"),
        (CLEAN.replace("1,1,", ",1,"), "line 6, column 'episode': the cell is empty"),
        (CLEAN.replace("1,1,", "1,2,"), "line 6, column 'clé': '2' is neither true nor false"),
        (CLEAN.replace("-2", "nan"), "line 4, column 'x': the value is NaN"),
        (CLEAN.replace("-2", "50%"), "line 4, column 'x': '50%' is not a number"),
        (CLEAN.replace("-2", "1_0"), "line 4, column 'x': '1_0' is not a number"),
        (CLEAN.replace("-2", '"2,5"'), "line 4, column 'x': '2,5' is not a number"),
        (CLEAN.replace("1234.5", "1234,5"), "line 3: .* has 5 cells.*Put quotes"),
        (CLEAN.replace("0,0,-2", "0,-2"), "line 4: .* has 3 cells"),
        (CLEAN.replace("den", '"den'), "line 4: unexpected end of data"),
        (CLEAN.replace("room", "rooms"), "line 1: there is no column 'room'. Did you mean 'rooms'"),
        (CLEAN.replace("episode", "run"), "no column 'episode'.*episode_column="),
        (each_line(lambda n, line: f"{line},{n or 'x'}"), "line 2, column 'x': two columns"),
        (CLEAN + "Total,1,3234.5,hall\n", "line 7, column 'episode': .*If it is a total"),
        (CLEAN + CLEAN, "line 7, column 'episode': the header comes again"),
        (CLEAN.replace("\n", ",\n").replace("-2,den", "-2,5,den"), "line 4: .* has 6 cells"),
        (CLEAN.replace("\n1,", "\n1.23457E+17,"), "line 5, column 'episode': .*rounded the id"),
        (VARIANTS["notes"].replace("-2", "?"), "line 5, column 'x'"),
        (VARIANTS["interleaved"] + f"\n0,{ROWS[0]}", "line 7, column 'step': 0 follows 4"),
        (CLEAN.encode("cp1252"), "is not UTF-8 text"),
        (CLEAN.encode("utf-16"), "is not UTF-8 text"),
        ("\n", "is empty"),
    ],
)
def test_a_fault_is_placed(text, message):
    with pytest.raises(rs.SpecError, match=f"^log.csv.*{message}"):
        rs.relabel(TASK, saved(text))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("episode,x\n0,1.234\n", 1.234),
        ("episode;x\n0;1,234\n", 1.234),
        ("episode;x;y\n0;1.234;0,5\n", 1234),
        ("episode;x;y\n0;1.234;0.5\n", 1.234),
        ('episode,x,y\n0,"1,234",0.5\n', 1234),
        ('episode,x,cell\n0,1.234,"1,5"\n', None),
        ("episode;x\n0;1.234\n", None),
        ("episode\tx\n0\t1,234\n", None),
        ('episode,x\n0,"1,234"\n', None),
        ("episode;x;y;z\n0;1,234;0.5;0,5\n", None),
    ],
)
def test_three_digits_after_a_mark(text, value):
    if value:
        assert rs.relabel(X, saved(text))[0].rewards.tolist() == [value]
        return
    with pytest.raises(rs.SpecError, match=r"line 2, column 'x': .*thousands separator.*--decimal"):
        rs.relabel(X, saved(text))
    assert {rs.relabel(X, "log.csv", decimal=mark)[0].rewards[0] for mark in ".,"} == {1.234, 1234}


def test_an_id_that_returns_continues_its_episode_with_a_warning():
    text = "\n".join([HEADER, *(ROWS[n] for n in [0, 3, 1, 4, 2])])
    with pytest.warns(rs.RewardWarning, match="line 4: an earlier episode's id comes again"):
        assert outline(rs.relabel(TASK, saved(text))) == EXPECTED


def test_names_that_differ_in_case_are_kept_apart():
    with pytest.raises(rs.SpecError, match="no column 'Key'"):
        rs.relabel(rs.compile("key & Key", "pltl"), saved("episode,key\n0,1\n"))


def test_other_ways_to_tell_episodes_apart():
    text = CLEAN.replace("episode", "run")
    assert outline(rs.relabel(TASK, saved(text), episode_column="run")) == EXPECTED
    (whole,) = rs.relabel(TASK, "log.csv", episode_column=None)
    assert whole.rewards.tolist() == [0, 1, 0, 0, 0]
    with pytest.raises(rs.SpecError, match="line 3: the row is empty"):
        rs.relabel(X, saved("x\n1\n\n2\n"), episode_column=None)
    assert rs.relabel(TASK, saved(HEADER)) == []


MOVES = "episode,action,x,reward,terminated\na,,1,,\na,2,4,0.5,0\na,0,6,1,1\nb,,0,,\nb,2,3,2,0\n"


@pytest.mark.parametrize(
    "labels",
    [
        {"push": lambda e: e.action == 2},
        {"push": lambda e: e.action in (2, 3), "x": lambda e: float(e.info["x"])},
        lambda e: {**{"x": e.next_obs["x"]}, "push": e.action == 2},
    ],
)
def test_functions_read_the_row_and_the_one_before(labels, any_size):
    task = rs.compile("push & x > 3", "pltl", value=lambda e: e.next_obs["x"] - e.obs["x"])
    results = rs.relabel(task, saved(MOVES), labels, reset_row=True, env_reward=10)
    assert [(r.id, r.rewards.tolist(), r.terminated) for r in results] == [
        ("a", [8, 10], True),
        ("b", [20], False),
    ]


def test_without_a_row_for_the_reset_the_first_step_starts_where_it_ends(any_size):
    task = rs.compile("true", value=lambda e: e.next_obs["x"] - e.obs["x"])
    with pytest.warns(rs.RewardWarning, match="reset_row=True"):
        results = rs.relabel(task, saved(MOVES.replace("terminated", "other")))
    assert [result.rewards.tolist() for result in results] == [[0, 3, 2], [0, 3]]


@pytest.mark.parametrize(
    ("read", "cell", "message"),
    [
        (lambda e: e.info["x"] == 2, "", "line 4, column 'x': the cell is empty"),
        (lambda e: e.info["x"] == 2, "n/a", "line 4, column 'x': 'n/a' is not a number"),
        (lambda e: e.info["rom"] == 2, "2", "line 2: .*KeyError.*Did you mean 'room'"),
        (lambda e: e.next_obs[0] == 2, "2", "line 2: .*by the names of its columns"),
    ],
)
def test_a_function_is_not_given_a_faulty_cell(read, cell, message, any_size):
    with pytest.raises(rs.SpecError, match=message):
        rs.relabel(rs.compile("a", "pltl"), saved(CLEAN.replace("-2", cell)), {"a": read})


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rewardspec", "relabel", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_command_sums_up(run):
    code, out, _ = run(FORMULA, saved(SEMICOLONS), "--pay", "once")
    assert (code, " ".join(out.split())) == (
        0,
        "episodes 2 steps 5 (1 after their episode's end) success 50.0% (1 of 2) mean return 0.5",
    )


def test_the_command_takes_labels_and_functions(run):
    Path("task.toml").write_text('[[reward]]\nname = "gain"\npltl = "far"\nvalue = "gain"\n')
    Path("mine.py").write_text(
        "labels = {'far': lambda e: e.info['x'] > 3}\nvalues = {'gain': lambda e: e.obs['x']}"
    )
    mine = ["--labels", "mine.py:labels", "--functions", "mine.py:values"]
    code, out, _ = run("task.toml", saved(MOVES), *mine, "--reset-row", "--json")
    report = json.loads(out)
    assert (code, report["steps"], report["mean_return"]) == (0, 3, 2.5)
    assert report["results"][0] == {"id": "a", "steps": 2, "return": 5, "is_success": True}


def test_the_command_writes_ids_as_text(run):
    text = CLEAN.replace("\n0,", "\n=1+1;@a,").replace("\n1,", "\n\x1b[2J,")
    assert run(FORMULA, saved(text), "--pay", "once", "--out", "out.csv")[0] == 0
    assert list(csv.reader(Path("out.csv").read_text().splitlines())) == [
        ["episode", "step", "reward", "state", "done", "is_success"],
        ["'=1+1;'@a", "0", "0.0", "1", "0", "1"],
        ["'=1+1;'@a", "1", "1.0", "2", "1", "1"],
        ["'=1+1;'@a", "2", "0.0", "2", "1", "1"],
        ["\\x1b[2J", "0", "0.0", "0", "0", "0"],
        ["\\x1b[2J", "1", "0.0", "1", "1", "0"],
    ]


@pytest.mark.parametrize("out", ["log.csv", "link.csv", "task.toml"])
def test_the_command_never_overwrites_its_input(run, out):
    Path("link.csv").symlink_to(saved(CLEAN))
    code, _, error = run(FORMULA, "log.csv", "--out", out)
    assert (code, error[:12]) == (2, "error: --out")
    assert Path("log.csv").read_text(encoding="utf-8") == CLEAN
