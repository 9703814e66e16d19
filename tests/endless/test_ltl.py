"""The language `ltl`, against a direct evaluator on words that end in a loop."""

import random

import pytest
from support import lassos
from support.temporal import BOOLEAN, FUTURE, random_formula, text

import rewardspec as rs

OPERATORS = (*BOOLEAN, *FUTURE, "F", "G", "F", "G")


def ltl(formula, **settings):
    return rs.compile(formula, "ltl", **settings)


@pytest.mark.parametrize("seed", range(3))
def test_laps_go_on_exactly_where_a_random_formula_holds(seed):
    rng, guessing = random.Random(seed), 0
    for _ in range(100):
        formula = random_formula(rng, OPERATORS, rng.choice([3, 4]))
        machine = ltl(text(formula))
        guessing += machine.guesses
        for word in (lassos.random_lasso(rng) for _ in range(8)):
            lassos.assert_means(machine, lassos.holds(formula, *word), *word)
    assert guessing > 5


def test_a_run_never_falls_back_to_before_its_guess():
    lassos.assert_means(ltl("(G X a) U a"), True, [set()], [{"a"}])


def test_a_step_that_is_only_begun_is_no_lap():
    for formula in ("GF(a & X b)", "GF(a & X b) | GF c", "G(a -> F(a & X b))"):
        lassos.assert_means(ltl(formula), False, [], [{"a"}])


@pytest.mark.parametrize(
    "formula",
    [
        "GF a & GF b & G !c",
        "G(a -> F b)",
        "G(a -> X(!a U b)) & GF a",
        "GF a | GF b",
        "GF(a & (!c U b))",
        "!c U (a & GF b)",
        "G(a -> GF b)",
        "F a",
        "G !a",
    ],
)
def test_patrols_and_responses_need_no_guess(formula):
    machine = ltl(formula)
    assert not machine.guesses
    assert rs.check(machine) == []


def test_a_patrol_pays_once_a_lap_in_any_order():
    trace = [{"a"}, {"a"}, {"b"}, {"b"}, set(), {"a"}, {"a", "b"}]
    assert ltl("GF a & GF b", value=2).run(trace) == [0, 0, 2, 0, 0, 2, 2]


def test_a_long_patrol_goes_in_the_written_order():
    stops = [f"s{n}" for n in range(30)]
    machine = ltl(" & ".join(f"GF {stop}" for stop in stops))
    assert machine.num_states == 30
    assert machine.run([{stop} for stop in stops * 2]) == ([0] * 29 + [1]) * 2


def test_a_guess_is_ignored_where_it_would_fail_at_once_and_is_final_elsewhere():
    machine = ltl("FG a", exclusive=True)
    assert (machine.guesses, machine.propositions, rs.check(machine)) == (True, ("a",), [])
    trace = [{"guess"}, {"a"}, {"a", "guess"}, {"a"}, set(), {"a", "guess"}]
    assert machine.run(trace) == [0, 0, 1, 1, 0, 0]
    assert machine.run([{"a": True, "guess": True}]) == [1]
    steps = rs.explain(machine, "{a}{a, guess}{}")
    assert (steps[0].progress, steps[2].outcome) == ([{"a", "guess"}], "failure")


def test_what_cannot_hold_for_ever_pays_nothing_and_is_reported():
    for formula in ("FG a & GF !a", "G a & F !a", "X X X false"):
        assert [finding.code for finding in rs.check(ltl(formula))] == ["unsatisfiable"]


def test_beside_laps_other_loops_are_still_reported():
    task = ltl("GF a & GF b") + rs.compile("c", "pltl", name="farm")
    assert [(f.code, f.rewards) for f in rs.check(task)] == [("reward-cycle", ("farm",))]


def test_a_patrol_in_ltlf_is_pointed_to_ltl():
    (finding, *_) = rs.check(rs.compile("GF a & GF b", pay="once"))
    assert '"ltl"' in finding.remedy


@pytest.mark.parametrize(
    ("formula", "settings", "cause"),
    [
        ("G(a -> Y b)", {}, "looks at the past"),
        ("F last", {}, "last step"),
        ("FG guess", {}, "Rename"),
        ("GF a", {"pay": "once"}, "never ends"),
        ("GF a", {"ends": True}, "never ends"),
        ("GF a", {"cost": True}, "never ends"),
    ],
)
def test_refusals(formula, settings, cause):
    with pytest.raises(rs.SpecError, match=cause):
        ltl(formula, **settings)


def test_a_proposition_named_guess_stays_one_on_finite_traces():
    finite = rs.compile("F guess")
    assert (finite.guesses, finite.propositions) == (False, ("guess",))
    with pytest.raises(rs.SpecError, match="Rename"):
        finite + ltl("GF a")


def test_too_many_cases_stop_at_a_limit():
    with pytest.raises(rs.LimitError):
        ltl("F(" + " & ".join(f"(G a{n} | b{n})" for n in range(40)) + ")", max_nodes=100_000)


@pytest.mark.parametrize(
    ("sentence", "formula"),
    [
        ("keep visiting a and b", "GF a & GF b"),
        ("Keep going to a, b and c while avoiding lava.", "GF a & GF b & GF c & G !lava"),
        ("keep visiting a or b, and never enter c", "GF(a | b) & G !c"),
        ("keep visiting a and b at the same time", "GF(a & b)"),
        ("eventually stay in a", "FG a"),
        ("eventually avoid a and b", "FG(!a & !b)"),
        ("reach k, then eventually stay in a", "F k & FG a"),
        ("after k, keep visiting a", "!k W (k & GF a)"),
    ],
)
def test_english(sentence, formula):
    machine = rs.compile(sentence, "english")
    assert machine.rewards[0].laps
    assert rs.diff(machine, ltl(formula)) is None


def test_an_english_trigger_still_fires_only_when_it_begins_to_hold():
    machine = rs.compile("if r, reach g. keep visiting a", "english")
    lassos.assert_means(machine, True, [{"r"}, {"r", "g"}], [{"r", "a"}])
    lassos.assert_means(machine, False, [{"r", "g"}, set()], [{"r", "a"}])


@pytest.mark.parametrize(
    "sentence",
    ["keep visiting a before b", "reach a, then b within 9 steps in total. keep visiting c"],
)
def test_english_refuses_an_end_to_what_never_ends(sentence):
    with pytest.raises(rs.SpecError, match="never ends"):
        rs.compile(sentence, "english")
