"""From a task in a formal language to a checked reward machine, an environment and an agent.

Names load on first use, so that a small command starts quickly. `__init__.pyi` lists them again
for type checkers.
"""

import importlib
import sys
from typing import Any

from rewardspec import worlds as worlds  # registers the environments with Gymnasium
from rewardspec.moved import OldPaths

__version__ = "0.1.0"

sys.meta_path.append(OldPaths())

_NAMES_BY_MODULE = {
    "errors": ["Error", "LimitError", "RewardWarning", "SpecError"],
    "budget": ["limits"],
    "rewards": ["Experience", "Reward"],
    "machine": ["RewardMachine"],
    "lazy": ["LazyMachine"],
    "spec": ["compile"],
    "edges": ["Edge", "from_edges"],
    "formats": ["load", "save"],
    "shaping": ["Shaping", "distance_potential", "potentials", "subgoal_potential"],
    "analysis.check": ["Finding", "check"],
    "analysis.diff": ["diff"],
    "analysis.explain": ["explain"],
    "analysis.audit": ["audit_shaping"],
    "analysis.solver.solve": ["solve"],
    "product.tables": ["WorldTables"],
    "wrappers": ["wrap"],
    "wrappers.functional": ["step_function"],
    "wrappers.potential": ["shape"],
    "evaluation.evaluate": ["Evaluation", "evaluate"],
    "evaluation.record": ["record"],
    "evaluation.satisfaction": ["satisfaction"],
    "evaluation.relabel": ["relabel"],
    "agents": ["Agent", "load_agent", "train"],
    "experiments": ["load_results", "sweep"],
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "samplers":
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "samplers", "worlds"]
