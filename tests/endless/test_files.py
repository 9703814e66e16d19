"""Goals that never end in files, and other tools' Büchi automata."""

import itertools
import random
from pathlib import Path

import pytest
from support import lassos
from support.lake import LABELS, lake

import rewardspec as rs

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMULAS = ["GF a & GF b & G !c", "FG a", "(FG a | FG b) & G !c", "GF a <-> GF b", "FG x > 1"]


def hoa(states, acceptance="1 Inf(0)", starts=(0,)):
    """`states[source]` lists (label, target, marks), over the propositions a and b."""
    lines = ["HOA: v1", *(f"Start: {start}" for start in starts), 'AP: 2 "a" "b"']
    lines += [f"Acceptance: {acceptance}", "--BODY--"]
    for source, edges in enumerate(states):
        lines.append(f"State: {source}")
        lines += [f"[{label}] {to} {{{' '.join(map(str, marks))}}}" for label, to, marks in edges]
    return "\n".join([*lines, "--END--"])


@pytest.mark.parametrize("extension", ["json", "hoa"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_saved_machine_is_the_same(tmp_path, formula, extension):
    alone = rs.compile(formula, "ltl", value=3, name="lap")
    for machine in (alone, alone + rs.compile("d", "pltl", cost=True)):
        rs.save(machine, path := tmp_path / f"task.{extension}")
        assert rs.load(path) == machine


def test_ours_is_a_buchi_automaton_over_the_propositions_alone(tmp_path):
    rs.save(rs.compile("FG a | GF b", "ltl"), path := tmp_path / "task.hoa")
    written = path.read_text()
    assert "Acceptance: 1 Inf(0)" in written
    assert 'AP: 2 "a" "b"' in written
    # As another tool sees it, without our header.
    path.write_text("".join(x for x in written.splitlines(True) if not x.startswith("rewardspec")))
    machine, rng = rs.load(path, infinite=True), random.Random(0)
    for prefix, loop in (lassos.random_lasso(rng, "ab") for _ in range(40)):
        truth = all("a" in label for label in loop) or any("b" in label for label in loop)
        lassos.assert_means(machine, truth, prefix, loop)


def accepts(states, starts, sets, prefix, loop):
    """Whether some run reaches a cycle that has a mark of each set."""
    word = prefix + loop

    def moves(place):
        state, at = place
        label = "&".join(f"{'!' * (name not in word[at])}{n}" for n, name in enumerate("ab"))
        after = at + 1 if at + 1 < len(word) else len(prefix)
        return [((to, after), marks) for own, to, marks in states[state] if own == label]

    def reach(places):
        found = list(places)
        for place in found:
            found += {to for to, _ in moves(place)} - set(found)
        return set(found)

    reaches = {place: reach([place]) for place in reach((start, 0) for start in starts)}
    for place in reaches:
        cycle = {other for other in reaches[place] if place in reaches[other]}
        inside = [marks for other in cycle for to, marks in moves(other) if to in cycle]
        if inside and set(sets) <= set().union(*inside):
            return True
    return False


@pytest.mark.parametrize(
    ("acceptance", "sets"), [("1 Inf(0)", [0]), ("2 Inf(0)&Inf(1)", [0, 1]), ("0 t", [])]
)
def test_random_buchi_automata_keep_their_meaning(tmp_path, acceptance, sets):
    rng, verdicts = random.Random(len(sets)), set()
    labels = ["&".join(pair) for pair in itertools.product(["0", "!0"], ["1", "!1"])]
    for _ in range(25):
        size, most = rng.randint(1, 3), rng.choice([1, 2, 2])
        states = [
            [
                (label, to, [mark for mark in sets if rng.random() < 0.4])
                for label in labels
                for to in rng.sample(range(size), min(size, rng.choice([0, 1, 1, most, most])))
            ]
            for _ in range(size)
        ]
        starts = sorted({0, rng.randrange(size) * (most - 1)})
        (path := tmp_path / "task.hoa").write_text(hoa(states, acceptance, starts))
        machine = rs.load(path, infinite=True)
        for word in (lassos.random_lasso(rng, "ab") for _ in range(10)):
            verdicts.add(truth := accepts(states, starts, sets, *word))
            times = range(20, 20 + 3 * len(word[1]))
            assert any(lassos.laps_go_on(machine, *word, time) for time in times) == truth
    assert verdicts == {False, True}


def test_an_automaton_that_must_guess_the_future_still_gives_right_probabilities(tmp_path):
    """It accepts everything, but only by foretelling each next label. As it is, it wins never."""
    states = [[(label, to, [0]) for to in (0, 1)] for label in ("0", "!0")]
    (path := tmp_path / "task.hoa").write_text(hoa(states, starts=(0, 1)))
    coin = {state: {0: [(0.5, 0, 0, False), (0.5, 1, 0, False)]} for state in (0, 1)}
    labels = {"a": lambda e: e.next_obs == 1, "b": lambda e: False}
    assert rs.satisfaction(coin, rs.load(path, infinite=True), labels) == 1


def test_without_infinite_a_buchi_file_keeps_its_finite_meaning(tmp_path):
    (path := tmp_path / "task.hoa").write_text(hoa([[("0", 0, [0]), ("!0", 0, [])]]))
    assert not rs.load(path).rewards[0].laps
    assert rs.diff(rs.load(path, infinite=True), rs.compile("GF a", "ltl")) is None


@pytest.mark.parametrize(
    ("acceptance", "infinite", "remedy"),
    [("2 Fin(0)&Inf(1)", True, "autfilt --buchi"), ("2 Inf(0)&Inf(1)", False, "infinite=True")],
)
def test_other_acceptance_is_refused(tmp_path, acceptance, infinite, remedy):
    (path := tmp_path / "task.hoa").write_text(hoa([[("t", 0, [0])]], acceptance))
    with pytest.raises(rs.SpecError, match=remedy):
        rs.load(path, infinite=infinite)


def test_specifications_drawings_and_edges(tmp_path):
    (spec := tmp_path / "task.toml").write_text('[[reward]]\nltl = "FG a"\n')
    (formula := tmp_path / "task.ltl").write_text("FG a\n")
    machine = rs.load(spec)
    assert machine.guesses
    assert rs.diff(machine, rs.load(formula)) is None
    assert rs.diff(machine, rs.from_edges([e for q in range(3) for e in machine.edges(q)])) is None
    rs.save(machine, drawing := tmp_path / "task.mmd")
    assert "guess & a<br>+1 a lap" in drawing.read_text()
    with pytest.raises(rs.SpecError, match="no guess"):
        rs.save(machine, tmp_path / "task.txt")


def test_stored_machines_and_agents_keep_opening():
    stay = rs.compile("(FG a | FG b) & G !c", "ltl")
    assert rs.diff(rs.load(FIXTURES / "stay_v3.hoa"), stay) is None
    assert (
        rs.diff(rs.load(FIXTURES / "stay_v3.json"), stay + rs.compile("b", "pltl", cost=True))
        is None
    )
    agent = rs.load_agent(FIXTURES / "shielded_agent_v4.npz")
    assert (agent.shield.rewards[0].text, agent.tasks[0].guesses) == ("G !key", True)
    for task in (agent.tasks[0], agent.shield):
        assert rs.satisfaction(lake(), task, LABELS, policy=agent) == 1
