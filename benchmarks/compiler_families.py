"""The formulas that compiler.py times. Each has a `family`, a `name` and perhaps known `states`."""

import random
import re
from collections.abc import Iterator
from typing import Any

Instance = dict[str, Any]

# A capital from A to C stands for a proposition.
RESPONSE = ("G(A -> (F B))", "G(A -> (F B))", "G(A -> (X (F B)))", "G(A -> (F (B | C)))")
UNTIL = ("(! A) U B", "(! A) U B", "A U B", "(! A) W B", "G(A -> (B U C))", "(A | B) U C")
NEXT = ("G(A -> (X B))", "G(A -> (WX B))", "G(A -> (WX (! B)))", "F(A & (X B))")
NEXT += ("G(A -> (X (X B)))", "G(A -> (WX (B | C)))")
SEQUENCE = ("F(A & (F B))", "F(A & (F B))", "F(A & (X (F B)))", "F(A & (F (B & (F C))))")


def chain(shape: str, count: int) -> str:
    """`shape` nested `count` deep, with the depth for `#` and the rest for `@`."""
    formula = "true"
    for index in range(count, 0, -1):
        formula = shape.replace("#", str(index)).replace("@", formula)
    return formula


def fixed() -> Iterator[Instance]:
    """Each with the state count that its shape implies."""

    def instance(family: str, name: str, formula: str, states: int) -> Instance:
        return {"family": family, "name": name, "formula": formula, "states": states}

    for n in (10, 50, 100, 200):
        yield instance("chains", f"sequence {n}", chain("F(g# & @)", n), n + 1)
        formula = chain("((!h1 & !h2) U (g# & @))", n)
        yield instance("chains", f"sequence with hazards {n}", formula, n + 2)
    for n in (10, 16, 19, 200):
        formula = " U (".join(f"p{i}" for i in range(n)) + ")" * (n - 1)
        yield instance("chains", f"until chain {n}", formula, n + 1)
    for n in (8, 12, 16):
        formula = " & ".join(f"(F g{i})" for i in range(n))
        yield instance("independent", f"any order {n}", formula, 2**n)
        formula = " & ".join(f"(G(r{i} -> (F s{i})))" for i in range(n))
        yield instance("independent", f"responses {n}", formula, 2**n)


def drawn(seed: int, count: int) -> Iterator[Instance]:
    """`count` formulas of each random family."""
    for family, draw in (("patterns", patterns), ("deadlines", deadlines)):
        for number in range(count):
            formula = draw(random.Random(f"{seed} {family} {number}"))
            yield {"family": family, "name": f"{family} {number}", "formula": formula}


def patterns(rng: random.Random) -> str:
    """10 to 20 responses, untils, nexts and sequences, over propositions that they share."""
    count = rng.randint(10, 20)
    pool = rng.randint(8, 20 if count < 15 else 16)
    # Half the formulas keep to one form of each kind, as a person's would.
    kinds = [RESPONSE, UNTIL, NEXT, SEQUENCE]
    if rng.random() < 0.5:
        kinds = [(rng.choice(forms),) for forms in kinds]
    negation = rng.choice([0, 0, 0.2])
    forms = (rng.choice(rng.choice(kinds)) for _ in range(count))
    return " & ".join(filled(rng, form, pool, negation) for form in forms)


def deadlines(rng: random.Random) -> str:
    """One or two deadlines beside one or two exact delays, with bounds or spelt out in `X`s."""
    bounded = rng.random() < 0.5

    def within(steps: int, goal: str) -> str:
        return f"F[<={steps}] {goal}" if bounded else f"({goal} | (X " * steps + goal + "))" * steps

    def after(steps: int, goal: str) -> str:
        step = rng.choice(["X", "X", "WX"])
        return f"{step}[{steps}] {goal}" if bounded else f"({step} " * steps + goal + ")" * steps

    forms = [within(rng.randint(20, 300), "A") for _ in range(rng.choice([0, 1, 1, 2]))]
    if not forms or rng.random() < 0.3:
        # Spot needs 2^n states on the way to a deadline that can start again, so it is shorter.
        again = rng.choice(["G(A -> ({}))", "G(A -> ({}))", "F(A & ({}))"])
        forms.append(again.format(within(rng.randint(6, 12), "B")))
    delay = rng.randint(4, 10)
    first = rng.choice([delay, delay // 2])
    for steps in filter(None, (first, delay - first)):
        forms.append(rng.choice(["G(A -> ({}))", "G(A -> ({}))", "F(A & ({}))"]))
        forms[-1] = forms[-1].format(after(steps, "B"))
    rng.shuffle(forms)
    pool = rng.choice([3, 4, 6, 20])
    return " & ".join(filled(rng, form, pool, negation=0) for form in forms)


def filled(rng: random.Random, form: str, pool: int, negation: float) -> str:
    """A form with a different proposition, perhaps negated, for each capital."""
    names = (f"p{index}" for index in rng.sample(range(pool), 3))
    literals = [f"(! {name})" if rng.random() < negation else name for name in names]
    return "(" + re.sub(r"\b[A-C]\b", lambda match: literals["ABC".index(match[0])], form) + ")"
