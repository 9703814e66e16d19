"""PDDL3 against its definition over timed states, on random problems and traces."""

import itertools
import operator
import random
import warnings

import pytest

import rewardspec as rs
from rewardspec.spec import verdicts

OBJECTS = ("a", "b")
FLUENTS = [f"{name}({each})" for name in "pq" for each in OBJECTS]
RELATIONS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq}
TIMES = (0, 1, 1.5, 2, 3)
# The times and the formulas that each takes.
OPERATORS = {
    "at end": (0, 1),
    "always": (0, 1),
    "sometime": (0, 1),
    "within": (1, 1),
    "at-most-once": (0, 1),
    "sometime-after": (0, 2),
    "sometime-before": (0, 2),
    "always-within": (1, 2),
    "hold-during": (2, 1),
    "hold-after": (1, 1),
}


def holds(formula, states, now, bound):
    """`states` maps each time to its state. Without `:init` it has none for time 0."""
    head, *rest = formula
    if head in ("p", "q", "linked"):
        return f"{head}({','.join(bound.get(each, each) for each in rest)})" in states[now]
    if head == "same":
        return bound.get(rest[0], rest[0]) == bound.get(rest[1], rest[1])
    if head in RELATIONS:
        return RELATIONS[head](states[now]["x"], states[now].get(rest[0], rest[0]))
    if head in ("forall", "exists"):
        each = (holds(rest[1], states, now, bound | {rest[0]: name}) for name in OBJECTS)
        return all(each) if head == "forall" else any(each)
    if head not in OPERATORS:
        values = [holds(each, states, now, bound) for each in rest]
        implied = not values[0] or values[-1]
        return {"not": not values[0], "and": all(values), "or": any(values), "imply": implied}[head]

    count = OPERATORS[head][0]
    t, u = [*rest[:count], 0, 0][:2]
    times, last = [time - now for time in states if time >= now], max(states) - now
    p, q = ({i for i in times if holds(f, states, now + i, bound)} for f in (rest[count], rest[-1]))
    during = [i for i in times if t <= i < u or i <= t < i + 1]
    return {
        "at end": last in p,
        "always": p == set(times),
        "sometime": bool(p),
        "within": any(i <= t for i in p),
        "at-most-once": sum(i - 1 not in p for i in p) <= 1,
        "sometime-after": all(any(j >= i for j in q) for i in p),
        "sometime-before": all(any(j < i for j in q) for i in p),
        "always-within": all(any(0 <= j - i <= t for j in q) for i in p),
        "hold-during": p.issuperset(during) if last > t else last in p,
        "hold-after": p.issuperset(i for i in times if i > t) if last > t else last in p,
    }[head]


def written(formula):
    if not isinstance(formula, tuple):
        return "(y)" if formula == "y" else str(formula)
    head, *rest = formula
    if head in ("forall", "exists"):
        return f"({head} ({rest[0]}) {written(rest[1])})"
    head = "=" if head == "same" else f"{head} (x)" if head in RELATIONS else head
    return f"({head} {' '.join(map(written, rest))})"


def state_formula(rng, names, has_init, depth=2):
    kinds = ["p", "q", "p", "q", "same", "number", *["linked"] * has_init]
    kind = rng.choice(kinds + ["not", "and", "or", "imply", "forall", "exists"] * depth)
    if kind in ("p", "q", "same", "linked"):
        return kind, *rng.choices(names, k=1 if kind in ("p", "q") else 2)
    if kind == "number":
        return rng.choice(list(RELATIONS)), rng.choice([1, "y"])
    if kind in ("forall", "exists"):
        variable = f"?v{depth}"
        return kind, variable, state_formula(rng, [*names, variable, variable], has_init, depth - 1)
    return kind, *(
        state_formula(rng, names, has_init, depth - 1) for _ in range(1 + (kind != "not"))
    )


def constraint(rng, names, has_init, head=None, nests=False):
    head = head or rng.choice(list(OPERATORS))
    times, formulas = OPERATORS[head]
    operands = [state_formula(rng, names, has_init, rng.randrange(3)) for _ in range(formulas)]
    if nests and head != "at end":
        operands[rng.randrange(formulas)] = constraint(rng, names, has_init)
    return head, *sorted(rng.sample(TIMES, times)), *operands


