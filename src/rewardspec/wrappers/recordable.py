"""An `info` that Minari's `DataCollector(record_infos=True)` can record.

Minari stacks infos as JAX trees, so that of `reset` and those of all steps must have one structure,
with numbers at the leaves. Ours has a set, and names only the rewards that were paid. It stays as
it is for everyone who reads it; only its structure as a tree is made regular.
"""

import sys
from functools import cache
from typing import Any

import numpy as np

from rewardspec.machine import RewardMachine, inputs

_NUMBERS = {"env_reward": 0.0, "env_terminated": False, "env_truncated": False}


class RecordableInfo(dict[str, Any]):
    """A plain info to its readers, and to copies.

    Attributes:
        machine: The task; none once the entries are regular.
    """

    __slots__ = ("machine",)

    def __init__(self, entries: Any, machine: RewardMachine | None = None) -> None:
        super().__init__(entries)
        self.machine = machine

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def regular(self) -> dict[str, Any]:
        if (machine := self.machine) is None:
            return self
        # A reset has no details, and counts as a step on which nothing happened.
        details = self.get("rewardspec", {})
        label, paid = details.get("label", ()), details.get("rewards", {})
        columns = {
            "label": {name: name in label for name in inputs(machine)},
            "rewards": {r.name: paid.get(r.name, 0.0) for r in machine.rewards if not r.cost},
            **{key: _stored(details.get(key, machine.initial)) for key in ("state", "next_state")},
            **{key: details.get(key, default) for key, default in _NUMBERS.items()},
        }
        entries = {**self, "is_success": self.get("is_success", False), "rewardspec": columns}
        if costs := [reward.name for reward in machine.rewards if reward.cost]:
            columns["costs"] = {name: details.get("costs", {}).get(name, 0.0) for name in costs}
            entries.setdefault("cost", 0.0)
        if "shield_state" in entries:
            entries = {"shield_action": -1, "action_replaced": False, **entries}
        if not isinstance(entries.get("labels"), dict):
            entries.pop("labels", None)  # Sets cannot be stored, and a reset has none.
        entries.pop("env_is_success", None)  # Nor has a reset this.
        return entries


def _stored(state: Any) -> Any:
    return np.array(state) if isinstance(state, tuple) else state


def may_be_recorded() -> bool:
    """Whether Minari is in use. If not, a plain `dict` is quicker, and JAX stays unloaded."""
    return "minari" in sys.modules and _register()


@cache
def _register() -> bool:
    try:
        from jax.tree_util import register_pytree_node
    except ImportError:
        return False  # Nor can Minari record, then.

    def flatten(info: RecordableInfo) -> tuple[list[Any], None]:
        return [dict(info.regular())], None

    register_pytree_node(RecordableInfo, flatten, lambda _, parts: RecordableInfo(*parts))
    return True
