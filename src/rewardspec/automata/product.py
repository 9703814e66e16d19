"""Running automata in step (Camacho et al. 2019, section 5.3)."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeVar

import numpy as np

from rewardspec.automata.align import merged_order, with_order
from rewardspec.automata.automaton import Automaton
from rewardspec.automata.diagrams import TRUE, Diagrams
from rewardspec.automata.explore import tabulate
from rewardspec.automata.minimise import merge_states, minimise
from rewardspec.automata.pairs import in_step

Left = TypeVar("Left", bound=Hashable)
Right = TypeVar("Right", bound=Hashable)
Both = TypeVar("Both", bound=Hashable)

_FEW_STATES = 16


def product(
    left: Automaton[Left], right: Automaton[Right], combine: Callable[[Left, Right], Both]
) -> Automaton[Both]:
    """The minimal automaton that outputs `combine` of what two minimal automata output."""
    if left.variables != right.variables:
        larger, smaller = (left, right) if left.num_nodes >= right.num_nodes else (right, left)
        variables = merged_order(larger.variables, smaller.variables)
        left, right = with_order(left, variables), with_order(right, variables)
    return minimise(in_step(left, right, combine), is_ordered=True)


def product_of(
    automata: Iterable[Automaton[Both]], combine: Callable[[Both, Both], Both]
) -> Automaton[Both]:
    """The product of one or more. `combine` must not care about order.

    Those that share variables constrain one another, so they meet early, which keeps products
    small. A large one waits while small ones gather, so that it is walked less often; but not for
    long, as a product of two large ones may be far larger than what minimising leaves of it.
    """
    factors, waiting = list(automata), list[Automaton[Both]]()
    few = max(_FEW_STATES, *(factor.num_states for factor in factors))
    for latest in _by_overlap(factors):
        while waiting and (latest.num_nodes >= waiting[-1].num_nodes or latest.num_states > few):
            latest = product(waiting.pop(), latest, combine)
        waiting.append(latest)
    return reduce(lambda later, earlier: product(earlier, later, combine), reversed(waiting))


def _by_overlap(automata: list[Automaton[Both]]) -> Iterator[Automaton[Both]]:
    """Each time, the one with the fewest new variables, less those that it shares."""
    if len(automata) < 3:
        yield from automata
        return
    tested = [each.tested for each in automata]
    users = defaultdict(list)
    for index, names in enumerate(tested):
        for name in names:
            users[name].append(index)
    novelty = {index: len(names) for index, names in enumerate(tested)}
    heap = sorted((new, automata[index].num_states, index) for index, new in novelty.items())
    while novelty:
        *_, index = heapq.heappop(heap)
        if novelty.pop(index, None) is not None:
            yield automata[index]
            for other in (user for name in tested[index] for user in users.pop(name, ())):
                if other in novelty:
                    novelty[other] -= 2
                    heapq.heappush(heap, (novelty[other], automata[other].num_states, other))


def restrict(
    automaton: Automaton[Left], diagrams: Diagrams, allowed: int, *, optional: Sequence[bool] = ()
) -> Automaton[Left | None]:
    """Output `None` on the labels outside a Boolean diagram. States keep their numbers.

    A level may be called `optional` if to make its variable false never rules a label out. A path
    that does not test it then speaks only for the labels in which it is false, and so needs no
    nodes to rule out the others.
    """
    if allowed == TRUE:
        return automaton
    # Its second state is a trap, so the walk leaves a label as soon as that is ruled out.
    verdict = diagrams.fold(allowed, lambda leaf: diagrams.leaf((leaf == TRUE,) * 2), diagrams.node)
    ruled_out = diagrams.leaf((False, False))
    judge = tabulate(diagrams, automaton.variables, [True], lambda ok: verdict if ok else ruled_out)
    states = automaton.num_states
    judged = in_step(automaton, judge, lambda output, ok: output if ok else None, states, optional)
    # A ruled-out label has no next state to speak of; with one for all, their nodes merge.
    if None in judged.outputs:
        judged.low[judged.leaves[judged.leaf_outputs == judged.outputs.index(None)]] = 0
    return merge_states(judged, np.arange(judged.num_states, dtype=np.int32), keep=states)
