"""Random small machines, and their meaning worked out label by label."""

import functools
import itertools
from dataclasses import replace

from rewardspec.automata import Diagrams, explore
from rewardspec.machine import assemble
from rewardspec.rewards import Reward
from rewardspec.truths import truths

ATOMS = ["a", "b", "c", "x > 1", "x <= 2", "x = 2"]
VALUES_OF_X = [0, 1.5, 2, 3]


def random_machine(rng, values=(1, -1, -2, 0.1), atoms=ATOMS, ends=0.15, exclusive=0.4):
    variables = rng.sample(atoms, rng.randint(1, 3))
    rewards = [
        Reward(f"r{index}", rng.choice(values), ends=rng.random() < ends)
        for index in range(rng.randint(1, 3))
    ]
    states, density, diagrams = rng.randint(1, 6), rng.choice([0.1, 0.3, 0.7]), Diagrams()

    def diagram(state, level=0):
        if level == len(variables) or rng.random() < 0.2:
            target = rng.choice([state, min(state + 1, states - 1), rng.randrange(states)])
            fired = frozenset(i for i in range(len(rewards)) if rng.random() < density)
            return diagrams.leaf((target, fired))
        return diagrams.node(level, diagram(state, level + 1), diagram(state, level + 1))

    groups = [[name for name in variables if len(name) == 1]] if rng.random() < exclusive else []
    return assemble(explore(diagrams, variables, 0, diagram), rewards, groups)


def judged_whole(machine, rng):
    """The machine with some of its rewards paid at the end, and some required."""
    rewards = [
        replace(reward, pay=rng.choice(["every", "end"]), required=rng.random() < 0.3)
        for reward in machine.rewards
    ]
    return assemble(machine.automaton, rewards, machine.exclusive)


def every_label():
    for a, b, c, x in itertools.product([False, True], [False, True], [False, True], VALUES_OF_X):
        yield {"a": a, "b": b, "c": c, "x": x}


@functools.lru_cache(maxsize=1)
def possible_labels(machine):
    return [
        true
        for true in sorted({truths(machine, label) for label in every_label()}, key=sorted)
        if all(len(true.intersection(group)) < 2 for group in machine.exclusive)
    ]


def is_possible(machine, label):
    return truths(machine, label) in possible_labels(machine)


def step(machine, state, label):
    """The next state, the amount in tenths, and the names of the rewards paid."""
    state, paid = machine.fire(state, label)
    return state, sum(round(10 * r.value) for r in paid), {r.name for r in paid}


def follow(machine, trace, state=0):
    """The last state and the total in tenths."""
    total = 0
    for label in trace:
        state, amount, _ = step(machine, state, label)
        total += amount
    return state, total


def depths(machine, start=0):
    depth, labels = {start: 0}, possible_labels(machine)
    for state in (queue := [start]):
        for label in labels:
            if (target := machine.fire(state, label)[0]) not in depth:
                depth[target] = depth[state] + 1
                queue.append(target)
    return depth
