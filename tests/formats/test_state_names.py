"""A name is read here as a person would read it, and then tried on the machine."""

import gc
import math
import pickle
import random
import re
import weakref
from collections import Counter
from functools import cache

import pytest
from support import small_machines
from support.machines import random_formula

import rewardspec as rs

UNARY = ("!", "F", "F", "F", "G", "X", "X F", "F[<=2]", "G[<=2]")
LEG = re.compile(
    r"(?P<choices>.+?)"
    r"(?: (?:for )?(?P<times>\d+) (?:steps|times)| (twice))?"
    r"(?:, starting)?(?: within (?P<within>\d+) steps| by step (?P<by>\d+)| now| right after)?"
)
LAPSING = ("until then", "for now")
WARNING = re.compile(r"(keep|avoid) (.+?)(?: (until then|for now|for (\d+) steps))?")


def once(text, **options):
    return rs.compile(text, **{"pay": "once", **options})


def names(machine):
    return [machine.describe(q) for q in range(machine.num_states) if q != machine.terminal]


def true_in(condition):
    return {literal for literal in condition.split(" & ") if not literal.startswith("!")}


def items(listing):
    return re.split(r", | and | or ", listing)


def meets(label, condition):
    literals = condition.split(" & ")
    return all((literal.lstrip("!") in label) != literal.startswith("!") for literal in literals)


def read(name):
    """The routes; and each condition to avoid, with the words for how long and their steps."""
    routes, warnings = [], []
    for clause in re.sub(r" \(state \d+\)", "", name).split("; "):
        if not (warning := WARNING.fullmatch(clause)):
            routes.append(clause.removeprefix("or "))
            continue
        verb, listing, span, count = warning.groups()
        steps = int(count) if count else 1 if span == "for now" else math.inf
        for item in items(listing):
            condition = item if verb == "avoid" else "!" + item.replace(" | ", " & !")
            warnings.append((condition, "counted" if count else span, steps))
    return routes, warnings


def follow(route, warnings, rng):
    """Labels that do as a name says, in any order and at any time that it allows."""
    trace = []

    def step(label, *, is_idle):
        for condition, span, steps in warnings:
            applies = len(trace) < steps and (is_idle or span in (None, "counted"))
            if applies and not true_in(condition) and meets(label, condition):
                label = label | {rng.choice(condition.split(" & "))[1:]}
        trace.append(label)

    route = re.sub(" at the end$|, and end there$", "", route)
    if satisfied := re.fullmatch(r"satisfied(?: for (\d+) steps)?(?: while (.*))?", route):
        for _ in range(int(satisfied[1] or rng.randint(1, 6))):
            step(true_in(satisfied[2] or "!"), is_idle=True)
        return trace
    for stage in route.split(", then "):
        held, _, stage = stage.rpartition(" until ")
        listing = stage.removesuffix(" in any order")
        sequences = [[stage]]
        if listing != stage:
            parts = re.split(r"(?:, | and )(?![^(]*\))", listing)
            sequences = [part.strip("()").split(" then ") for part in parts]
        while sequences := list(filter(None, sequences)):
            text = rng.choice(sequences).pop(0)
            if text.startswith("wait "):
                for _ in range(int(text.split()[1])):
                    step(set(), is_idle=True)
                continue
            leg = LEG.fullmatch(text)
            slack = 0 if re.search(r"( now| right after|for \d+ steps)$", text) else 4
            slack = int(leg["by"]) - 1 - len(trace) if leg["by"] else slack
            slack = int(leg["within"]) - 1 if leg["within"] else slack
            assert slack >= 0
            for _ in range(0 if "!" in leg["choices"] else rng.choice([0, slack, slack])):
                step(true_in(held or "!"), is_idle=True)
            label = true_in(rng.choice(items(leg["choices"])))
            for _ in range(int(leg["times"] or 1 + ("twice" in text))):
                step(label, is_idle=False)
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


def random_regex(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "true"])
    shape = rng.choice(["({}; {})", "({}; {})", "({} | {})", "({}+; {})", "({}*; {})"])
    return shape.format(random_regex(rng, depth - 1), random_regex(rng, rng.randrange(depth)))


