"""A lazy machine by itself: it pays as the whole one does, and says what it cannot do."""

import json
import pickle
import random
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support import temporal
from support.factored import both, errands, random_trace

import rewardspec as rs
from rewardspec.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")


def lazy(text, *language, **settings):
    return rs.compile(text, *language, lazy=True, **settings)


@pytest.mark.parametrize("seed", range(60))
def test_lazy_and_whole_machines_pay_alike(seed):
    (factored, whole), rng = both(seed), random.Random(seed)
    for _ in range(12):
        q, p = factored.initial, whole.initial
        for label in random_trace(rng, whole.propositions):
            truths = {name: np.array([name in label]) for name in whole.propositions}
            after, due = factored.advance_batch(np.array([q]), truths, np)
            # A plain tuple must do as well as a state that the machine gave.
            assert factored.fire(tuple(q), label) == factored.fire(q, label)
            (q, paid), (p, expected) = (
                m.fire(s, label, last=True) for m, s in ((factored, q), (whole, p))
            )
            assert paid == expected
            assert (tuple(after[0]), due[0].tolist()) == (q, [r in paid for r in whole.rewards])
            assert whole.is_terminal(p) or not factored.is_terminal(q)
    assert rs.diff(factored.whole(), whole) is None


@pytest.mark.parametrize(
    ("language", "operators", "at"), [("ltlf", temporal.FUTURE, 0), ("pltl", temporal.PAST, -1)]
)
def test_a_conjunction_is_paid_where_it_holds(language, operators, at):
    rng = random.Random(0)
    for _ in range(30):
        parts = [temporal.random_formula(rng, temporal.BOOLEAN + operators, 2) for _ in range(3)]
        machine = lazy(" & ".join(map(temporal.text, parts)), language)
        for trace in (temporal.random_trace(rng) for _ in range(8)):
            assert machine.run(trace) == [
                all(temporal.holds(part, prefix, at % len(prefix)) for part in parts)
                for prefix in temporal.prefixes(trace)
            ]


@pytest.mark.parametrize(
    ("language", "text", "factors"),
    [
        ("ltlf", "!(G !a | G !b) & G(!c & (a -> F b))", 4),
        ("ltlf", "F a | F b", 1),
        ("english", "visit a and b in any order while avoiding c", 3),
        ("cosafe", "F a & F(b & X c)", 2),
        ("safe", "G !a & G(b -> X c)", 1),
        ("pddl3", "(and (sometime (a)) (sometime (b)) (always (not (c))))", 3),
        ("regex", "a; b*; c", 1),
    ],
)
def test_each_language_keeps_its_conjuncts_apart(language, text, factors):
    machine = lazy(text, language, pay="once")
    assert len(machine.factors) == len(machine.initial) == factors
    assert rs.diff(machine.whole(), rs.compile(text, language, pay="once")) is None


def test_forty_errands():
    machine = lazy(errands(40), pay="once")
    assert [factor.num_states for factor in machine.factors] == [4] * 40
    trace = [{f"{letter}{n}"} for letter in "ab" for n in range(40)]
    assert machine.run([*trace, set()]) == [0] * 79 + [1, 0]
    assert machine.run(trace[::-1]) == [0] * 80


def test_a_step_visits_only_the_factors_that_read_its_label(monkeypatch):
    machine, visited = lazy(errands(40) + " & G !hole", pay="once"), []
    q, automaton = machine.initial, type(machine.core)
    step = automaton.step
    monkeypatch.setattr(
        automaton, "step", lambda self, *more: visited.append(self) or step(self, *more)
    )
    machine.step(machine.step(machine.step(q, set())[0], {"a7"})[0], {"b9"})
    assert {each.variables for each in visited} == {("a7", "b7"), ("a9", "b9")}


def test_it_says_what_is_left():
    machine = lazy("F(key & F door) & F mail & G !hole", pay="once")
    assert machine.describe(machine.initial) == "(key, then door) and mail and avoid hole"
    q, _ = machine.step(machine.initial, {"key", "mail"})
    assert machine.describe(q) == "door and avoid hole"
    assert machine.describe(machine.step(q, {"hole"})[0]) == "the task is over"
    many = lazy(errands(40), pay="once")
    assert many.describe(many.initial).endswith("(a5, then b5) and 34 more")
    steps = rs.explain(machine, "{key}{mail}{door}", rs.Shaping(0.9))
    assert [step.progress for step in steps] == [[{"door"}, {"mail"}], [{"door"}], []]
    assert steps[-1].outcome == "success"


def test_a_failure_of_two_factors_together_is_noticed_late():
    text, trace = "F a & G(b -> G !a)", [{"b"}, set(), {"a"}]
    whole, machine = rs.compile(text, pay="once"), lazy(text, pay="once")
    assert [step.terminal for step in rs.explain(whole, trace)] == [True] * 3
    assert [step.terminal for step in rs.explain(machine, trace)] == [False, False, True]


