"""The finding `finite-trace`: what it claims and what it advises, against direct evaluation."""

import random
import re
from pathlib import Path

import pytest
from support import paths
from support.temporal import BOOLEAN, FUTURE, PAST, holds, random_formula, random_trace, text

import rewardspec as rs
from rewardspec.analysis.check.finite import workbench
from rewardspec.analysis.check.finite.samples import Samples
from rewardspec.languages import front_end
from rewardspec.languages.logic.printing import spell
from rewardspec.languages.syntax.source import Source


def collapse(*formula, **settings):
    findings = rs.check(rs.compile(*formula, name="task", **settings))
    return next((finding for finding in findings if finding.code == "finite-trace"), None)


def claims(finding):
    return re.findall(r"(?:comes|once,) to `(.*?)`", finding.message)


def advised(finding, unchanged="once"):
    """The machine of each spelling in a remedy, by its purpose."""
    pattern = r'To ([^.]*?), write `(.*?)`(?: in (\w+))?(?: with pay="(\w+)")?'
    return {
        purpose: rs.compile(formula, language or "ltlf", pay=pay or unchanged)
        for purpose, formula, language, pay in re.findall(pattern, finding.remedy)
    }


def steps(labels):
    return [set(label) - {"."} for label in labels.split()]


ENDINGS = [
    ("G F a & G F b", "ltlf", "F(a & b & last)"),
    ("F G a", "ltlf", "F(a & last)"),
    ("!F G !a", "ltlf", "F(a & last)"),
    ("[]<>a", "ltlf", "F(a & last)"),
    ("G(true U a)", "ltlf", "F(a & last)"),
    ("false R F a", "ltlf", "F(a & last)"),
    ("G(!a -> F a)", "ltlf", "F(a & last)"),
    ("G(F a & F b)", "ltlf", "F(a & b & last)"),
    ("G(F a | F b)", "ltlf", "F((a | b) & last)"),
    ("G(F a & !c)", "ltlf", "F(a & last) & G !c"),
    ("G(!c U a)", "ltlf", "G(!c | a) & F(a & last)"),
    ("G F(a & F b)", "ltlf", "F(a & b & last)"),
    ("GF a & GF b & G !c", "ltlf", "G !c & F(a & b & last)"),
    ("G F(a & X F b)", "ltlf", "false"),
    ("G F(b & O a)", "ltlf", "F(b & O a & last)"),
    ("F X G a", "ltlf", "X F(a & last)"),
    ("F(b & G F(x > 1))", "ltlf", "F(b & F(x > 1 & last))"),
    ("forall r in room: G F at(r)", "ltlf", "F(at(hall) & at(attic) & last)"),
    ("whenever not a, reach a", "english", "F(a & last)"),
    ("[true*](<true*>a | end)", "ldlf", "F(a & last)"),
    ("[true*]<true*>a", "ldlf", "false"),
    ("G F a & G <true*>b", "ltlre", "F(a & b & last)"),
    ("F G a", "ltlre", "F(a & last)"),
    (r"[]<>a /\ <>[]b", "tla", "F(a & b & last)"),
    ("(always (sometime (a)))", "pddl3", "F(a & last)"),
]


@pytest.mark.parametrize(("formula", "language", "meaning"), ENDINGS)
def test_only_the_last_step_counts_however_it_is_paid(formula, language, meaning):
    objects = {"room": ["hall", "attic"]}
    for pay in ("every", "once", "end"):
        assert claims(collapse(formula, language, pay=pay, objects=objects))[0] == meaning


@pytest.mark.parametrize(
    ("formula", "language", "meaning", "pays"),
    [
        ("F G[<=10] up", "ltlf", "F up", "every once end"),
        ("F G[<=10] up", "ltlre", "F up", "every once end"),
        ("!G F[<=10] !up", "ltlf", "F up", "every once end"),
        ("F(a & WX(a & WX a))", "ltlf", "F a", "every once end"),
        ("a U (b W[<=3] c)", "ltlf", "a U (b | c)", "every once end"),
        ("F(b & G[1,3] a)", "ltlf", "F b", "every once end"),
        ("F(b & G a)", "ltlf", "F(b & a)", "once"),
        ("G[<=10] up", "ltlf", "up", "once"),
        ("G up", "ltlf", "up", "once"),
        ("stay in a for 5 steps", "english", "a", "once"),
        ("reach a. after a, stay in a", "english", "F a", "once"),
    ],
)
def test_a_hold_that_need_not_be_kept(formula, language, meaning, pays):
    for pay in ("every", "once", "end"):
        finding = collapse(formula, language, pay=pay)
        assert bool(finding) == (pay in pays)
        assert not finding or f"`{meaning}`" in finding.message
    assert claims(collapse(formula, language, ends=True)) == [meaning]


