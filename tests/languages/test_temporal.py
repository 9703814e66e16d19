"""ltlf and pltl against a direct evaluator, and their syntax."""

import pickle
import random

import pytest
from support.temporal import (
    BOOLEAN,
    FUTURE,
    PAST,
    holds,
    prefixes,
    random_formula,
    random_trace,
    text,
)

import rewardspec as rs

LEAVES = ("a", "b", "c", "a", "b", "c", "true")


def same(first, second, language="ltlf", **settings):
    a, b = rs.compile(first, language, **settings), rs.compile(second, language)
    return a.propositions == b.propositions and rs.diff(a, b) is None


def assert_agrees(rng, formula, language, position):
    machine = rs.compile(text(formula), language)
    for _ in range(12):
        trace = random_trace(rng)
        expected = [holds(formula, prefix, position(prefix)) for prefix in prefixes(trace)]
        assert machine.run(trace) == expected, (text(formula), trace)


@pytest.mark.parametrize("seed", range(3))
def test_future_formulas(seed):
    rng = random.Random(seed)
    for _ in range(70):
        formula = random_formula(rng, BOOLEAN + FUTURE, 4, (*LEAVES, "final"))
        assert_agrees(rng, formula, "ltlf", lambda _: 0)


def test_chains_whose_parts_imply_one_another():
    rng = random.Random(0)
    for _ in range(300):
        formula = rng.choice("abc")
        hold = random_formula(rng, ("&", "!"), 1)
        for _ in range(rng.randint(2, 4)):
            if rng.random() < 0.3:
                formula = (rng.choice(["X", "WX", "!"]), None, formula)
            formula = (rng.choice("&|"), None, random_formula(rng, ("!",), 1), formula)
            operator, window = rng.choice("UUFGRW"), rng.choice([None, None, None, (0, 1), (0, 2)])
            left = [] if operator in "FG" else [rng.choice([hold, hold, "a"])]
            formula = (operator, window, *left, formula)
        assert_agrees(rng, formula, "ltlf", lambda _: 0)


def test_past_formulas():
    rng = random.Random(0)
    for _ in range(150):
        formula = random_formula(rng, BOOLEAN + PAST, 3, (*LEAVES, "start"))
        assert_agrees(rng, formula, "pltl", lambda prefix: len(prefix) - 1)


def test_past_and_future_inside_each_other():
    rng = random.Random(0)
    for _ in range(150):
        inner = random_formula(rng, BOOLEAN + PAST + FUTURE, 3, (*LEAVES, "start", "final"))
        assert_agrees(rng, (rng.choice(["F", "G", "X"]), None, inner), "ltlf", lambda _: 0)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("F[<3] a", "a | X a | X X a"),
        ("F<=1 a", "a | X a"),
        ("G[>1] a", "WX WX G a"),
        ("F[=2] a", "X[2] a"),
        ("F[1..2] a", "X(a | X a)"),
        (r"\Diamond_{\leq 1} a", "a | X a"),
        (r"\mathbf{F}_{\le 1} \mathit{got\_wood}", "got_wood | X got_wood"),
        (r"$\Box\left(a \rightarrow \bigcirc b\right)$", "G(a -> X b)"),
        (r"\Diamond p_{1} \land \Box \mathit{goal}_2", "F p_1 & G goal_2"),
        (r"\text{at}(\text{hall}) \mathbin{\mathcal{U}} \text{G}_1", "at(hall) U G_1"),
        (r"\Diamond \text{red key} \text{ and } b", 'F "red key" & b'),
        ("G[1,inf] a & F[0, ∞) b", "WX G a & F b"),
        ("F(G1 & X X2)", 'F("G1" & X "X2")'),
        ("a &\ne |\to", "a & e | o"),
        ("F(room = pit | lava) & F((n = 0) or 1)", 'F("room = pit" | lava)'),
        ("F(x>3.0) & G(0.5 <= y)", 'F "x > 3" & G "y >= 0.5"'),
        ("F(x < −1e-3)", "F x < -0.001"),
        ("F(room == 'hall')", "F room = hall"),
        ("F at( box , hall )", 'F "at(box,hall)"'),
        ("F obs[0] > 1", 'F "obs[0] > 1"'),
        ("Ｆ（ａ）", "F a"),
        ("F cafe\u0301 & F कुंजी", 'F "café" & F "कुंजी"'),
        ("Eventually(a) AND never b // why", "F a & G !b"),
        ("a U b U c", "a U (b U c)"),
        ("!a U b & c | d -> e", "((((!a) U b) & c) | d) -> e"),
        ("F in(box,bag)", 'F "in(box,bag)"'),
        ("forall r in {x, y}: F at(r)", "F at(x) & F at(y)"),
        ("F a & exists r in {1, 2}: F n = r | b", "F a & (F n = 1 | F n = 2 | b)"),
        ("∀ r, s ∈ {x, y}: r != s -> F p(r,s)", "F p(x,y) & F p(y,x)"),
    ],
)
def test_spellings(typed, plain):
    a, b = rs.compile(typed), rs.compile(plain)
    assert set(b.propositions) <= set(a.propositions)
    assert rs.diff(a, b) is None


