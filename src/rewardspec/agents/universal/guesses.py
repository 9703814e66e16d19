"""When the universal agent guesses. It decides by the machine's state alone, before it plans."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, dijkstra

from rewardspec.arrays import Floats, Mask
from rewardspec.automata import Diagrams
from rewardspec.automata.buchi import by_guess
from rewardspec.automata.explore import tabulate
from rewardspec.machine import RewardMachine, lap_rewards
from rewardspec.product.guess import labelled


def guessing_states(machine: RewardMachine, labels: Sequence[frozenset[str]]) -> Mask:
    """Those from which a guess is the shortest way to laps, given the labels that the world has.

    A state in which some label would make the guess hopeless waits, if it has another way.
    """
    size = machine.num_states
    if not machine.guesses:
        return np.zeros(size, bool)
    steps = [[machine.advance_all(labelled(true, guess)) for true in labels] for guess in (0, 1)]
    following = np.array([[after for after, _ in each] for each in steps])  # [guess, label, q]
    laps = sorted(lap_rewards(machine))
    is_lap = np.array([[paid[:, laps].any(axis=1) for _, paid in each] for each in steps])
    sources = np.broadcast_to(np.arange(size), following.shape)

    def distances(allowed: Mask) -> Floats:
        edges = sources[allowed], following[allowed]
        graph = csr_matrix((np.ones(len(edges[0])), edges), (size, size))
        _, component = connected_components(graph, connection="strong")
        lapping = np.unique(
            sources[allowed & is_lap & (component[sources] == component[following])]
        )
        if not len(lapping):
            return np.full(size, np.inf)
        return np.asarray(dijkstra(graph.T, indices=lapping, unweighted=True, min_only=True))

    allowed = np.ones_like(is_lap)
    is_hopeful = np.isfinite(distances(allowed))[following]
    allowed[1] = (is_hopeful[1] >= is_hopeful[0]).all(axis=0)
    allowed[1] |= ~np.isfinite(distances(allowed))
    waiting, guessing = distances(allowed)[following].min(axis=1)
    return np.asarray(allowed[1, 0] & (guessing < waiting))


def with_guesses_made(machine: RewardMachine, guessing: Mask) -> RewardMachine:
    """The machine for an agent that guesses in these states. States keep their numbers."""
    if not machine.guesses:
        return machine
    diagrams = Diagrams()
    names, sides = by_guess(machine.automaton, diagrams)
    made = tabulate(diagrams, names, range(len(sides)), lambda q: sides[q][int(guessing[q])])
    return RewardMachine(made, machine.rewards, machine.exclusive)
