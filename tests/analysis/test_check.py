import gc
import warnings

import gymnasium as gym
import pytest

import rewardspec as rs
from rewardspec import worlds
from rewardspec.analysis import check as checking
from rewardspec.analysis.check import warn_once


def codes(machine, shaping=None):
    return [finding.code for finding in rs.check(machine, shaping)]


def goal(text="F(key & X F door)", **settings):
    return rs.compile(text, **{"name": "goal", "pay": "once", "ends": True, **settings})


def cost(value=-0.01, **settings):
    return rs.compile("true", name="cost", value=value, **settings)


def lava(value=-1):
    return rs.compile("F lava", name="lava", value=value, ends=True)


def now(text, value, **settings):
    return rs.compile(text, "pltl", value=value, **settings)


SOUND = {
    "the goal of the manual": lambda: rs.compile("F(key & X F door) & G !lava", pay="once"),
    "a goal with a step cost": lambda: goal() + cost(),
    "a step cost above the goal": lambda: goal() + cost(-5),
    "a failure that costs": lambda: goal() + cost() + lava(),
    "a failure that is free": lambda: goal() + cost() + lava(0),
    "a failure that ties": lambda: goal(value=0.1) + cost(-0.3) + lava(-0.2),
    "costs alone": lambda: goal(value=0) + cost(-1) + lava(-100),
    "a cost until the goal": lambda: rs.compile("G !goal", value=-1),
    "a penalty on each touch": lambda: goal() + now("wall", -0.1),
    "a penalty, once": lambda: rs.compile("F lava", value=-1, pay="once"),
    "a cost while carrying": lambda: goal() + now("!door S key", -0.1),
    "subgoals": lambda: goal() + rs.compile("F key", value=0.5, pay="once") + cost() + lava(),
    "an ending goal paid every time": lambda: goal(pay="every"),
    "either of two goals": lambda: goal("F near") + goal("F(a & X F far)", value=2) + cost(-1),
    "a threshold": lambda: goal("F(x > 0.45)") + cost(),
    "both sides of a threshold": lambda: goal("F(x > 0 & X F(x <= 0))", ends=False),
    "opposite thresholds": lambda: goal("F(x > 0)", ends=False) + goal("F(x <= 0)", ends=False),
    "a function": lambda: goal() + cost(lambda experience: -1.0),
    "a loop that breaks even": lambda: rs.from_edges(
        [
            *((0, 1, "a", 0.1), (1, 2, "a", 0.2), (2, 0, "a", -0.3)),
            *((state, state, "else") for state in range(3)),
        ]
    ),
    "a required goal with a cost": lambda: goal("F b & G !bad", required=True) + cost(),
    "another goal after a failure": lambda: goal("F b & G !bad") + cost() + goal("F c"),
    "a goal at the end": lambda: rs.compile("F a", pay="end") + cost(),
    "a penalty at the end": lambda: goal() + rs.compile("F hole", pay="end", value=-1),
    "a rule at the end, beside a goal": lambda: goal() + rs.compile("G !hole", pay="end"),
    "a stay until the end": lambda: rs.compile("F(b & G a)", pay="end"),
    "a gain that the steps outweigh": lambda: now("b & Y(a & !b)", 1) + cost(-0.5),
}


@pytest.mark.parametrize("name", SOUND)
def test_no_false_alarm(name):
    assert rs.check(SOUND[name]()) == []


@pytest.mark.parametrize("tasks", ["office_tasks", "craft_tasks", "water_tasks"])
def test_the_tasks_of_the_paper_are_sound(tasks):
    for task in getattr(worlds, tasks)():
        assert rs.check(task, rs.Shaping(0.9)) == []


