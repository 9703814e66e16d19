"""Craft with night and zombies: Figure 1 of Camacho et al. 2019, and its examples E1 to E3."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from rewardspec.files import StrPath
from rewardspec.machine import RewardMachine
from rewardspec.worlds.craft import OBJECTS, read_map
from rewardspec.worlds.floor_plan import Cell
from rewardspec.worlds.grid import GridWorld, Scene

# A bridge takes more than one day's walking, and the zombies haunt the short way to the factory.
_MAP = """\
XXXXXXXXXXXXXXX
X a    d    h X
X   z     c   X
X a           X
X     A  s    X
X d        z  X
X   b         X
X f      XX e X
X   g    X    X
XXXXXXXXXXXXXXX
"""
_DUSK = 20
_ZOMBIE_WALK = (1, 2, 2, 3, 3, 0, 0, 1, 2)
"""A zombie's moves from its grave, one on each step of the night after the first."""


class NightWorld(GridWorld):
    """Craft on a clock: 20 steps of day, then 10 of night, when a zombie rises from each grave.

    Labels add `night`, `shelter` and `near_zombie` (on the agent's cell or beside it) to Craft's.
    A fifth action waits, so that the agent can stay in a shelter.

    Args:
        map: A Craft map, as a path or text, which may also hold shelters `s` and graves `z`.
        names: `"words"`, or `"paper"` for `got_wood`, `used_factory`, `is_night` and so on.
        render_mode: `"rgb_array"` or `"ansi"`.
    """

    floor = "meadow"
    actions = (*GridWorld.actions, "wait")
    hours = _DUSK + 1 + len(_ZOMBIE_WALK)
    other_names = {  # noqa: RUF012
        "paper": {"night": "is_night", "shelter": "at_shelter"}
        | {name: f"got_{name}" for name in ("wood", "grass", "iron", "gold", "gem")}
        | {name: f"used_{name}" for name in ("toolshed", "workbench", "factory")}
    }

    def __init__(
        self, map: StrPath = _MAP, names: str = "words", render_mode: str | None = None
    ) -> None:
        plan = read_map(map, OBJECTS | {"s": "shelter", "z": "grave"})
        super().__init__(plan, names, render_mode)

    def _true_at(self, cell: Cell, hour: int) -> Iterator[str]:
        yield from super()._true_at(cell, hour)
        if hour >= _DUSK:
            yield "night"
        distances = (abs(row - cell[0]) + abs(col - cell[1]) for row, col in self._zombies(hour))
        if self.plan.objects.get(cell) != "shelter" and min(distances, default=2) <= 1:
            yield "near_zombie"

    def _scene(self, agent: Cell, hour: int) -> Scene:
        figures = [*((cell, "zombie") for cell in self._zombies(hour)), (agent, "agent")]
        return Scene(self.plan, self.floor, figures, dark=hour >= _DUSK)

    def _zombies(self, hour: int) -> list[Cell]:
        return [walk[hour - _DUSK] for walk in self._walks] if hour >= _DUSK else []

    @cached_property
    def _walks(self) -> list[list[Cell]]:
        graves = (cell for cell, name in self.plan.objects.items() if name == "grave")
        return [list(accumulate(_ZOMBIE_WALK, self.plan.move, initial=grave)) for grave in graves]


def night_tasks() -> list[RewardMachine]:
    """Compile the paper's examples E1, E2 and E3. Their `sum` asks for all three.

    The bridge pays 1, once. Each rule pays 0.01 on every step until it is first broken.

    Returns:
        The three machines.

    Example:
        >>> [task.rewards[0].name for task in rs.worlds.night_tasks()]
        ['make a bridge', 'shelter at night', 'avoid zombies']
    """
    from rewardspec.spec import compile

    bridge = "F(wood & F factory) & F(iron & F factory)"
    return [
        compile(bridge, name="make a bridge", pay="once", exclusive=True),
        compile("G(night -> shelter)", name="shelter at night", value=0.01),
        compile("G !near_zombie", name="avoid zombies", value=0.01),
    ]
