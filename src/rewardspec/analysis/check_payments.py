"""Findings about one reward: it is never paid, paid for nothing, or paid without end."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from rewardspec.analysis.examples import Truths
from rewardspec.analysis.findings import Finding, called, finding
from rewardspec.analysis.graph import FAR, NOWHERE, Graph
from rewardspec.arrays import Mask
from rewardspec.machine import Fired, RewardMachine


def unsatisfiable(graph: Graph) -> Iterator[Finding]:
    machine, automaton = graph.machine, graph.automaton
    outputs = np.unique(automaton.high[graph.reached])
    payable = Fired().union(*(automaton.outputs[output] or () for output in outputs))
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
            cause += f" before {called(machine, enders)} ends the task" if enders else ""
            remedy = "Look for two parts that contradict each other, such as `F a & G !a`."
        message = f"The reward {called(machine, [index])} can never be paid: {cause}."
        yield finding(machine, "unsatisfiable", [index], message, remedy)


class _Waiting:
    """What a machine pays if one label comes again and again.

    Attributes:
        first: For each reward paid from the initial state, the number of the step that does it.
        endless: Those of them that never stop coming.
    """

    def __init__(self, machine: RewardMachine, label: Truths) -> None:
        self._outputs = machine.automaton.outputs
        self._next, self._output = machine.automaton.step_all(label)
        self.first: dict[int, int] = {}
        visited: dict[int, int] = {}
        state = machine.initial
        while state not in visited:
            visited[state] = len(visited)
            for index in self._outputs[self._output.item(state)]:
                self.first.setdefault(index, len(visited))
            state = self._next.item(state)
        self.endless = self._paid_from(list(visited)[visited[state] :])

    def always(self, test: Callable[[Fired], object]) -> Mask:
        """For each state, whether the rewards of every step from there on pass a test."""
        passes: Mask = np.array([bool(test(fired)) for fired in self._outputs])[self._output]
        jump = self._next
        while not (passes <= passes[jump]).all():
            passes, jump = passes & passes[jump], jump[jump]
        return passes

    @cached_property
    def ever_paid(self) -> Fired:
        return self._paid_from(list(range(len(self._next))))

    def _paid_from(self, states: list[int]) -> Fired:
        return Fired().union(*(self._outputs[output] for output in np.unique(self._output[states])))


class Idling:
    """What a machine pays while nothing happens: no proposition and no comparison is true.

    Comparisons can rule that label out, as `x > 0` and `x <= 0` do. Then a payment counts only if
    the least label that is possible earns it too, and that one serves in examples.

    Attributes:
        endless: The rewards that idling from the start never stops earning.
        at_rest: For each state, whether idling there is never paid or charged.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self._machine = graph, graph.machine
        self._label = _least_label(graph)
        self._waits = [
            _Waiting(graph.machine, label) for label in dict.fromkeys([self._label, Truths()])
        ]
        self.endless = Fired.intersection(*(wait.endless for wait in self._waits))
        self.at_rest = self._waits[0].always(lambda fired: not fired)

    def paid_for_idling(self) -> Iterator[Finding]:
        machine = self._machine
        for index, reward in enumerate(machine.rewards):
            if reward.constant <= 0 or not all(index in wait.first for wait in self._waits):
                continue
            yield finding(
                machine,
                "paid-for-idling",
                [index],
                f"The reward {called(machine, [index])} is paid although nothing has happened"
                + (", and waiting keeps earning it." if index in self.endless else "."),
                "Make it need an event, as in `F goal & G !hole`, or pay a penalty for the "
                "violation instead. `G !hole` and `a -> F b` hold until something happens.",
                [self._label] * self._waits[0].first[index],
            )

    def paid_forever(self) -> Iterator[Finding]:
        graph, machine = self._graph, self._machine
        # What needs no earning is a running cost, or is reported as paid for idling.
        for index in sorted(self._waits[0].ever_paid - self.endless):
            reward = machine.rewards[index]
            if reward.pay == "once" or reward.value == 0:
                continue
            is_paid = {index}.intersection
            earned = np.all([wait.always(is_paid) for wait in self._waits], axis=0)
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
            yield finding(
                machine,
                "paid-forever",
                [index],
                f"Once the reward {called(machine, [index])} is earned, it is paid again on every "
                "step, even if nothing more happens.",
                'Set pay="once" to pay it the first time only.'
                if reward.language
                else "Pay it on the edge that enters the state, and not on the state's loop.",
                [*graph.trace_to(leaf), self._label],
                loop=1,
            )


def _least_label(graph: Graph) -> Truths:
    walk = [graph.start]
    while not graph.is_leaf[walk[-1]]:
        low, high = graph.moves[walk[-1]].tolist()
        walk.append(high if low == NOWHERE else low)
    return graph.spell(walk)[0]
