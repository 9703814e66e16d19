"""A machine's transitions as `Edge`s, from which `from_edges` builds one that pays alike."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rewardspec.edges import Edge, spell_in_guard
from rewardspec.errors import LimitError
from rewardspec.formats.guard_text import Guards, Move, Notation
from rewardspec.machine import Fired, RewardMachine, earned, end_rewards
from rewardspec.rewards import Experience, Reward

_PLUS = " + "


def edges(machine: RewardMachine, q: int) -> list[Edge]:
    """One edge for each target and payment; then one more for each end reward that is due."""
    variables, at_end = machine.automaton.variables, end_rewards(machine)
    guards = Guards(machine, Notation(lambda level, on: spell_in_guard(variables[level], on)))
    running, final = defaultdict[Move, list[Move]](list), defaultdict[Move, list[Move]](list)
    for move in guards.moves(q):
        target, fired = move
        running[target, fired - at_end].append(move)
        for index in sorted(fired & at_end):
            final[target, Fired([index])].append(move)

    texts = [guards.text(q, moves) for moves in running.values()]
    if None in texts:
        texts[texts.index(None)] = "else"
    texts += [_on_last_step(guards.text(q, moves)) for moves in final.values()]
    if None in texts:
        raise LimitError(
            f"The guards of state {q} are too long to write out. machine.step(q, label) gives the "
            "edge of any one label, and a .json file holds a machine of any size."
        )
    return [
        Edge(q, target, text or "", *_payment(machine.rewards, fired))
        for (target, fired), text in zip([*running, *final], texts, strict=True)
    ]


@dataclass(frozen=True)
class _Total:
    """The value of an edge that pays several rewards, of which some are functions."""

    rewards: tuple[Reward, ...]

    def __call__(self, experience: Experience) -> float:
        return earned(self.rewards, experience)


def _on_last_step(guard: str | None) -> str | None:
    if guard == "true":
        return "last"
    return guard and (f"({guard}) & last" if " | " in guard else f"{guard} & last")


def _payment(rewards: Sequence[Reward], fired: Fired) -> tuple[Any, ...]:
    """An edge's value, name and `ends`. Several rewards become one, under a name of its own."""
    paid = tuple(rewards[index] for index in sorted(fired))
    if len(paid) < 2:
        return (paid[0].payment, paid[0].name, paid[0].ends) if paid else ()
    taken = {reward.name for reward in rewards}
    is_ambiguous = any("+" in name for name in taken)
    name = _PLUS.join(repr(reward.name) if is_ambiguous else reward.name for reward in paid)
    while name in taken:
        name += "'"
    is_constant = not any(callable(reward.payment) for reward in paid)
    value = math.fsum(reward.constant for reward in paid) if is_constant else _Total(paid)
    return value, name, any(reward.ends for reward in paid)
