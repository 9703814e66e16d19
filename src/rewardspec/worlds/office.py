"""The Office world (Toro Icarte et al. 2018) and its four tasks."""

from rewardspec.machine import RewardMachine
from rewardspec.worlds.floor_plan import Cell, FloorPlan
from rewardspec.worlds.grid import GridWorld

# Cells lie where a line and a column of even number meet; walls lie between them.
_DRAWING = """\
. . .|. . .|. . .|. . .
     |     |     |
. b . . n . . n . . c .
     |     |     |
. . .|f . .|. . .|. . .
-- --+-- --+-- --+-- --
. . .|. . .|. . .|. . .
     |     |     |
. n .|. g .|. e .|. n .
     |     |     |
. . .|. . .|. . .|. . .
-- --+-----+-----+-- --
. . .|. . .|. . f|. . .
     |     |     |
. a . . n . . n . . d .
     |     |     |
. . .|. . .|. . .|. . ."""
_OBJECTS = {"e": "mail", "f": "coffee", "g": "office", "n": "decoration"} | {x: x for x in "abcd"}
_TASKS = {
    "coffee": "F(coffee & F office)",
    "mail": "F(mail & F office)",
    "coffee and mail": "F(coffee & F office) & F(mail & F office)",
    "patrol": "F(a & F(b & F(c & F d)))",
}


class OfficeWorld(GridWorld):
    """Twelve rooms with coffee, mail, an office, four marks and six fragile decorations.

    Args:
        names: `"words"`, or `"letters"` for the names in the authors' machine files.
        render_mode: `"rgb_array"` or `"ansi"`.
    """

    floor = "tiles"
    other_names = {"letters": {word: letter for letter, word in _OBJECTS.items()}}  # noqa: RUF012

    def __init__(self, names: str = "words", render_mode: str | None = None) -> None:
        super().__init__(_floor_plan(), names, render_mode)


def office_tasks() -> list[RewardMachine]:
    """Compile Office's tasks: deliver coffee, mail or both, and patrol, touching no decoration.

    Returns:
        The four machines.

    Example:
        >>> rs.worlds.office_tasks()[0].rewards[0].text
        'F(coffee & F office) & G !decoration'
    """
    from rewardspec.spec import compile

    return [
        compile(f"{goal} & G !decoration", name=name, pay="once", exclusive=True)
        for name, goal in _TASKS.items()
    ]


def _floor_plan() -> FloorPlan:
    objects: dict[Cell, str] = {}
    partitions = set()
    for y, line in enumerate(_DRAWING.split("\n")):
        for x, mark in enumerate(line):
            before, after = (y // 2, x // 2), ((y + 1) // 2, (x + 1) // 2)
            if mark in _OBJECTS:
                objects[before] = _OBJECTS[mark]
            elif mark in "|-" and (x + y) % 2:
                partitions.add((before, after))
    return FloorPlan(9, 12, start=(7, 2), objects=objects, partitions=frozenset(partitions))
