"""What the grid worlds share: a deterministic Gymnasium environment that runs on tables."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from rewardspec.arguments import one_of
from rewardspec.errors import SpecError
from rewardspec.product.tables import WorldTables
from rewardspec.worlds.floor_plan import Cell, FloorPlan
from rewardspec.worlds.rendering import Scene, as_image, as_text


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
        scene = self._scene(list(self.plan.free)[number], hour)
        return as_text(scene) if self.render_mode == "ansi" else as_image(scene)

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
