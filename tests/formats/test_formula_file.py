"""A file that holds one formula, through `rs.load`. The command's tests have the flags."""

import pytest

import rewardspec as rs


@pytest.mark.parametrize(
    ("extension", "text"),
    [
        (".tla", "---- MODULE M ----\nSpec == <>(a /\\ <>b)\n====\n"),
        (".TLA", "\ufeff<>(a /\\ <>b)\r\n"),
        (".ltlf", "# a, and then b\nF(a &\n  F b)\n"),
        (".pltl", "O(b & O a)"),
        (".ldlf", "<true*; a?; true*; b>tt\n"),
    ],
)
def test_the_extension_names_the_language(load_text, extension, text):
    assert rs.diff(load_text(text, extension), rs.compile("F(a & F b)")) is None


def test_a_count_and_rewards_still_mean_fl_at(load_text):
    assert load_text("1\nFa\n2.5\n", ".ltlf").run([{"a"}]) == [2.5]


@pytest.mark.parametrize(
    ("extension", "text", "message"),
    [
        (".ltlf", "F a &\n  F(b", r"\.ltlf, line 2, column 4"),
        (".golog", " \n", "is empty"),
        (".lisp", "(always a)", "--language"),
        (".npz", "", "rs.load_agent"),
    ],
)
def test_a_mistake_gets_a_message(load_text, extension, text, message):
    with pytest.raises(rs.SpecError, match=message):
        load_text(text, extension)