def random_task(rng):
    def formula():
        return random_formula(rng, "abc", rng.randint(1, 3), UNARY, "&&&|UU")

    pay, exclusive = rng.choice(["once", "once", "every", "end"]), rng.random() < 0.3
    text, language = (formula(), "ltlf") if rng.random() < 0.8 else (random_regex(rng, 2), "regex")
    has_two, ends = pay == "once" and rng.random() < 0.4, pay == "once" and rng.random() < 0.4
    task = rs.compile(text, language, pay=pay, name="goal", exclusive=exclusive, ends=ends)
    if has_two:
        task += once(f"F({formula()})", name="other goal", ends=ends)
    if rng.random() < 0.3:
        task += rs.compile(rng.choice(["a", "b & !c", "true"]), "pltl", value=-1, name="cost")
    return task


def check_names(machine, rng):
    """Counts the routes followed, and the warnings tried along them by their kind."""
    labels, counts = small_machines.possible_labels(machine), Counter()
    has_rivals = sum(reward.ends for reward in machine.rewards) > 1
    open_in = cache(lambda q: can_earn(machine, q) - {"cost"})

    def is_harmless(q, label):
        """Nothing is charged and nothing is lost, although no rival is won."""
        target, paid = machine.fire(q, label, last=True)
        paid = {reward.name for reward in paid}
        is_safe = "cost" not in paid and open_in(q) <= paid | open_in(target)
        return is_safe and not (has_rivals and paid)

    for start in list(small_machines.depths(machine))[:8]:
        name = machine.describe(start)
        assert len(name) <= 100
        is_spent = name.startswith(("the task is over", "nothing left"))
        assert is_spent == (not open_in(start)), name
        if is_spent or "more" in name or "…" in name:
            continue
        routes, warnings = read(name)
        for route in routes:
            trace = follow(route, warnings, rng)
            if not all(label in labels for label in trace):
                continue
            earned = paid_on(machine, start, trace) - {"cost"}
            is_enough = earned and (has_rivals or not can_earn_both(machine, start))
            assert earned == open_in(start) or is_enough, (name, trace)
            counts["route"] += 1
            # "for now" and "until then" make an exception for a step of the route.
            firsts = [{atom} for atom in re.findall(r"(?<!!)\b[abc]\b", name.split("; ")[0])]
            q = start
            for number, step in enumerate(trace):
                for condition, span, steps in warnings:
                    for label in labels if number < steps and open_in(q) else []:
                        is_step = any(map(label.issuperset, firsts)) or "!" in route
                        if meets(label, condition) and not (is_step and span in LAPSING):
                            assert not is_harmless(q, label), (name, trace[:number], label)
                            counts[span] += 1
                q, _ = machine.fire(q, step)
    return counts


def test_routes_earn_the_reward_and_warnings_are_of_real_harm():
    rng = random.Random(0)
    counts = sum((check_names(random_task(rng), rng) for _ in range(400)), Counter())
    assert min(counts[kind] for kind in ("route", None, "counted", *LAPSING)) > 50, counts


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
        ("F[<=5](a & F[<=3] b)", "a within 6 steps, then b within 3 steps"),
        ("F a & G[<=3] !b", "a; avoid b for 4 steps"),
        ("(!b U a) & F b & G !c", "a, then b; avoid c; avoid b for now"),
        ("a U (b U c)", "a until c; keep a | b for now"),
        ("F a & F b & G !(a & b)", "(a & !b) and (b & !a) in any order"),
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
    assert names(once("a U b") + rs.compile("true", value=0.1))[1] == "no goal left"
    assert lava.describe(0) == "avoid lava"
    costs_alone = rs.compile("!F goal", value=-1) + once("F hole", value=-5, ends=True)
    assert costs_alone.describe(0) == "goal; avoid hole"


def test_rewards_that_each_end_the_task_are_alternatives():
    task = once("F a", value=0.1, ends=True) + once("F(key & F door) & G !hole", ends=True)
    assert set(names(task)) == {"key, then door; or a; avoid hole", "door; or a; avoid hole", "a"}
    exits = once("F a", ends=True) + once("F b", value=2, ends=True) + once("F coin")
    assert names(exits) == ["coin, then b; or coin, then a", "b; or a"]


def test_a_step_that_cannot_wait_has_no_warning_for_the_wait():
    assert names(once("enter; (pick; eat)+; leave", language="regex"))[-1] == "leave now"


@pytest.mark.parametrize("pay", ["every", "end"])
def test_a_formula_that_is_satisfied(pay):
    assert names(rs.compile("F a & G !b", pay=pay)) == ["a; avoid b", "satisfied; avoid b"]
    assert names(rs.compile("G(a -> F b)", pay=pay)) == ["satisfied while !a", "b"]
    assert rs.compile("G[<=3] a", pay=pay).describe(0) == "satisfied; keep a for 4 steps"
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
