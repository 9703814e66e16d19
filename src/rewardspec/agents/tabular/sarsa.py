"""Tabular Sarsa with a potential, the learner of the 1999 paper, on a model that it samples."""

from typing import Any, NamedTuple

import numpy as np

from rewardspec.analysis.solver.model import Model
from rewardspec.arrays import Floats, Indices
from rewardspec.kernels import compiled, kernel
from rewardspec.product.step import settle


class Learnt(NamedTuple):
    """The steps that each trial took, and the final `[state, action]` values, as shaped."""

    steps: Indices
    q_values: Floats


def sarsa(
    model: Model,
    potential: Floats,
    *,
    trials: int,
    gamma: float,
    step_size: float,
    epsilon: float,
    seed: int,
) -> Learnt:
    """Learn from Q = 0, ε-greedily and with random ties.

    Args:
        model: Every action is available in every state, and exploration ends every trial.
        potential: Φ of each state.
    """
    mdp = model.mdp
    pairs = mdp.state * mdp.num_actions + mdp.action
    order = np.argsort(pairs, kind="stable")
    first = np.searchsorted(pairs[order], np.arange(mdp.available.size + 1))
    before, after = potential[mdp.state], potential[mdp.next_state]
    shaped = settle(mdp.reward, mdp.terminated, gamma, before, after)
    columns = (mdp.probability, mdp.next_state, shaped, mdp.terminated)
    outcomes = first, *(column[order] for column in columns)

    rng = np.random.default_rng(seed)
    starts = rng.choice(mdp.num_states, trials, p=model.start)
    q = np.zeros((mdp.num_states, mdp.num_actions))
    settings = float(gamma), float(step_size), float(epsilon)
    return Learnt(compiled(_learn)(q, starts, outcomes, settings, rng), q)


@kernel
def _learn(
    q: Floats, starts: Indices, outcomes: Any, settings: Any, rng: np.random.Generator
) -> Indices:
    """The outcomes of a state and action are those from `first[pair]` up to `first[pair + 1]`."""
    first, chance, next_state, reward, terminated = outcomes
    gamma, step_size, epsilon = settings
    steps = np.zeros(len(starts), dtype=np.intp)
    for trial, state in enumerate(starts):
        action, done = _choose(q, state, epsilon, rng), False
        while not done:
            pair = state * q.shape[1] + action
            outcome, draw = first[pair], rng.random()
            while draw >= chance[outcome] and outcome + 1 < first[pair + 1]:
                outcome, draw = outcome + 1, draw - chance[outcome]
            after, done = next_state[outcome], terminated[outcome]
            next_action = _choose(q, after, epsilon, rng)
            target = reward[outcome] + (0.0 if done else gamma * q[after, next_action])
            q[state, action] += step_size * (target - q[state, action])
            state, action = after, next_action
            steps[trial] += 1
    return steps


@kernel
def _choose(q: Floats, state: int, epsilon: float, rng: np.random.Generator) -> int:
    if rng.random() < epsilon:
        return int(rng.random() * q.shape[1])
    best, ties = 0, 1
    for action in range(1, q.shape[1]):
        if q[state, action] > q[state, best]:
            best, ties = action, 1
        elif q[state, action] == q[state, best]:
            ties += 1
            if rng.random() * ties < 1:
                best = action
    return best
