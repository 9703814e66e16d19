"""A name is read here as a person would read it, and then tried on the machine."""

import gc
import pickle
import random
import re
import weakref

import pytest
from support import small_machines
from support.machines import random_formula

import rewardspec as rs

UNARY = ("!", "F", "F", "F", "G", "X", "X F", "F[<=2]", "G[<=2]")
LEG = re.compile(
    r"(?:(?P<held>.+) until )?(?P<choices>.+?)"
    r"(?: (?:for )?(?P<times>\d+) (?:steps|times)| (twice))?"
    r"(?:, starting)?(?: within (?P<within>\d+) steps| by step (?P<by>\d+)| now| right after)?"
)


def once(text, **options):
    return rs.compile(text, **{"pay": "once", **options})


def names(machine):
    return [machine.describe(q) for q in range(machine.num_states) if q != machine.terminal]


def true_in(condition):
    return {literal for literal in condition.split(" & ") if not literal.startswith("!")}


def items(listing):
    return re.split(r", | and | or ", listing)


def read(name):
    """The routes, the conditions to avoid, and whether those are said to hold throughout."""
    name, lapses = re.subn(r" for now$| until then$", "", re.sub(r" \(state \d+\)", "", name))
    routes, avoid = [], []
    for clause in name.split("; "):
        verb, _, rest = clause.partition(" ")
        if verb in ("keep", "avoid"):
            avoid += [f"!({item})" if verb == "keep" else item for item in items(rest)]
        else:
            routes.append(clause.removeprefix("or "))
    return routes, avoid, not lapses


def follow(route, avoid, is_lasting, rng):
    """Labels that do as a route says, in any order that it allows and as late as it allows."""
    trace, kept = [], {item[2:-1] for item in avoid if re.fullmatch(r"!\(\w+\)", item)}
    for number, stage in enumerate(route.removesuffix(" at the end").split(", then ")):
        kept = kept if is_lasting or number == 0 else set()
        listing = stage.removesuffix(" in any order")
        sequences = [[stage]]
        if listing != stage:
            parts = re.split(r"(?:, | and )(?![^(]*\))", listing)
            sequences = [part.strip("()").split(" then ") for part in parts]
        while sequences := list(filter(None, sequences)):
            text = rng.choice(sequences).pop(0)
            if text.startswith("wait "):
                trace += [kept] * int(text.split()[1])
                continue
            leg = LEG.fullmatch(text)
            label = true_in(rng.choice(items(leg["choices"]))) | (kept if is_lasting else set())
            delay = (
                int(leg["within"] or 1) - 1 if not leg["by"] else int(leg["by"]) - 1 - len(trace)
            )
            if "!" not in leg["choices"]:
                trace += [kept | true_in(leg["held"] or "!")] * delay
            trace += [label] * int(leg["times"] or 1 + ("twice" in text))
    return trace


def paid_on(machine, q, trace):
    names = set()
    for number, label in enumerate(trace, 1):
        q, paid = machine.fire(q, label, last=number == len(trace))
        names |= {reward.name for reward in paid}
    return names


def can_earn(machine, q):
    labels = small_machines.possible_labels(machine)
    states = small_machines.depths(machine, q)
    return {r.name for s in states for x in labels for r in machine.fire(s, x, last=True)[1]}


def can_earn_both(machine, q):
    seen = [(q, frozenset())]
    for state, earned in seen:
        for label in small_machines.possible_labels(machine):
            target, _, paid = small_machines.step(machine, state, label)
            seen += {(target, earned | paid - {"cost"})}.difference(seen)
    return any(len(earned) == 2 for _, earned in seen)


def random_task(rng):
    def formula():
        return random_formula(rng, "abc", rng.randint(1, 3), UNARY, "&&&|U")

    pay, exclusive = rng.choice(["once", "once", "every", "end"]), rng.random() < 0.3
    task = once(formula(), pay=pay, name="goal", exclusive=exclusive)
    if pay == "once" and rng.random() < 0.3:
        task += once(f"F({formula()})", name="other goal")
    if rng.random() < 0.3:
        task += rs.compile(rng.choice(["a", "b & !c", "true"]), "pltl", value=-1, name="cost")
    return task


def check_names(machine, rng):
    """Gives the number of routes followed and of warnings tried."""
    labels, followed, tried = small_machines.possible_labels(machine), 0, 0
    for q in list(small_machines.depths(machine))[:8]:
        name = machine.describe(q)
        assert len(name) <= 100
        is_spent = name.startswith(("the task is over", "nothing left"))
        still_open = can_earn(machine, q) - {"cost"}
        assert is_spent == (not still_open), name
        if "more" in name or "…" in name:
            continue
        routes, avoid, is_lasting = read(name)
        for route in [] if is_spent else routes:
            route = re.sub("^satisfied while (.*)", r"\1 for 3 steps", route)
            route = route.replace("satisfied", "wait 3 steps")
            trace = follow(route, avoid, is_lasting, rng)
            earned = paid_on(machine, q, trace) - {"cost"}
            assert earned == still_open or (earned and not can_earn_both(machine, q)), (name, trace)
            followed += 1
        for condition in avoid if is_lasting else []:
            meets = rs.compile(condition)
            for label in (label for label in labels if meets.run([label])[0]):
                target, paid = machine.fire(q, label, last=True)
                paid = {reward.name for reward in paid}
                is_lost = still_open - paid - can_earn(machine, target)
                assert is_lost or "cost" in paid, (name, label)
                tried += 1
    return followed, tried


