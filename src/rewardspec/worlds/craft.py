"""The Craft world (after Andreas et al. 2017) and its ten tasks."""

import os

from rewardspec.files import StrPath
from rewardspec.machine import RewardMachine
from rewardspec.worlds.craft_maps import OBJECTS, craft_map, read_map
from rewardspec.worlds.grid import GridWorld

_TASKS = {
    "plank": "F(wood & F toolshed)",
    "stick": "F(wood & F workbench)",
    "cloth": "F(grass & F factory)",
    "rope": "F(grass & F toolshed)",
    "bridge": "F(wood & F factory) & F(iron & F factory)",
    "bed": "F(wood & F(toolshed & F workbench)) & F(grass & F workbench)",
    "axe": "F(wood & F(workbench & F toolshed)) & F(iron & F toolshed)",
    "shears": "F(wood & F workbench) & F(iron & F workbench)",
    "gold": "F(wood & F(factory & F gold)) & F(iron & F(factory & F gold))",
    "gem": "F(wood & F(workbench & F(toolshed & F gem))) & F(iron & F(toolshed & F gem))",
}


class CraftWorld(GridWorld):
    """A meadow with raw materials and the stations that work them. Nothing is used up.

    Args:
        map: The seed of a generated map, the path of a map file, or a map's text.
        names: `"words"`, or `"letters"` for the names in the authors' machine files.
        render_mode: `"rgb_array"` or `"ansi"`.
    """

    floor = "meadow"
    other_names = {"letters": {word: letter for letter, word in OBJECTS.items()}}  # noqa: RUF012

    def __init__(
        self, map: int | StrPath = 1, names: str = "words", render_mode: str | None = None
    ) -> None:
        source = map if isinstance(map, str | os.PathLike) else craft_map(map)
        super().__init__(read_map(source), names, render_mode)


def craft_tasks() -> list[RewardMachine]:
    """Compile Craft's recipes, from a plank (two things in order) to a gem (five).

    Returns:
        The ten machines.

    Example:
        >>> rs.worlds.craft_tasks()[0].rewards[0].text
        'F(wood & F toolshed)'
    """
    from rewardspec.spec import compile

    return [compile(text, name=name, pay="once", exclusive=True) for name, text in _TASKS.items()]
