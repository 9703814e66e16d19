"""Old paths of classes, for the pickles that Stable-Baselines3 saves.

A saved model holds its reward functions and potentials with all that they refer to, which may be
a world, a solution or a tabular agent of ours.
"""

import importlib
from collections import namedtuple
from importlib.machinery import ModuleSpec
from types import ModuleType

_HOMES = {
    "rewardspec.tables": "rewardspec.product.tables",
    "rewardspec.analysis.mdp": "rewardspec.analysis.solver.mdp",
    "rewardspec.analysis.model": "rewardspec.analysis.solver.model",
    "rewardspec.analysis.solve": "rewardspec.analysis.solver.solve",
    "rewardspec.agents.spaces": "rewardspec.agents.tabular.observations",
    "rewardspec.agents.table_agent": "rewardspec.agents.tabular.agent",
    "rewardspec.agents.model_agent": "rewardspec.agents.rmax.agent",
    "rewardspec.agents.world_model": "rewardspec.agents.rmax.model",
    "rewardspec.wrappers.rules": __name__,
}
_RENAMED = {"Observations": "ObservationNumbers"}

Move = namedtuple("Move", "next_state fired amounts ends_episode")


class Rules:
    """Holds the settings of a version 1 buffer until `sb3.py` reads them."""


class OldPaths:
    """A finder and loader for `sys.meta_path`. It is asked only for modules that have no file."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _HOMES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary, empty one will do."""

    def exec_module(self, module: ModuleType) -> None:
        home = importlib.import_module(_HOMES[module.__name__])
        vars(module)["__getattr__"] = lambda name: getattr(home, _RENAMED.get(name) or name)
