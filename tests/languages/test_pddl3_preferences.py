"""PDDL3's preferences as rewards, and whole problems from files."""

import warnings
from pathlib import Path

import gymnasium as gym
import pytest

import rewardspec as rs

ERRANDS = """
(:objects a b - room)
(:goal (and (home) (preference tidy (clean))))
(:constraints (and (forall (?r - room) (preference visit (sometime (at ?r))))
                   (preference (always (not (wet))))))
(:metric minimize (+ (* 3 (is-violated visit)) (is-violated tidy)))
"""
ONE = "(preference p (sometime (a)))"


def values(machine):
    return {reward.name: reward.value for reward in machine.rewards}


@pytest.mark.parametrize("lazy", [False, True])
def test_settings_apply_to_the_hard_part(lazy):
    machine = rs.compile(ERRANDS, "pddl3", name="goal", value=10, pay="once", ends=True, lazy=lazy)
    assert isinstance(machine, rs.LazyMachine) == lazy
    assert values(machine) == {
        "goal": 10,
        "visit(a)": -3,
        "visit(b)": -3,
        "preference": -1,
        "tidy": -1,
    }
    assert [(r.pay, r.ends) for r in machine.rewards] == [("once", True), *[("end", False)] * 4]
    assert machine.run([{"at(a)"}, {"home"}]) == [0, 10 - 3 - 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ONE, {"p": -1}),
        (
            f"{ONE} (preference P (always (b))) (preference p (always (c)))",
            {"p": -1, "P": -1, "p (2)": -1},
        ),
        ("(sometime (b)) (preference reward (always (a)))", {"reward": 1, "reward (2)": -1}),
        (f"{ONE} (:metric maximize (* 9.5 (- 1 (is-violated p))))", {"p": 9.5}),
        (
            f"{ONE} (:init (= (w) 4)) (:static w) (:metric minimize (* (w) (is-violated p)))",
            {"p": -4},
        ),
        (
            "(:objects a b) (forall (?x ?y) (preference p (always (not (and (at ?x) (at ?y))))))",
            {"p(a,a)": -1, "p(a,b)": -2, "p(b,b)": -1},
        ),
        ("(:objects a) (forall (?x) (preference p (always (= ?x a))))", {"p": -1}),
    ],
)
def test_names_and_weights(text, expected):
    assert values(rs.compile(text, "pddl3")) == expected


def test_a_metric_of_kept_preferences_pays_for_keeping():
    machine = rs.compile(f"{ONE} (:metric maximize (* 2 (- 1 (is-violated p))))", "pddl3")
    assert (machine.run([{"a"}, set()]), machine.run([set()])) == ([0, 2], [0])


@pytest.mark.parametrize(
    ("metric", "message", "value"),
    [
        ("(+ (* 2 (total-time)) (is-violated p))", r"skipped: \(total-time\)", -1),
        ("(- (* 3 (is-violated p)) 70)", "skipped: a constant", -3),
        ("(+ (is-violated p) (is-violated p-drive))", "'p-drive'.*precondition", -1),
        ("0", "leaves out the preference p", 0),
    ],
)
def test_what_is_skipped_is_reported(metric, message, value):
    with pytest.warns(rs.RewardWarning, match=message):
        assert values(rs.compile(f"{ONE} (:metric minimize {metric})", "pddl3")) == {"p": value}


