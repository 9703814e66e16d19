import random
import shutil
import subprocess
from contextlib import suppress

import pytest
from support.machines import random_formula, random_machine, random_traces
from support.temporal import all_traces

import rewardspec as rs

HEAD = 'HOA: v1\nStates: 2\nStart: 0\nAP: 2 "a" "b"\nAcceptance: 1 Inf(0)\n--BODY--\n'
UNTIL = HEAD + "State: 0\n[0&!1] 0\n[1] 1 {0}\nState: 1\n[t] 1 {0}\n--END--\n"
MEALY = UNTIL.replace("Acceptance: 1 Inf(0)", "Acceptance: 0 t controllable-AP: 1").replace(
    " {0}", ""
)

needs_spot = pytest.mark.skipif(not shutil.which("autfilt"), reason="Spot is not on the PATH")


def assert_means(machine, formula, names="ab"):
    compiled = rs.compile(formula)
    assert machine.num_states == compiled.num_states
    for trace in all_traces(names, 3):
        assert machine.run(trace) == compiled.run(trace)


def spot(*commands, text=""):
    for command in commands:
        text = subprocess.run(
            command, input=text, capture_output=True, text=True, check=True
        ).stdout
    return text


@pytest.mark.parametrize("kind", ["marked_edges", "marked_states", "implicit_labels", "aliases"])
def test_files_that_spot_wrote(fixtures, kind):
    assert_means(rs.load(fixtures / f"spot_{kind}.hoa"), "F(a & X b) & G !c", "abc")


@pytest.mark.parametrize("seed", range(25))
def test_rewards_survive_the_round_trip(saved, seed):
    machine = random_machine(seed)
    assert rs.load(saved(machine, ".hoa")) == machine


def test_a_reward_may_share_its_name_with_a_proposition(saved):
    machine = rs.compile("F goal", name="goal")
    assert rs.load(saved(machine, ".hoa")) == machine


@pytest.mark.parametrize(
    "text",
    [
        UNTIL.replace("\n", " "),
        "\ufeff" + UNTIL.replace("\n", "\r\n"),
        UNTIL.replace("[1]", "/* a /* nested */ comment */ [1]"),
        UNTIL.replace("States: 2", 'name: "--END--" other-tool: 3 x'),
        UNTIL.replace("[0&!1]", "[!(!0 | 1) | f & 0]"),
        UNTIL.replace("[1]", f"[{'!(' * 2000}1{')' * 2000}]"),
        UNTIL.replace("State: 1\n[t]", 'State: [t] 1 "done"'),
    ],
    ids=range(7),
)
def test_other_ways_to_write_it(load_text, text):
    assert_means(load_text(text, ".hoa"), "a U b")


def test_a_nondeterministic_automaton_pays_if_any_run_accepts(load_text):
    text = HEAD + "State: 0\n[t] 0\n[0] 1\nState: 1\n[1] 0 {0}\n--END--"
    assert_means(load_text(text, ".hoa"), "F(a & X(b & last))")


def test_a_monitor_pays_while_it_runs(load_text):
    text = HEAD.replace("1 Inf(0)", "0 t") + "State: 0\n[0] 0\n--END--"
    assert_means(load_text(text, ".hoa"), "G a")


def test_outputs_without_our_header_pay_one_with_a_warning(load_text):
    text = MEALY.replace("[1] 1", "[!0&1] 1").replace("[t] 1", "[0&1 | !0&!1] 1")
    with pytest.warns(rs.RewardWarning, match="each output pays 1"):
        machine = load_text(text, ".hoa")
    assert machine.propositions == ("a",)
    assert machine.run([["a"], [], ["a"], []]) == [0, 1, 1, 0]


def test_an_unknown_capitalised_header_is_reported(load_text):
    with pytest.warns(rs.RewardWarning, match="Weights:"):
        load_text(UNTIL.replace("States:", "Weights: 1 States:"), ".hoa")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (UNTIL.replace("v1", "v2"), 1, "versions"),
        (UNTIL.replace("Start: 0", "Start: 0&1"), 3, "Universal"),
        (UNTIL.replace("AP: 2", "AP: 3"), 4, "as many names"),
        (UNTIL.replace('"b"', '"a"'), 4, "name of its own"),
        (UNTIL.replace("Inf", "Fin"), 5, "finite traces"),
        (UNTIL.replace("--BODY", "rewardspec: 5 --BODY"), 6, "Upgrade"),
        (UNTIL.replace("[0&!1]", "[0&!2]"), 8, "2 propositions"),
        (UNTIL.replace("[0&!1]", "[(0&!1]"), 8, "never closed"),
        (UNTIL.replace("[0&!1]", "[@x]"), 8, "Alias"),
        (UNTIL.replace("[1] 1", "[1] 2"), 9, "2 states"),
        (UNTIL.replace("[1] 1", "1"), 9, "no label"),
        (UNTIL.replace("[1] 1 {0}", "[1] 1 {1}"), 9, "1 acceptance sets"),
        (UNTIL.replace("State: 1", "State: 0"), 10, "twice"),
        (UNTIL.replace("--END--\n", ""), 11, "cut short"),
        (UNTIL * 2, 13, "one automaton"),
        (MEALY, 11, "output 'b' open"),
    ],
    ids=range(16),
)
def test_a_damaged_file_names_its_line(load_text, text, line, message):
    with pytest.raises(rs.SpecError, match=f"task.hoa, line {line},.*{message}"):
        load_text(text, ".hoa")


