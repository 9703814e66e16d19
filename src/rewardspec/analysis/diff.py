"""Whether two machines pay alike, and if not, a shortest trace that tells them apart."""

from collections.abc import Hashable, Iterable
from functools import partial

from rewardspec.analysis.traces import as_labels, check_arguments, total
from rewardspec.atoms import possible_labels
from rewardspec.automata import Diagrams, map_outputs, restrict
from rewardspec.automata.align import merged_order, with_order
from rewardspec.automata.graph import shortest_difference
from rewardspec.budget import working_on
from rewardspec.exclusive import exclusive_groups
from rewardspec.machine import Fired, Label, RewardMachine


def diff(
    a: RewardMachine, b: RewardMachine, *, exclusive: bool | Iterable[Iterable[str]] = ()
) -> list[Label] | None:
    """Check whether two reward machines give the same rewards.

    Amounts are compared, to 15 digits, and function values by name. The names of the rewards do
    not count, and neither do labels that no values of the compared variables could give.

    Args:
        a: One machine.
        b: The other.
        exclusive: Compare only on the labels that these groups allow, as in `rs.compile`. The
            machines' own groups are not assumed, since they do not change what is paid.

    Returns:
        A shortest list of labels on whose last step the two pay differently, or `None` if they pay
        the same on every trace.

    Example:
        >>> rs.diff(rs.compile("F goal"), rs.compile("F goal", pay="once"))
        [{'goal'}, set()]
    """
    for machine in (a, b):
        check_arguments("rs.diff", machine)
    # The larger one keeps its order of variables, which is costly to change.
    machines = sorted((a, b), key=lambda machine: -machine.automaton.num_nodes)
    variables = merged_order(*(machine.automaton.variables for machine in machines))
    with working_on("the comparison of two machines"):
        diagrams = Diagrams()
        possible = possible_labels(diagrams, variables, exclusive_groups(exclusive, variables))
        amounts = (map_outputs(m.automaton, partial(_amount, m)) for m in machines)
        left, right = (restrict(with_order(x, variables), diagrams, possible) for x in amounts)
        trace = shortest_difference(left, right)
    return as_labels(variables, trace) or None


def _amount(machine: RewardMachine, fired: Fired) -> Hashable:
    paid = [machine.rewards[index] for index in fired]
    return total(paid), *sorted(reward.function for reward in paid if callable(reward.value))
