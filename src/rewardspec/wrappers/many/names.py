"""The propositions that many tasks share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from rewardspec.atoms import variables_in
from rewardspec.errors import SpecError
from rewardspec.labels import Labels
from rewardspec.machine import RewardMachine
from rewardspec.tasks import drawn_by, proposition_names, require_within

_FIRST_TRIALS, _TRIALS = 5, 200


def shared_propositions(
    env: Any,
    listed: Sequence[RewardMachine],
    sampler: Callable[[np.random.Generator], RewardMachine] | None,
    labels: Labels,
    given: Iterable[str] | None,
) -> tuple[str, ...]:
    """Sorted, so that the same names give the same observations, wherever they came from."""
    if given is None:
        given = getattr(sampler, "propositions", None)
    if given is None:
        given = _likely_names(listed, sampler, _offered_names(env, labels))
    if not (names := tuple(sorted(proposition_names(given)))):
        raise SpecError(
            "Nothing says which propositions the tasks may use. Name them, as in "
            "propositions=['key', 'door']."
        )
    for machine in listed:
        require_within(machine, names)
    return names


def _likely_names(
    listed: Sequence[RewardMachine],
    sampler: Callable[[np.random.Generator], RewardMachine] | None,
    offered: set[str],
) -> set[str]:
    """Those that the labels offer and those that the tasks use, for all that a trial shows."""
    used = {name for machine in listed for name in machine.propositions}
    random = np.random.default_rng(0)
    for trial in range(_TRIALS):
        if not sampler or (trial == _FIRST_TRIALS and offered and used <= offered):
            break
        used.update(drawn_by(sampler, random).propositions)
    return used | (offered - variables_in(used))


def _offered_names(env: Any, labels: Labels) -> set[str]:
    if labels is not None:
        return set(labels) if isinstance(labels, Mapping) else set()
    names = getattr(env.unwrapped, "propositions", ())
    if not isinstance(env, VectorEnv):
        if env.has_wrapper_attr("propositions"):
            names = env.get_wrapper_attr("propositions")
    elif (call := getattr(env.unwrapped, "call", None)) and all(
        call("has_wrapper_attr", "propositions")
    ):
        names = call("propositions")[0]
    return set(names) if isinstance(names, list | tuple | set | frozenset) else set()