MISTAKES = [
    ("unsatisfiable", None, lambda **s: goal("F a & G !a", **s)),
    ("unsatisfiable", None, lambda **s: goal("F(a & b)", exclusive=True, **s)),
    ("unsatisfiable", None, lambda **s: goal("F(x > 2 & x < 1)", **s)),
    ("unsatisfiable", None, lambda **s: goal("F a") + goal("F(a & X b)", **s)),
    ("paid-for-idling", [set()], lambda **s: rs.compile("G !lava", **s)),
    ("paid-for-idling", [set()], lambda **s: rs.compile("G(a -> F b)", **s)),
    ("paid-for-idling", [set()] * 3, lambda **s: goal("X X !a", **s)),
    ("paid-for-idling", [{"x": 0}], lambda **s: goal("x > 5 -> F b", **s)),
    ("paid-forever", [{"a"}, set()], lambda **s: rs.compile("F a", **s)),
    ("paid-forever", [{"a"}, set()], lambda **s: rs.compile("F a & G !b", **s)),
    ("paid-forever", [{"a"}, set()], lambda **s: rs.compile("F a", value=-1, **s) + goal()),
    ("reward-cycle", [{"a"}], lambda **s: now("a", 1, **s) + cost()),
    ("reward-cycle", [{"a"}, {"b"}], lambda **s: now("b & Y a", 1e-9, **s) + lava(-1e9)),
    ("early-failure", [{"lava"}], lambda **s: goal(value=0.5) + cost(-1, **s) + lava(0)),
    ("early-failure", [{"lava"}], lambda **s: goal(value=0, **s) + cost(-1) + lava(-0.5)),
    ("early-failure", [{"bad"}], lambda **s: goal("X X b & G !bad", required=True, **s) + cost(-1)),
    ("failure-goes-on", [{"bad"}], lambda **s: goal("F b & G !bad", **s) + cost()),
    ("failure-goes-on", [{"bad"}], lambda **s: goal("F b & G !bad", **s) + cost(lambda e: -1)),
    ("failure-goes-on", [set()] * 3, lambda **s: goal("F[<=2] b", **s) + now("wall", -1)),
    ("paid-for-idling", [set()], lambda **s: rs.compile("G !lava", pay="end", **s)),
    ("finite-trace", [{"a"}], lambda **s: goal("F G a", **s)),
    ("unused-proposition", None, lambda **s: goal("F(a | a & b)", **s) + cost()),
    ("unused-proposition", None, lambda **s: goal("F(a & !b)", exclusive=True, **s)),
]


@pytest.mark.parametrize(("code", "trace", "make"), MISTAKES)
def test_one_mistake_gives_one_finding_that_can_be_silenced(code, trace, make):
    (finding,) = rs.check(make())
    assert (finding.code, finding.trace) == (code, trace)
    assert all(part in str(finding) for part in (code, finding.message, finding.remedy))
    assert rs.check(make(ignore=[code])) == []


def test_ignore_is_for_one_reward_and_one_code():
    machine = rs.compile("F a", ignore=["paid-forever"]) + rs.compile("F b", name="b")
    assert [finding.rewards for finding in rs.check(machine)] == [("b",)]
    machine = now("a", 1, ignore=["reward-cycle"]) + now("b", 1, name="b") + now("c", 1, name="c")
    assert sorted(finding.rewards for finding in rs.check(machine)) == [("b",), ("c",)]
    assert codes(rs.compile("F a", ignore=["reward-cycle"])) == ["paid-forever"]
    machine = goal("F(a | a & b)") + cost(ignore=["unused-proposition"])
    assert codes(machine) == ["unused-proposition"]


def test_an_unknown_code_is_an_error():
    with pytest.raises(rs.SpecError, match="Did you mean 'paid-forever'"):
        rs.check(rs.compile("F a", ignore=["paid_for_ever"]))


def test_failing_needs_no_terminal_state_if_it_stops_the_cost():
    task = goal("F(key & X F door) & G !lava", ends=False) + now("wall", -0.1)
    assert task.terminal is None
    assert codes(task + rs.compile("G !lava & G !door", value=-0.1)) == []
    (finding,) = rs.check(task + rs.compile("G !lava & !F(key & X F door)", value=-2))
    assert (finding.code, finding.trace) == ("early-failure", [{"lava"}])


def test_a_penalty_at_the_end_counts_once_against_failing():
    task = goal("X X b & G !bad", required=True) + cost(-1)
    (finding,) = rs.check(task + rs.compile("F bad", pay="end", value=-0.5))
    assert "worth -1.5 in all" in finding.message
    assert rs.check(task + rs.compile("F bad", pay="end", value=-1)) == []


def test_with_env_reward_only_success_ends_the_episode():
    task = goal("F b & G !bad")
    (finding,) = rs.check(task, env_reward=0.5)
    assert (finding.code, finding.trace) == ("failure-goes-on", [{"bad"}])
    assert "required=True" in finding.remedy
    for settings in ({"required": True}, {"ends": False}):
        assert rs.check(goal("F b & G !bad", **settings), env_reward=0.5) == []
    assert rs.check(task + rs.compile("F bad", value=-1, ends=True), env_reward=0.5) == []

    assert caught(lambda: warn_once(task)) == []
    assert caught(lambda: warn_once(task, env_reward=1, terminate=False)) == []
    assert len(caught(lambda: warn_once(task, env_reward=1))) == 1
    with pytest.raises(rs.SpecError, match="env_reward"):
        rs.check(task, env_reward="much")