def random_state(rng):
    return {name: True for name in FLUENTS if rng.random() < 0.5} | {
        name: rng.randrange(3) for name in "xy"
    }


class World:
    def __init__(self, rng, has_init):
        self.rng, self.start = rng, {0: random_state(rng)} if has_init else {}
        pairs = itertools.product(OBJECTS, repeat=2)
        self.static = {f"linked({a},{b})": True for a, b in pairs if a < b or rng.random() < 0.4}
        self.text = "(:objects a b) (:functions (x) (y))"
        if has_init:
            facts = [
                f"({name.replace('(', ' ').replace(',', ' ')}"
                if value is True
                else f"(= ({name}) {value})"
                for name, value in (self.start[0] | self.static).items()
            ]
            self.text += f" (:init {' '.join(facts)}) (:static linked)"

    def episodes(self, count):
        for _ in range(count):
            trace = [random_state(self.rng) for _ in range(self.rng.randint(1, 5))]
            states = self.start | dict(enumerate(trace, 1))
            yield trace, {time: state | self.static for time, state in states.items()}


def compiled(text, **settings):
    with warnings.catch_warnings(action="ignore", category=rs.RewardWarning):
        return rs.compile(text, "pddl3", **settings)


@pytest.mark.parametrize("has_init", [False, True])
@pytest.mark.parametrize("head", OPERATORS)
def test_each_operator_on_every_prefix(head, has_init, rounds=12):
    rng = random.Random(f"{head} {has_init}")
    for number in range(rounds):
        world = World(rng, has_init)
        formula = constraint(rng, OBJECTS, has_init, head, nests=number % 4 == 3)
        machine = compiled(f"{world.text} {written(formula)}")
        for trace, states in world.episodes(12):
            ends = range(1, len(trace) + 1)
            prefixes = ({time: states[time] for time in states if time <= end} for end in ends)
            expected = [holds(formula, prefix, 0, {}) for prefix in prefixes]
            assert machine.run(trace) == expected, (world.text, written(formula), trace)


def random_metric(rng, names, depth=2):
    """Its text, and its value as a function of the violations."""
    kind, number = rng.choice(["name", *"+-*/n" * depth]), rng.choice([1, 2, 0.5, -3])
    if kind == "name":
        name = rng.choice(names)
        return f"(is-violated {name.upper()})", operator.itemgetter(name)
    (a, f), (b, g) = (random_metric(rng, names, depth - 1) for _ in range(2))
    return {
        "+": (f"(+ {a} {b} (total-time))", lambda v: f(v) + g(v)),
        "-": (f"(- {a} {b})", lambda v: f(v) - g(v)),
        "*": (rng.choice([f"(* {number} {a})", f"(* {a} {number})"]), lambda v: number * f(v)),
        "/": (f"(/ {a} {number})", lambda v: f(v) / number),
        "n": (f"(- {a})", lambda v: -f(v)),
    }[kind]


@pytest.mark.parametrize("seed", range(24))
def test_the_return_is_the_metric(seed):
    rng = random.Random(seed)
    world, sections, preferences = World(rng, has_init := seed % 4 > 0), {}, []
    for _ in range(4):
        name, variables = rng.choice(["p1", "p2", "p3", ""]), ["?m", "?n"][: rng.randrange(3)]
        section, names = rng.choice([":goal", ":constraints"]), [*OBJECTS, *variables * 3]
        formula = (state_formula if section == ":goal" else constraint)(rng, names, has_init)
        text = f"(preference {name} {written(formula)})"
        sections.setdefault(section, []).append(
            f"(forall ({' '.join(variables)}) {text})" if variables else text
        )
        preferences.append(
            (name, variables, ("at end", formula) if section == ":goal" else formula)
        )
    hard = ("sometime", ("and", ("p", "a"), ("q", "b")))
    sections.setdefault(":constraints", []).append(written(hard))
    (metric, worth), sign = random_metric(rng, ["p1", "p2", "p3"]), rng.choice([-1, 1])
    text = " ".join(f"({section} (and {' '.join(parts)}))" for section, parts in sections.items())
    text += f" (:metric {'maximize' if sign > 0 else 'minimize'} {metric}) {world.text}"
    machine = compiled(text, pay="end", value=100, lazy=seed % 2 == 0)
    alone = [compiled(r.text, pay=r.pay, value=r.value) for r in machine.rewards]

    for trace, states in world.episodes(15):
        violated = dict.fromkeys(["p1", "p2", "p3", ""], 0)
        for name, variables, formula in preferences:
            for objects in itertools.product(OBJECTS, repeat=len(variables)):
                violated[name] += not holds(
                    formula, states, 0, dict(zip(variables, objects, strict=True))
                )
        expected = sign * worth(violated) - violated[""] + 100 * holds(hard, states, 0, {})
        assert machine.run(trace) == pytest.approx([0] * (len(trace) - 1) + [expected]), text
        assert sum(each.run(trace)[-1] for each in alone) == pytest.approx(expected), text


