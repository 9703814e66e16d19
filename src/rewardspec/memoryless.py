"""Rewards that need no memory, which a large sum keeps beside its automaton and not in it.

Each such automaton has one state, and pays on any step that the sum takes before it stops. To
multiply it in would leave the states and their numbers as they are, and double the nodes.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from math import prod

from rewardspec.atoms import as_comparison, possible_labels
from rewardspec.automata import FALSE, Automaton, Diagrams

Payer = Automaton[frozenset[int]]

MOST_MULTIPLIED = 6
"""So many go into a sum's automaton. They tell a state that has stopped from one that is lost."""

MOST_NODES_OF_A_PRODUCT = 2**20
"""Up to here a sum is stored, and added to, just as if nothing were aside."""

_MOST_NODES_IN_ALL, _MOST_NODES_THAT_MATTER = 2**13, 2**15


def is_memoryless(automaton: Payer) -> bool:
    return automaton.num_states == 1 and any(automaton.outputs)


def renumbered(automaton: Payer, number: Callable[[int], int]) -> Payer:
    outputs = tuple(frozenset(map(number, fired)) for fired in automaton.outputs)
    return replace(automaton, outputs=outputs)


def most_nodes(core: Payer, aside: Sequence[Payer]) -> int:
    """About how many nodes their product has, if they share no proposition."""
    return core.num_nodes * prod(len(each.outputs) for each in aside)


def fewest_leaves(aside: Sequence[Payer]) -> int:
    """How many leaves their product has at least, so that a hopeless one is refused at once."""
    leaves, taken = 1, set[str]()
    for payer in aside:
        if taken.isdisjoint(payer.variables):
            leaves *= len(payer.outputs)
            taken.update(payer.variables)
    return leaves


def that_matter(
    core: Payer, aside: Sequence[Payer], amounts: Sequence[float]
) -> tuple[list[Payer], list[Payer]]:
    """Those that a search for the best labels has to multiply in, as far as they fit; and the rest.

    A penalty that needs something to happen is never paid on the best labels, unless it shares a
    variable with what is.
    """
    if most_nodes(core, aside) <= _MOST_NODES_IN_ALL:
        return list(aside), []
    tested = {core.variables[at] for at in set(core.level.tolist()) if at < len(core.variables)}
    shared = _subjects(tested | _never_all_false([n for each in aside for n in each.variables]))
    chosen, rest = list[Payer](), list(aside)

    def matters(payer: Payer) -> bool:
        idle, *others = (
            sum(amounts[index] for index in fired)
            for fired in (payer.step(0, ())[1], *payer.outputs)
        )
        return idle != 0 or max(others) > 0 or not shared.isdisjoint(_subjects(payer.variables))

    while payer := next(filter(matters, rest), None):
        if most_nodes(core, [*chosen, payer]) > _MOST_NODES_THAT_MATTER:
            break
        chosen.append(payer)
        rest.remove(payer)
        shared |= _subjects(payer.variables)
    return chosen, rest


def _subjects(atoms: Collection[str]) -> set[str]:
    """What atoms speak of: comparisons of one variable depend on each other."""
    return {name for atom in atoms for name in getattr(as_comparison(atom), "variables", [atom])}


def _never_all_false(atoms: Sequence[str]) -> set[str]:
    """The comparisons among these, if one of them must always hold, as of `x < 0` and `x >= 0`."""
    diagrams, compared = Diagrams(), sorted(set(filter(as_comparison, atoms)))
    none = (diagrams.not_(diagrams.variable(level)) for level in range(len(compared)))
    is_ruled_out = diagrams.all_of([possible_labels(diagrams, compared), *none]) == FALSE
    return set(compared) if is_ruled_out else set()
