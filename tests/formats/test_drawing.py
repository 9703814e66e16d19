import html
import io
import json
import random
import re
import sys
from collections import defaultdict
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support.machines import all_labels, random_formula, random_machine

import rewardspec as rs
from rewardspec.evaluation.frames import Moment, write_gif
from rewardspec.formats.drawing import draw, render
from rewardspec.formats.drawing.outcomes import Outcomes
from rewardspec.formats.drawing.sketch import sketch
from rewardspec.formats.prospects import Prospects
from rewardspec.success import Success

AWKWARD = ["<b>x</b>", 'say "hi"', "it's", "{a}|[b]", r"back\N", "&lt;", "$$x$$", "`_é_`", "F"]


def labels(machine, around=None):
    """The words on each arrow, as one line."""
    shown = sketch(machine, None, around)
    return {(arrow.source, arrow.target): " ".join(arrow.lines) for arrow in shown.arrows}


def texts_in(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def any_order(count, **options):
    return rs.compile(" & ".join(f"F g{index}" for index in range(count)), pay="once", **options)


@pytest.mark.parametrize("seed", range(12))
def test_arrows_say_what_the_machine_does(seed):
    machine = random_machine(seed) + rs.compile("false", exclusive=[["a", "b"]] * (seed % 2))
    possible = [label for label in all_labels("abc") if not (seed % 2 and {"a", "b"} <= label)]
    arrows = sketch(machine, None, None).arrows
    for state in {arrow.source for arrow in arrows[:8]}:
        leaving = [(arrow, " ".join(arrow.guard)) for arrow in arrows if arrow.source == state]
        guards = [(arrow, rs.compile(text)) for arrow, text in leaving if text != "else"]
        otherwise = [arrow for arrow, text in leaving if text == "else"]
        for label in possible:
            (taken,) = [arrow for arrow, guard in guards if guard.run([label])[0]] or otherwise
            target, paid = machine.fire(state, label)
            assert taken.target == target
            for payment in taken.payments:
                condition = rs.compile(" ".join(payment.lines).partition(" if ")[2] or "true")
                assert condition.run([label]) == [machine.rewards[payment.reward] in paid]


@pytest.mark.parametrize("seed", range(25))
def test_the_condition_of_a_payment_is_right(seed):
    formula = random_formula(random.Random(seed), "abcde", 4, ["!"], ["&", "|", "<->"])
    machine = rs.compile(formula, "pltl")
    words = labels(machine).get((0, 0), "true +1 if false")
    condition = rs.compile(words.partition(" if ")[2] or "true")
    for label in all_labels("abcde"):
        assert condition.run([label]) == machine.run([label])


@pytest.mark.parametrize(
    ("formula", "exclusive", "guard"),
    [
        ("a & b | a & !b", False, "a"),
        ("a & !b & !c", True, "a"),
        ("x > 2 & x > 1", False, "x > 2"),
        ("!(x > 2)", False, "x <= 2"),
        ("room = hall & room != attic", False, "room = hall"),
        ("a & c | a & d | b & c | b & d", False, "(a | b) & (c | d)"),
        ("a & b | a & c | d", False, "(a & (b | c)) | d"),
    ],
)
def test_guards_are_short(formula, exclusive, guard):
    drawn = labels(rs.compile(f"F({formula})", pay="once", exclusive=exclusive))[0, 1]
    assert sorted(drawn) == sorted(f"{guard} +1")


def test_success_and_failure_have_an_arrow_each():
    arrows = sketch(rs.compile("!hole U goal", pay="once", exclusive=True), None, None).arrows
    assert [arrow.lines for arrow in arrows] == [["!hole & !goal"], ["hole"], ["goal", "+1"]]


def test_failure_has_a_node_of_its_own():
    task = rs.worlds.office_tasks()[2]
    dot, mermaid = draw(task, "dot").decode(), draw(task, "mmd").decode()
    (success,) = re.findall(r"(\w+) \[.*doublecircle", dot)
    assert re.findall(rf'-> {success} \[label="(.*?)"', dot) == [r"office\n+1"]
    assert re.findall(r'-> failure \[label="(.*?)"', dot) == ["decoration"] * 4
    assert mermaid.count('"decoration"| qfailure') == 4
    assert {"4", "office;", "avoid decoration", "failure"} <= set(texts_in(draw(task, "svg")))


def test_endings_are_drawn_as_the_episodes_that_take_them_are_judged():
    rng, seen = random.Random(0), set()
    for _ in range(80):
        machine = sum(
            rs.compile(
                random_formula(rng, "ab", 2),
                value=rng.choice([1, 1, -1]),
                pay=(pay := rng.choice(["once", "once", "every", "end"])),
                ends=pay != "end" and rng.random() < 0.4,
                required=rng.random() < 0.2,
            )
            for _ in range(rng.randint(1, 2))
        )
        success, verdicts = Success(machine), defaultdict(set)
        situations = [(machine.initial, frozenset())] * (machine.terminal != machine.initial)
        for (q, collected), label in ((s, x) for s in situations for x in all_labels("ab")):
            target, due = machine.advance(q, frozenset(label))
            ends = target == machine.terminal
            paid = frozenset(i for i in due if ends or machine.rewards[i].pay != "end")
            amounts = {machine.rewards[i].name: machine.rewards[i].value for i in paid}
            after = success.collect(collected, q, paid, amounts)
            if ends:
                verdicts[q, (target, due)].add(success.holds(after, target, amounts))
            elif (target, after) not in situations:
                situations.append((target, after))
        outcomes = Outcomes(machine, Prospects(machine))
        for edge, judged in verdicts.items():
            seen.add(outcome := outcomes.of(*edge))
            assert outcome == "over" or (outcome == "success") == (True in judged)
    assert seen == {"success", "failure", "over"}


def test_failures_of_sums_and_of_edges():
    def endings(machine):
        return {
            " ".join(a.lines): a.outcome for a in sketch(machine, None, None).arrows if a.outcome
        }

    goal = rs.compile("F goal & G !bad", pay="once", exclusive=[["goal", "bad"]], name="pays 1")
    assert endings(goal + rs.compile("true", value=-1)) == {"bad (loses a goal)": "failure"}
    edges = [(0, 1, "goal & !pit", 1), (0, 1, "pit", -1), (0, 0, "else")]
    assert endings(rs.from_edges(edges, terminal=[1])) == {
        "goal & !pit +1": "success",
        "pit -1": "failure",
    }
    edges = [(0, 1, "goal & !pit", -1), (0, 1, "pit", -9), (0, 0, "else", -1)]
    assert endings(rs.from_edges(edges, terminal=[1])) == {
        "goal & !pit -1": "over",
        "pit -9": "failure",
    }


@pytest.mark.parametrize(("outcome", "node"), [("success", "1"), ("failure", "failure")])
def test_the_node_of_the_outcome_is_lit(outcome, node):
    dot = draw(rs.compile("a U b", pay="once"), "dot", highlight=1, outcome=outcome).decode()
    assert re.findall(r"(\w+) \[.*#ffd966", dot) == [node]


def test_a_gif_ends_on_the_node_of_its_outcome():
    def lit_pixels(outcome):
        file, moment = io.BytesIO(), Moment(np.zeros((4, 4)), 1, 1, 0.0, frozenset(), outcome)
        write_gif(file, rs.compile("a U b", pay="once"), [moment], 1)
        return np.abs(np.asarray(Image.open(file).convert("RGB")) - [255, 217, 102]).max(axis=2) < 9

    success, failure = lit_pixels("success"), lit_pixels("failure")
    assert min(success.sum(), failure.sum()) > 500
    assert not (success & failure).any()


def test_an_end_reward_is_marked():
    assert labels(rs.compile("F a", pay="end"))[0, 1] == "a +1 at the end"


def test_a_running_cost_is_said_once(fixtures):
    machine = rs.load(fixtures / "bridge.toml")
    words = texts_in(draw(machine, "svg"))
    assert [text for text in words if "night" in text] == [
        "On every arrow: -0.1 out at night if night & !shelter"
    ]
    assert labels(machine)[3, 4] == "factory +1 bridge"


@pytest.mark.parametrize(
    ("extension", "start"),
    [
        (".dot", b"digraph"),
        (".mmd", b"flowchart"),
        (".svg", b"<?xml"),
        (".PNG", b"\x89PNG"),
        (".pdf", b"%PDF"),
    ],
)
def test_each_format(saved, extension, start):
    assert saved(rs.compile("a U b"), extension).read_bytes().startswith(start)


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_plain_text_everywhere(saved, name):
    atom = f"'{name}'" if '"' in name else f'"{name}"'
    machine = rs.compile(f"F {atom}", name=name, pay="once") + rs.compile("false")
    assert {f"!{atom}", f"+1 {name}"} <= set(texts_in(draw(machine, "svg")))

    label = re.search(r'==>\|"([^"|]*)"\|', draw(machine, "mmd").decode())[1].split("<br>")
    assert not set("<>`$\\").intersection("".join(label))
    assert [html.unescape(line.replace("#", "&#")) for line in label] == [atom, f"+1 {name}"]

    for extension in (".json", ".hoa", ".txt"):
        assert rs.load(saved(machine, extension)).run([[], [name]]) == [0, 1]


def test_a_large_machine_is_refused_or_drawn_around_a_state(saved):
    machine = any_order(8, exclusive=True)
    with pytest.raises(rs.LimitError, match="around=0"):
        saved(machine, ".svg")
    arrows = labels(machine, around=200)
    steps = {(q, machine.step(q, [f"g{n}"])[0]) for q in range(256) for n in range(8)}
    assert {step for step in steps if 200 in step} <= set(arrows) <= steps
    assert len(arrows) < 30
    assert "of 256 states" in saved(machine, ".svg", around=200).read_text()


def test_a_state_with_too_many_edges_shows_some():
    assert len(labels(any_order(8), around=0)) == 24


def test_a_guard_of_many_atoms_is_summarised():
    machine = rs.compile(f"F({' | '.join(f'a{n}' for n in range(500))})", pay="once")
    assert labels(machine) == {(0, 0): "else", (0, 1): "(a long guard) +1"}


def test_a_machine_with_no_possible_label_has_no_arrows():
    assert labels(rs.compile("x < 1 | x < 2 | x > 0 | x > -1", exclusive=True)) == {}


def test_only_a_state_can_be_the_centre(saved):
    with pytest.raises(rs.SpecError, match="states are 0 to 1"):
        saved(rs.compile("F a"), ".dot", around=2)


def test_a_notebook_shows_any_machine():
    assert "a" in texts_in(rs.compile("F a", pay="once")._repr_mimebundle_()["image/svg+xml"])
    assert "of 256 states" in any_order(8)._repr_mimebundle_()["image/svg+xml"]


def test_without_graphviz_text_still_works(monkeypatch, saved):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    machine = rs.compile("F a")
    assert saved(machine, ".dot").exists()
    assert "[draw]" in machine._repr_mimebundle_()["text/plain"]
    with pytest.raises(rs.Error, match=r"\[draw\]"):
        saved(machine, ".png")


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("formula", "pay"), [("F key & G !hole", "end"), ("(!zombie U sword) & F zombie", "once")]
)
def test_the_label_of_a_loop_overprints_no_other(formula, pay, named):
    machine = rs.compile(formula, pay=pay, required=True) + rs.compile("true", value=-0.01)
    layout = json.loads(render(draw(machine, "dot", named=named).decode(), "json"))
    lines = [op for edge in layout["edges"] for op in edge.get("_ldraw_", []) if op["op"] == "T"]
    assert len(lines) > 4
    for one, other in combinations(lines, 2):
        across, up = (abs(a - b) for a, b in zip(one["pt"], other["pt"], strict=True))
        assert up > 10 or across > (one["width"] + other["width"]) / 2, (one, other)
