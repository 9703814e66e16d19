"""Infinite words that end in a loop: the meaning of LTL on them, and what a machine makes of them.

Formulas are those of `support.temporal`. Nothing here shares code with the compiler.
"""

import itertools
from functools import cache

from support.temporal import ATOMS


def random_lasso(rng, atoms=ATOMS):
    def labels(least):
        bias = rng.choice([0.2, 0.5, 0.8])
        return [{a for a in atoms if rng.random() < bias} for _ in range(rng.randint(least, 4))]

    return labels(0), labels(1)


def holds(formula, prefix, loop):
    word = prefix + loop

    def after(at, steps):
        at += steps
        return at if at < len(word) else len(prefix) + (at - len(prefix)) % len(loop)

    @cache
    def truth(formula, at):
        if isinstance(formula, str):
            return formula == "true" or formula in word[at]
        operator, window, *operands = formula
        first, last = window or (0, None)
        # From any step, every step that can follow has come within the length of the word.
        counted = range(first, (first + len(word) if last is None else last) + 1)

        def left(steps=0):
            return truth(operands[0], after(at, steps))

        def right(steps=0):
            return truth(operands[-1], after(at, steps))

        def until():
            return any(right(k) and all(map(left, range(k))) for k in counted)

        return {
            "!": lambda: not right(),
            "&": lambda: left() and right(),
            "|": lambda: left() or right(),
            "->": lambda: not left() or right(),
            "<->": lambda: left() == right(),
            "X": lambda: right(1),
            "WX": lambda: right(1),
            "F": lambda: any(map(right, counted)),
            "G": lambda: all(map(right, counted)),
            "R": lambda: all(right(k) or any(map(left, range(k))) for k in counted),
            "U": until,
            "W": lambda: until() or all(map(left, range(counted.stop))),
        }[operator]()

    return truth(formula, 0)


def laps_go_on(machine, prefix, loop, guess_at=0, again=False):
    """Whether the machine pays for ever, if the agent guesses on this step, or `again` after it."""
    word, q, at, time, paid, seen = prefix + loop, machine.initial, 0, 0, 0, {}
    while (q, at) not in seen:
        if time > guess_at:
            seen[q, at] = paid
        guesses = time == guess_at or (again and time > guess_at)
        q, reward = machine.step(q, word[at] | ({"guess"} if guesses else set()))
        at, time, paid = at + 1 if at + 1 < len(word) else len(prefix), time + 1, paid + reward
    return paid > seen[q, at]


def assert_means(machine, truth, prefix, loop, late=40):
    """No guess accepts a word that is false, and a true one is accepted however late it comes."""
    if truth:
        times = range(late, late + len(loop))
        assert all(laps_go_on(machine, prefix, loop, time) for time in times), (prefix, loop)
    else:
        times = range(len(prefix) + 3 * len(loop)) if machine.guesses else [0]
        ways = itertools.product(times, [False, True])
        assert not any(laps_go_on(machine, prefix, loop, *way) for way in ways), (prefix, loop)
