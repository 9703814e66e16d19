"""Whether two machines pay alike, and if not, a shortest trace that tells them apart."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rewardspec.analysis.traces import as_labels, check_arguments, total
from rewardspec.atoms import possible_labels
from rewardspec.automata import Diagrams, map_outputs, restrict
from rewardspec.automata.align import merged_order, with_order
from rewardspec.automata.graph import Truths, shortest_difference
from rewardspec.budget import within_memory, working_on
from rewardspec.exclusive import exclusive_groups
from rewardspec.lazy import require_whole
from rewardspec.machine import Fired, Label, RewardMachine, end_rewards
from rewardspec.rewards import Reward


class Difference(NamedTuple):
    """The number of a step, and what each machine pays on it."""

    step: int | None
    first: tuple[Reward, ...]
    second: tuple[Reward, ...]


@within_memory("rs.diff")
def diff(
    a: RewardMachine, b: RewardMachine, *, exclusive: bool | Iterable[Iterable[str]] = ()
) -> list[Label] | None:
    """Check whether two reward machines give the same rewards.

    Amounts and costs are compared, to 15 digits, and function values by name. The names of the
    rewards do not count, and neither do labels that no values of the compared variables could give.

    Args:
        a: One machine.
        b: The other.
        exclusive: Compare only on the labels that these groups allow, as in `rs.compile`. The
            machines' own groups are not assumed, since they do not change what is paid.

    Returns:
        A shortest list of labels for which their `run`s differ, or `None` if there is none. They
        differ on its last step, or with `pay="end"` perhaps on the one before.

    Example:
        >>> rs.diff(rs.compile("F goal"), rs.compile("F goal", pay="once"))
        [{'goal'}, set()]
    """
    for machine in (a, b):
        check_arguments("rs.diff", machine)
        require_whole(machine, "rs.diff")
    # The larger one keeps its order of variables, which is costly to change.
    machines = sorted((a, b), key=lambda machine: -machine.automaton.num_nodes)
    variables = merged_order(*(machine.automaton.variables for machine in machines))
    with working_on("the comparison of two machines"):
        diagrams = Diagrams()
        possible = possible_labels(diagrams, variables, exclusive_groups(exclusive, variables))

        def difference(last: bool) -> list[Truths]:
            amounts = (map_outputs(m.automaton, partial(_amount, m, last)) for m in machines)
            left, right = (restrict(with_order(x, variables), diagrams, possible) for x in amounts)
            return shortest_difference(left, right)

        traces = [difference(last=True)]
        if end_rewards(a) or end_rewards(b):
            # A step on which they differ only if the episode goes on needs another after it.
            earlier = difference(last=False)
            traces.append(earlier + earlier[-1:])
    found = sorted([trace for trace in traces if trace], key=len)
    return as_labels(variables, found[0]) if found else None


def differing_step(a: RewardMachine, b: RewardMachine, trace: list[Label]) -> Difference:
    """Where two machines part on the trace that `diff` gave for them."""
    states = [machine.initial for machine in (a, b)]
    for number, label in enumerate(trace, 1):
        last = number == len(trace)
        moves = [m.fire(q, label, last=last) for m, q in zip((a, b), states, strict=True)]
        states, (one, other) = [q for q, _ in moves], (paid for _, paid in moves)
        if _worth(one) != _worth(other):
            return Difference(number, one, other)
    return Difference(None, (), ())


def _amount(machine: RewardMachine, last: bool, fired: Fired) -> Hashable:
    due = [machine.rewards[index] for index in fired]
    return _worth([reward for reward in due if last or reward.pay != "end"])


def _worth(paid: Sequence[Reward]) -> Hashable:
    costs = total(replace(reward, cost=False) for reward in paid if reward.cost)
    return total(paid), costs, *sorted((r.function, r.cost) for r in paid if callable(r.value))
