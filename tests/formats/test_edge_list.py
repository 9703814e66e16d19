import json
import pickle
import random

import pytest
from support import small_machines
from support.machines import all_labels, random_formula, random_traces

import rewardspec as rs

ODD = [
    *[
        "else",
        "ELSE",
        "last",
        "F",
        "true",
        "e",
        "pick-up",
        "it's",
        'say "hi"',
        """it's "x\"""",
        "#",
    ],
    *[
        "a | b",
        "two\nlines",
        r"\text{a",
        "b}",
        " ",
        "e\u0301",
        "“q”",
        "x > 1",
        "phi = a",
        "at(1,2)",
    ],
]


def all_edges(machine):
    return [edge for q in range(machine.num_states) for edge in machine.edges(q)]


def speed(experience):
    return experience.next_obs / 3


def random_reward(rng):
    pay = rng.choice(["every", "once", "end"])
    return rs.compile(
        random_formula(rng, "abc", 2),
        value=rng.choice([1, 0, 0.1, -0.3, speed]),
        pay=pay,
        ends=pay != "end" and rng.random() < 0.2,
        required=rng.random() < 0.2,
        name=rng.choice(["a", "b", "a + b", "pays 1"]),
        exclusive=rng.random() < 0.3,
    )


def test_the_rebuilt_machine_pays_alike():
    rng = random.Random(0)
    experiences = [rs.Experience(0, 0, step, {}) for step in range(8)]
    for _ in range(60):
        machine = sum(random_reward(rng) for _ in range(rng.randint(1, 3)))
        terminal = [machine.terminal] * (rng.random() < 0.5)
        rebuilt = rs.from_edges(all_edges(machine), 0, terminal=terminal)
        for trace in random_traces("abc", 24):
            trace = trace[: rng.randint(1, 8)]
            # The end rewards join a sum that is already rounded.
            expected = pytest.approx(machine.run(trace, experiences), abs=1e-12)
            assert rebuilt.run(trace, experiences) == expected


def test_each_label_takes_the_one_edge_that_the_machine_takes():
    rng = random.Random(0)
    for _ in range(25):
        machine = small_machines.random_machine(rng)
        guards = [(edge, rs.compile(edge.guard, "pltl")) for edge in all_edges(machine)]
        for q in range(machine.num_states):
            for label in all_labels(machine.propositions):
                (edge,) = [e for e, guard in guards if e.source == q and guard.run([label])[0]]
                assert (edge.target, edge.value) == machine.step(q, label)
                assert edge.ends == any(reward.ends for reward in machine.fire(q, label)[1])


def test_an_edge_has_the_name_and_settings_of_its_reward():
    task = rs.compile("F(key & x > 2)", name="fetch", value=5, pay="once", ends=True)
    assert task.edges(0) == [
        rs.Edge(0, 0, "!key | !(x > 2)"),
        rs.Edge(0, 1, "key & x > 2", 5.0, "fetch", True),
    ]
    assert task.edges(1) == [rs.Edge(1, 1, "true")]


def test_several_rewards_become_one_that_can_be_pickled():
    task = rs.compile("true", name="time", value=-1) + rs.compile("true", name="go", value=speed)
    (edge,) = pickle.loads(pickle.dumps(task.edges(0)))
    assert (edge.name, edge.value(rs.Experience(0, 0, 9, {}))) == ("time + go", 2)


def test_any_name_survives(tmp_path):
    plain = [f"p{number:02}" for number in range(len(ODD))]
    task = rs.compile(f"F({' & '.join(plain)})")
    rs.save(task, path := tmp_path / "task.json")
    text = path.read_text(encoding="utf-8")
    for old, new in zip(plain, ODD, strict=True):
        text = text.replace(f'"{old}"', json.dumps(new))
    path.write_text(text, encoding="utf-8")
    task = rs.load(path)
    rebuilt = rs.from_edges(all_edges(task))
    assert set(rebuilt.propositions) == set(ODD)
    assert rs.diff(task, rebuilt) is None
    assert rs.from_edges(all_edges(rs.compile('"else"', "pltl"))).run([["else"], []]) == [1, 0]


def test_an_edge_that_needs_last_pays_on_top_at_the_end(tmp_path):
    (path := tmp_path / "task.toml").write_text(
        '[[edge]]\nsource = 0\ntarget = 0\nguard = "true"\nvalue = -1\n'
        '[[edge]]\nsource = 0\ntarget = 0\nguard = "home & last"\nvalue = 10\n'
    )
    task = rs.load(path)
    assert [reward.pay for reward in task.rewards] == ["every", "end"]
    assert task.run([{"home"}, {"home"}]) == [-1, 9]
    assert task.run([{"home"}, set()]) == [-1, -1]


def test_guards_that_cannot_be_written_are_refused():
    parity = "".join(f"(p{n} <-> " for n in range(15)) + "q" + ")" * 15
    with pytest.raises(rs.LimitError, match="too long"):
        rs.compile(parity, "pltl").edges(0)
