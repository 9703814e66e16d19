"""Declared names, named constants, and the warnings for atoms that are probably no names."""

import subprocess
import sys
import warnings

import pytest

import rewardspec as rs
from rewardspec import spec
from rewardspec.languages import LANGUAGES

pytestmark = pytest.mark.filterwarnings("error::rewardspec.RewardWarning")

MISSPELT = {
    **dict.fromkeys(["ltlf", "ltl", "cosafe", "ltlre"], "# dor\nF(key & F dor)"),
    "pltl": "has(dor) & O dor",
    "safe": "G(key -> dor > 2)",
    "ldlf": "<key; dor>tt",
    "regex": "key; dor",
    "fltl": "G(dor -> $)",
    "golog": "key; dor?",
    "tla": "\\* dor\n<>(key /\\ dor)",
    "english": "reach key, then dor",
    "pddl3": "; dor\n(sometime-before (key) (dor))",
    "declare": "Response(key, dor)",
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_undeclared_atom_is_an_error_at_its_place(language):
    text, names = MISSPELT[language], ["key", "door", "has(dor)"]
    with pytest.raises(rs.SpecError, match="Did you mean 'door'") as caught:
        rs.compile(text, language, propositions=names)
    assert (caught.value.start, caught.value.end) == (text.rindex("dor"), text.rindex("dor") + 3)
    assert rs.compile(text, language, propositions=[*names, "dor"]) == rs.compile(text, language)


def test_what_a_declaration_covers():
    names = ["x", "y", "at(box, hall)", "room=hall", "end"]
    rs.compile("x > 3 & x < @y & at(box,hall) & room = hall & F end", propositions=names)
    for text, name in [("x < @z", "z"), ("room = hal", "room = hal"), ("a | x > 1 & !a", "a")]:
        with pytest.raises(rs.SpecError, match=f"'{name}' is not among"):
            rs.compile(text, propositions=names)
    with pytest.raises(rs.SpecError, match=r"column 20: 'at\(box,lab\)'"):
        rs.compile("forall r in {hall, lab}: F at(box,r)", propositions=names)
    with pytest.raises(rs.SpecError, match="propositions lists names"):
        rs.compile("a", propositions="a")


LOOKALIKES = """
    F(b&end) F(rise(b)) Response(a,b) not_succession(a,b) Existence2(a) F(tt) F(Last) Fgoal GFgoal
    Gsafe Xdoor Fp1 Fexit Fuel&uel pUq weak_until(a,b) Fat(hall) FKey
    G(req->Fack) Gok Xitem G(Fready) F(key&Galarm)
"""


@pytest.mark.parametrize("text", LOOKALIKES.split())
def test_an_atom_that_looks_like_an_operator_warns(text):
    with pytest.warns(rs.RewardWarning, match="looks like") as caught:
        machine = rs.compile(text)
    assert [warning.filename for warning in caught] == [__file__]
    assert rs.compile(text, propositions=machine.propositions) == machine


def test_ordinary_and_quoted_names_do_not_warn():
    names = """Fuel Goal Food Flag Fire Frozen Gold Gate Gem Green Ghost Glass Grass Gripper G1 F2
        Xray Xpos Gforce>3 Home Hole Open Oven Yellow Yard Go2 FSM Gpu goal ending friend response
        GPS at(first) init(arm) Fetch(box) fall "end" "Fgoal" "rise(b)" """
    rs.compile(" & ".join(names.split()))
    for text in ["Fuel", "G(low -> Fmax)", "Xdot", "Fitem > 2", "F Frodo", "Sam & Frodo"]:
        rs.compile(text)
    rs.compile("reach end", "english")
    with pytest.warns(rs.RewardWarning, match="'eventually' .* operator of LTL"):
        rs.compile("grab; eventually; release", "regex")


@pytest.mark.parametrize(
    ("language", "text", "plain"),
    [
        ("ltlf", "F[<=@n](@low < x & room = @room)", 'F[<=2](x > -0.5 & room = "red room")'),
        ("ltlf", '"@n" & x < @next', '"@n" & x < @next'),
        ("ltlf", "F at(a, @p) & x > -@low & F(@p)", "F at(a,hall) & x > 0.5 & F hall"),
        ("regex", "(x >= @low){@n}", "(x >= -0.5){2}"),
        ("english", "reach x > @low within @n steps", "reach x > -0.5 within 2 steps"),
        ("pddl3", "(within @n (> (x) @low))", "(within 2 (> (x) -0.5))"),
        ("tla", "<>(x > @n)", "<>(x > 2)"),
        ("declare", "Exactly(x > @low, @n)", "Exactly2(x > -0.5)"),
    ],
)
def test_a_constant_stands_for_its_value(language, text, plain):
    constants = {"n": 2.0, "low": -0.5, "room": "red room", "p": "hall"}
    named = rs.compile(text, language, constants=constants)
    assert rs.diff(named, rs.compile(plain, language)) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x < @limit & & y", "column 14: Expected a proposition"),
        ("F(x = limit)", "column 7: .*Write @limit"),
        ("F[<=@horizon] a", "No constant 'horizon'"),
        ("F(x <= @typed)", "@typed is the text '0,5'.* give 0.5"),
    ],
)
def test_errors_beside_constants(text, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(text, constants={"limit": 123456.789, "typed": "0,5"})


@pytest.mark.parametrize("constants", [{"a": True}, {"a": float("nan")}, {"a b": 1}, ["a"]])
def test_bad_constants(constants):
    with pytest.raises(rs.SpecError, match="constant"):
        rs.compile("a", constants=constants)


@pytest.mark.parametrize("extension", ["json", "hoa"])
def test_declarations_are_saved(tmp_path, extension):
    machine = rs.compile("F[<=@n] x > @n", pay="once", propositions=["x"], constants={"n": 1})
    rs.save(machine, path := tmp_path / f"task.{extension}")
    (reward,) = rs.load(path).rewards
    assert (reward.propositions, reward.constants) == (("x",), (("n", 1),))
    spec._at_hand.clear()
    assert spec.verdicts(reward, machine).variables == ("x > 1",)


FILE = """\
propositions = ["x", "key"]
constants = { limit = 3, low = 0 }

[[reward]]
propositions = ["door"]
constants.limit = 5
ltlf = "F(x > @limit & x > @low & door)"

[[edge]]
source = "a"
target = "a"
guard = "key | !key | x > @limit"
"""


def test_in_toml(tmp_path):
    (path := tmp_path / "task.toml").write_text(FILE)
    assert rs.load(path).propositions == ("door", "key", "x > 0", "x > 3", "x > 5")
    for old, new, place in [("door)", "dor)", "7, column 35"), ("!key", "door", "12, column 16")]:
        path.write_text(FILE.replace(old, new))
        with pytest.raises(rs.SpecError, match=f"line {place}: '[a-z]+' is not among"):
            rs.load(path)


@pytest.mark.parametrize("extension", ["json", "hoa", "txt"])
def test_load_checks_the_atoms_of_any_machine(tmp_path, extension):
    rs.save(rs.compile("F dor"), path := tmp_path / f"task.{extension}")
    assert rs.load(path, propositions=["dor", "key"]).propositions == ("dor",)
    with pytest.raises(rs.SpecError, match="Did you mean 'door'"):
        rs.load(path, propositions=["door"])


@pytest.mark.parametrize("text", ["# a task\n('eventually', 'a')", "((('eventually', 'a'))) # )"])
def test_a_tuple_after_a_comment_or_in_brackets(text):
    assert rs.diff(rs.compile(text), rs.compile("F a")) is None


def test_guards_that_look_like_operators_warn():
    edges = [("a", "a", "home & end", 1.0), ("a", "a", "else")]
    with pytest.warns(rs.RewardWarning, match="`last`"):
        rs.from_edges(edges)
    with warnings.catch_warnings(action="error"):
        rs.from_edges(edges, propositions=["home", "end"])


def test_by_the_command(tmp_path):
    def command(*arguments):
        program = [sys.executable, "-m", "rewardspec", *map(str, arguments)]
        return subprocess.run(program, capture_output=True, text=True)

    (path := tmp_path / "task.toml").write_text(FILE)
    saved = tmp_path / "task.json"
    done = command("compile", path, "--constant", "limit=7", "--constant", "lo=1", "-o", saved)
    assert "door, key, x > 0, x > 7\n" in done.stdout
    assert "--constant lo does not change the task" in done.stderr
    done = command("check", saved, "--propositions", "x,at(a,b)", "--propositions", "key, doors")
    assert (done.returncode, "Did you mean 'doors'" in done.stderr) == (2, True)
