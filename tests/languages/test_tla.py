"""TLA+ against a direct reading on pairs of states."""

import itertools
import operator
import random

import pytest
from support.temporal import prefixes

import rewardspec as rs

HEADER = "VARIABLES x \\in 0..2, y \\in 0..2, p \\in BOOLEAN\n"
RELATIONS = {"=": operator.eq, "#": operator.ne, "<": operator.lt, ">=": operator.ge}
SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
SETS = {"\\cup": operator.or_, "\\cap": operator.and_, "\\": operator.sub}
JOINS = {"/\\": operator.and_, "\\/": operator.or_, "=>": operator.le, "<=>": operator.eq}

# Each generator gives a text, and its meaning as a function of two states or of a behaviour.


def binary(rng, table, left, right):
    symbol = rng.choice(list(table))
    return f"({left[0]} {symbol} {right[0]})", lambda *on: table[symbol](
        left[1](*on), right[1](*on)
    )


def variable(rng, names, primes):
    name, primed = rng.choice(names), primes and rng.random() < 0.5
    return name + "'" * primed, lambda now, then: (then if primed else now)[name]


def number(rng, primes, depth):
    choice = rng.random()
    if depth and choice < 0.3:
        return binary(rng, SUMS, number(rng, primes, depth - 1), number(rng, primes, 0))
    if depth and choice < 0.4:
        test, a, b = predicate(rng, primes, 0), number(rng, primes, 0), number(rng, primes, 0)
        text = f"(IF {test[0]} THEN {a[0]} ELSE {b[0]})"
        return text, lambda *on: (a if test[1](*on) else b)[1](*on)
    if depth and choice < 0.5:
        (g, h), arms = (
            [predicate(rng, primes, 0) for _ in "gh"],
            [number(rng, primes, 0) for _ in "abc"],
        )
        a, b, c = (text for text, _ in arms)
        text = f"(CASE {g[0]} -> {a} [] {h[0]} -> {b} [] OTHER -> {c})"
        return text, lambda *on: arms[0 if g[1](*on) else 1 if h[1](*on) else 2][1](*on)
    if depth and choice < 0.57:
        a, b = number(rng, primes, 0), number(rng, primes, depth - 1)
        text = f"(LET a == {a[0]} Twice(b) == b + b IN Twice({b[0]}) - a)"
        return text, lambda *on: 2 * b[1](*on) - a[1](*on)
    if depth and choice < 0.65:
        text, meaning = members(rng, primes, 1)
        if rng.random() < 0.5:
            return f"Cardinality({text})", lambda *on: len(meaning(*on))
        text = f"(CHOOSE m \\in {{9}} \\cup {text} : m > 0)"
        return text, lambda *on: min(m for m in {9} | meaning(*on) if m > 0)
    constant = rng.randrange(3)
    return variable(rng, "xy", primes) if choice < 0.8 else (str(constant), lambda *_: constant)


def members(rng, primes, depth):
    choice, a, b = rng.random(), number(rng, primes, 0), number(rng, primes, 0)
    if depth and choice < 0.4:
        return binary(rng, SETS, members(rng, primes, 0), members(rng, primes, 0))
    if choice < 0.55:
        return f"({a[0]}..{b[0]})", lambda *on: set(range(a[1](*on), b[1](*on) + 1))
    if choice < 0.7:
        return f"{{n \\in 0..2 : n # {a[0]}}}", lambda *on: {0, 1, 2} - {a[1](*on)}
    if choice < 0.85:
        return f"{{n + 1 : n \\in 0..{a[0]}}}", lambda *on: set(range(1, a[1](*on) + 2))
    return f"{{{a[0]}, {b[0]}}}", lambda *on: {a[1](*on), b[1](*on)}


def predicate(rng, primes, depth):
    choice = rng.random()
    if depth and choice < 0.4:
        return binary(rng, JOINS, predicate(rng, primes, depth - 1), predicate(rng, primes, 0))
    if primes and choice < 0.5:
        return "UNCHANGED <<y, p>>", lambda now, then: all(now[v] == then[v] for v in "yp")
    if choice < 0.6:
        return variable(rng, "p", primes)
    term = number(rng, primes, depth)
    if depth and choice > 0.85:
        (s, left), (t, right) = members(rng, primes, 1), members(rng, primes, 0)
        return rng.choice(
            [
                (f"({term[0]} \\in {s})", lambda *on: term[1](*on) in left(*on)),
                (f"({s} \\subseteq {t})", lambda *on: left(*on) <= right(*on)),
                (f"({s} # {t})", lambda *on: left(*on) != right(*on)),
                (f"(\\A j \\in {s} : j \\in {t})", lambda *on: left(*on) <= right(*on)),
            ]
        )
    if choice < 0.7:
        return f"(\\E k \\in {{0, 2}} : {term[0]} \\in k..k)", lambda *on: term[1](*on) in (0, 2)
    return binary(rng, RELATIONS, term, number(rng, primes, 0))


