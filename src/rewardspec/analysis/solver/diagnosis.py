"""Why no amount of training succeeds at a task, where the exact model shows it."""

from collections import defaultdict
from typing import Any

import numpy as np

from rewardspec.analysis.solver.mdp import Optimum
from rewardspec.analysis.solver.model import Model
from rewardspec.machine import Fired, RewardMachine
from rewardspec.success import Success


def why_hopeless(
    model: Model, machine: RewardMachine, best: Optimum, gamma: float, limit: int
) -> str | None:
    """A cause that lies in the problem, and not in the learner. `limit` cuts the episodes."""
    success, mdp = Success(machine), model.mdp
    is_unsigned = any(callable(reward.payment) for reward in machine.rewards) and not success.goals
    if mdp.horizon or is_unsigned or not success.is_possible:
        return None
    fewest = _fewest_steps(model, machine, success, np.ones(len(mdp.state), bool))
    if fewest is None:
        return (
            "no policy can succeed at it. By the exact model, no path through this environment "
            "completes the task. Check the labels, the order of the goals, and what is forbidden."
        )
    if fewest > limit:
        return (
            f"it takes at least {fewest:,} steps, but episodes are cut after {limit:,}. Raise the "
            "time limit. The optimum is that with no limit."
        )
    if _fewest_steps(model, machine, success, mdp.action == best.policy[mdp.state]) is None:
        return (
            f"with these rewards and gamma={gamma:g}, not even the optimal policy succeeds, "
            f"although {fewest:,} steps could. Raise gamma, the goal's value or the penalty for "
            "failing, or lower the costs and other rewards."
        )
    return None


def _fewest_steps(
    model: Model, machine: RewardMachine, success: Success, allowed: Any
) -> int | None:
    """Breadth first through the states of the product, each with what has been collected."""
    mdp, leaving, size = model.mdp, defaultdict(list), machine.num_states
    kinds, kind = np.unique(model.paid, axis=0, return_inverse=True)
    paid = [Fired(np.flatnonzero(row).tolist()) for row in kinds]
    amounts = [
        {machine.rewards[i].name: machine.rewards[i].constant for i in each} for each in paid
    ]
    columns = mdp.state, mdp.next_state, mdp.terminated, kind.ravel()
    for state, *move in zip(*(column[allowed].tolist() for column in columns), strict=True):
        leaving[state].append(move)

    relevant = success.goals | success.choices | success.standing
    layer = {(state, Fired()) for state in np.flatnonzero(model.start).tolist()}
    seen, steps = set(layer), 0
    while layer:
        further, steps = set(), steps + 1
        for state, before in layer:
            for after, terminated, k in leaving[state]:
                collected = success.collect(before, state % size, paid[k], amounts[k]) & relevant
                if success.holds(collected, after % size, amounts[k]):
                    return steps
                if not terminated:
                    further.add((after, collected))
        layer = further - seen
        seen |= layer
    return None
