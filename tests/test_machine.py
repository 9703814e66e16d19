"""Reward specifications and their machines: Definitions 4 to 7, Theorems 1 and 2."""

import copy
import math
import pickle
import random

import numpy as np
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
from rewardspec.machine import feasible


def induced_rewards(specification, trace):
    """Definition 7, with `once` and `ends`."""
    paid, ended, rewards = set(), False, []
    for prefix in prefixes(trace):
        firing = [
            index
            for index, (formula, language, settings) in enumerate(specification)
            if holds(formula, prefix, 0 if language == "ltlf" else len(prefix) - 1)
            and not ended
            and not (settings["pay"] == "once" and index in paid)
        ]
        paid.update(firing)
        ended = ended or any(specification[index][2]["ends"] for index in firing)
        rewards.append(sum(specification[index][2]["value"] for index in firing))
    return rewards


def test_theorems_1_and_2():
    rng = random.Random(0)
    for _ in range(50):
        specification = []
        for value in (1, -2, 4):
            language, operators = rng.choice([("ltlf", FUTURE), ("pltl", PAST)])
            settings = {
                "value": value,
                "pay": rng.choice(["every", "once"]),
                "ends": rng.random() < 0.2,
            }
            specification.append((random_formula(rng, BOOLEAN + operators, 2), language, settings))
        parts = [
            rs.compile(text(f), language, **settings) for f, language, settings in specification
        ]
        machine = sum(parts)
        assert machine.num_states <= math.prod(part.num_states for part in parts)
        assert len(machine.automaton.outputs) <= 2 ** len(parts)
        for _ in range(10):
            trace = random_trace(rng)
            assert machine.run(trace) == induced_rewards(specification, trace)


def test_rewards_keep_their_identity():
    a = rs.compile("F a", name="a", exclusive=[["a", "b"]])
    total = a + a + rs.compile("F(c | d)", name="a", exclusive=True)
    assert [reward.name for reward in total.rewards] == ["a", "a (2)", "a (3)"]
    assert total.run([{"a"}]) == [2]
    assert total.exclusive == (("a", "b"), ("c", "d"))


def test_success_and_failure_share_the_terminal_state():
    task = rs.compile("F(key & F door) & G !hole", pay="once")
    assert task.num_states == 3
    assert not task.is_terminal(task.initial)
    assert task.step(0, {"hole"}) == (task.terminal, 0)
    assert task.step(0, {"key", "door"}) == (task.terminal, 1)
    assert rs.compile("F a").terminal is None


def test_function_values_see_the_experience():
    machine = rs.compile("O a", "pltl", value=lambda e: np.float32(e.action))
    machine += rs.compile("true", value=lambda e: 10)
    experiences = [rs.Experience(0, action, 0, {}) for action in (1, 2, 3)]
    assert machine.run([set(), {"a"}, set()], experiences) == [10, 12, 13]
    assert len({reward.function for reward in machine.rewards}) == 2
    with pytest.raises(rs.SpecError, match="function of the experience"):
        machine.run([{"a"}])
    with pytest.raises(rs.SpecError, match="finite number"):
        rs.compile("a", value=lambda e: math.nan).run([{"a"}], experiences)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(
            ({"value": value}, "finite number")
            for value in (math.inf, math.nan, "1", True, 10**400)
        ),
        ({"pay": "always"}, "'every' or 'once'"),
        ({"ends": "yes"}, "true or false"),
        ({"exclusive": ["wood", "iron"]}, "list of groups"),
        ({"exclusive": [["wood", "irn"]]}, "Did you mean 'iron'"),
        ({"objects": {"room": "hall"}}, "list of names"),
        ({"max_states": 0}, "whole number, at least 1"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile("F wood & F iron", **settings)


def test_exclusive_may_name_the_propositions_of_other_tasks():
    group = [[f"room{number}" for number in range(5)]]
    assert rs.compile("F room1 & F room2 & G !room9", exclusive=group).exclusive == (
        tuple(group[0]),
    )


def test_labels_by_name_and_by_value():
    machine = rs.compile("x > 0.45 & room = hall & !busy")
    assert machine.propositions == ("busy", "room = hall", "x > 0.45")
    assert machine.run([{"x": np.float32(0.5), "room": "hall", "busy": np.False_}]) == [1]
    assert machine.run([{"x": 0.45, "room": "hall"}]) == [0]
    assert machine.run([["x > 0.45", "room = hall", "other"]]) == [1]
    assert machine.run([["x>0.450", "room == hall"]]) == [1]


@pytest.mark.parametrize(
    "label",
    [
        "busy",
        None,
        [1],
        {"x"},
        {"busy": True},
        {"x": "1"},
        {"x": math.nan},
        {"x": np.zeros(2)},
        {"x": 1, "busy": "no"},
        {"x": 1, "busy": 2},
    ],
)
def test_labels_that_could_be_misread_are_refused(label):
    with pytest.raises(rs.SpecError):
        rs.compile("x > 0 | busy").step(0, label)


@pytest.mark.parametrize(
    ("formula", "possible"),
    [
        ("x > 2 & x < 1", False),
        ("x > 1 & x < 2", True),
        ("x >= 1 & x <= 1 & x != 1", False),
        ("room = a & room = b", False),
        ("room != a & room != b", True),
        ("x > 2 & y < 1", True),
    ],
)
def test_comparisons_constrain_each_other(formula, possible):
    assert (frozenset([0]) in feasible(rs.compile(formula, pay="once")).outputs) == possible


def test_a_machine_is_an_immutable_value():
    machine = rs.compile("a U b")
    assert (
        machine
        == rs.compile("a U b")
        == copy.deepcopy(machine)
        == pickle.loads(pickle.dumps(machine))
    )
    assert machine != rs.compile("a U b", value=2)
    with pytest.raises(AttributeError):
        machine.rewards = ()
    with pytest.raises(rs.SpecError, match="states are 0 to 2"):
        machine.step(-1, set())
