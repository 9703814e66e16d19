"""What becomes of an episode that fails: whether it ends, and whether failing pays."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rewardspec.analysis.check.gains import UNREACHED, best_walks, shortest_walk, whole_gains
from rewardspec.analysis.check.report import Finding, called, finding, steps_in
from rewardspec.analysis.check.waiting import Waiting
from rewardspec.analysis.traces import total
from rewardspec.arrays import Mask
from rewardspec.automata.graph import FAR, NOWHERE, Graph, Truths
from rewardspec.automata.outputs import can_output
from rewardspec.machine import Fired, RewardMachine, at_stake, end_rewards, payable
from rewardspec.success import goals, prizes


def failure_goes_on(
    machine: RewardMachine, graph: Graph, idling: Waiting, never_paid: Fired, env_reward: float
) -> Iterator[Finding]:
    """A goal is lost, nothing is left to gain, and the episode does not end."""
    rewards, at_end = machine.rewards, end_rewards(machine)
    aims = goals(machine) | {
        i for i in prizes(machine) if rewards[i].pay != "every" or rewards[i].ends
    }
    # Where the environment's reward counts, only a goal with `ends` was meant to end the episode.
    losable = [
        index
        for index in sorted(aims - never_paid)
        if not rewards[index].required and (rewards[index].ends or not env_reward)
    ]
    gains = aims | {index for index, reward in enumerate(rewards) if reward.constant > 0}
    if not losable or (len(gains) == len(rewards) and not env_reward):
        return
    (hopeful,) = can_output(machine.automaton, [gains.intersection])
    adrift = ~hopeful
    if idling.endless - gains and not env_reward:
        # An author who stops the running cost at a failure has thought of it.
        adrift &= ~idling.always(at_end.issuperset)
    losses = {i: _loss(machine, graph, i, adrift, bool(env_reward)) for i in losable}
    if not (trace := min(filter(None, losses.values()), key=len, default=None)):
        return

    steps = list(machine.automaton.run(trace))
    won = Fired().union(*(fired for _, fired in steps)) - at_end
    lost = [index for index in losable if index not in won]
    if env_reward:
        cause = "Success ends the episode, but with env_reward this failure does not"
    else:
        left = np.flatnonzero(payable(machine)[steps[-1][0]]).tolist()
        cause = f"Nothing is then left to gain, but {called(machine, left)} keeps the episode going"
    remedy = (
        "Set required=True on the goal, so that losing it ends the episode."
        if all(rewards[index].language for index in lost)
        else "Give the edge that loses the goal ends=True."
    )
    yield finding(
        machine,
        "failure-goes-on",
        lost,
        f"The goal {called(machine, lost)} can be lost for good. {cause}.",
        f"{remedy} Add a penalty for failing too, so that it is no way to escape a cost.",
        trace,
    )


def _loss(
    machine: RewardMachine, graph: Graph, goal: int, adrift: Mask, outlives_task: bool
) -> list[Truths] | None:
    """A shortest trace to one of the states `adrift` that neither pays the goal nor ends."""
    closing = {index for index, reward in enumerate(machine.rewards) if reward.ends}
    closing |= {goal} - end_rewards(machine)
    outputs = tuple(None if o is None or o & closing else o for o in graph.automaton.outputs)
    unpaid = Graph(replace(graph.automaton, outputs=outputs))
    is_terminal = np.arange(machine.num_states) == machine.terminal
    ways = [(~is_terminal, True)]
    if outlives_task:
        ways.append((is_terminal, ~at_stake(machine).any(axis=1) & ~is_terminal))
    traces = []
    for targets, sources in ways:
        leaves = unpaid.leaves_where(lambda _: True) & unpaid.leaves_into(adrift & targets)
        if unpaid.nearest(leaves) is None:
            continue
        depth = np.where((unpaid.distances(leaves) == 1) & sources, unpaid.depth, FAR)
        if depth[state := int(depth.argmin())] != FAR:
            choices, _ = unpaid.steps_from(state)
            label = min((true for leaf, true in choices.items() if leaves[leaf]), key=len)
            traces.append([*unpaid.trace_to_state(state), label])
    return min(traces, key=len, default=None)


def early_failure(machine: RewardMachine, graph: Graph, idling: Waiting) -> Iterator[Finding]:
    """To fail is to come to rest, in the terminal state or another, with the prizes lost."""
    rewards, at_end = machine.rewards, end_rewards(machine)
    if any(callable(r.payment) for r in rewards) or all(r.constant >= 0 for r in rewards):
        return
    if not (at_rest := idling.always(at_end.issuperset)).any():
        return
    finishes, over, hopeless = _outcomes(machine, graph)
    if not finishes.any():
        return
    everything = Fired(range(len(rewards)))
    paying = graph.leaves_where(bool)
    if_last, otherwise = whole_gains(graph, rewards, paying, everything, everything - at_end)
    gains = np.where(graph.target == machine.terminal, if_last, otherwise)
    before, parent, loop = best_walks(graph, np.where(over[:, None], NOWHERE, graph.moves), gains)
    reached = before != UNREACHED
    fails = hopeless & graph.leaves_into(at_rest) & ~finishes & reached
    if loop or not fails.any() or not (finishes & reached).any():
        return

    def best_of(leaves: Mask) -> tuple[int, list[Truths]]:
        leaf = int(np.where(leaves, before + if_last * reached, UNREACHED).argmax())
        return int(before[leaf] + if_last[leaf]), graph.trace_to(leaf, parent)

    (to_beat, finish), (most, failure) = best_of(finishes & reached), best_of(fails)
    to_beat += len(finish)  # Each step was rounded down by less than one unit.
    if most <= to_beat:
        return
    bonus = if_last - gains
    _, failure = shortest_walk(
        graph,
        gains,
        [machine.initial],
        allows=lambda _, leaf: not over[leaf],
        is_goal=lambda _, leaf, gain: fails[leaf] and gain + bonus[leaf] > to_beat,
    ) or (machine.initial, failure)
    paid = [_payments(machine, trace) for trace in (failure, finish)]
    on_failing, on_finishing = (float(total(rewards[index] for index in each)) for each in paid)
    yield finding(
        machine,
        "early-failure",
        {*paid[0], *paid[1]},
        f"Failing after {steps_in(failure)} is worth {on_failing:g} in all, but the best way to "
        f"finish takes {steps_in(finish)} and is worth {on_finishing:g}. An agent will learn to "
        "give up.",
        "Raise the goal's value or the penalty for failing, or lower the running cost.",
        failure,
    )


class _Outcomes(NamedTuple):
    """Kinds of steps, as masks of leaves.

    Attributes:
        finishes: An episode that stops with one of these is a success.
        over: Those of them that no later step can undo.
        hopeless: After these, no step finishes.
    """

    finishes: Mask
    over: Mask
    hopeless: Mask


def _outcomes(machine: RewardMachine, graph: Graph) -> _Outcomes:
    ending = {index for index, reward in enumerate(machine.rewards) if reward.ends}
    wanted = prizes(machine)
    wanted = wanted & ending or wanted
    at_end, on_the_way = wanted & end_rewards(machine), wanted - end_rewards(machine)
    wins = graph.leaves_where(on_the_way.intersection)
    none_left = graph.leaves_into(graph.distances(wins) == FAR)
    if not at_end:
        # A prize taken on the step that something else ends the task does not finish it.
        cut_short = graph.leaves_where(lambda fired: fired & ending and not wanted & ending)
        finishes = wins & none_left & ~cut_short
        return _Outcomes(finishes, finishes, none_left)
    stops = graph.target == machine.terminal
    finishes = graph.leaves_where(at_end.issubset) & none_left & (wins | ~stops | (not on_the_way))
    return _Outcomes(
        finishes, finishes & stops, graph.leaves_into(graph.distances(finishes) == FAR)
    )


def _payments(machine: RewardMachine, trace: list[Truths]) -> list[int]:
    """The reward of each payment in an episode."""
    return [
        index
        for number, (state, fired) in enumerate(machine.automaton.run(trace), 1)
        for index in fired
        if machine.rewards[index].pay != "end" or state == machine.terminal or number == len(trace)
    ]