def test_failing_early_in_a_machine_of_edges():
    edges = [(0, 1, "a & !x", -1), (1, "won", "b & !x", 1), (0, "lost", "x", 0.0)]
    edges += [(1, "lost", "x"), (0, 0, "else", -1), (1, 1, "else", -1)]
    assert rs.check(rs.from_edges(edges, terminal=["won", "lost"])) == []
    edges[0] = (0, 1, "a & !x", -2)
    assert codes(rs.from_edges(edges, terminal=["won", "lost"])) == ["early-failure"]


@pytest.mark.parametrize("kind", ["-value", "+value", "distance"])
def test_flat_potentials(kind):
    shaping, task = rs.Shaping(0.9, kind=kind), goal("F(a & F b) & G !c")
    (finding,) = rs.check(task, shaping)
    assert (finding.code, finding.trace) == ("flat-potentials", [{"a"}])
    potentials = rs.potentials(task, 0.9, kind=kind)
    assert potentials[0] == potentials[task.step(0, {"a"})[0]]
    assert codes(task + cost(), shaping) == ["failure-goes-on", "flat-potentials"]
    assert codes(task) == []
    assert codes(goal("F(a & F b)", exclusive=True), shaping) == []
    assert codes(goal("F(a & F b)", ignore=["flat-potentials"]), shaping) == []


@pytest.mark.parametrize(
    ("task", "trace"),
    [
        (lambda: goal("F(a & F(b & F a))"), [{"a"}]),
        (lambda: goal("F(a & F(b & F(c & F d)))", exclusive=[["a", "z"]]), [{"a"}]),
        (lambda: goal("F(a & F b)", ends=False) + goal("F c", ends=False), [{"c"}, {"a"}]),
        (lambda: goal("F(x > 1 & F b)"), [{"x": 2}]),
    ],
)
def test_flat_potentials_in_other_tasks(task, trace):
    assert [finding.trace for finding in rs.check(task(), rs.Shaping(0.9))] == [trace]


@pytest.mark.parametrize("text", ["F a", "F(a & b)", "F a & G !b", "F(a & X F b)"])
def test_potentials_that_exclusive_would_not_improve(text):
    assert codes(goal(text), rs.Shaping(0.9)) == []


@pytest.mark.parametrize("shaping", [rs.Shaping(1), rs.Shaping(0.9, kind=None)])
def test_potentials_that_are_flat_for_another_reason(shaping):
    assert codes(goal("F(a & F b)"), shaping) == []


def test_labels_and_edges_are_never_listed():
    wide = " & ".join(f"(p{i} | q{i})" for i in range(25))
    machine = now(f"{wide} & Y({wide})", 1)
    (finding,) = rs.check(machine)
    assert machine.run(finding.trace) == [0, 1]


def test_a_long_example_is_abridged_in_print():
    (finding,) = rs.check(rs.compile("X " * 99 + "a"))
    assert len(finding.trace) == 101
    assert "(100 steps)" in str(finding)
    assert len(str(finding)) < 500


def caught(action):
    with warnings.catch_warnings(record=True) as record:
        warnings.simplefilter("always")
        action()
    return record


def test_wrap_warns_once_at_the_callers_line():
    task, labels = rs.compile("F(a & F b)"), lambda experience: set()

    def wrap(**settings):
        return caught(lambda: rs.wrap(gym.make("FrozenLake-v1"), task, labels, **settings))

    (warning,) = wrap()
    assert (warning.category, warning.filename) == (rs.RewardWarning, __file__)
    assert str(warning.message).startswith("paid-forever")
    assert wrap() == []
    (warning,) = wrap(shaping=rs.Shaping(0.9))
    assert str(warning.message).startswith("flat-potentials")
    assert wrap(shaping=rs.Shaping(0.99)) == []


def test_warnings_keep_no_machine_alive():
    task = goal()
    warn_once(task)
    key = id(task)
    del task
    gc.collect()
    assert key not in checking._done


def test_a_check_past_a_limit_does_not_stop_wrapping():
    task = goal("F a & F b & F c", exclusive=True)
    with rs.limits(max_nodes=5), pytest.warns(rs.RewardWarning, match="not checked"):
        warn_once(task)


def test_wrong_arguments():
    with pytest.raises(rs.SpecError, match=r"rs\.compile"):
        rs.check("F a")
    with pytest.raises(rs.SpecError, match=r"rs\.Shaping"):
        rs.check(goal(), 0.9)
