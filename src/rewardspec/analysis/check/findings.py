"""The findings that a machine alone shows, whatever its rewards were written in."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from rewardspec.analysis.check.gains import best_walks, shortest_walk, whole_gains
from rewardspec.analysis.check.influence import all_false, without_influence
from rewardspec.analysis.check.report import (
    CHECK_THE_BRACKETS,
    NEED_AN_EVENT,
    PAY_ONCE,
    Finding,
    called,
    finding,
    steps_in,
)
from rewardspec.analysis.check.waiting import Waiting
from rewardspec.analysis.traces import total
from rewardspec.automata import LEAF, Automaton
from rewardspec.automata.graph import FAR, NOWHERE, Graph, Truths
from rewardspec.errors import SpecError
from rewardspec.machine import Fired, RewardMachine, end_rewards, walkable
from rewardspec.shaping import Shaping
from rewardspec.success import prizes

_MOST_LOOPS = 10


class Checks:
    """The search for each kind of finding in one machine, over the labels that can occur.

    To idle is to give the label on which no proposition and no comparison is true. Comparisons can
    rule that label out, as `x > 0` and `x <= 0` do. Then a payment counts only if the least label
    that is possible earns it too, and that one serves in examples. Returns are undiscounted.

    Attributes:
        graph: The walks on those labels.
        waits: What idling pays, on the least possible label and on the empty one.
        endless: The rewards that idling from the start never stops earning.
    """

    def __init__(self, machine: RewardMachine) -> None:
        self._machine, self.graph = machine, Graph(walkable(machine))
        self._finding, self._called = partial(finding, machine), partial(called, machine)
        (self._label,) = self.graph.trace_to(self.graph.reached.item(0))
        self.waits = [Waiting(machine, label) for label in dict.fromkeys([self._label, Truths()])]
        self.endless = Fired.intersection(*(wait.endless for wait in self.waits))

    def unsatisfiable(self) -> Iterator[Finding]:
        graph, machine = self.graph, self._machine
        outputs = np.unique(graph.output[graph.reached])
        payable = Fired().union(*(graph.automaton.outputs[output] or () for output in outputs))
        payable_on_any_labels = Fired().union(*machine.automaton.outputs)
        for index in sorted(set(range(len(machine.rewards))) - payable):
            enders = [i for i in payable if machine.rewards[i].ends]
            if index in payable_on_any_labels:
                cause = "every trace that earns it has a label that cannot occur"
                remedy = (
                    "Look for comparisons that contradict each other, or for two exclusive "
                    "propositions that must hold on one step."
                )
            else:
                cause = "no trace earns it"
                cause += f" before {self._called(enders)} ends the task" if enders else ""
                remedy = "Look for two parts that contradict each other, such as `F a & G !a`."
                if required := [
                    i for i, r in enumerate(machine.rewards) if r.required and i != index
                ]:
                    remedy += f" The task also stops once {self._called(required)} is out of reach."
            message = f"The reward {self._called([index])} can never be paid: {cause}."
            yield self._finding("unsatisfiable", [index], message, remedy)

    def paid_for_idling(self) -> Iterator[Finding]:
        machine = self._machine
        earned = set(self.waits[0].first).intersection(*(wait.first for wait in self.waits))
        for index in sorted(earned):
            reward = machine.rewards[index]
            # A rule that is judged at the end is sound beside a goal that takes some doing.
            is_beside_a_goal = reward.pay == "end" and not prizes(machine) <= earned
            if reward.constant <= 0 or is_beside_a_goal or reward.laps:
                continue
            remedy = NEED_AN_EVENT
            if reward.language and reward.pay != "end":
                remedy += ' To judge such a rule over the whole episode, set pay="end".'
            yield self._finding(
                "paid-for-idling",
                [index],
                f"The reward {self._called([index])} is paid although nothing has happened"
                + (", and waiting keeps earning it." if index in self.endless else "."),
                remedy,
                [self._label] * self.waits[0].first[index],
            )

    def paid_forever(self) -> Iterator[Finding]:
        graph, machine = self.graph, self._machine
        # What needs no earning is a running cost, or is reported as paid for idling.
        for index in sorted(self.waits[0].ever_paid - self.endless):
            reward = machine.rewards[index]
            if reward.pay != "every" or reward.value == 0 or reward.laps:
                continue
            is_paid = {index}.intersection
            earned = np.all([wait.always(is_paid) for wait in self.waits], axis=0)
            if not earned.any():
                continue
            pays = graph.leaves_where(is_paid)
            if reward.constant <= 0:
                # A cost that the agent can put an end to is an incentive, not a mistake.
                unpaid = graph.leaves_where({index}.isdisjoint)
                ending = graph.leaves_into(np.arange(machine.num_states) == machine.terminal)
                earned &= graph.distances(unpaid, stops=ending) == FAR
            if (leaf := graph.nearest(pays & graph.leaves_into(earned))) is None:
                continue
            yield self._finding(
                "paid-forever",
                [index],
                f"Once the reward {self._called([index])} is earned, it is paid again on every "
                "step, even if nothing more happens.",
                PAY_ONCE
                if reward.language
                else "Pay it on the edge that enters the state, and not on the state's loop.",
                [*graph.trace_to(leaf), self._label],
                loop=1,
            )

    def reward_cycles(self, excused: Fired) -> Iterator[Finding]:
        """Loops that gain without the help of the `excused` rewards, or of an earlier loop's."""
        machine = self._machine
        rewards = {i: reward for i, reward in enumerate(machine.rewards) if reward.pay == "every"}
        costs = {index for index, reward in rewards.items() if reward.constant < 0}
        suspects = {
            index
            for index, reward in rewards.items()
            if reward.constant > 0 and index not in excused and not reward.laps
        }
        for _ in range(_MOST_LOOPS):
            if not suspects or not (lasso := self._gaining_loop(Fired(suspects | costs))):
                return
            way_in, lap = lasso
            steps = list(machine.automaton.run(way_in + lap))[len(way_in) :]
            paid = [index for _, fired in steps for index in fired if index in rewards]
            gain, farmed = total(rewards[index] for index in paid), suspects.intersection(paid)
            suspects -= farmed
            yield self._finding(
                "reward-cycle",
                farmed,
                f"A loop of {steps_in(lap)} pays {float(gain):g} on every lap, through "
                f"{self._called(farmed)}. An agent can farm it for ever.",
                'Pay it once (pay="once"), end the task with it (ends=True), or charge as much '
                "for undoing it. To reward progress safely, use rs.Shaping.",
                way_in + lap,
                loop=len(lap),
            )

    def unused_propositions(self, never_paid: Fired) -> Iterator[Finding]:
        """Propositions that only the rewards in `never_paid` name have been accounted for."""
        graph, machine = self.graph, self._machine
        tested = set(np.unique(machine.automaton.level).tolist())
        idle = without_influence(machine, graph, tested) if machine.exclusive else ()
        for name, level in sorted((name, i) for i, name in enumerate(graph.automaton.variables)):
            if level not in tested:
                cause = "the same is paid whether it is true or false"
            elif level in idle:
                cause = "it makes a difference only on labels that cannot occur"
            else:
                continue
            if not (users := self._rewards_that_name(name)) <= never_paid or not users:
                yield self._finding(
                    "unused-proposition",
                    users,
                    f"The proposition {name!r} never matters: {cause}.",
                    CHECK_THE_BRACKETS,
                )

    def flat_potentials(self, shaping: Shaping) -> Iterator[Finding]:
        """Any payment is one step away, so progress shows only if propositions come singly."""
        graph, machine = self.graph, self._machine
        positive = Fired(i for i, reward in enumerate(machine.rewards) if reward.constant > 0)
        positive -= end_rewards(machine).intersection(self.waits[0].first)  # It needs no progress.
        if shaping.kind in (None, "margin") or not positive or len(machine.propositions) < 2:
            return
        steps = graph.distances(graph.leaves_where(positive.intersection))[graph.depth != FAR]
        if np.count_nonzero(steps == 1) < 2 or ((steps > 1) & (steps != FAR)).any():
            return

        # The potentials count function values as 0 anyway, and would warn of that once more.
        constants = tuple(replace(reward, value=reward.constant) for reward in machine.rewards)
        flat = replace(machine, rewards=constants)
        one_at_a_time = replace(flat, core=_one_at_a_time(machine.automaton))
        singly = Graph(walkable(one_at_a_time))
        steps = singly.distances(singly.leaves_where(positive.intersection))
        depth = np.where((steps > 1) & (steps != FAR), singly.depth, FAR)
        state = int(depth.argmin())
        if depth[state] == FAR:
            return
        choices, _ = singly.steps_from(state)
        _, true = min(choices.items(), key=lambda step: steps[singly.target[step[0]]])
        trace = [*singly.trace_to_state(state), true]
        states = [machine.initial, *(after for after, _ in machine.automaton.run(trace))]
        with suppress(SpecError):  # Undiscounted potentials need not exist.
            now, then = (shaping.machine_potentials(m)[states[-2:]] for m in (flat, one_at_a_time))
            if math.isclose(*now) and then[0] != then[1]:
                yield self._finding(
                    "flat-potentials",
                    positive,
                    "The potentials are flat, so shaping does not reward progress: they assume "
                    "that one step can make several propositions true, and so collect the reward "
                    "at once.",
                    "Say which propositions never hold together: exclusive=True, or groups of "
                    "names.",
                    trace,
                )

    def _gaining_loop(self, counted: Fired) -> tuple[list[Truths], list[Truths]] | None:
        """The way to a loop on which the counted rewards gain, and one lap of it."""
        graph, component = self.graph, self.graph.component
        on_a_loop = (component != NOWHERE) & (component == component[graph.moves[:, 0]])
        (gains,) = whole_gains(graph, self._machine.rewards, graph.is_leaf & on_a_loop, counted)
        if not (gains > 0).any():
            return None
        loop = best_walks(graph, graph.moves, gains).loop
        if not loop:
            return None
        home, target = component[graph.automaton.roots], graph.target
        starts = np.flatnonzero(np.isin(home, component[gains > 0]) & (graph.depth != FAR))
        found = shortest_walk(
            graph,
            gains,
            starts.tolist(),
            allows=lambda start, leaf: component[leaf] == home[start],
            is_goal=lambda start, leaf, gain: gain > 0 and target[leaf] == start,
        )
        if found is None:
            ends = (at for at, node in enumerate(loop, 1) if graph.is_leaf[node])
            cut = min(ends, key=lambda at: graph.depth[target[loop[at - 1]]])
            found = int(target[loop[cut - 1]]), graph.spell(loop[cut:] + loop[:cut])
        return graph.trace_to_state(found[0]), found[1]

    def _rewards_that_name(self, proposition: str) -> Fired:
        """The rewards whose text has the proposition's first word; failing that, all of them."""
        word = re.findall(r"\w+", proposition)[:1]
        rewards = enumerate(self._machine.rewards)
        named = Fired(
            i for i, reward in rewards if set(word) & set(re.findall(r"\w+", reward.text))
        )
        return named or Fired(range(len(self._machine.rewards)))


def _one_at_a_time(automaton: Automaton[Fired]) -> Automaton[Fired]:
    """Only a label's first true variable counts. Unlike `exclusive=True`, this adds no nodes."""
    inner = automaton.level != LEAF
    high = automaton.high.copy()
    high[inner] = all_false(automaton)[high[inner]]
    return replace(automaton, high=high)
