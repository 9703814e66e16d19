"""PDDL3's syntax, static facts and refusals."""

import pytest

import rewardspec as rs

PROBLEM = """
(define (problem tidy) (:domain house)   ; a whole problem
  (:constraints (FORALL (?b - item) (sometime (exists (?r - room) (at ?b ?r)))))
  (:types box ball - item)
  (:objects b-1 - box red - ball hall - room)
  (:init (at b-1 hall))
  (:goal (> (fuel) 3)))
"""


@pytest.mark.parametrize(
    ("pddl", "ltlf"),
    [
        (PROBLEM, "F at(red,hall) & F(final & fuel > 3)"),
        (
            "(forall (?x ?y - key) (imply (not (= ?x ?y)) (sometime (on ?x ?y))))",
            "F on(k,l) & F on(l,k)",
        ),
        (
            '(always (or (at end) (<= 2 (level k)) "red key"))',
            'G(at(end) | level(k) >= 2 | "red key")',
        ),
        ("(sometime (= (room) hall))", "F room = hall"),
        ("(:functions (x) (y)) (sometime (> (x) (y)))", "F x > @y"),
        ("(at end done)", "F(final & done)"),
        ('(:objects end r) (sometime (at "end" r))', "F at(end,r)"),
        (
            '(sometime (and (next a b) (release box) ("never" a)))',
            'F("next(a,b)" & "release(box)" & "never(a)")',
        ),
        ("(:predicates (once ?x)) (sometime (once a))", 'F "once(a)"'),
        ('(sometime (and (Food food) ("food" food)))', "F(Food(food) & food(food))"),
        ("(:objects a b -box) (forall (?p -box) (sometime (at ?p)))", "F at(a) & F at(b)"),
        ("(forall (?x - key) (imply (not (= ?x K)) (sometime (has ?x))))", "F has(l)"),
        ("(:objects 1 2 - n) (forall (?n - n) (imply (> ?n 1) (sometime (at ?n))))", "F at(2)"),
        (
            "(:objects a - (either x y)) (forall (?p - y) (sometime (and (true) (at ?p))))",
            "F at(a)",
        ),
    ],
)
def test_same_machine_as_ltlf(pddl, ltlf):
    machine = rs.compile(pddl, "pddl3", objects={"key": ["k", "l"]})
    assert rs.diff(machine, rs.compile(ltlf)) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(somtime (a))", "Did you mean 'sometime'"),
        ("(within (a))", r"\(within STEPS FORMULA\)"),
        ("(within -1 (a))", "steps, from 0"),
        ("(always (at ?x))", "not bound"),
        ("(forall (?x - box) (at ?x))", "No objects of type 'box'"),
        ("(always (a)", "never closed"),
        ("(:objects a b)", "no constraint"),
        ("(always (> (x) (y)))", "with a constant"),
        ("(eventually done)", r"Write \(sometime P\)"),
        ("(always (implies a b))", r"column 10.*Write \(imply P Q\)"),
        ("(always (-> (a) (b)))", r"Write \(imply P Q\)"),
        ("(always (until a b))", "use the language 'ltlf'"),
        ("(always (sometimes done))", "Did you mean 'sometime'"),
        ("(always (over all a))", "no operator 'over all'"),
        ("(ultimately done)", "a predicate needs one to say when"),
        ("(:init (at a b)) (and (at a b) (sometime (c)))", "a predicate needs one to say when"),
        ("(:objects end r) (always (at end r))", r'\(at end \(r\)\).*\(at "end" r\)'),
        ("(always (a or b))", "operator comes first"),
        ("(always (fuel > 3))", "operator comes first"),
        ("(sometime (and not (a)))", "operator comes first"),
        ("(sometime (and at(box) (b)))", r"inside the bracket: \(at box\)"),
        ("(sometime 5)", "not a number"),
        ("(sometime (= (open) true))", "Boolean"),
        ("(:objects a) (exists (?r) (sometime (= room ?r)))", r"write \(room\)"),
        ("(and (sometime (At box)) (always (at box)))", "'At' and 'at' are one name"),
        ("(:objects B) (forall (?x) (always (on ?x b)))", "'B' and 'b' are one name"),
        ("(:goal (sometime (a)))", "only the latest step"),
        ("(hold-during 4 2 (a))", r"column 16.*\(hold-during 2 4"),
        ("(hold-during 2 2 (a))", r"\(hold-during 2 3"),
        ("(:types plane) (forall (?p - plane) (at ?p))", "'plane' are declared. Add"),
        ("(:objects a - plane) (forall (?p - plan) (at ?p))", "Did you mean 'plane'"),
        ("(:static rd) (:init (red a)) (always (a))", "Did you mean 'red'"),
        ("(:static red) (:init (red box)) (always (red bx))", "no object 'bx'"),
        ("(:static red) (:init (red box)) (always (red box box))", "1 of the objects"),
        (
            "(:static f) (:objects a b) (:init (= (f a) 1)) (always (> (f b) 0))",
            r"no value for f\(b",
        ),
    ],
)
def test_refusals(text, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(text, "pddl3")


def test_a_proposition_with_no_time_is_reported():
    with pytest.warns(rs.RewardWarning, match="first step only"):
        assert rs.compile("(done)", "pddl3").run([[], ["done"]]) == [0, 0]


BOXES = """
(:objects a b - box)
(:init (FRAGILE A) (dropped b) (= (weight a) 1) (= (weight b) 9))
(:constraints (forall (?x - box) {}))
"""
GUARDED = "(always (imply (fragile ?x) (not (dropped ?x))))"
DOMAIN = """
(define (domain boxes) (:predicates (fragile ?x) (dropped ?x)) (:functions (weight ?x) (load ?x))
  (:action drop :parameters (?x) :precondition (> (weight ?x) 0)
    :effect (and (dropped ?x) (when (fragile ?x) (increase (cost) (weight ?x))))))
"""


@pytest.mark.parametrize(
    ("extra", "constraint", "ltlf"),
    [
        ("", "(imply (fragile ?x) (always (not (dropped ?x))))", "G !dropped(a)"),
        ("", "(imply (> (weight ?x) 5) (sometime (lifted ?x)))", "F lifted(b)"),
        ("(:static fragile)", GUARDED, "G !dropped(a)"),
        (DOMAIN, GUARDED, "G !dropped(a)"),
        (DOMAIN, "(always (< (load ?x) (weight ?x)))", "G(load(a) < 1 & load(b) < 9)"),
        ("(:static)", GUARDED, "forall x in {a, b}: G !(fragile(x) & dropped(x))"),
    ],
)
def test_static_facts_come_from_init(extra, constraint, ltlf):
    machine = rs.compile(extra + BOXES.format(constraint), "pddl3")
    assert rs.diff(machine, rs.compile(ltlf)) is None


def test_facts_that_may_or_may_not_change_are_refused():
    with pytest.raises(
        rs.SpecError, match=r"line 4.*fragile, dropped.*\(:static fragile\).*\(:static\)"
    ):
        rs.compile(BOXES.format(GUARDED), "pddl3")


def test_a_whole_problem_without_its_domain_reads_them_from_the_labels():
    with pytest.warns(rs.RewardWarning, match="the labels must give them"):
        machine = rs.compile(f"(define (problem p) {BOXES.format(GUARDED)})", "pddl3")
    assert machine.run([{"dropped(b)"}, {"dropped(b)", "fragile(b)"}]) == [1, 0]


def test_a_fact_is_static_for_types_that_no_effect_reaches():
    text = """
    (:types crate area depot) (:objects c - crate s t - area d - depot) (:init (in s d))
    (:action put :parameters (?x - {} ?d - depot) :effect (in ?x ?d))
    (:goal (and (in c d) (exists (?a - area) (and (at ?a) (in ?a d)))))
    """
    assert rs.compile(text.format("crate"), "pddl3").propositions == ("at(s)", "in(c,d)")
    for kind in ("object", "(either crate area)", "undeclared"):
        assert "in(t,d)" in rs.compile(text.format(kind), "pddl3").propositions


def test_a_whole_problem_with_two_spellings_takes_the_declared_one():
    text = "(define (problem p) (:objects B0) (:constraints (always (on b0))) (:goal (on B0)))"
    with pytest.warns(rs.RewardWarning, match="as it is declared"):
        assert rs.compile(text, "pddl3").propositions == ("on(B0)",)


TANK = """(define (domain d) (:predicates (at ?x - room)) (:functions (f) (g) - number)
  (:process leak :effect (and (decrease (f) (* #t 1)) (increase (g) (* (f) #t))))) #t is time
(define (problem p) (:objects hall - room) (:init (= (f) 1) {}) (:goal {}))"""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("fact", "goal", "message"),
    [
        ("", "(att hall)", "declares no 'att'. Did you mean 'at'"),
        ("", "(at hal)", "No object 'hal'.*Did you mean 'hall'"),
        ("", "(> (f hall) 0)", "takes 0 arguments, not 1"),
        ("(at hal)", "(> (f) 0)", "No object 'hal'"),
        ("", "(= (f) g)", r"Write \(g\) for its value"),
    ],
)
def test_atoms_are_checked_against_the_domain(fact, goal, message):
    rs.compile(TANK.format("", '(and (at hall) ("extra" "yard") (> (f) 0))'), "pddl3")
    with pytest.warns(rs.RewardWarning, match=message):
        rs.compile(TANK.format(fact, goal), "pddl3")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("test", ["(= (room) {})", "(= room {})", "(= {} (room))"])
def test_a_text_that_is_also_a_labels_name(test):
    text, names = f"(sometime {test})", ["room", "target"]
    rs.compile(text.format('"target"'), "pddl3", propositions=names)
    with pytest.warns(rs.RewardWarning, match=r"write \(target\)"):
        rs.compile(text.format("target"), "pddl3", propositions=names)