def behaviour(rng, depth):
    kind = rng.choice(
        ["[]", "<>", "~>", "join", "box", "angle"] if depth else ["init", "box", "angle"]
    )
    if kind == "init":
        text, meaning = predicate(rng, False, 1)
        return text, lambda states: meaning(states[0], None)
    if kind in ("box", "angle"):
        (text, action), watched = predicate(rng, True, 2), rng.choice(["x", "xyp"])
        subscript = f"<<{', '.join(watched)}>>"

        def steps(states):
            pairs = itertools.pairwise(states)
            return [action(a, b) for a, b in pairs if any(a[v] != b[v] for v in watched)]

        if kind == "box":
            return f"[][{text}]_{subscript}", lambda states: all(steps(states))
        return f"<><<{text}>>_{subscript}", lambda states: any(steps(states))
    a, b = behaviour(rng, depth - 1), behaviour(rng, depth - 1)
    if kind == "join":
        return binary(rng, JOINS, a, b)

    def each(meaning, states):
        return [meaning(states[i:]) for i in range(len(states))]

    if kind == "~>":
        return f"({a[0]} ~> {b[0]})", lambda s: all(
            each(lambda t: not a[1](t) or any(each(b[1], t)), s)
        )
    return f"{kind}({a[0]})", lambda states: (all if kind == "[]" else any)(each(a[1], states))


def test_against_a_direct_reading_and_under_stuttering():
    rng = random.Random(0)
    for _ in range(60):
        text, meaning = behaviour(rng, 1)
        machine = rs.compile(HEADER + text, "tla")
        for _ in range(15):
            states = [
                {"x": rng.randrange(3), "y": rng.randrange(3), "p": rng.random() < 0.5}
                for _ in range(rng.randint(1, 5))
            ]
            paid = machine.run(states)
            assert paid == [meaning(prefix) for prefix in prefixes(states)], (text, states)
            at = rng.randrange(len(states))
            assert machine.run([*states[: at + 1], *states[at:]])[-1] == paid[-1]


