"""The safety game: from where a rule can be kept for certain, whatever chance does."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from operator import and_
from typing import Any

import numpy as np

from rewardspec.analysis.check.report import called
from rewardspec.analysis.solver.mdp import MDP
from rewardspec.arguments import instance_of
from rewardspec.automata import Automaton, map_outputs, minimise, product_of, stop_after
from rewardspec.automata.outputs import can_output
from rewardspec.errors import RewardWarning, SpecError
from rewardspec.languages import ltlf
from rewardspec.languages.ltl.recurrence import Recurrence
from rewardspec.lazy import require_whole
from rewardspec.machine import RewardMachine
from rewardspec.rewards import Reward
from rewardspec.spec import source_of, verdicts

_EXAMPLE = 'such as rs.compile("G !pit")'
SAFE = np.iinfo(np.int32).max


def monitor_of(rule: RewardMachine) -> Automaton[bool]:
    """Outputs whether the rule is still kept: whether each of its formulas can still hold.

    A reward that has no formula is kept for as long as it can be paid.
    """
    instance_of(rule, RewardMachine, f"shield is a machine for a safety formula, {_EXAMPLE}")
    require_whole(rule, "A shield")
    if rule.guesses:
        raise SpecError(f"A shield's rule is a safety formula, {_EXAMPLE}. This one needs a guess.")
    if sum(not reward.language for reward in rule.rewards) > 1 or not rule.rewards:
        raise SpecError(
            "A rule that is built from edges is kept for as long as its reward can be paid, so it "
            "needs exactly one. Pay the same value on each edge that keeps the rule, or write the "
            f"rule as a formula, {_EXAMPLE}."
        )
    parts = [_unbroken(_formula_of(rule, index)) for index in range(len(rule.rewards))]
    for index in (index for index, part in enumerate(parts) if all(part.outputs)):
        raise SpecError(
            f"No step can break the shield's rule {called(rule, [index])}, so it would mask "
            f"nothing. Give a formula that must always hold, {_EXAMPLE}."
        )
    for index in (index for index, reward in enumerate(rule.rewards) if _has_goal(reward)):
        warnings.warn(
            f"A shield prevents only what would break {called(rule, [index])}. It does not make "
            "the agent reach the goals in it: put those in the task, and write W for U.",
            RewardWarning,
            stacklevel=4,
        )
    return stop_after(product_of(parts, and_), lambda is_kept: not is_kept, False)


def name_of_rule(rule: RewardMachine) -> str:
    return called(rule, range(len(rule.rewards)))


def steps_to_lose(world: MDP, labels: Sequence[frozenset[str]], monitor: Automaton[bool]) -> Any:
    """`[obs, action, rule state]`: within how many steps chance can then break the rule, whatever
    the agent does; or `SAFE`. `labels` has that of each transition."""
    numbers = {true: number for number, true in enumerate(dict.fromkeys(labels))}
    by_label = np.array([monitor.step_all(true) for true in numbers])
    following, output = by_label[[numbers[true] for true in labels]].swapaxes(0, 1)
    breaks = ~np.array(monitor.outputs)[output]
    steps = np.full((world.num_states, world.num_actions, monitor.num_states), SAFE)
    steps[~world.available] = 0
    loses, length = breaks, 1
    while True:
        transition, state = np.nonzero(loses & (steps[world.state, world.action] == SAFE))
        if not len(state):
            return steps
        steps[world.state[transition], world.action[transition], state] = length
        is_lost = (steps != SAFE).all(axis=1) & world.has_action[:, None]
        loses = is_lost[world.next_state[:, None], following] & ~world.terminated[:, None]
        length += 1


def _formula_of(rule: RewardMachine, index: int) -> Automaton[bool]:
    """How its reward is paid makes no difference to a rule."""
    own = verdicts(rule.rewards[index], rule)
    return own or map_outputs(rule.automaton, lambda fired: index in fired)


def _unbroken(satisfied: Automaton[bool]) -> Automaton[bool]:
    (can_hold,) = can_output(satisfied, [bool])
    high = satisfied.high.copy()
    high[satisfied.leaves] = can_hold[satisfied.leaf_targets]
    arrays = satisfied.roots, satisfied.level, satisfied.low, high
    return minimise(Automaton(satisfied.variables, (False, True), *arrays))


def _has_goal(reward: Reward) -> bool:
    """Whether it is temporal logic with a wait in it, such as `F goal`."""
    if reward.language not in ("ltlf", "ltl", "cosafe", "english"):
        return False
    source = source_of(replace(reward, text=reward.understood or reward.text))
    with warnings.catch_warnings(action="ignore", category=RewardWarning):
        formulas, formula = ltlf.as_ltlf(source)
    return Recurrence(formulas).contents(formula).wait