SPOTS = HEAD.replace("--BODY", "properties: trans-labels explicit-labels\n--BODY")
A_THEN_B = "State: 0\n[0] 1\nState: 1 {0}\n[1] 1\n--END--"
LAMP = HEAD.replace("Start: 0", "Start: 0 Start: 1")
LAMP += "State: [0] 0 {0} 0 1 State: [!0] 1 0 1 --END--"


def test_beside_marked_edges_a_states_mark_is_for_its_edges(load_text):
    text = HEAD.replace("States: 2", "States: 3") + A_THEN_B.replace("[0] 1", "[0] 1 [!0] 2 {0}")
    machine = load_text(text.replace("--END", "State: 2 --END"), ".hoa")
    assert_means(machine, "(a & X G b) | (!a & last)")


@pytest.mark.parametrize(("text", "cause"), [(LAMP, "labels on states"), (SPOTS + A_THEN_B, "-Hm")])
def test_a_mark_with_two_readings_is_refused(load_text, text, cause):
    with pytest.raises(rs.SpecError, match=f"line .*enters the state or .* leaves it.*{cause}"):
        load_text(text, ".hoa")


def test_a_mark_whose_readings_agree_is_read(load_text):
    assert_means(load_text(SPOTS + "State: [0] 0 {0} 0 --END--", ".hoa"), "G a")


def test_labels_on_states_over_infinite_traces(load_text):
    machine = load_text(LAMP, ".hoa", infinite=True)
    for guesses in all_traces(["guess"], 5):
        assert not any(machine.run(guesses))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SPOTS.replace("explicit-labels", 'state-acc name: "f"') + A_THEN_B, "one step early"),
        (SPOTS + A_THEN_B.replace("{0}\n[1] 1", "[1] 1 {0}"), "one step late"),
    ],
)
def test_marks_that_autfilt_may_have_moved_are_reported(load_text, text, message):
    with pytest.warns(rs.RewardWarning, match=message):
        load_text(text, ".hoa")


@needs_spot
@pytest.mark.parametrize("mode", ["1.1", "b", "i", "k", "l", "m", "s", "t", "v", "mk", "mi"])
def test_every_output_mode_of_ltlf2dfa_is_right_or_refused(load_text, mode):
    formulas = [random_formula(random.Random(seed), "abc", 3) for seed in range(12)] + ["a & X G b"]
    theirs = "\n".join(formulas).replace("WX", "w").replace("X", "X[!]").replace("w", "X")
    texts = spot(["ltlf2dfa", f"-H{mode}"], text=theirs).split("--END--")[:-1]
    for formula, text in zip(formulas, texts, strict=True):
        with suppress(*[rs.SpecError] * ("m" in mode)):
            assert rs.diff(load_text(f"{text}--END--", ".hoa"), rs.compile(formula)) is None


@needs_spot
@pytest.mark.parametrize("seed", range(30))
def test_both_of_spots_markings_on_random_formulas(load_text, seed):
    formula = random_formula(random.Random(seed), "abc", 3)
    theirs = formula.replace("WX", "w").replace("X", "X[!]").replace("w", "X")
    by_states = ["ltlfilt", "--from-ltlf"], ["ltl2tgba", "-B"], ["autfilt", "--to-finite"]
    for commands in ([["ltlf2dfa"]], by_states):
        assert_means(load_text(spot(*commands, text=theirs), ".hoa"), formula, "abc")


@needs_spot
@pytest.mark.parametrize("seed", range(10))
def test_spot_reads_what_we_write(load_text, saved, seed):
    machine = random_machine(seed)
    rewritten = spot(["autfilt", "--merge-transitions"], text=saved(machine, ".hoa").read_text())
    with pytest.warns(rs.RewardWarning):
        loaded = load_text(rewritten, ".hoa")
    for trace in random_traces("abc"):
        ours = theirs = 0
        for label in trace:
            (ours, paid), (theirs, outputs) = machine.fire(ours, label), loaded.fire(theirs, label)
            assert {reward.name for reward in paid} == {reward.name for reward in outputs}
