import random
from pathlib import Path

import pytest
from support.paths import (
    Run,
    assert_pays_as,
    assert_same,
    random_guard,
    random_path,
    satisfies,
    text_of,
    trace_of,
)

import rewardspec as rs
from rewardspec.budget import Limits


def golog(text, **settings):
    return rs.compile(text, "golog", objects={"gem": ["ruby", "opal"], "none": []}, **settings)


class Execution(Run):
    """Conditions are about the situation reached: the latest label, and at first an empty one."""

    def _holds(self, condition, at):
        return satisfies(self.trace[at - 1] if at else (), condition)


blind_at_the_start = pytest.mark.filterwarnings("ignore:.*before the first step")


@blind_at_the_start
@pytest.mark.parametrize(
    "operators",
    [
        "; ; ; | star plus count nil reach test test if if-else while",
        "; ; ; ; ; ; | star test wait wait wait",
    ],
)
def test_random_programs_pay_as_the_definition_says(operators):
    rng, operators = random.Random(0), operators.split()
    for _ in range(400):
        tree = random_path(rng, 4, operators, lambda: random_guard(rng))
        text = text_of(tree)

        def is_complete(trace, program=tree):
            return len(trace) in Execution(trace).after(program, 0)

        assert_pays_as(golog(text), is_complete, rng, text)