MODULE = r"""
---- MODULE Counter ----
EXTENDS Naturals
VARIABLES x, lamp   \* two variables
N == 2
TypeOK == /\ x \in 0..N
          /\ lamp \in {"off", "on"}
vars == <<x, lamp>>
(* Bulleted lists group
   by their columns. *)
Add(k) == x' = x + k
Next == \/ /\ Add(1)
           /\ UNCHANGED lamp
        \/ /\ lamp' = "on"
           /\ x = N \/ x = 0
           /\ UNCHANGED x
Spec == x = 0 /\ lamp = "off" /\ [][Next]_vars /\ <>(x = N /\ lamp = "on")
====
anything may follow
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_module(newline):
    machine = rs.compile(MODULE.replace("\n", newline), "tla")

    def paid(*states):
        return machine.run({"x": x, "lamp": lamp} for x, lamp in states)[-1]

    assert paid((0, "off"), (1, "off"), (1, "off"), (2, "off"), (2, "on"))
    assert not paid((0, "off"), (2, "off"), (2, "on"))
    assert not paid((0, "off"), (1, "off"), (1, "on"), (2, "on"))
    assert not paid((0, "off"), (0, "on"), (1, "on"), (2, "on"), (3, "on"))


@pytest.mark.parametrize(
    "declaration",
    ["VARIABLE x \\in 0..2\n", "[](x \\in 0..2) /\\ ", "TypeOK == x \\in {0, 1, 2}\n"],
)
def test_ways_to_give_a_domain(declaration):
    machine = rs.compile(declaration + "x=0 /\\ [][x'=x+1]_x /\\ <>(x=2)", "tla")
    assert machine.run({"x": x} for x in (0, 0, 1, 2, 2)) == [0, 0, 0, 1, 1]
    assert machine.run({"x": x} for x in (0, 2)) == [0, 0]


@pytest.mark.parametrize(
    ("declaration", "watched"),
    [
        ("VARIABLE pc \\in [1..2 -> 0..1]", "pc"),
        ("VARIABLE pc\nTypeOK == pc \\in [{1, 2} -> 0..1]", "<<pc>>"),
        ("TypeOK == \\A i \\in 1..2 : pc[i] \\in 0..1", "<<pc[1], pc[2]>>"),
    ],
)
def test_a_variable_with_indices(declaration, watched):
    step = r"\E i \in 1..2 : pc'[i] = pc[i] + 1 /\ UNCHANGED pc[3 - i]"
    text = f"{declaration}\n[][{step}]_{watched} /\\ <>(pc[1] + pc[2] = 2)"
    machine = rs.compile(text, "tla")

    def paid(*states):
        return machine.run({"pc[1]": a, "pc[2]": b} for a, b in states)

    assert paid((0, 0), (0, 1), (0, 1), (1, 1)) == [0, 0, 0, 1]
    assert paid((0, 0), (1, 1)) == [0, 0]


def test_the_members_of_a_domain_are_text():
    text = "VARIABLES a, m \\in {on, off}\n[][m' = IF a THEN on ELSE off]_m /\\ <>(on = m)"
    machine = rs.compile(text, "tla")
    assert machine.run([{"a": True, "m": "off"}, {"a": False, "m": "on"}]) == [0, 1]
    assert machine.run([{"a": False, "m": "off"}, {"a": False, "m": "on"}]) == [0, 0]


def test_deep_tuples():
    deep = "<<" * 1500 + "a" + ">>" * 1500
    assert rs.compile(f"[][a']_{deep}", "tla").num_states == 3


@pytest.mark.parametrize(
    ("tla", "ltlf"),
    [
        (
            '<>(x > 0.45 /\\ place = hall) /\\ []~"red key"',
            'F(x > 0.45 & place = hall) & G !"red key"',
        ),
        ("\\A r \\in room : <>at(r)", "F at(hall) & F at(lab)"),
        ("<>(x < -1)", "F x < -1"),
        ("v == <<a, b>>\n[][a' = b]_v", "G(final | (X a <-> b) | ((a <-> X a) & (b <-> X b)))"),
        (r"<>(x \in {a, b}) /\ [](y \notin 1..2)", "F(x = a | x = b) & G !(y = 1 | y = 2)"),
        (r'<>(3 = x /\ "on" = mode /\ "red key" = 1)', 'F(x = 3 & mode = on & "red key" = 1)'),
        (r"\A r \in room : (r # hall => a) /\ <>(r = p)", "a & F p = hall & F p = lab"),
        ("In(r) == r \\in room /\\ r = hall\n<>(In(hall) /\\ ~In(lab) /\\ a)", "F a"),
        ('Is(s) == s = "a"\n<>(Is("a") /\\ ~Is("b") /\\ c)', "F c"),
        (r'\A i \in 1..2 : <>(pc[i] = "done")', "F pc[1] = done & F pc[2] = done"),
        ("VARIABLES At, robot\n<>(At(hall) /\\ robot.x > 1)", "F(At(hall) & robot.x > 1)"),
        (r"<>(has(key) /\ key)", "F(has(key) & key)"),
        ("CONSTANT N\nN == 3\n<>(x = N);", "F x = 3"),
        ("TypeA == kind \\in {1, 2}\n<>TypeA", "F(kind = 1 | kind = 2)"),
        ('(* a (* b *) ==== *) <>(x = "(*") \\* (*', 'F x = "(*"'),
        ("A note.\n---- MODULE M ----\nSpec == <>a\n====\n(*", "F a"),
        ("Spec == <>a\nTHEOREM Spec => []b", "F a"),
        ("THEOREM T ==\n  /\\ b\n  /\\ c\n    => <>d\n  <>a", "F a"),
        ("LEMMA\nb\n<1>1. c\n   d\nBY DEF e\n<1> QED\n-----\nSpec == <>a", "F a"),
        ("Task == <>a", "F a"),
        ("Goal == <>a\nStart == b\nTask == Start /\\ Goal", "b & F a"),
        ("Spec == <>a\nF == [x \\in S |-> x.y]\nu | v == @\nT == \\EE x : WF_x(A)", "F a"),
        ("CONSTANT N\nASSUME Big == N \\in Nat \\ {0}\nSpec == <>(x = 2^N)\nN == 3", "F x = 8"),
        ("ASSUME room \\subseteq STRING\nASSUME hall \\in room\nLOCAL A == a\n<>A", "F a"),
        ("LET A == /\\ a\n         /\\ b\n    B(c) == A \\/ c\nIN <>B(d)", "F((a & b) | d)"),
        ("/\\ LET A == a IN A \\/ b\n/\\ c", "(a | b) & c"),
        ("A == CASE a -> b\n  [] c -> d\n[]A", "G((a & b) | (!a & c & d))"),
        ("CASE a -> b\n[] OTHER -> []c", "(a & b) | (!a & G c)"),
        ("CASE \\/ a\n     \\/ b -> /\\ c /\\ d [] e -> f", "((a|b) & c & d) | (!a & !b & e & f)"),
        ("/\\ CASE a -> b [] OTHER -> c\n/\\ []d", "((a & b) | (!a & c)) & G d"),
        ("Step == [a']_a\n[]Step", "G(a -> WX a)"),
        ("<>(IN /\\ x = OTHER)", "F(IN & x = OTHER)"),
        ("/\\ <>a\n/\\ \\/ b\n   \\/ c", "F a & (b | c)"),
    ],
)
def test_same_machine_as_ltlf(tla, ltlf):
    machine = rs.compile(tla, "tla", objects={"room": ["hall", "lab"]})
    assert machine.propositions == rs.compile(ltlf).propositions
    assert rs.diff(machine, rs.compile(ltlf)) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[][a']_a /\\ WF_a(a')", "Fairness"),
        ("[](ENABLED a)", "ENABLED is outside"),
        ("[](x \\in Nat)", "unbounded"),
        ("[](a' = a)", "bare action"),
        ("[][a'']_a", "Double primes"),
        ("[][<>a]_a", "inside an action"),
        ("[][x' = x + 1]_x", "needs the domain of x"),
        ("x = 0 /\\ [][x' > 3]_x", "Declare it"),
        ("A == A \\/ a\nA", "recursion"),
        ("VARIABLE door\n<>dor", "Did you mean 'door'"),
        ("<>(x == 2)", "Write = to compare"),
        ("Init == a", "Define Spec"),
        ("<>a\n<>b", "second formula"),
        ("a => b <=> c", "Tools disagree"),
        (r"[](x \in 0..2) /\ [](x # y)", 'y is not declared. Write "y" for text, VARIABLE y'),
        (r"<>(x = y) /\ <>(y > 1)", "y is text here, but a variable elsewhere"),
        (r"<>y /\ <>(x \in {y})", "y is text here"),
        ("[][a' = b]_a", "b is not declared"),
        (r"<>at(x) /\ <>(x = 1)", "x is a variable, but an argument"),
        ("VARIABLES pc, i \\in 1..2\n<>pc[i]", "Expected a constant"),
        (r'[](x \in {"on", "off"}) /\ <>(x = "of")', r"'of' is none of .*\('off', 'on'\)"),
        (r'[](x \in 0..2) /\ <>(x = "1")', "never equal to a number"),
        ("[][a']_vars", "vars is not defined. Write vars == <<x, y>>"),
        (r"[][a' \/ UNCHANGED rest]_a", "rest is neither defined nor used"),
        (r"Spec == Init /\ <>a", "Init is not defined"),
        ("[][a']", "needs a subscript"),
        ("""[][mode' = "on"]_mode""", r'its domain. .*VARIABLE mode \\in \{"on", ...\}'),
        ("[][pc'[1] = 2]_pc", r"its domain. .*VARIABLE pc \\in \[1..2"),
        ("[][pc'[1] = 2]_pc[1]", r"its domain. .*VARIABLE pc\[1\] \\in 0..5"),
        ("CONSTANT N\nVARIABLE x \\in 0..3\n<>(x = N)", "N has no value"),
        ("CONSTANT N\nVARIABLE x \\in 0..3\n<>(x \\in {1, N})", "N has no value"),
        ("CONSTANT N\nx = 0 /\\ <>(x = N)", "N has no value"),
        ("CONSTANT N\n<>(x < N + 1)", "N has no value"),
        ("CONSTANT N\n[](x \\in {0, N})", "N has no value"),
        ("x = 4 + 1 % 3", r"Write \(4 \+ 1\) % 3 or 4 \+ \(1 % 3\)"),
        ("x = 4 % 3 - 1", "Tools disagree"),
        ("x = 4 % 3 * 2", "Tools disagree"),
        (r"x = 4 * 3 \div 2", "Tools disagree"),
        (r"x = -3 \div 2", r"Write \(-3\) \\div 2 or -\(3 \\div 2\)"),
        (r"a /\ b \/ c", "Tools disagree"),
        ("/\\ a\n/\\ b\n \\/ c /\\ d", "Tools disagree"),
        ("F(a)", r"operator F is not defined. Write \[\] <>"),
        ("always(a => b)", "operator always is not defined"),
        ("<>(Len(q) > 2)", r"Write Len\(x\) == ... or, .* declare VARIABLE Len"),
        ("a U b", "U is no operator of TLA"),
        ("<>a (* b (* c *)", "never closed"),
        ("THEOREM <>a", "nothing is left"),
        ("(* why *) <>a ?", r"line 1, column 15(?s:.*)\(\* why \*\)"),
        ("VARIABLE x\n\\E x \\in 1..2 : <>(x = 1)", "a variable already"),
        ("VARIABLE x \\in 3..1\n<>(x = 1)", "leaves x no value"),
        ("VARIABLE pc \\in [1..2 -> BOOLEAN]\n<>pc[3]", "no entry 3"),
        ("[][s' = [s EXCEPT !.level = 1]]_s", "column 12: EXCEPT builds a function or a record"),
        ("TypeOK == s \\in [level : 0..3]\n<>a", "a set of records"),
        ("VARIABLE s\n<>(s[1].level = 2)", r"\.level is a field of a record"),
        ("f[n \\in 1..2] == n\n<>(x = f[1])", "defines a function"),
        ("\\E f \\in [1..2 -> BOOLEAN] : <>f[1]", "set of functions"),
        ("VARIABLE q\n<>(q = <<>>)", "sequences"),
        ("VARIABLE s\n<>(s = {})", "s is a variable that holds a set"),
        ("<>(x \\in SUBSET {1})", "SUBSET is an operation on sets"),
        ("<>(x \\in {<<1, 2>>})", "A set of sets, tuples"),
        ("\\A n : <>(x = n)", r"\\A has an unbounded domain"),
        ("I == INSTANCE Clock\nSpec == I!Spec", "INSTANCE takes definitions"),
        ("EXTENDS Naturals, Clock\nSpec == Tick /\\ <>a", "Tick .* does not read the module Clock"),
        ("---- MODULE A ----\n---- MODULE B ----\nSpec == <>a\n====\n====", "inside another"),
        ("RECURSIVE F(_)\nF(n) == F(n)\n<>F(1)", "recursion"),
        ("<>(LET A == B  B == a IN A)", "B is used before"),
        ("a | b == a\n<>(c | d)", r"\| is outside"),
        ("CONSTANT Act(_)\n<>Act(1)", "constant operator Act"),
        ("CONSTANT Data\n[](x \\in Data)", "Data has no value.*objects="),
        ("N == 0\nASSUME N \\in Nat /\\ N > 0\n<>a", "line 2, column 21: This assumption is false"),
        ("ASSUME ~door\n<>a", "ASSUME is about constants"),
        ("Safe == []a\nLive == <>b", "Several definitions .*Safe, Live"),
        ("Safe == []a\nClaim == Safe => <>b", "Several definitions"),
        ("Safe == []a\nLive == <b", "line 2, column 9"),
        ("Spec == WF_a(a')", "Fairness"),
        ("Spec == [][a']_a /\\ (WF_a(a') => <>a)", "Fairness"),
        ("Spec == <>a\nUnused == (b\n<>c", "line 3"),
        ("CASE a -> b [] OTHER -> c [] d -> e", "last arm"),
        ("x \\in {1} \\cup {2} \\cap {3}", "Tools disagree"),
        ("x = 0 /\\ [][x' = x + 2]_x", "domain of x, which may be unbounded"),
        ("x = 0 /\\ [][x' = (x + 1) % 3]_a /\\ <>a", "needs the domain of x"),
        ("[][pc' = [pc EXCEPT ![1] = 2]]_pc", "Write each entry"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(text, "tla")
