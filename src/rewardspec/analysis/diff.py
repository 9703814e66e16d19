"""Whether two machines pay alike, and if not, a shortest trace that tells them apart."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np

from rewardspec.analysis.traces import as_labels, require_machine, total, truths_along
from rewardspec.atoms import possible_labels
from rewardspec.automata import LEAF, Automaton, Diagrams, Ints, map_outputs, restrict
from rewardspec.automata.align import merged_order, with_order
from rewardspec.budget import check_limit, current_limits, working_on
from rewardspec.exclusive import exclusive_groups
from rewardspec.kernels import compiled, kernel
from rewardspec.machine import Fired, Label, RewardMachine

_IMPOSSIBLE = -1


def diff(
    a: RewardMachine, b: RewardMachine, *, exclusive: bool | Iterable[Iterable[str]] = ()
) -> list[Label] | None:
    """A shortest trace on whose last step the two pay differently, or `None` if there is none.

    Amounts are compared, to 15 digits, and function values by name. The names of the rewards do
    not count, and neither do labels that no values of the compared variables could give.

    Args:
        a: One machine.
        b: The other.
        exclusive: Compare only on the labels that these groups allow, as in `rs.compile`. The
            machines' own groups are not assumed, since they do not change what is paid.
    """
    for machine in (a, b):
        require_machine(machine, "rs.diff")
    # The larger one keeps its order of variables, which is costly to change.
    machines = sorted((a, b), key=lambda machine: -machine.automaton.num_nodes)
    variables = merged_order(*(machine.automaton.variables for machine in machines))
    with working_on("the comparison of two machines"):
        diagrams = Diagrams()
        possible = possible_labels(diagrams, variables, exclusive_groups(exclusive, variables))
        amounts = (map_outputs(m.automaton, partial(_amount, m)) for m in machines)
        left, right = (restrict(with_order(x, variables), diagrams, possible) for x in amounts)
        search = compiled(_first_difference, left.num_nodes + right.num_nodes)
        trail, pairs = search(*_joined(left, right), left.num_states, current_limits().max_nodes)
        check_limit("max_nodes", pairs)
    return as_labels(variables, truths_along(variables, trail)) or None


def _amount(machine: RewardMachine, fired: Fired) -> Hashable:
    paid = [machine.rewards[index] for index in fired]
    return total(paid), *sorted(reward.function for reward in paid if callable(reward.value))


def _joined(left: Automaton[Hashable], right: Automaton[Hashable]) -> tuple[Ints, Ints, Ints, Ints]:
    """The arrays of one automaton that holds both. Equal outputs have equal numbers in it."""
    numbers: dict[Hashable, int] = {None: _IMPOSSIBLE}
    parts = []
    for automaton, states, nodes in ((left, 0, 0), (right, left.num_states, left.num_nodes)):
        leaves = automaton.leaves
        outputs = [numbers.setdefault(output, len(numbers)) for output in automaton.outputs]
        low, high = automaton.low + nodes, automaton.high + nodes
        low[leaves] = automaton.low[leaves] + states
        high[leaves] = np.array(outputs)[automaton.high[leaves]]
        parts.append((automaton.roots + nodes, automaton.level, low, high))
    roots, level, low, high = map(np.concatenate, zip(*parts, strict=True))
    return roots, level, low, high


@kernel
def _leader(leaders: Ints, state: int) -> int:
    while leaders[state] != state:
        leaders[state] = leaders[leaders[state]]
        state = int(leaders[state])
    return state


@kernel
def _first_difference(
    roots: Ints, level: Ints, low: Ints, high: Ints, second_start: int, max_pairs: int
) -> tuple[list[int], int]:
    """Walk pairs of nodes, breadth first by steps. Gives a trail, and the number of pairs met.

    As in Hopcroft and Karp's test, two states are not compared if their equality would follow
    from the pairs before them. So there are fewer pairs of states than states.
    """
    leaders = np.arange(len(roots)).astype(np.int32)
    leaders[second_start] = 0
    # An entry is two nodes, the pair that they were reached from, and what that adds to a trail.
    starts: list[Any] = [(np.int64(roots[0]), np.int64(roots[second_start]), -1, -1)]
    origins = [(-1, -1)][:0]
    seen = {np.int64(-1)}
    trail = [0][:0]
    done = 0
    while done < len(starts):
        pending = [starts[done]]
        done += 1
        while pending and len(origins) <= max_pairs:
            u, v, origin, mark = pending.pop()
            if u * len(level) + v in seen:
                continue
            seen.add(u * len(level) + v)
            pair = len(origins)
            origins.append((origin, mark))
            top = min(level[u], level[v])
            if top != LEAF:
                for side, mark in ((high, np.int64(top)), (low, np.int64(-1))):
                    next_u = np.int64(side[u]) if level[u] == top else u
                    next_v = np.int64(side[v]) if level[v] == top else v
                    pending.append((next_u, next_v, pair, mark))
            elif high[u] != high[v]:
                trail.append(LEAF)
                while pair >= 0:
                    pair, mark = origins[pair]
                    if mark >= 0:
                        trail.append(mark)
                return trail[::-1], len(origins)
            elif high[u] != _IMPOSSIBLE:
                one, other = _leader(leaders, low[u]), _leader(leaders, low[v])
                if one != other:
                    leaders[other] = one
                    starts.append((np.int64(roots[low[u]]), np.int64(roots[low[v]]), pair, LEAF))
    return trail, len(origins)