@blind_at_the_start
@pytest.mark.parametrize(
    ("text", "language", "other"),
    [
        ("any*; goal?", "pltl", "goal"),
        ("any*; key?; any*; ?door", "pltl", "door & O key"),
        ("reach a; reach b; any*", "ltlf", "F(a & X F b)"),
        ("a?; any", "ltlf", "false"),
        ("!a?; any", "ltlf", "final"),
        ("while !goal do any", "ltlf", "!goal U (goal & final)"),
        ("while true do any", "ltlf", "false"),
        ("any; while a do nil", "ltlf", "!a & final"),
    ],
)
def test_same_machine_as_other_languages(text, language, other):
    assert_same(golog(text), rs.compile(other, language))


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("pi g in gem: get(g); put(g)", "get(ruby); put(ruby) | get(opal); put(opal)"),
        ("(π x in {a, b}. x; x)*", "(a; a | b; b)*"),
        ("pi x, y in {a, b}: (x != y)?; x; y", "a; b | b; a"),
        ("a | pi x in none: x", "a"),
        ("a; (b; c;)*;", "a; (b; c)*"),
        ("any; if a then b; else c; end if; d;", "any; (if a then b else c); d"),
        ("proc p while a do b; c; end_while; endProc; any; p;", "any; while a do (b; c)"),
        ("# start\na; # first\nb # go on\n; c # then stop", "a; b; c"),
        ("proc p # helper\n a // one\n endProc # main\n p", "a"),
        ("a; [p]? # REALIZABLE", "a; p?"),
        ("a; [p]?; b # UNREALIZABLE", "a; p?; b"),
        ("% a # b\na /* # b */; c % d", "a; c"),
        ("any; (a?; b | !a?; c)", "any; if a then b else c"),
        ("reach a | reach b", "(reach a) | (reach b)"),
        ("proc all(x) x endProc all(robot.home)", '"robot.home"'),
        ("(dig | haul)*; [full]?", "(dig | haul)*; full?"),
        ("any; [a || [b && !c]]?; ?[x > 1]", "any; (a | (b & !c))?; (x > 1)?"),
        ("any; (a | [b]?); ![c]?", "any; (a | (b?)); (!c)?"),
        ("any; while [a || b] do c", "any; while a | b do c"),
        ("tt*; a; ε", "any*; a"),
        ("any; (exists g in gem: has(g))?", "has(ruby) | has(opal)"),
        ("any; while a | b do c", "any; ((a | b)?; c)*; !(a | b)?"),
        ("any; while a do b; c endWhile; d", "any; (while a do (b; c)); d"),
        ("any; IF a THEN b; c ELSE d; e ENDIF; f", "any; (if a then (b; c) else (d; e)); f"),
        ("any; if a then if b then c else d", "any; if a then (if b then c else d)"),
        ("any; while a do {b; c}", "any; while a do (b; c)"),
        ("proc twice(x) x; x endProc twice(a); twice(b)", "a; a; b; b"),
        ("proc go: reach home endProc; go; go", "reach home; reach home"),
        ("proc f(x) g(x, b) endProc proc g(y, x) at(x); y endProc f(a)", "at(b); a"),
        ("proc f at(x) endProc pi x in {a}: f; at(x)", "at(x); at(a)"),
        ("proc twice(x) x; x endProc proc p a; b endProc twice(p)", "a; b; a; b"),
        ('proc dig "dig"; "dig" endProc dig', "dig; dig"),
        ("proc next a endProc next; release(box)", 'a; "release(box)"'),
    ],
)
def test_spellings_and_expansions(text, means):
    assert_same(golog(text), golog(means))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a # b", r"Write \| for a choice or // for a comment"),
        ("(a; b\n # reach c\n # d)", "choice of Prolog's Golog"),
        ("a; [p]? # a", "choice of Prolog's Golog"),
        ("a; [p]?; a # b", "choice of Prolog's Golog"),
        ("a* #\n b", "choice of Prolog's Golog"),
        ("a # go(x) // the other way", "choice of Prolog's Golog"),
        ("a # b or c", "choice of Prolog's Golog"),
        ("?(a) : b", "Write a; b for a sequence"),
        ("[a, b]", "Prolog list"),
        ("a; [b && c]", r"a test that lacks its \?"),
        ("a; [b?", "Prolog list"),
        ("[a]?; (b || c)", "concurrency"),
        ("star(a)", r'Write r\* to repeat, or "star\(a\)"'),
        ("any; ?(neg(a))", "Write !p"),
        ("pi(x, go(x))", "pi needs the objects"),
        ("any*; x % 2 = 0", "'%' is not part"),
        ("a;; b", "Expected a proposition"),
        ("any*; a | b?", r"Write any\*; \(a \| b\)\? or \(any\*; a\) \| \(b\?\)"),
        ("c; reach a | b; d", r"Write c; reach \(a \| b\); d or"),
        ("a || b", "concurrency"),
        ("a >> b", "concurrency"),
        ("conc(a, b)", "concurrency"),
        ("ndet(a, b)", "Prolog"),
        ("proc p a; p endProc p", "Recursion .* p calls p"),
        ("proc p q endProc proc q a | p endProc p", "Recursion .* p calls q calls p"),
        ("proc p(x) x endProc p", r"one argument for each parameter of p\(x\)"),
        ("proc p a endProc proc p b endProc p", "defined twice"),
        ("proc p(x, x) x endProc p(a, b)", "distinct parameters"),
        ("proc p a endProc any; p?", "This is a call of a procedure"),
        ("proc p a endProc", "The text ends"),
        ("while a do b; c", r"inside the while\? Write \(while ... b\); .*endWhile"),
        ("if a then b else c | d", "inside the if"),
        ("while (a; b) do c", "This is a sequence"),
        ("reach a | b", r"Write reach \(a \| b\) or \(reach a\) \| b"),
        ("pi x in gems: x", "Did you mean 'gem'"),
        ("any*; eventually goal", "operator of LTL"),
        ("if a b", r"one of: & \| -> <-> \{ ; \* \+ \? then\)"),
        ("a; b endWhile", "Expected the end of the text"),
        ("a; do", 'write "do"'),
    ],
)
def test_refusals(text, message):
    with pytest.raises(rs.SpecError, match=rf"column \d+: .*{message}"):
        golog(text)


@pytest.mark.parametrize(
    "text",
    [
        "(x < 3)?; a",
        "while x != 3 do a",
        "while !(x > 3) do a",
        "if a & x < 3 then b else c",
        "any*; if x < 3 then a else b",
        "proc p ?x < 3; a endProc (b | p)*",
    ],
)
def test_a_variable_has_no_value_before_the_first_step(text):
    with pytest.raises(rs.SpecError, match=r"column \d+: .*first step, when x has no value"):
        golog(text)
    golog(text.replace("endProc", "endProc any;") if "proc" in text else f"any; {text}")


