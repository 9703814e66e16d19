"""The Craft world (after Andreas et al. 2017), its ten tasks, and its maps as text."""

import os
import random
import re
from collections.abc import Mapping
from pathlib import Path

from rewardspec.arguments import whole_number
from rewardspec.errors import SpecError
from rewardspec.files import StrPath, read_text
from rewardspec.machine import RewardMachine
from rewardspec.worlds.floor_plan import Cell, FloorPlan
from rewardspec.worlds.grid import GridWorld

OBJECTS = {
    "a": "wood",
    "b": "toolshed",
    "c": "workbench",
    "d": "grass",
    "e": "factory",
    "f": "iron",
    "g": "gold",
    "h": "gem",
}
_WALL, _START, _EMPTY = "X", "A", " .\N{NO-BREAK SPACE}"
_PLACED = "adf" * 5 + "bcegh" * 2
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


def craft_map(seed: int, size: int = 39) -> str:
    """Draw a random Craft map: the agent in the middle, and 25 objects on cells drawn evenly.

    Args:
        seed: The same seed gives the same map, in every version.
        size: Cells on a side, inside the ring of walls.

    Returns:
        The map's text, for `map=`.

    Example:
        >>> env = gym.make("rewardspec/Craft-v0", map=rs.worlds.craft_map(7, size=20))
    """
    seed, size = whole_number(seed, "A map's seed", 0), whole_number(size, "A map's size", 6)
    # Of all Python's and NumPy's draws, `random()` alone is promised never to change.
    draw = random.Random(seed).random
    marks = {size // 2 * (size + 1): _START}
    while len(marks) <= len(_PLACED):
        marks.setdefault(int(draw() * size * size), _PLACED[len(marks) - 1])
    cells = "".join(marks.get(number, " ") for number in range(size * size))
    rows = [_WALL * size, *(cells[at : at + size] for at in range(0, len(cells), size))]
    return "".join(f"{_WALL}{row}{_WALL}\n" for row in [*rows, rows[0]])


def read_map(source: StrPath, objects: Mapping[str, str] = OBJECTS) -> FloorPlan:
    """The floor plan in a map file, or in text of several lines."""
    if isinstance(source, str) and "\n" in source:
        return _parse(source, "The map", objects)
    return _parse(read_text(source), str(source), objects)


def map_files(folder: StrPath) -> dict[int, Path]:
    """The files `map_1.txt` and up, by number. Map 0 is for tuning, so it is left out."""
    if not Path(folder).is_dir():
        raise SpecError(f"{folder} is not a folder. Give one that holds map_1.txt, map_2.txt, ...")
    files: dict[int, Path] = {}
    for path in sorted(Path(folder).iterdir()):
        match = re.fullmatch(r"map_0*([1-9]\d*)\.txt", path.name, re.IGNORECASE)
        if match and files.setdefault(int(match[1]), path) != path:
            raise SpecError(f"{files[int(match[1])]} and {path} have the same number. Rename one.")
    if not files:
        raise SpecError(f"{folder} has no map_1.txt, map_2.txt, ... (map_0.txt is not reported).")
    return dict(sorted(files.items()))


def _parse(text: str, where: str, objects: Mapping[str, str]) -> FloorPlan:
    # Every row starts and ends with a wall, so the space round it and blank lines mean nothing.
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    rows = [line.strip() for line in lines.values()]
    marks: dict[Cell, str] = {}
    for row, (number, line) in enumerate(lines.items()):
        indent = len(line) - len(line.lstrip())
        for column, mark in enumerate(rows[row]):
            place = f"{where}, line {number}, column {indent + column + 1}"
            if mark not in objects and mark not in _WALL + _START + _EMPTY:
                legend = ", ".join(f"{letter} {name}" for letter, name in objects.items())
                raise SpecError(
                    f"{place}: {mark!r} is not part of a map. "
                    f"Use X for a wall, A for the start, a space or a dot for nothing, or {legend}."
                )
            inside = 0 < row < len(rows) - 1 and 0 < column < len(rows[row]) - 1
            if mark != _WALL and not inside:
                raise SpecError(f"{place}: a map needs a ring of walls, so write X, not {mark!r}.")
            marks[row, column] = mark
        if len(rows[row]) != len(rows[0]):
            raise SpecError(
                f"{where}, line {number}: this row has {len(rows[row])} cells, but the first has "
                f"{len(rows[0])}. Make every row the same length."
            )
    starts = [cell for cell, mark in marks.items() if mark == _START]
    if len(starts) != 1:
        raise SpecError(f"{where} needs exactly one A, for the start, but has {len(starts)}.")
    return FloorPlan(
        len(rows),
        len(rows[0]),
        starts[0],
        objects={cell: objects[mark] for cell, mark in marks.items() if mark in objects},
        blocks=frozenset(cell for cell, mark in marks.items() if mark == _WALL),
    )
