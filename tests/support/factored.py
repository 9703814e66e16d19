"""Random sums of conjunctions, each compiled both lazily and whole."""

import random

import gymnasium as gym
from support import temporal

import rewardspec as rs

NAMES = ("a", "b", "c", "d")
PATTERNS = (
    *("F {0}", "F({0} & F {1})", "G !{0}", "G({0} -> F {1})", "(!{0} U {1})", "F({0} & X {1})"),
    *("G({0} -> WX !{1})", "F[<=4] {0}", "F({0} & last)"),
)


def errands(count):
    return " & ".join(f"F(a{n} & F b{n})" for n in range(count))


def random_settings(rng, *, exact):
    """If it is `exact`, no required reward can be lost unnoticed, since it stands apart."""
    terms = []
    for number in range(rng.randint(1, 3)):
        parts = [_conjunct(rng) for _ in range(rng.randint(1, 3))]
        settings = {
            "value": rng.choice([1, 2, -0.5]),
            "pay": rng.choice(["every", "once", "once", "end"]),
            "cost": rng.random() < 0.1,
        }
        settings["ends"] = not exact and settings["pay"] != "end" and rng.random() < 0.3
        if exact and not number:
            parts, settings["required"] = ["F(e & F f)", "G !g", "F[<=5] h"][: len(parts)], True
        terms.append((" & ".join(parts), settings))
    if rng.random() < 0.4:
        terms.append(("true", {"value": -0.125}))
    return terms


def both(seed):
    rng = random.Random(seed)
    terms = random_settings(rng, exact=seed % 3 == 0)
    lazy, whole = (
        sum(rs.compile(text, lazy=lazy, **settings) for text, settings in terms)
        for lazy in (True, False)
    )
    return lazy, whole


def random_trace(rng, names, length=10, chance=0.25):
    return [{name for name in names if rng.random() < chance} for _ in range(length)]


class Script(gym.Env):
    """Each episode gives the labels of a random trace, whatever is done."""

    observation_space, action_space = gym.spaces.Discrete(11), gym.spaces.Discrete(2)

    def __init__(self, names, chance=0.25):
        self.names, self.chance = names, chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng, self.time = random.Random(int(self.np_random.integers(2**31))), 0
        self.trace = random_trace(rng, self.names, chance=self.chance)
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, 1.0, False, self.time == 10, {"labels": self.trace[self.time - 1]}


def _conjunct(rng):
    if rng.random() < 0.75:
        return rng.choice(PATTERNS).format(*rng.sample(NAMES, 2))
    return temporal.text(temporal.random_formula(rng, temporal.BOOLEAN + temporal.FUTURE, 2))