def test_declared_objects():
    rooms = {"room": ["hall", "lab"]}
    assert same("forall r in room: O at(r)", "O at(hall) & O at(lab)", "pltl", objects=rooms)
    with pytest.raises(rs.SpecError, match="Did you mean 'room'"):
        rs.compile("exists r in rooms: F at(r)", objects=rooms)


@pytest.mark.parametrize(
    ("formula", "language", "message"),
    [
        ("a R b U c", "ltlf", r"\(a R b\) U c or a R \(b U c\)"),
        ("F(a & G(b)", "ltlf", "column 2: This bracket is never closed"),
        ("F a)", "ltlf", "closes nothing"),
        ("F Go", "ltlf", 'G o for operators, or "Go" for a name'),
        ("F(X > 3)", "ltlf", "comparison"),
        ("F(next)", "ltlf", 'write "next"'),
        ("F a &\r\n  G ? b", "ltlf", "line 2, column 5"),
        ("O a & F b", "ltlf", "'pltl'"),
        ("F a", "pltl", "'ltlf'"),
        ("F(x > y)", "ltlf", "x > @y"),
        ("F(0 < x < 1)", "ltlf", "Join two with &"),
        ("F[3] a", "ltlf", r"\[<=5\]"),
        ("F[5,3] a", "ltlf", "some step meets"),
        ("F[<=2.5] a", "ltlf", "whole steps"),
        (r"\Diamond~a", "ltlf", "In LaTeX"),
        ("F (x > 1e999)", "ltlf", "too large"),
        ("G \neg(lava)", "ltlf", r"Was this \\neg\? .* raw string"),
        ("a U \top", "ltlf", r"Was this \\top"),
        ("a \to b", "ltlf", r"Was this \\to"),
        ("F \text{a}", "ltlf", "raw string"),
        ("a \rightarrow b", "regex", "raw string"),
        ("F(x = 0 or 1)", "ltlf", r"x = 0 or x = 1 for a second value, or \(x = 0\) or 1"),
        ("F(at(a) = pit or lava)", "ltlf", r"at\(a\) = pit or at\(a\) = lava"),
        ("G(a -> N(b))", "ltlf", 'N is no operator.*"N\\(b\\)"'),
        ("AG(safe)", "ltlf", "AG is no operator"),
        ("F10(goal)", "ltlf", r"F\[<=5\]"),
        ("prev(a)", "pltl", "has Y"),
        ("F xor(a,b)", "ltlf", "Write it with"),
        ("F(goal)", "regex", "The language 'ltlf'"),
        (r"F \text{key or card}", "ltlf", r"\(key or card\) for a formula"),
        ("phi = a U b", "ltlf", "Leave out 'phi ='"),
        ("G[a -> F b]", "ltlf", "Only round brackets"),
        (r"\Diamond{a \land b}", "ltlf", "Only round brackets"),
        ("F a", "ltlff", "Did you mean 'ltlf'"),
    ],
)
def test_refusals(formula, language, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(formula, language)


def test_the_caret_stands_under_the_fault():
    with pytest.raises(rs.SpecError) as caught:
        rs.compile("F(鍵) &\t\x1b b")
    assert str(caught.value).split("\n")[1:] == ["  F(鍵) & \\x1b b", "          ^^^^"]


@pytest.mark.parametrize("formula", ["a & & b", "a &", "(a", "Y a"])
def test_an_error_crosses_to_another_process(formula):
    with pytest.raises(rs.SpecError) as error:
        rs.compile(formula)
    assert vars(pickle.loads(pickle.dumps(error.value))) == vars(error.value)
