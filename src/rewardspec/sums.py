"""The machine of a text that states several rewards, as a planning problem does."""

import operator
import warnings
from contextlib import suppress
from functools import reduce

from rewardspec.budget import current_limits, limits
from rewardspec.errors import LimitError, RewardWarning
from rewardspec.languages.terms import Term, Terms
from rewardspec.lazy import LazyMachine, added
from rewardspec.machine import RewardMachine, assemble, paying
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
    others = [_alone(term, given) for term in terms.others]
    factors = len(others) + (len(main.parts) if main else 0)
    if not lazy and not (terms.may_be_large and factors > _MOST_FACTORS):
        nodes = current_limits().max_nodes // (_SHARE_OF_THE_NODES if terms.may_be_large else 1)
        with suppress(LimitError), limits(max_nodes=max(nodes, 1)):
            wholes = [assemble(each.core, each.rewards) for each in others]
            return reduce(operator.add, [main.whole(), *wholes] if main else wholes)
    if not lazy:
        _warn(
            "This problem is too large to multiply out quickly, so its machine is lazy, and kept "
            f"as {factors:,} factors. Say lazy=True to ask for that; or try machine.whole(), "
            "which drawings and most learners need."
        )
    return added([main, *others] if main else others)


def _alone(term: Term, given: Reward) -> RewardMachine:
    ignore = tuple(dict.fromkeys(given.ignore + term.ignore))
    reward = Reward(
        term.name, term.value, "end", language=given.language, text=term.text, ignore=ignore
    )
    return RewardMachine(paying(term.satisfied), (reward,))


def _warn(message: str) -> None:
    warnings.warn(message, RewardWarning, stacklevel=5)
