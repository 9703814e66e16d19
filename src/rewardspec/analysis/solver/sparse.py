"""Exact answers where value iteration would creep: discounts near 1, and probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, identity
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import spsolve

from rewardspec.analysis.solver.mdp import MDP, Optimum
from rewardspec.arrays import Floats, Indices, Mask

_TOLERANCE = 1e-13


def iterate_policies(mdp: MDP, discount: Any) -> Optimum:
    """Policy iteration, for rewards that are not negative and a discount for each transition.

    With no discount, no policy may be able to go on for ever.
    """
    size, states = mdp.num_states, np.arange(mdp.num_states)
    distance = _distances(mdp, mdp.reward > 0)
    # Where nothing can be earned the value is exactly 0, and no rounding should say otherwise.
    weight = mdp.probability * discount * (~mdp.terminated & np.isfinite(distance[mdp.next_state]))
    immediate = np.where(mdp.available, mdp.expected(mdp.reward), -np.inf)
    policy, tried = _heading_for_rewards(mdp, distance), set[int]()
    while hash(policy.tobytes()) not in tried:  # Among near ties, rounding may lead in a circle.
        tried.add(hash(policy.tobytes()))
        taken = mdp.action == policy[mdp.state]
        moves = csr_matrix((weight[taken], (mdp.state[taken], mdp.next_state[taken])), (size, size))
        earned = np.where(mdp.has_action, immediate[states, policy], 0)
        values = np.atleast_1d(spsolve((identity(size) - moves).tocsc(), earned))
        q_values = immediate + mdp.expected(weight / mdp.probability * values[mdp.next_state])
        best = q_values.max(axis=1, keepdims=True)
        optimal = q_values >= best - _TOLERANCE * np.abs(best)
        policy = np.where(optimal[states, policy], policy, q_values.argmax(axis=1))
    return Optimum(values, q_values, optimal)


def best_chances(mdp: MDP, lasting: Mask, recurring: Sequence[Mask]) -> Floats:
    """For each state, the highest probability of a win.

    A transition that terminates wins if it has a reward. A run that never ends wins if, from some
    step on, it takes only `lasting` transitions, and each kind of `recurring` ones again and again.
    """
    component = _end_components(mdp, lasting & ~mdp.terminated)
    inside, is_winning = component >= 0, np.zeros(mdp.num_states, bool)
    wanted = (np.isin(component, component[kind & inside]) for kind in recurring)
    is_winning[mdp.state[np.all([inside, *wanted], axis=0)]] = True

    def ending_in(states: Mask) -> MDP:
        enters = ~mdp.terminated & states[mdp.next_state]
        wins = enters | (mdp.terminated & (mdp.reward > 0))
        return replace(mdp, reward=wins.astype(float), terminated=mdp.terminated | enters)

    # A certain win may take very long, and that is where equations lose their precision.
    is_certain = is_winning | _certain(ending_in(is_winning))
    rest, entry = _without_loops(ending_in(is_certain).only(~is_certain[mdp.state]))
    return np.where(is_certain, 1.0, iterate_policies(rest, 1.0).values[entry].clip(0, 1))


def _without_loops(mdp: MDP) -> tuple[MDP, Indices]:
    """A process that no policy can keep going for ever, and where each state's value is in it.

    Within an end component any state can be reached for free, so all have one value. Its states
    become a binary tree, with two more actions that lead down it to the choice of an exit.
    """
    component, home = _end_components(mdp, ~mdp.terminated), np.full(mdp.num_states, -1)
    home[mdp.state[component >= 0]] = component[component >= 0]
    members = np.argsort(home, kind="stable")[np.count_nonzero(home < 0) :]
    first, entry = home[members].searchsorted(home[members]), np.arange(mdp.num_states)
    entry[members] = members[first]
    (below,) = np.nonzero(np.arange(len(members)) > first)
    parent, side = np.divmod(below - first[below] - 1, 2)
    exits = mdp.only(component < 0)
    return MDP(
        mdp.num_states,
        mdp.num_actions + 2,
        state=np.append(exits.state, members[first[below] + parent]),
        action=np.append(exits.action, mdp.num_actions + side),
        next_state=np.append(entry[exits.next_state], members[below]),
        probability=np.append(exits.probability, np.ones(len(below))),
        reward=np.append(exits.reward, np.zeros(len(below))),
        terminated=np.append(exits.terminated, np.zeros(len(below), bool)),
    ), entry


def _end_components(mdp: MDP, allowed: Mask) -> Indices:
    """For each transition, the largest set in which a policy can stay for ever by it; or −1."""
    while True:
        allowed = _whole_actions(mdp, allowed)
        _, component = connected_components(_graph(mdp, allowed), connection="strong")
        stays = component[mdp.state] == component[mdp.next_state]
        if stays[allowed].all():
            return np.where(allowed, component[mdp.state], -1)
        allowed &= stays


def _certain(mdp: MDP) -> Mask:
    """The states from which some policy ends with a reward, with probability 1."""
    wins, hopeful = mdp.reward > 0, np.ones(mdp.num_states, bool)
    while True:
        kept = mdp.only(_whole_actions(mdp, wins | (~mdp.terminated & hopeful[mdp.next_state])))
        before, hopeful = hopeful, np.isfinite(_distances(kept, kept.reward > 0))
        if np.array_equal(before, hopeful):
            return hopeful


def _whole_actions(mdp: MDP, transitions: Mask) -> Mask:
    """Those transitions whose action has no others."""
    return np.asarray(mdp.expected((~transitions).astype(float))[mdp.state, mdp.action] == 0)


def _distances(mdp: MDP, goals: Mask) -> Floats:
    """For each state, the fewest steps before one of these transitions, with luck."""
    if not goals.any():
        return np.full(mdp.num_states, np.inf)
    backwards, sources = _graph(mdp, ~mdp.terminated).T, np.unique(mdp.state[goals])
    return np.asarray(dijkstra(backwards, indices=sources, unweighted=True, min_only=True))


def _heading_for_rewards(mdp: MDP, distance: Floats) -> Indices:
    """In each state, the action that is likeliest to come nearer to a reward."""
    nears = ~mdp.terminated & (distance[mdp.next_state] < distance[mdp.state])
    chances = mdp.expected((nears | (mdp.reward > 0)).astype(float))
    return np.asarray((chances + mdp.available).argmax(axis=1))


def _graph(mdp: MDP, transitions: Mask) -> Any:
    edges = mdp.state[transitions], mdp.next_state[transitions]
    return csr_matrix((np.ones(len(edges[0])), edges), (mdp.num_states, mdp.num_states))
