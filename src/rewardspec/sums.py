"""The machine of a text that states several rewards, as a planning problem does."""

import operator
import warnings
from contextlib import suppress
from functools import reduce

from rewardspec.automata import map_outputs
from rewardspec.automata.align import without_unused
from rewardspec.budget import current_limits, limits
from rewardspec.errors import LimitError, RewardWarning
from rewardspec.languages.terms import Term, Terms
from rewardspec.lazy import LazyMachine, from_factors
from rewardspec.lazy.stepping import Factor
from rewardspec.machine import Fired, RewardMachine, assemble
from rewardspec.rewards import Reward

# For a text that is likely to be large, a whole machine gets a moment's work and no more.
_SHARE_OF_THE_NODES, _MOST_FACTORS = 100, 300


def sum_of(terms: Terms, given: Reward, main: LazyMachine | None, lazy: bool) -> RewardMachine:
    """`main` is the machine of `terms.main`, and `given` has the caller's settings."""
    has_flag = given.ends or given.required or given.cost
    if main is None and (given.value != 1 or given.pay == "once" or has_flag):
        _warn(
            "value, pay, ends, required and cost apply to goals and constraints, and this text has "
            "only preferences. They are paid at the end, as (:metric ...) weighs them."
        )
    others = [_alone(term, given, main is not None) for term in terms.others]
    parts, rewards = ([*main.parts], [*main.rewards]) if main else ([], [])
    variables = [*main.core.variables] if main else []
    for other in others:
        parts.append(Factor(without_unused(other.core), (len(rewards),)))
        rewards += other.rewards
        variables += other.core.variables
    if not lazy and not (terms.may_be_large and len(parts) > _MOST_FACTORS):
        nodes = current_limits().max_nodes // (_SHARE_OF_THE_NODES if terms.may_be_large else 1)
        with suppress(LimitError), limits(max_nodes=max(nodes, 1)):
            wholes = [assemble(each.core, each.rewards) for each in others]
            return reduce(operator.add, [main.whole(), *wholes] if main else wholes)
    if not lazy:
        _warn(
            "This problem is too large to multiply out quickly, so its machine is lazy, and kept "
            f"as {len(parts):,} factors. Say lazy=True to ask for that; or try machine.whole(), "
            "which drawings and most learners need."
        )
    return from_factors(parts, rewards, variables)


def _alone(term: Term, given: Reward, has_main: bool) -> RewardMachine:
    name = f"{term.name} (2)" if has_main and term.name == given.name else term.name
    ignore = tuple(dict.fromkeys(given.ignore + term.ignore))
    reward = Reward(name, term.value, "end", language=given.language, text=term.text, ignore=ignore)
    return RewardMachine(map_outputs(term.satisfied, lambda holds: Fired([0] * holds)), (reward,))


def _warn(message: str) -> None:
    warnings.warn(message, RewardWarning, stacklevel=5)
