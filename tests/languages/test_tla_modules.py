"""Whole TLA+ modules, as they are written for TLC, against their steps written in Python."""

import itertools
import random

import pytest

import rewardspec as rs


def assert_pays_for_legal_steps(machine, names, domains, is_initial, is_step):
    """From every reachable state, try every next one, inside its domain or not."""
    states = list(itertools.product(*domains))

    def step(q, state):
        return machine.step(q, dict(zip(names.split(), state, strict=True)))

    todo, seen = [(None, machine.initial)], set()
    while todo:
        now, q = todo.pop()
        for then in states:
            next_q, paid = step(q, then)
            is_legal = is_initial(*then) if now is None else now == then or is_step(now, then)
            assert paid == is_legal, (now, then)
            if not is_legal:
                assert machine.is_terminal(next_q)
            elif then not in seen:
                seen.add(then)
                todo.append((then, next_q))
    return seen


LIFT = r"""
---- MODULE Lift ----
EXTENDS Naturals, FiniteSets
CONSTANTS Top, Loads
ASSUME Tall == Top \in Nat \ {0} /\ IsFiniteSet(Loads)
VARIABLES floor, way, load
vars == <<floor, way, load>>
TypeOK == floor \in Nat /\ load \in Loads \cup {"none"}
Start == floor = 0 /\ way = "up" /\ load = "none"
Move == LET next == CASE way = "up" -> floor + 1
                      [] OTHER      -> floor - 1
        IN IF next \in 0..Top
           THEN floor' = next /\ UNCHANGED <<way, load>>
           ELSE /\ way' = CHOOSE w \in {"up", "down"} : w # way
                /\ load' \in (IF floor = Top THEN Loads ELSE {"none"})
                /\ UNCHANGED floor
Drop == \E k \in 1..floor : way = "stuck" /\ floor' = floor - k /\ UNCHANGED <<way, load>>
Log == [floor |-> floor]
Ride == Start /\ [][Move \/ Drop]_vars /\ WF_vars(Move)
THEOREM Ride => []TypeOK
====
"""


def moves_the_lift(now, then):
    floor, way, load = now
    if 0 <= (after := floor + (1 if way == "up" else -1)) <= 2:
        return then == (after, way, load)
    loads = ("coal", "ore") if floor else ("none",)
    return then[:2] == (floor, "down" if floor else "up") and then[2] in loads


