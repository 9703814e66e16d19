"""Random tasks, from the families on which multi-task agents are usually trained and tested.

A sampler is a function from a NumPy generator to a machine. The default sizes are those of
LTL2Action (Vaezipoor et al. 2021).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rewardspec.arguments import fraction, instance_of, whole_number
from rewardspec.errors import SpecError
from rewardspec.kernels import expect_many_calls
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.scanner import spell_atom
from rewardspec.machine import RewardMachine
from rewardspec.spec import compile
from rewardspec.tasks import proposition_names

__all__ = ["avoidance", "chains", "partial_orders"]

Size = int | tuple[int, int]
"""A number, or the least and the most."""


def chains(
    propositions: Iterable[str],
    *,
    length: Size = (1, 5),
    choice: float = 0.25,
    exclusive: bool = False,
) -> "Sampler":
    """Sample goals to reach in order: `F(a & F((b | c) & F d))`.

    Args:
        propositions: The names to draw from. Neighbouring goals share none.
        length: The number of goals, or the least and the most.
        choice: The chance that a goal is either of two propositions.
        exclusive: Whether at most one proposition holds on a step, as in `rs.compile`. Shaping
            needs to know.

    Returns:
        A function from a NumPy generator to a machine that pays 1, once. It has `.propositions`.

    Example:
        >>> sampler = rs.samplers.chains(["key", "door", "gem"], length=2, choice=0)
        >>> sampler(np.random.default_rng(0)).rewards[0].text
        'F(door & F key)'
    """
    return partial_orders(propositions, chains=1, length=length, choice=choice, exclusive=exclusive)


def partial_orders(
    propositions: Iterable[str],
    *,
    chains: Size = (1, 4),
    length: Size = (1, 5),
    choice: float = 0.25,
    exclusive: bool = False,
) -> "Sampler":
    """Sample several chains of goals, which may be interleaved: `F(a & F b) & F(c & F a)`.

    Args:
        propositions: The names to draw from.
        chains: The number of chains, or the least and the most. The machine has up to
            (`length` + 1) to the power of `chains` states.
        length: As for `rs.samplers.chains`, and so are `choice` and `exclusive`.

    Returns:
        A function from a NumPy generator to a machine that pays 1, once. It has `.propositions`.

    Example:
        >>> sampler = rs.samplers.partial_orders(list("abcd"), chains=2, length=2, choice=0)
        >>> sampler(np.random.default_rng(0)).rewards[0].text
        'F(c & F a) & F(a & F d)'
    """
    sampler = _PartialOrders(
        *_checked(propositions, chains, length, exclusive), fraction(choice, "choice")
    )
    if len(sampler.propositions) == 1 and sampler.length[0] > 1:
        raise SpecError("A chain of several goals needs at least two propositions.")
    return sampler


def avoidance(
    propositions: Iterable[str],
    *,
    chains: Size = (1, 2),
    length: Size = (1, 3),
    exclusive: bool = False,
) -> "Sampler":
    """Sample chains of goals, each with something to avoid until then: `!a U (b & (!c U d))`.

    Args:
        propositions: The names to draw from. None occurs twice in a task, so each stage takes two,
            and a task is only as large as they allow.
        chains: The number of chains, or the least and the most.
        length: The number of stages in a chain, or the least and the most.
        exclusive: As for `rs.samplers.chains`.

    Returns:
        A function from a NumPy generator to a machine that pays 1, once. It has `.propositions`.

    Example:
        >>> sampler = rs.samplers.avoidance(list("abcd"), chains=1, length=2)
        >>> sampler(np.random.default_rng(0)).rewards[0].text
        '!c U (a & (!b U d))'
    """
    sampler = _Avoidance(*_checked(propositions, chains, length, exclusive))
    if (needed := 2 * sampler.chains[0] * sampler.length[0]) > len(sampler.propositions):
        raise SpecError(
            f"No proposition occurs twice in an avoidance task, so the smallest of these needs "
            f"{needed}, but there are {len(sampler.propositions)}. Lower `chains` or `length`."
        )
    return sampler


@dataclass(frozen=True)
class Sampler:
    """A family of tasks. What it draws depends on nothing but the generator's state."""

    propositions: tuple[str, ...]
    chains: tuple[int, int]
    length: tuple[int, int]
    exclusive: bool

    def __call__(self, random: np.random.Generator) -> RewardMachine:
        instance_of(random, np.random.Generator, "A sampler takes np.random.default_rng(seed)")
        expect_many_calls()
        atoms = [spell_atom(name, LTL) for name in self.propositions]
        return _compiled(self._formula(random, atoms), self.exclusive)

    def _formula(self, random: np.random.Generator, atoms: list[str]) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class _PartialOrders(Sampler):
    choice: float

    def _formula(self, random: np.random.Generator, atoms: list[str]) -> str:
        return " & ".join(self._chain(random, atoms) for _ in range(_draw(random, *self.chains)))

    def _chain(self, random: np.random.Generator, atoms: list[str]) -> str:
        goals, goal = [], list[str]()
        for _ in range(_draw(random, *self.length) if len(atoms) > 1 else 1):
            # One step would meet two neighbours that share a name. A choice leaves one for later.
            free = [atom for atom in atoms if atom not in goal]
            is_choice = random.random() < self.choice and len(free) > 1 and len(atoms) > 2
            goal = [free.pop(random.integers(len(free))) for _ in range(1 + is_choice)]
            goals.append(f"({' | '.join(goal)})" if is_choice else goal[0])
        *earlier, last = goals
        return "".join(f"F({goal} & " for goal in earlier) + f"F {last}" + ")" * len(earlier)


class _Avoidance(Sampler):
    def _formula(self, random: np.random.Generator, atoms: list[str]) -> str:
        (shortest, longest), room = self.length, len(atoms) // 2
        count = _draw(random, self.chains[0], min(self.chains[1], room // shortest))
        unused, parts = (atoms[index] for index in random.permutation(len(atoms))), []
        for later in reversed(range(count)):
            length = _draw(random, shortest, min(longest, room - later * shortest))
            room -= length
            *earlier, last = ((next(unused), next(unused)) for _ in range(length))
            opening = "".join(f"!{hazard} U ({goal} & (" for hazard, goal in earlier)
            parts.append(f"{opening}!{last[0]} U {last[1]}{'))' * len(earlier)}")
        return parts[0] if count == 1 else " & ".join(f"({part})" for part in parts)


@lru_cache(maxsize=64)
def _compiled(formula: str, exclusive: bool) -> RewardMachine:
    return compile(formula, pay="once", exclusive=exclusive)


def _draw(random: np.random.Generator, least: int, most: int) -> int:
    return int(random.integers(least, most + 1))


def _checked(
    propositions: Iterable[str], chains: Size, length: Size, exclusive: bool
) -> tuple[tuple[str, ...], tuple[int, int], tuple[int, int], bool]:
    if not (names := proposition_names(propositions)):
        raise SpecError("A sampler needs at least one proposition.")
    instance_of(exclusive, bool, "exclusive is True or False")
    return names, _range(chains, "chains"), _range(length, "length"), exclusive


def _range(size: Size, name: str) -> tuple[int, int]:
    ends = size if isinstance(size, tuple | list) else (size, size)
    if len(ends) != 2:
        raise SpecError(f"{name} is a number, or a pair (least, most); not {size!r}.")
    least = whole_number(ends[0], name)
    return least, whole_number(ends[1], f"The most of {name}", least)