def test_a_setting_with_nothing_to_apply_to_is_reported():
    with pytest.warns(rs.RewardWarning, match="only preferences"):
        assert values(rs.compile(ONE, "pddl3", value=5)) == {"p": -1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"(or {ONE} (always (b)))", "Move it outwards"),
        (f"(preference q {ONE})", "Move it outwards"),
        ("(preference p)", r"written \(preference NAME"),
        (f"{ONE} (:metric (is-violated p))", "minimize EXPRESSION"),
        (f"{ONE} (:metric minimize (* (cost) (is-violated p)))", "fixed weight"),
        (f"{ONE} (:metric minimize (/ (is-violated p) 0))", "divides by 0"),
        (f"{ONE} (:metric minimize (* 1e300 1e300 (is-violated p)))", "too large"),
        (f"{ONE} (:metric minimize 1) (:metric minimize 2)", "a metric already"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(text, "pddl3")


def test_a_rewards_text_compiles_alone_whatever_the_names():
    machine = rs.compile(
        """(:predicates (next ?x ?y)) (:init (next end "red box") (= (room) hall)) (:static)
        (preference p (sometime-before (or ("and" -1) (> (x) 1e30)) (next a b)))
        (preference q (at-most-once (and (next end "red box") (= room hall) (at "end" x))))""",
        "pddl3",
        lazy=True,
    )
    for factor in machine.factors:
        (reward,) = factor.rewards
        assert rs.diff(factor, rs.compile(reward.text, "pddl3", pay="end", value=-1)) is None


def test_a_large_problem_is_lazy_and_works_in_an_environment(tmp_path):
    text = "(forall (?i) (preference p (sometime (item ?i)))) (preference q (always (not (mail))))"
    with pytest.warns(rs.RewardWarning, match="lazy=True"):
        machine = rs.compile(text, "pddl3", objects={"n": range(40)})
    rs.save(machine, tmp_path / "task.json")
    assert rs.load(tmp_path / "task.json") == machine
    labels = {name: lambda _: False for name in machine.propositions} | {"mail": lambda _: True}
    env = rs.wrap(gym.make("CartPole-v1", max_episode_steps=2), machine, labels)
    env.reset(seed=0)
    assert [env.step(0)[1] for _ in range(2)] == [0, -41]


def test_static_guards_keep_a_vast_family_small():
    pairs = " ".join(f"(near {n} {n + 1})" for n in range(3))
    text = f"""(:init {pairs}) (:static near) (forall (?a ?b ?c ?d) (preference p (always
        (imply (and (on ?a ?c) (near ?a ?b) (on ?b ?d)) (not (near ?c ?d))))))"""
    assert len(rs.compile(text, "pddl3", objects={"n": range(60)}, lazy=True).rewards) == 9


DOMAIN = """(define (domain House) (:types room - place) (:constants yard - place)
(:constraints (always (not (wet)))))"""
PROBLEM = """(define (problem p) (:domain house) (:objects hall - room) (:init)
(:goal (forall (?p - place) (preference seen (seen ?p)))))"""


@pytest.mark.parametrize("place", ["in/domain.pddl", "domain.pddl", "domains/domain-3.pddl"])
def test_a_problem_is_read_with_its_domain(tmp_path, place):
    for name, text in {"in/instance-3.pddl": PROBLEM, place: DOMAIN}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    problem = tmp_path / "in/instance-3.pddl"
    assert set(values(rs.load(problem))) == {"reward", "seen(hall)", "seen(yard)"}
    (tmp_path / place).write_text(DOMAIN.replace("always", "allways"))
    with pytest.raises(rs.SpecError, match=f"{Path(place).name}, line 2, column 16"):
        rs.load(problem)
    (tmp_path / place).write_text(DOMAIN.replace("House", "garden"))
    with pytest.raises(rs.SpecError, match=r"instance-3.pddl, line 2.*'place'.*domain\.pddl"):
        rs.load(problem)


def test_a_problem_in_toml(tmp_path):
    toml = f"[[reward]]\npay = 'end'\nname = 'dry'\npddl3 = '''{DOMAIN} {PROBLEM}'''"
    (tmp_path / "task.toml").write_text(toml)
    assert rs.load(tmp_path / "task.toml").run([set(), {"seen(yard)"}]) == [0, 1 - 1]


def test_arithmetic_in_a_whole_problem_is_one_value_of_the_labels():
    text = """(define (problem p) (:init (= (x) 1) (= (y) 2) (= (k) 2)) (:static k)
        (:constraints (preference p (sometime-before (done) (>= (+ (x) (* (y) 2)) (+ (k) {}))))))"""
    for more, paid in ((3, 0), (4, -1)):
        with pytest.warns(rs.RewardWarning, match=r"under its name: 'x\+\(y\*2\)'"):
            machine = rs.compile(text.format(more), "pddl3")
        alone = rs.compile(machine.rewards[0].text, "pddl3", value=-1)
        trace = [{"done": True, "x+(y*2)": 9}]
        assert machine.run(trace) == alone.run(trace) == [paid]


def test_the_competitions_problems_load(reference_data):
    paths = list(reference_data.glob("real/pddl3/*/instance-1.pddl"))
    assert len(paths) == 20
    paths.remove(reference_data / "real/pddl3/tpp-preferences-complex/instance-1.pddl")  # slow
    for path in paths:
        with warnings.catch_warnings(action="ignore", category=rs.RewardWarning):
            names = {reward.name.partition("(")[0] for reward in rs.load(path, lazy=True).rewards}
        stated = {each.split()[0] for each in path.read_text().split("(preference ")[1:]}
        assert names - {"reward"} == stated
