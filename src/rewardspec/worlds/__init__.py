"""The worlds of the papers and of later benchmarks, registered with Gymnasium, and their tasks."""

import importlib
from typing import Any

import gymnasium as gym

# Each id's class and its cap on the steps of an episode. Nothing is imported until it is made.
_WORLDS = {
    "Office-v0": ("office:OfficeWorld", 1000),
    "Craft-v0": ("craft:CraftWorld", 1000),
    "CraftNight-v0": ("night:NightWorld", 1000),
    "Water-v0": ("water:WaterWorld", 600),
    "Cheetah-v0": ("cheetah_env:Cheetah", 1000),
    "Letters-v0": ("letters:LetterWorld", 75),
    "Flat-v0": ("flat:FlatWorld", 500),
    "Conveyor-v0": ("conveyor:limited_conveyor", None),
    "Zones-v0": ("zones:ZoneWorld", 1000),
    "NgGrid-v0": ("ng:NgGrid", None),
    "NgFlags-v0": ("ng:NgFlags", None),
}
_HOMES = {
    "office_tasks": "office",
    "craft_tasks": "craft",
    "craft_map": "craft",
    "night_tasks": "night",
    "water_tasks": "water",
    "cheetah_tasks": "cheetah",
    "letters_tasks": "letters",
    "flat_tasks": "flat",
    "conveyor_tasks": "conveyor",
    "zones_tasks": "zones",
}
__all__ = list(_HOMES)

for _name, (_entry_point, _cap) in _WORLDS.items():
    gym.register(f"rewardspec/{_name}", f"{__name__}.{_entry_point}", max_episode_steps=_cap)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