@pytest.mark.parametrize("text", ["a?; b", "!a?; b", "while a do b", "if a then b else c"])
def test_a_test_that_sees_no_label_is_noticed(text):
    with pytest.warns(rs.RewardWarning, match="before the first step"):
        golog(text)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", ["any*; (x < 3)?; a", "any*; !(x < 3)?", "x < 3; a", "while !goal do any", "any*; a?"]
)
def test_tests_that_wait_for_a_label(text):
    golog(text)


def test_a_choice_that_syft4golog_groups_differently_is_noticed():
    with pytest.warns(rs.RewardWarning, match="column 6.*Syft4Golog"):
        assert_same(golog("a; b | c; [d]?"), golog("(a; b) | (c; d?)"))


def test_a_large_program_with_square_tests_takes_one_action_a_step(monkeypatch):
    monkeypatch.setattr("rewardspec.languages.golog._ROOM", Limits(max_states=50))
    text = "; ".join(f"go{n}; (nil | fix{n})" for n in range(30)) + "; [home]?"
    with pytest.warns(rs.RewardWarning, match="names first"):
        machine = golog(text)
    trace = [{name} for n in range(30) for name in (f"go{n}", f"fix{n}")[: 1 + n % 2]]
    trace[-1].add("home")
    assert machine.run(trace) == [0] * 44 + [1]
    assert not any(machine.run([trace[1], trace[0], *trace[2:]]))
    with pytest.raises(rs.LimitError):
        golog(text, max_states=40)


def test_real_programs_mean_the_same_with_round_brackets(reference_data):
    paths = sorted(reference_data.glob("real/golog/[bw]*.golog"))
    assert paths
    for path in paths:
        rounded = path.read_text().replace("[", "(").replace("]", ")")
        assert rs.diff(rs.load(path), golog(rounded)) is None


def test_a_misspelt_call_is_noticed():
    with pytest.warns(rs.RewardWarning, match="'fetch' is never called.*'fecth'"):
        golog("proc fetch(x) reach x endProc fecth(wood)")


def test_expansions_are_limited():
    doubling = " ".join(f"proc p{i + 1} p{i}; p{i} endProc" for i in range(60))
    with pytest.raises(rs.LimitError, match=r"max_length.*the expansion of `p"):
        golog(f"{doubling} p60", max_length=20_000)
    with pytest.raises(rs.LimitError, match=r"max_length.*the expansion of `pi"):
        rs.compile("pi x, y, z in n: at(x, y, z)", "golog", objects={"n": range(1000)})


def test_deep_programs():
    calls = " ".join(f"proc p{i + 1} p{i} endProc" for i in range(2000))
    assert_same(golog(f"{calls} p2000"), golog("p0"))
    assert_same(golog("any; " + "while a do " * 1100 + "b"), golog("any; while a do b"))


def test_a_choice_among_many_objects_takes_few_nodes():
    text = "(pi x in n: at(x); reach shed)*"
    machine = rs.compile(text, "golog", objects={"n": range(300)}, max_nodes=300_000)
    assert machine.num_states == 3


@pytest.mark.parametrize(
    ("trace", "paid_on"),
    [
        ("gems gems gems,pick pick -", 4),
        ("gems gems,pick,full gems,full,shed gems,empty_bag pick", 5),
        ("gems pick,full full,shed empty_bag", 4),
        ("gems pick,full - empty_bag shed -", None),
        ("gems gems,pick gems", None),
        ("- - gems pick", 4),
    ],
)
def test_the_papers_example_e4(trace, paid_on):
    machine = rs.load(Path(__file__).parents[2] / "examples" / "e4_gems.toml")
    trace = trace_of(trace)
    assert machine.run(trace) == [step == paid_on for step in range(1, len(trace) + 1)]