@pytest.mark.parametrize("formula", ["F G[1,10] a", "F G[2,5] a", "F WX a", "F b & F G[1,3] a"])
def test_a_hold_that_begins_later_need_not_even_begin(formula):
    for pay in ("every", "once", "end"):
        finding = collapse(formula, pay=pay)
        assert re.search("`(.*?)`", finding.message)[1] in formula
        (mended,) = advised(finding).values()
        assert (sum(mended.run(steps("b " * 12))), sum(mended.run(steps("ab " * 12)))) == (0, 1)


def test_a_deadline_on_every_step_needs_the_last_step():
    finding = collapse("G(F[<=2] a & !c)")
    assert "needs `a` on the last step" in finding.message
    excused, safe = advised(finding, "every").popitem()[1], rs.compile("G(F[<=2] a & !c)", "safe")
    assert rs.diff(excused, safe) is None


@pytest.mark.parametrize(
    ("formula", "language", "parts"),
    [
        ("G F a -> G F b", "ltlf", "`G F a` and `G F b`"),
        ("G F !a -> F b", "ltlf", "`G F !a`"),
        ("F G !a | F b", "ltlf", "`F G !a`"),
        ("[]<>a => []<>b", "tla", "`G F a` and `G F b`"),
    ],
)
def test_a_premise_is_quoted_as_it_was_written(formula, language, parts):
    assert f" in {parts} means" in collapse(formula, language).message


@pytest.mark.parametrize(
    "formula",
    [
        ("F goal & G !hole",),
        ("G(a -> F b)",),
        ("G(a -> F[<=3] b)",),
        ("G(F[<=2] a | WX[2] false)",),
        ("G F[<=5] a", "safe"),
        ("F goal & G[<=10] !bad",),
        ("F goal & G(a -> G[<=3] b)",),
        ("F(a & last)",),
        ("F(a & WX[2] false)",),
        ("F(G[<=10] up & X[10] true)",),
        ("F G[<=3](a & X a)",),
        ("F G[<=10] up", "cosafe"),
        ("F(b & Y G a)",),
        ("O H a", "pltl"),
        ("{(a; b)*; c}", "ltlre"),
        (r"<><<x' = 1>>_x /\ [](x \in {0, 1})", "tla"),
        ("(and (sometime (a)) (at-most-once (b)) (at end (c)))", "pddl3"),
        ("reach exit. key precedes door. if a, reach b", "english"),
    ],
)
def test_no_false_alarm(formula):
    assert [collapse(*formula, pay=pay) for pay in ("every", "once", "end")] == [None] * 3


def test_the_examples_do_not_collapse():
    for path in (Path(__file__).parents[2] / "examples").glob("*.toml"):
        assert "finite-trace" not in [finding.code for finding in rs.check(rs.load(path))]


def test_the_advice_on_a_patrol():
    patrol = "G F a & G F b & G !c"
    finding = collapse(patrol, pay="once")
    assert finding.trace == [{"a", "b"}]
    assert claims(finding)[1] == "G !c & F(a & b)"
    lap, last = advised(finding).values()
    assert lap.run(steps("b a . b b a a b c a b")) == [0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0]
    assert (last.run(steps("ab . ab")), last.run(steps("ab a"))) == ([0, 0, 1], [0, 0])
    assert rs.check(last) == []
    arrival, _ = advised(collapse("G F a")).values()
    assert arrival.run(steps("a a . a")) == [1, 0, 0, 1]

    (cycle,) = (f for f in rs.check(rs.compile(patrol)) if f.code == "reward-cycle")
    assert "once" not in cycle.remedy
    assert rs.check(rs.compile(patrol, pay="once", ignore=["finite-trace"])) == []


def test_the_advice_on_a_stay():
    hold, stay, last = advised(collapse("F G a")).values()
    assert hold.run(steps("a " * 9 + ". " + "a " * 11)) == [0] * 19 + [1, 0]
    assert (stay.run(steps(". a a")), stay.run(steps("a . a"))) == ([0, 0, 1], [0, 0, 0])
    assert last.run(steps("a . a")) == [0, 0, 1]
    (whole,) = advised(collapse("F(b & G[<=30] a)", pay="once")).values()
    assert whole.run(steps("ab " * 32)).index(1) == 30
    assert [rs.check(machine) for machine in (hold, stay, last, whole)] == [[]] * 4