def test_routes_earn_the_reward_and_warnings_are_of_real_harm():
    rng = random.Random(0)
    counts = [check_names(random_task(rng), rng) for _ in range(300)]
    assert min(map(sum, zip(*counts, strict=True))) > 150


@pytest.mark.parametrize("exclusive", [False, True])
def test_what_is_done_is_not_named(exclusive):
    task = once("F(key & F door) & G !hole", exclusive=exclusive)
    assert names(task) == ["key, then door; avoid hole", "door; avoid hole"]
    assert task.describe(task.terminal) == "the task is over"


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("F a & F b & F c", "a, b and c in any order"),
        ("F(a & X F b) & F(c & X F d)", "(a then b) and (c then d) in any order"),
        ("F(a & F(b & F d) & F(c & F d))", "a, then b and c in any order, then d"),
        ("F((a | b) & F c)", "a or b, then c"),
        ("F(a & F b) | F(c & F d)", "a, then b; or c, then d"),
        ("F(a & b & F(c & !d))", "a & b, then c & !d"),
        ("F(x > 2 & F(x < 1)) & G(y <= 3) & F(x > 1)", "x > 2, then x < 1; keep y <= 3"),
        ("F(room = hall & F room = attic)", "room = hall, then room = attic"),
        ("F !(x > 2)", "x <= 2"),
        ("F(G[<=9] upright & X[9] true)", "upright for 10 steps"),
        ("F(a & X F(a & X F a))", "a 3 times"),
        ("F[2,5] a", "wait 2 steps, then a within 4 steps"),
        ("F[<=2] a & F[<=9](a & X F b) & F[<=5] b", "a within 3 steps, then b by step 6"),
        ("F(a & X b)", "a, then b right after"),
        ("a U b", "b; keep a until then"),
        ("F(a & X(b U c))", "a, then b until c"),
        ("F a & G(night -> shelter)", "a; avoid night & !shelter"),
    ],
)
def test_each_kind_of_task(formula, name):
    assert once(formula).describe(0) == name


def test_sums():
    lava = rs.compile("lava", "pltl", value=-1) + rs.compile("true", value=-0.1)
    assert names(once("F a") + once("F b") + lava)[::3] == [
        "a and b in any order; avoid lava",
        "nothing left to gain; avoid lava",
    ]
    assert (once("F a", ends=True) + once("F b")).describe(0) == "b, then a; avoid a for now"
    rivals = once("F a", ends=True, exclusive=[["a", "b"]]) + once("F b", ends=True)
    assert rivals.describe(0) == "a or b"
    assert names(once("a U b") + rs.compile("true", value=0.1))[1] == "no goal left"
    assert lava.describe(0) == "avoid lava"
    costs_alone = rs.compile("!F goal", value=-1) + once("F hole", value=-5, ends=True)
    assert costs_alone.describe(0) == "goal; avoid hole"


@pytest.mark.parametrize("pay", ["every", "end"])
def test_a_formula_that_is_satisfied(pay):
    assert names(rs.compile("F a & G !b", pay=pay)) == ["a; avoid b", "satisfied; avoid b"]
    assert names(rs.compile("G(a -> F b)", pay=pay)) == ["satisfied while !a", "b"]
    assert names(rs.compile("F G a", pay=pay)) == ["a at the end" if pay == "end" else "a"]


def test_a_route_through_edges_goes_on_to_the_last_payment():
    edges = [(0, 1, "key", 1), (0, 0, "else"), (1, 2, "door", 1), (1, 1, "else")]
    assert names(rs.from_edges(edges, terminal=[2])) == ["key, then door", "door"]


def test_the_states_of_the_worlds_tasks_have_names_of_their_own():
    worlds = rs.worlds
    for task in (*worlds.office_tasks(), *worlds.craft_tasks(), *worlds.water_tasks()):
        assert len(set(names(task))) == task.num_states - 1
        assert not any(word in name for name in names(task) for word in ("state", "…"))


def test_states_that_are_alike_in_what_is_left_are_told_apart_by_number():
    task = once("F a") + rs.compile("b & Y b & Y Y b", "pltl", value=-1)
    assert len(set(names(task))) == task.num_states


def test_long_routes_and_lists_are_abridged():
    atoms = [f"p{n}" for n in range(40)]
    chain = once("".join(f"F({atom} & " for atom in atoms) + "true" + ")" * 40)
    assert chain.describe(0).endswith("then p6, then 33 more steps")
    assert len(set(names(chain))) == 40
    assert once(f"F g & G !({' | '.join(atoms)})").describe(0).endswith("p13 and 26 more")
    assert len(once(f"F {'long' * 100}").describe(0)) < 100


def test_odd_names_stay_text():
    assert once("F('\x1b[2J' & F 'pick-up')").describe(0) == r'"\x1b[2J", then "pick-up"'


def test_any_machine_has_names():
    rng = random.Random(0)
    for _ in range(100):
        machine = small_machines.random_machine(rng)
        assert len({machine.describe(q) for q in range(machine.num_states)}) == machine.num_states


def test_names_neither_keep_a_machine_alive_nor_travel_with_it():
    task = once("F a & F b")
    size = len(pickle.dumps(task))
    assert task.describe(0) == pickle.loads(pickle.dumps(task)).describe(0)
    assert len(pickle.dumps(task)) < 2 * size
    gc.disable()
    try:
        alive = weakref.ref(task)
        del task
        assert alive() is None
    finally:
        gc.enable()