@pytest.mark.parametrize("state", [0, (0,), (0, 9), (0.0, 1.0), "ab", None, (-1, 0), [[0], [0, 1]]])
def test_a_wrong_state_is_refused(state):
    with pytest.raises(rs.SpecError, match="a whole number for each factor"):
        lazy("F a & F b").step(state, set())


@pytest.mark.parametrize("seed", range(6))
def test_it_is_saved_and_loaded(seed, tmp_path):
    machine, whole = both(seed)
    rs.save(machine, tmp_path / "task.json")
    for copy in rs.load(tmp_path / "task.json"), pickle.loads(pickle.dumps(machine)):
        assert copy == machine != whole
        assert rs.diff(copy.whole(), whole) is None


def test_a_stored_lazy_machine_opens():
    machine = rs.load(FIXTURES / "errands_v4.json")
    assert machine.initial == (0, 0, 0, 0)
    assert machine.run([{"key"}, {"mail"}, {"door"}, set()]) == [-0.25, -0.25, 0.75, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data["factors"][0].update(rewards=[7]),
        lambda data: data["factors"][0].update(rewards=[0, 1]),
        lambda data: data["factors"].pop(),
        lambda data: data.update(factors=[]),
        lambda data: data["variables"].pop(0),
        lambda data: data["factors"][0].update(text=3),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    data = json.loads((FIXTURES / "errands_v4.json").read_text())
    damage(data)
    (tmp_path / "task.json").write_text(json.dumps(data))
    with pytest.raises(rs.SpecError, match="damaged"):
        rs.load(tmp_path / "task.json")


def test_toml_and_the_command(tmp_path, capsys, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rewardspec", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0

    rewards = "".join(f'[[reward]]\nltlf = "F g{n}"\npay = "once"\n' for n in range(30))
    path = tmp_path / "task.toml"
    path.write_text(f"lazy = true\nexclusive = true\n{rewards}")
    assert rs.load(path).run([{"g3"}, {"g3"}, {"g29"}]) == [1, 0, 1]
    assert len(rs.load(path).exclusive[0]) == 30
    path.write_text(f'[[reward]]\nltlf = "{errands(30)}"\nlazy = true\n[[reward]]\nltlf = "true"')
    assert len(rs.load(path).factors) == 31
    path.write_text(f'lazy = "yes"\n{rewards}')
    with pytest.raises(rs.SpecError, match=r"line 1.*lazy is true or false"):
        rs.load(path)
    path.write_text(rewards)
    assert len(rs.load(path, lazy=True).factors) == 30

    assert run("compile", str(path), "--lazy") == 0
    assert "factors:       30" in capsys.readouterr().out
    assert run("check", errands(30), "--lazy", "--pay", "once") == 0
    assert "one at a time" in capsys.readouterr().out
    assert run("check", errands(30), "--lazy") == 1


def test_a_limit_suggests_lazy_only_where_that_helps():
    with rs.limits(max_states=50):
        with pytest.raises(rs.LimitError, match="lazy=True"):
            rs.compile(errands(8))
        with pytest.raises(rs.LimitError, match="lazy=True"):
            sum(rs.compile(f"F g{n}", pay="once") for n in range(8))
        for text in "F a & G(a -> X[8] b)", f"X({errands(8)})", f"!({errands(8)})":
            with pytest.raises(rs.LimitError) as refusal:
                rs.compile(text)
            assert "lazy" not in str(refusal.value)


@pytest.mark.parametrize(
    "use",
    [
        lambda task, _, __: task.num_states,
        lambda task, _, __: task.edges(task.initial),
        lambda task, _, __: rs.diff(task, task),
        lambda task, _, __: rs.step_function(task),
        lambda task, _, __: task + rs.compile("G F a", "ltl"),
        lambda _, __, ___: rs.compile("G F a & G F b", "ltl", lazy=True),
        lambda task, _, folder: rs.save(task, folder / "task.hoa"),
        lambda task, _, folder: rs.save(task, folder / "task.txt"),
        lambda task, _, folder: rs.save(task, folder / "task.dot"),
        lambda task, env, _: rs.train(env, task, steps=10),
        lambda task, env, _: rs.solve(env, task, gamma=0.9),
        lambda task, env, _: rs.satisfaction(env, task),
        lambda task, env, _: rs.wrap(env, [task, task]).reset(),
        lambda task, env, _: rs.wrap(env, rs.compile("F a"), shield=task),
        lambda task, env, _: rs.train(env, rs.compile("F a"), method="rmax", steps=9).add_task(
            task
        ),
    ],
)
def test_whatever_needs_the_whole_machine_says_so(use, tmp_path):
    with pytest.raises(rs.SpecError, match="needs the whole machine"):
        use(lazy("F a & F b", pay="once"), gym.make("rewardspec/Office-v0"), tmp_path)
