import pytest
from support.machines import random_traces

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("error::rewardspec.errors.RewardWarning")


@pytest.mark.parametrize(
    ("extension", "formula", "language", "means"),
    [
        (".ltlf", "(a until b) & eventually c", "ltlf", "(a U b) & F c"),
        (".ltlf", "~aUb -> XFc", "ltlf", "(!a U b) -> X F c"),
        (".ltlf", "ALWAYS (a or NEXT b)", "ltlf", "G(a | X b)"),
        (".ltlf", "F(last & X start2 & Gp1)", "ltlf", 'F("last" & X start2 & G p1)'),
        (".pltl", "Ya | (b since Hc)", "pltl", "Y a | (b S H c)"),
        (".re", "a.(b|@).c+", "regex", "a; b?; c+"),
        (".re", "(if.nil)*", "regex", '("if"; "nil")*'),
    ],
)
def test_its_spelling(load_text, extension, formula, language, means):
    loaded = load_text(f"1\n{formula}\n2.5", extension)
    expected = rs.compile(means, language, value=2.5)
    assert loaded.propositions == expected.propositions
    for trace in random_traces(expected.propositions, 100, 4):
        assert loaded.run(trace) == expected.run(trace)


def test_rewards_add_up_however_the_file_was_saved(load_text):
    machine = load_text("\ufeff2 \r\n\r\nO a\r\n3\r\n  b\r\n-1\r\n\r\n", ".pltl")
    assert machine.run([["b"], ["a"], ["b"]]) == [-1, 3, 2]


def test_comments_are_skipped(load_text):
    text = "# chores\n2 // formulas\nF a # first\n\n# 7\n3 # points\nb\n-1 // 2"
    assert load_text(text, ".ltlf").run([["b"], ["a"]]) == [-1, 2]


def test_a_pddl3_file_is_one_reward(load_text):
    text = "(:objects p - box)\n(:constraints (and (sometime (held p)) (always (safe))))"
    assert load_text(text, ".pddl3").run([["safe"], ["safe", "held(p)"], []]) == [0, 1, 0]


@pytest.mark.parametrize("formula", ["a | b & c", "a -> b -> c", "G(a & b U c)"])
def test_a_formula_that_flat_groups_differently_is_reported(load_text, formula):
    with pytest.warns(rs.RewardWarning, match="line 2.*brackets"):
        load_text(f"1\n{formula}\n1", ".ltlf")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\nF a\n1", "line 1.*2 lines follow"),
        ("F a\n1", "line 1.*a count"),
        ("1\nF a\n1,5", "line 3.*finite number"),
        ("1\nF Key\n1", "line 2, column 3.*lower case"),
        ("2\na\n1\neventually (a & & b)\n1", "line 4, column 17"),
        (" \n", "empty"),
    ],
)
def test_a_damaged_file_names_its_line(load_text, text, message):
    with pytest.raises(rs.SpecError, match=message):
        load_text(text, ".ltlf")


@pytest.mark.parametrize(
    ("extension", "formula", "message"),
    [
        (".ltlf", "F(Goal)", "column 3.*Write G oal for operators, or goal for one word"),
        (".ltlf", "G !Fire", "F ire"),
        (".ltlf", "F pickUp", "pick U p"),
        (".ltlf", "F G1", "1 is a name"),
        (".ltlf", "F Go", "G o for"),
        (".pltl", "O Home", "H ome"),
        (".pltl", "atShop", "at S hop"),
        (".ltlf", "1 U a", "write true or false"),
        (".re", "true*.a", "constant elsewhere"),
        (".re", "a+b", r"column 3.*Write \. for a sequence"),
        (".re", "a..b", r"but found '\.'"),
        (".ltlf", "F at(hall)", "no predicates"),
        (".ltlf", "never lava", "'never' is a name"),
    ],
)
def test_what_flat_would_misread_is_refused(load_text, extension, formula, message):
    with pytest.raises(rs.SpecError, match=f"line 2.*{message}"):
        load_text(f"1\n{formula}\n1", extension)