@pytest.mark.parametrize(
    "given",
    [
        {"constants": {"Top": 2}, "objects": {"Loads": ["coal", "ore"]}},
        {"constants": {"Top": 2, "Loads": '{coal, "ore"}'}},
    ],
)
def test_a_module_loads_with_only_its_constants(tmp_path, given):
    (path := tmp_path / "Lift.tla").write_text(LIFT)
    with pytest.warns(rs.RewardWarning, match="line 19.*Fairness"):
        machine = rs.load(path, **given)
    domains = range(-1, 4), ("up", "down", "stuck"), ("none", "coal", "ore", "gold")
    start = (0, "up", "none")
    reached = assert_pays_for_legal_steps(
        machine, "floor way load", domains, lambda *state: state == start, moves_the_lift
    )
    assert len(reached) == 9


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"Loads": "{ore}"}, "Top has no value.*--constant Top=3"),
        ({"Top": 2}, "Loads has no value.*objects="),
        ({"Top": 0, "Loads": "{ore}"}, "line 5.*assumption is false"),
    ],
)
def test_a_missing_or_wrong_constant_is_named(constants, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.compile(LIFT, "tla", constants=constants)


def test_constants_may_be_booleans_and_intervals():
    text = r"CONSTANTS Strict, Safe  VARIABLE x  Keep == Strict => [](x \in Safe)"
    machine = rs.compile(text, "tla", constants={"Strict": "TRUE", "Safe": "1..2"})
    assert machine.run({"x": x} for x in (1, 2, 3)) == [1, 1, 0]


ASSIGNMENTS = {
    "{0}' = ({0} + {1} + 1) % 4": lambda a, b: {(a + b + 1) % 4},
    "{0}' = {1}": lambda a, b: {b},
    "UNCHANGED {0}": lambda a, b: {a},
    "{0}' \\in 0..{1}": lambda a, b: set(range(b + 1)),
    "{0} < 3 /\\ {0}' = {0} + 1": lambda a, b: {a + 1} if a < 3 else set(),
    "(\\E k \\in {{1, 2}} : {0} >= k /\\ {0}' = {0} - k)": lambda a, b: {a - 1, a - 2} - {-1, -2},
    "(IF {0} = {1} THEN {0}' = 3 ELSE {0}' = 0)": lambda a, b: {3 if a == b else 0},
    "{0}' > {1} /\\ {0}' \\in {{1, 3}}": lambda a, b: {n for n in (1, 3) if n > b},
}


@pytest.mark.parametrize("seed", range(25))
def test_domains_that_are_not_declared_are_found(seed):
    rng = random.Random(seed)
    actions = [rng.choices(list(ASSIGNMENTS), k=2) for _ in range(rng.randint(1, 3))]
    steps = " \\/ ".join(f"({a.format('x', 'y')} /\\ {b.format('y', 'x')})" for a, b in actions)
    machine = rs.compile(f"VARIABLES x, y\nx \\in 0..1 /\\ y = 0 /\\ [][{steps}]_<<x, y>>", "tla")

    def is_step(now, then):
        return any(
            then[0] in ASSIGNMENTS[a](*now) and then[1] in ASSIGNMENTS[b](*now[::-1])
            for a, b in actions
        )

    assert_pays_for_legal_steps(
        machine, "x y", [range(5)] * 2, lambda x, y: x < 2 and y == 0, is_step
    )


def test_a_free_input_and_an_invariant_bound_a_counter():
    text = r"x = 0 /\ [][x' = IF up THEN x + 1 ELSE 0]_x /\ [](x < 3)"
    machine = rs.compile(text, "tla")
    trace = [(0, True), (1, False), (0, True), (1, True), (2, True), (3, True)]
    assert machine.run({"x": x, "up": up} for x, up in trace) == [1, 1, 1, 1, 1, 0]


def test_lamports_hour_clock(reference_data):
    machine = rs.load(reference_data / "real/tla/SpecifyingSystems_HourClock_HourClock.tla")
    assert_pays_for_legal_steps(
        machine, "hr", [range(14)], lambda hr: 1 <= hr <= 12, lambda a, b: b[0] == a[0] % 12 + 1
    )


def test_the_jugs_of_die_hard(reference_data):
    def pours(now, then):
        big, small = now
        to_big, to_small = min(small, 5 - big), min(big, 3 - small)
        poured = (big + to_big, small - to_big), (big - to_small, small + to_small)
        return then in [(5, small), (big, 3), (0, small), (big, 0), *poured]

    machine = rs.load(reference_data / "real/tla/DieHard_DieHard.tla")
    reached = assert_pays_for_legal_steps(
        machine, "big small", [range(7), range(5)], lambda *jugs: jugs == (0, 0), pours
    )
    assert (4, 3) in reached


TOGGLE = "VARIABLE x\nInit == x = 0\nNext == x' = 1 - x\nLive == <>(x = 1)\n"


@pytest.mark.filterwarnings("error")
def test_actions_that_are_not_paid_are_reported():
    rs.compile(TOGGLE + r"Run == Init /\ [][Next]_x /\ Live", "tla")
    for text in (TOGGLE, TOGGLE + "Spec == Live", TOGGLE.replace("Init", "A").replace("Next", "B")):
        with pytest.warns(rs.RewardWarning, match="does not use (Init or Next|B),"):
            rs.compile(text, "tla")


@pytest.mark.parametrize("test", ["room = @target", "x[1] = @y[2]", "@a < @b", "a != @b"])
def test_two_labels_are_compared_as_in_other_languages(test):
    assert rs.diff(rs.compile(f"<>({test})", "tla"), rs.compile(f"F({test})")) is None


def test_operators_of_tlc_and_constants_of_python():
    text = r"""EXTENDS TLC CONSTANTS On, S VARIABLE x
    Spec == x = 0 /\ [][Print("on", On) /\ x' = RandomElement(S) /\ PrintT(<<"x", x>>)]_x"""
    for on, paid in ((True, [1, 1, 1, 0]), (False, [1, 0, 0, 0])):
        machine = rs.compile(text, "tla", constants={"On": on, "S": [1, 2]})
        assert machine.run({"x": x} for x in (0, 2, 1, 0)) == paid


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TOGGLE + r"Fair == Init /\ [][Next]_x", "Spec == Fair"),
        (r"x = 0 /\ y = 0 /\ [][x' = 1 - x /\ y' = y]_x", "subscript .* leaves out y"),
        (r"CONSTANT defaultInitValue; x = defaultInitValue /\ [][x' = 1]_x", "PlusCal"),
        (r"x = 0 /\ [][x' = (x + 1) % 900]_x", "search of every reachable state .* of x"),
        ("<>(x = 1 + @n)", "@n is not in `constants`"),
    ],
)
def test_a_refusal_names_its_cause(text, message):
    with pytest.raises(rs.Error, match=message):
        rs.compile(text, "tla", max_length=5000)
