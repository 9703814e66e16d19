"""What the grid worlds share: a deterministic environment that runs on tables, and pictures."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rewardspec.arguments import one_of
from rewardspec.errors import SpecError
from rewardspec.product.tables import WorldTables
from rewardspec.worlds.floor_plan import Cell, FloorPlan

Image = NDArray[np.uint8]

_TILE = 14
_LONGEST_SIDE = 720
_MOONLIGHT = (0.36, 0.42, 0.66)


class Scene(NamedTuple):
    """One moment of a world. `figures` are the things that move, drawn in order."""

    plan: FloorPlan
    floor: str
    figures: Sequence[tuple[Cell, str]]
    dark: bool = False

    def drawn(self, render_mode: str) -> str | Image:
        return _as_text(self) if render_mode == "ansi" else _as_image(self)


class GridWorld(gym.Env[int, int]):
    """An agent on a floor plan. It pays nothing and never ends an episode: tasks do that.

    The observation is the number of the agent's cell, plus the number of free cells for each hour
    on the world's clock, if it has one. `info["labels"]` holds what is true where the move ended.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 6}  # noqa: RUF012
    floor: ClassVar[str]
    actions: ClassVar[tuple[str, ...]] = ("up", "right", "down", "left")
    hours: ClassVar[int] = 1
    other_names: ClassVar[Mapping[str, Mapping[str, str]]]
    """For each value of `names` but "words", what the propositions are called instead."""

    def __init__(self, plan: FloorPlan, names: str, render_mode: str | None) -> None:
        one_of(render_mode, "render_mode", [None, *self.metadata["render_modes"]])
        one_of(names, "names", ["words", *self.other_names])
        self.plan = plan
        self.render_mode = render_mode
        self.tables = self._tabulate(self.other_names.get(names, {}))
        # Gymnasium types a `Discrete` by NumPy's integers, though it holds plain ones too.
        self.observation_space: gym.Space[Any] = gym.spaces.Discrete(len(self.tables.next_state))
        self.action_space: gym.Space[Any] = gym.spaces.Discrete(len(self.actions))
        self._state = self.tables.start

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self.tables.start
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self.actions) or action % 1:
            known = ", ".join(f"{number} ({name})" for number, name in enumerate(self.actions))
            raise SpecError(f"The actions are {known}; not {action!r}.")
        tables, move = self.tables, (self._state, int(action))
        self._state = tables.next_state.item(move)
        return self._state, 0.0, False, False, {"labels": tables.labels[tables.label.item(move)]}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        hour, number = divmod(self._state, len(self.plan.free))
        return self._scene(list(self.plan.free)[number], hour).drawn(self.render_mode)

    def _true_at(self, cell: Cell, hour: int) -> Iterable[str]:
        return [self.plan.objects[cell]] if cell in self.plan.objects else []

    def _scene(self, agent: Cell, hour: int) -> Scene:
        return Scene(self.plan, self.floor, [(agent, "agent")])

    def _tabulate(self, renamed: Mapping[str, str]) -> WorldTables:
        free, actions = self.plan.free, range(len(self.actions))
        next_cell = np.array(
            [[free[self.plan.move(cell, action)] for action in actions] for cell in free]
        )
        next_state = np.concatenate(
            [next_cell + (hour + 1) % self.hours * len(free) for hour in range(self.hours)]
        )
        labels: dict[frozenset[str], int] = {}
        on_arrival = [
            labels.setdefault(
                frozenset(renamed.get(name, name) for name in self._true_at(cell, hour)),
                len(labels),
            )
            for hour in range(self.hours)
            for cell in free
        ]
        label = np.array(on_arrival)[next_state]
        return WorldTables(free[self.plan.start], next_state, label, tuple(labels))


def _as_text(scene: Scene) -> str:
    """The map with a letter for each thing, and a legend. Thin walls get lines of their own."""
    plan, sprites = scene.plan, _art()["sprites"]
    things = [*plan.objects.items(), *scene.figures]
    marks = dict.fromkeys(plan.blocks, "X") | {at: sprites[name]["mark"] for at, name in things}
    lines = [[" "] * (2 * plan.columns - 1) for _ in range(2 * plan.rows - 1)]
    for row, column in np.ndindex(plan.rows, plan.columns):
        lines[2 * row][2 * column] = marks.get((row, column), ".")
    for (row, column), (other_row, other_column) in plan.partitions:
        lines[row + other_row][column + other_column] = "|" if row == other_row else "-"
    rows = ["".join(line).rstrip() for line in lines]
    legend = sorted({f"{sprites[name]['mark']} {name}" for _, name in things if len(name) > 1})
    return "\n".join([*filter(None, rows), ", ".join(legend + ["(night)"] * scene.dark), ""])


def _as_image(scene: Scene) -> Image:
    """Rows of RGB pixels, made of the sprites in `sprites.toml`."""
    plan = scene.plan
    shades = np.array([_colour(shade) for shade in _art()["floors"][scene.floor]])
    chequer = np.indices((plan.rows, plan.columns)).sum(axis=0) % 2
    image = _enlarged(shades[chequer], _TILE)
    for cell, name in [*((cell, "wall") for cell in plan.blocks), *plan.objects.items()]:
        _stamp(image, cell, name)
    if scene.dark:
        image = (image * _MOONLIGHT).astype(np.uint8)
    for cell, name in scene.figures:
        _stamp(image, cell, name)
    if plan.partitions:
        image = _with_partitions(image, plan)
    return _enlarged(image, max(1, _LONGEST_SIDE // max(image.shape)))


def _stamp(image: Image, cell: Cell, name: str) -> None:
    colours, opaque = _sprite(name)
    top, left = (_TILE * at + (_TILE - len(opaque)) // 2 for at in cell)
    image[top : top + len(opaque), left : left + len(opaque)][opaque] = colours[opaque]


def _with_partitions(image: Image, plan: FloorPlan) -> Image:
    """The image inside a frame, with a wall two pixels thick on each partition."""
    framed = np.pad(image, ((2, 2), (2, 2), (0, 0)))
    wall = np.pad(np.zeros(image.shape[:2], bool), 2, constant_values=True)
    for (row, column), (next_row, next_column) in plan.partitions:
        top, left = _TILE * next_row + 1, _TILE * next_column + 1
        wall[top : _TILE * (row + 1) + 3, left : _TILE * (column + 1) + 3] = True
    framed[wall] = _colour(_art()["partition"])
    return framed


def _enlarged(image: Image, factor: int) -> Image:
    return image.repeat(factor, axis=0).repeat(factor, axis=1)


def _colour(code: str) -> Image:
    return np.frombuffer(bytes.fromhex(code), np.uint8)


@cache
def _sprite(name: str) -> tuple[Image, NDArray[np.bool_]]:
    """A sprite's colours, and which of its pixels are drawn."""
    palette = _art()["palette"] | {".": "000000"}
    rows = _art()["sprites"][name]["pixels"].split()
    colours = np.array([[_colour(palette[pixel]) for pixel in row] for row in rows])
    return colours, np.array([list(row) for row in rows]) != "."


@cache
def _art() -> dict[str, Any]:
    return tomllib.loads((files("rewardspec.worlds") / "sprites.toml").read_text("utf-8"))