def test_the_first_action_leads_to_time_1():
    machine = rs.compile("(within 1 (two))", "pddl3")
    assert (machine.run([{"two"}]), machine.run([set(), {"two"}])) == ([1], [0, 0])


def test_a_number_that_init_lacks_is_not_judged_at_time_0():
    text = "(:init (key)) (always (> (fuel) 0)) (sometime-before (> (fuel) 5) (key))"
    assert rs.compile(text, "pddl3").run([{"fuel": 9}, {"fuel": 0}]) == [1, 0]
    assert rs.compile("(:init) (sometime (not (> (fuel) 0)))", "pddl3").run([{"fuel": 9}]) == [0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(within 0 (a))", r"time 0 alone.*\(within 1 P\)"),
        ("(:init (b)) (and (always (b)) (always (a)))", "column 31: This is broken at time 0"),
    ],
)
def test_a_constraint_that_time_0_defeats_is_reported(text, message):
    with pytest.warns(rs.RewardWarning, match=message):
        assert rs.compile(text, "pddl3").run([{"a", "b"}]) == [0]


@pytest.mark.parametrize("pay", ["every", "once", "end"])
@pytest.mark.parametrize(("formula", "on_time"), [("F[<=1] two", True), ("two", False)])
def test_a_stored_machine_keeps_the_time_origin_that_it_pays_by(tmp_path, formula, on_time, pay):
    """One that took its first label for time 0 is the machine of the first formula."""
    path, current = tmp_path / "task.json", rs.compile("(within 1 (two))", "pddl3", pay=pay)
    rs.save(rs.compile(formula, pay=pay) + rs.compile("true", value=-1), path)
    stored = path.read_text().replace(f'"{formula}"', '"(within 1 (two))"')
    path.write_text(stored.replace('"ltlf"', '"pddl3"', 1))
    machine = rs.load(path)
    assert machine.rewards[0] == current.rewards[0]
    *_, (_, satisfied) = verdicts(machine.rewards[0], machine).run([frozenset(), {"two"}])
    assert satisfied == on_time == (machine.run([set(), {"two"}])[-1] == 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "start", ["(:derived (r) (p)) (:init (p))", "(:init (fragile vase)) (:static fragile)"]
)
def test_a_predicate_of_which_init_says_nothing(start):
    kept = rs.compile(f"{start} (preference k (always (r)))", "pddl3")
    alone = rs.compile(kept.rewards[0].text, "pddl3", pay="end", value=-1)
    for machine in (kept, alone):
        assert (machine.run([{"r"}]), machine.run([set()])) == ([0], [-1])
    assert rs.compile(f"{start} (sometime (not (r)))", "pddl3").run([{"r"}, set()]) == [0, 1]


@pytest.mark.filterwarnings("error")
def test_what_init_decides_is_reported_once():
    family = "(forall (?x) (preference k (always (p ?x)))) (preference j (sometime (q)))"
    with pytest.warns(rs.RewardWarning, match=r"time 0: k\(b\), k\(c\)\.") as caught:
        rs.compile(f"(:objects a b c) (:init (p a)) {family}", "pddl3")
    assert len(caught) == 1
    with pytest.warns(rs.RewardWarning, match="column 28: This is met at time 0"):
        rs.compile("(:init (p)) (sometime (q)) (sometime (not (wet)))", "pddl3")
    assert rs.compile("(:init (not (wet))) (sometime (not (wet)))", "pddl3").run([{"wet"}]) == [1]
