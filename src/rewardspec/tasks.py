"""Many tasks as users give them: a list of machines, or a function that draws one."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rewardspec.arguments import list_of
from rewardspec.atoms import canonical_name
from rewardspec.machine import RewardMachine

Tasks = Sequence[RewardMachine] | Callable[[np.random.Generator], RewardMachine]


def proposition_names(given: Iterable[str]) -> tuple[str, ...]:
    """Distinct names, spelt as a machine's are, in their order. A set has none, so it is sorted."""
    names = list_of(given, str, "propositions is a list of names, such as ['key', 'door']")
    ordered = sorted(names) if isinstance(given, set | frozenset) else names
    return tuple(dict.fromkeys(map(canonical_name, ordered)))
