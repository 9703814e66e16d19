"""Formulas as RL code keeps them: nested tuples, prefix notation, and the operator M."""

import json
import random

import numpy as np
import pytest
from support import temporal

import rewardspec as rs

NAMES = {"!": "not", "&": "and", "|": "or", "X": "next", "F": "eventually", "G": "always"}
NAMES["U"] = "until"


def unbounded(formula):
    return formula if isinstance(formula, str) else (formula[0], None, *map(unbounded, formula[2:]))


def formulas(count):
    rng = random.Random(0)
    return [unbounded(temporal.random_formula(rng, list(NAMES), 3)) for _ in range(count)]


def as_tuple(formula):
    if isinstance(formula, str):
        return "True" if formula == "true" else formula
    return (NAMES[formula[0]], *map(as_tuple, formula[2:]))


def as_prefix(formula):
    if isinstance(formula, str):
        return formula
    return " ".join([formula[0], *map(as_prefix, formula[2:])])


def test_tuples_mean_what_their_operators_do():
    rng = random.Random(1)
    for formula in formulas(40):
        given = as_tuple(formula)
        machine = rs.compile(given)
        for trace in (temporal.random_trace(rng) for _ in range(10)):
            assert machine.run(trace) == [
                temporal.holds(formula, p) for p in temporal.prefixes(trace)
            ]
        if not isinstance(given, str):
            assert rs.compile(repr(given)) == machine
            assert rs.diff(rs.compile(json.dumps(given, indent=1)), machine) is None


def test_any_name_in_a_tuple_is_a_name():
    given = ("and", "F", "start", "red key", np.str_("end"), "x>3", True)
    expected = ("F", "end", "red key", "start", "x > 3")
    assert rs.compile(given).propositions == expected
    assert rs.compile("('or', np.str_('a'), 'b',),  # from a list").propositions == ("a", "b")


@pytest.mark.parametrize(
    ("given", "language", "message"),
    [
        (("eventualy", "a"), "ltlf", "column 2: .*Did you mean 'eventually'"),
        (("not", ("until", "a")), "ltlf", "column 10: 'until' takes two operands"),
        (("next", ("always", "a")), "cosafe", "column 11: G is not co-safe"),
        (("next", 3), "ltlf", "not 3"),
        ("('next', a)", "ltlf", "column 10: .*name in quotes"),
        ("('next', ('not', 'a')", "ltlf", "column 1: .*never closed"),
        (("next", "a"), "regex", "Use the language 'ltlf'"),
    ],
)
def test_refused_tuples(given, language, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(given, language)


def test_tuples_past_the_limits():
    deep, wide, endless = "a", "a", ["not"]
    endless.append(endless)
    for _ in range(3000):
        deep, wide = ("not", deep), ("and", wide, wide)
    assert rs.compile(deep, max_depth=10_000).num_states == 3
    for given in (wide, endless):
        with pytest.raises(rs.LimitError):
            rs.compile(given, max_depth=10_000, max_length=20_000)


def test_prefix_notation_is_refused_with_the_right_spelling():
    texts = {as_prefix(each): each for each in formulas(30)}
    for text in (text for text in texts if set(text) & set("&|U")):
        with pytest.raises(rs.SpecError, match="prefix notation") as caught:
            rs.compile(text)
        advised = caught.value.message.partition(": ")[2]
        assert rs.diff(rs.compile(advised), rs.compile(temporal.text(texts[text]))) is None


@pytest.mark.parametrize(
    ("language", "text", "same"),
    [
        ("ltlf", "a M b", "b U (a & b)"),
        ("ltlf", "(a)M(b)", "b U (a & b)"),
        ("ltlf", "a M[1,2] b", "!(!a W[1,2] !b)"),
        ("ltlf", "M M M(x) & F M", '"M(x)" U ("M" & "M(x)") & F "M"'),
        ("ltlf", "M U M[1] | M > 3", '"M" U "M[1]" | "M" > 3'),
        ("cosafe", "a M X b", "X b U (a & X b)"),
        ("safe", "!(a M b)", "!a W !b"),
        ("ltlre", "{a; b} M c", "c U ({a; b} & c)"),
        ("ltl", "G(a M b)", "G(b U (a & b))"),
    ],
)
def test_strong_release(language, text, same):
    assert rs.diff(rs.compile(text, language), rs.compile(same, language)) is None


@pytest.mark.parametrize(
    ("language", "text"), [("ltlf", "a U b M c"), ("safe", "a M b"), ("fltl", "a M (b & $)")]
)
def test_where_strong_release_is_refused(language, text):
    with pytest.raises(rs.SpecError, match=f"column {text.index('M') + 1}"):
        rs.compile(text, language)
