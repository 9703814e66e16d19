"""Phrases that keep a meaning which their author may not expect, and say so."""

import re
import warnings

import pytest

import rewardspec as rs


def compiled(sentence, **settings):
    """The machine, and the warnings that compiling it gave."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        machine = rs.compile(sentence, "english", **settings)
    assert all(warning.category is rs.RewardWarning for warning in caught)
    return machine, [str(warning.message) for warning in caught]


def surprises(machine):
    return [finding for finding in rs.check(machine) if finding.code == "surprising-phrase"]


@pytest.mark.parametrize(
    ("sentence", "formula", "says", "example", "warns"),
    [
        ("go to shed before going to pond", "!pond U (shed & !pond)", "pond is never", 1, True),
        ("before entering pond, visit shed", "!pond U (shed & !pond)", "pond is never", 1, True),
        ("reach shed before night", "!night U (shed & !night)", "night is never", 1, False),
        ("avoid pond until reaching shed", "!pond W shed", "shed is never", 1, True),
        ("avoid pond until dawn", "!pond W dawn", "dawn is never", 1, True),
        ("reach a. avoid b until getting c", "F a & (!b W c)", "c is never", 1, False),
        ("do not enter pond before visiting shed", "!pond W shed", "shed is never", 1, True),
        ("after visiting shed, go to pond", "!shed W (shed & F pond)", "shed is never", 1, True),
        ("visit a at least three times", "F(a & X F(a & X F a))", "standing still", 3, True),
        ("collect a twice", "F(a & X F a)", "standing still", 2, False),
        ("after you enter mud, go to bath", "F(mud & X F bath)", "a goal too", 0, True),
        ("go to bath after entering mud", "F(mud & X F bath)", "a goal too", 0, True),
        ("go to a and go to b", "F(a & X F b)", "named later", 0, True),
        ("go to b, then you may enter a", "F b & (!a W b)", "never required", 0, True),
        ("visit a one time", "F a", "more visits", 0, True),
        ("until dawn, avoid pond", "!pond W dawn", "dawn is never", 1, True),
        ("as soon as a, reach b", "G(a & !Y a -> F b)", "no deadline", 0, True),
        ("never revisit a", "G !a", "first visit", 0, True),
        ("visit a and b", "F a & F b", "any order", 0, True),
        ("never go to a and b", "G !a & G !b", "forbids each", 0, True),
        ("go to a, avoiding b on the way", "!b U (a & !b)", "ends once a", 2, True),
        ("go to a only once, then b", "!a U (a & X(a U (!a U b)))", "ends at b", 3, True),
        ("upon entering a, reach b immediately", "G(a & !Y a -> b)", "same step", 0, True),
    ],
)
def test_the_meaning_stays_and_each_better_phrase_is_quiet(sentence, formula, says, example, warns):
    machine, warned = compiled(sentence)
    assert rs.diff(machine, rs.compile(formula), exclusive=True) is None
    (finding,) = surprises(machine)
    assert says in finding.message
    assert [says in warning for warning in warned] == [True] * warns
    assert len(finding.trace or ()) == example
    assert not example or machine.run(finding.trace)[-1] == 1
    betters = [compiled(phrase) for phrase in re.findall("`(.*?)`", finding.remedy)]
    assert not any(warned or surprises(better) for better, warned in betters)
    is_same = {rs.diff(machine, better, exclusive=True) is None for better, _ in betters}
    assert is_same == {True, False} or ". " in sentence  # A remedy rewrites one sentence.


@pytest.mark.parametrize(
    "sentence",
    [
        "reach shed. avoid pond until reaching shed",
        "reach c. avoid c until entering b. avoid b until entering a",
        "reach exit. avoid lava until boots",
        "if night, stay in bed until day",
        "never p before r",
        "eventually key. after getting key, eventually door",
        "reach a 3 times in a row",
        "go from yard to shed via gate",
        "go to a avoiding c on the way, then go to b",
    ],
)
def test_what_means_what_it_says_is_quiet(sentence):
    machine, warned = compiled(sentence)
    assert (warned, surprises(machine)) == ([], [])


@pytest.mark.parametrize(
    ("sentence", "says"),
    [
        ("never actually visit a", "'actually' is read as a proposition"),
        ("avoid b and first, reach c", "'first' is read as a proposition"),
        ("you can visit a more than twice", "does not only permit"),
        ("go to a, and only then may you enter b", "does not only permit"),
        ("go to a and keep going to b", "again and again"),
        ("after the hall, go to the shed", "hall is never required"),
    ],
)
def test_a_likely_slip_is_warned_of(sentence, says):
    _, (warning,) = compiled(sentence)
    assert says in warning


def test_the_finding_survives_a_file_and_is_silenced_by_ignore(tmp_path):
    sentence, names = "go to the tool shed before going to pond", ["tool_shed", "pond"]
    machine, warned = compiled(sentence, propositions=names)
    assert "line 1, column 21" in warned[0]
    rs.save(machine, tmp_path / "task.json")
    assert surprises(rs.load(tmp_path / "task.json")) == surprises(machine) != []
    machine, warned = compiled(sentence, propositions=names, ignore=["surprising-phrase"])
    assert (warned, surprises(machine)) == ([], [])


def test_a_lazy_machine_and_a_goal_that_never_ends_are_checked_too():
    for sentence, settings in [("reach c", {"lazy": True}), ("keep visiting c", {})]:
        machine, _ = compiled(f"visit a twice. {sentence}", **settings)
        assert len(surprises(machine)) == 1


def test_a_ban_that_is_taken_for_one_on_returning_says_so():
    machine, (warning,) = compiled("go to a but avoid b, then go to b but do not visit a")
    meant = rs.compile("(!a & !b) U (a & X(a U (!a U b)))")
    assert rs.diff(machine, meant, exclusive=True) is None
    assert "only a second visit to a, and only until b" in warning
    assert not compiled("go to a but avoid b, then go to b without visiting a again")[1]