def test_what_is_said_of_random_formulas_is_true():
    rng, kinds = random.Random(0), set()
    for _ in range(120):
        inner = random_formula(rng, (*BOOLEAN, *FUTURE, "F", "G", "G"), 2)
        formula, pay = (rng.choice("FG"), None, inner), rng.choice(["every", "once"])
        if not (finding := collapse(text(formula), pay=pay)):
            continue
        assert finding.trace is None or holds(formula, finding.trace)
        assert all(machine.num_states for machine in advised(finding).values())
        said = [rs.compile(claim, pay=pay) for claim in claims(finding)]
        kinds.add((pay, len(said)))
        for trace in (random_trace(rng, 6) for _ in range(20)):
            paid = [holds(formula, trace[: end + 1]) for end in range(len(trace))]
            paid = [now and not (pay == "once" and any(paid[:i])) for i, now in enumerate(paid)]
            assert all(machine.run(trace) == paid for machine in said), text(formula)
    assert kinds >= {("every", 1), ("once", 1), ("once", 2)}


def test_no_remedy_collapses_in_its_turn():
    rng, tried = random.Random(3), 0

    def part():
        window, inner = (
            rng.choice([None, None, (0, 2), (1, 2)]),
            random_formula(rng, (*BOOLEAN, *FUTURE), rng.randint(0, 1)),
        )
        outer, nested = rng.choice(["FG", "GF", "GF", "FF", "GG"])
        return outer, None, (nested, window, inner)

    for _ in range(100):
        formula = text((rng.choice(BOOLEAN[1:]), None, part(), part()))
        pay = rng.choice(["every", "once", "end"])
        if finding := collapse(formula, pay=pay):
            mended = list(advised(finding, pay).values())
            mended += [rs.compile(formula, pay="end")] if 'set pay="end"' in finding.remedy else []
            for machine in mended:
                assert "finite-trace" not in [each.code for each in rs.check(machine)], formula
            tried += len(mended)
    assert tried > 60


def test_random_formulas_are_printed_and_sampled_as_they_mean():
    rng = random.Random(1)
    for _ in range(100):
        formula = ("F", None, random_formula(rng, (*BOOLEAN, *FUTURE, *PAST), 3, [*"abc", "final"]))
        formulas, root = front_end("ltlf").as_ltlf(Source(text(formula)))
        machine, samples = rs.compile(spell(formulas, root)), Samples(formulas)
        for bit in range(8):
            atoms = samples._atoms.items()
            trace = [{a for a, bits in atoms if bits[step] >> bit & 1} for step in range(4)]
            sampled = samples._truths(root, 4)[0] >> bit & 1
            assert machine.run(trace)[-1] == sampled == holds(formula, trace), text(formula)


def test_random_paths_are_read_as_ltlf_or_not_at_all():
    rng, read = random.Random(2), 0
    operators = ["diamond", "box", "matches", "not", "and", "iff", "WX", "G", "U", "G[<=2]"]
    for _ in range(100):
        tree = paths.random_formula(rng, 3, operators, [";", "|", "star", "wait", "wait", "test"])
        if as_ltlf := front_end("ltlre").as_ltlf(Source(paths.text_of(tree))):
            machine, read = rs.compile(spell(*as_ltlf)), read + 1
            for trace in (random_trace(rng, 5) for _ in range(10)):
                assert machine.run(trace)[-1] == paths.Run(trace).holds(tree, 0), tree
    assert 50 < read < 100


def test_automata_are_built_only_for_suspects_and_within_a_budget(monkeypatch):
    built, automaton_of = [], workbench.automaton_of
    monkeypatch.setattr(workbench, "automaton_of", lambda *f: built.append(f) or automaton_of(*f))
    for formula in ("F goal & G !hole", "F goal & G(a -> F b)", "F goal & G[<=10] !bad"):
        assert collapse(formula, pay="once") is None
    assert built == []
    monkeypatch.setattr(workbench, "_MOST_AUTOMATA", 0)
    assert claims(collapse("F G[<=100] up", pay="once")) == ["F up"]
    assert "asks less" in collapse("G F a").message
    assert built == []
