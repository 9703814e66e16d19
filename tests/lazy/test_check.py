"""`rs.check` on a lazy machine."""

import warnings

import pytest
from support.factored import Script, both, errands

import rewardspec as rs


def lazy(text, **settings):
    return rs.compile(text, lazy=True, **{"pay": "once", **settings})


def cost(amount=0.01):
    return rs.compile("true", value=-amount, name="time")


def penalty(**settings):
    return rs.compile("F c", pay="once", value=-10, **settings)


def test_a_sound_task_has_only_the_note_and_no_warning():
    task = lazy(errands(40) + " & G !hole")
    (note,) = rs.check(task)
    assert note.code == "factors-only"
    assert "41 factors were examined one at a time" in note.message
    assert "No conjunction can fail before" in note.message
    assert rs.check(lazy("F a & F b", ignore=["factors-only"])) == []
    with warnings.catch_warnings(action="error"):
        rs.wrap(Script(()), task)


@pytest.mark.parametrize(
    ("text", "settings", "more"),
    [
        ("F a & F(b & !b & c) & F d", {}, None),
        ("F a & F(b & c)", {"exclusive": True}, None),
        ("F a & F b & G !c", {"pay": "every"}, None),
        ("G !a & G(b -> F c)", {}, None),
        ("F a & F(b | !b & c | !c & !b)", {}, None),
        ("F a & F b & G !c", {"ends": True}, cost),
        ("F a & F b & G !c", {"ends": True, "required": True, "value": 100}, cost),
        ("G F a & G F b", {}, None),
        ("F goal & G(a -> WX b) & G[<=3] !c", {}, None),
        ("F a & G !c", {"value": -1}, None),
        ("F a & G !c", {"ends": True}, lambda: penalty(ends=True) + cost()),
        (
            "!c U (a & X F(b & X F d))",
            {"ends": True, "required": True},
            lambda: penalty() + cost(0.6),
        ),
        ("F(a & last)", {"pay": "every"}, lambda: rs.compile("F a", pay="once", ends=True)),
        ("G !a", {"pay": "end"}, lambda: rs.compile("F b", pay="once")),
        ("F a", {}, lambda: rs.compile("F(b & last)")),
    ],
)
def test_a_mistake_that_one_factor_shows_is_found(text, settings, more):
    def codes(is_lazy):
        task = rs.compile(text, lazy=is_lazy, **{"pay": "once", **settings})
        return {finding.code for finding in rs.check(task + more() if more else task)}

    assert codes(True) - {"factors-only"} == codes(False)


def test_many_findings_of_one_kind_are_told_once():
    found, _ = rs.check(lazy(errands(10)), rs.Shaping(0.9))
    assert found.code == "flat-potentials"
    assert found.message.startswith("In the part `F(a0 & F b0)`: ")
    assert found.message.endswith("There are 9 more findings like this.")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("F a & G(b -> G !a)", "the part `F a` and the part `G(b -> G !a)` both speak of 'a'"),
        ("F a & X WX false", "the part `X WX false` holds only if the episode ends at the right"),
    ],
)
def test_it_says_where_a_failure_may_be_late(text, place):
    assert place in rs.check(lazy(text))[-1].message
    found = {each.code: each for each in rs.check(lazy(text, required=True) + cost())}
    assert place in found["late-failure"].message


def test_it_says_when_another_reward_will_cut_a_required_one_off():
    def task(is_lazy, end):
        goal = rs.compile("F(a & X X b) & G !c", pay="once", required=True, lazy=is_lazy)
        return goal + rs.compile(end, pay="once", ends=True, value=0) + cost()

    (found,) = (each for each in rs.check(task(True, "X[4] true")) if each.code == "late-failure")
    assert task(True, "X[4] true").run(found.trace) != task(False, "X[4] true").run(found.trace)
    assert "late-failure" not in {each.code for each in rs.check(task(True, "F c"))}


@pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")
def test_where_it_says_that_none_is_late_none_is():
    labels = [frozenset(n for i, n in enumerate("abcd") if bits >> i & 1) for bits in range(16)]
    exact = 0
    for seed in (seed for seed in range(1, 45) if seed % 3):
        task, whole = both(seed)
        if "No conjunction" in rs.check(task)[-1].message:
            exact += len(task.factors) > len(task.rewards)
            waiting, met = [(task.initial, whole.initial)], set()
            while waiting:
                q, p = waiting.pop()
                pairs = {(task.advance(q, true)[0], whole.advance(p, true)[0]) for true in labels}
                assert all(task.is_terminal(q) == whole.is_terminal(p) for q, p in pairs)
                waiting += pairs - met
                met |= pairs
    assert exact >= 3
