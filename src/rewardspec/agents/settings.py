"""The settings of the tabular learners."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

from rewardspec.agents.lesson import Lesson, require_known
from rewardspec.arguments import finite, whole_number
from rewardspec.errors import SpecError


@dataclass
class Settings:
    """What every tabular method takes.

    Attributes:
        max_episode_steps: Where an episode is cut short. By default, at the environment's own time
            limit, or else after 1,000 steps.
        evaluate_episodes: The episodes for each task in a greedy test.
        max_memory: The most bytes that the tables may take.
    """

    max_episode_steps: int | None = None
    evaluate_episodes: int = 10
    max_memory: int = 4 * 10**9

    def __post_init__(self) -> None:
        if self.max_episode_steps is not None:
            self.max_episode_steps = whole_number(self.max_episode_steps, "max_episode_steps")
        self.evaluate_episodes = whole_number(self.evaluate_episodes, "evaluate_episodes")
        self.max_memory = whole_number(self.max_memory, "max_memory")


@dataclass
class QSettings(Settings):
    """What Q-learning and its relatives take.

    Attributes:
        epsilon: The chance of a random action while following a task.
        explore: The share of steps for episodes that seek what was tried least recently.
        replay: Whether each episode is learned from once more, backwards.
        step_size: By default, 1 while an action has always had one outcome, and falling after.
        initial_q: By default, what a task pays if nothing happens any more.
        ties: Of equally good actions, take the `"least tried"` or the `"first"`.
        preset: `"paper"` changes the defaults to the settings of the 2019 paper.
    """

    epsilon: float = 0.1
    explore: float = 0.5
    replay: bool = True
    step_size: float | None = None
    initial_q: float | None = None
    ties: Literal["least tried", "first"] = "least tried"
    preset: Literal["paper"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("epsilon", "explore"):
            if not 0 <= finite(getattr(self, name), name) <= 1:
                raise SpecError(f"{name} is from 0 to 1, not {getattr(self, name)!r}.")
        if self.step_size is not None and not 0 < finite(self.step_size, "step_size") <= 1:
            raise SpecError(f"step_size is above 0 and at most 1, not {self.step_size!r}.")
        if self.initial_q is not None:
            self.initial_q = finite(self.initial_q, "initial_q")
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in choices:
                raise SpecError(f"{name} is {choices[0]!r} or {choices[1]!r}, not {given!r}.")


_CHOICES = {"replay": (True, False), "ties": ("least tried", "first"), "preset": ("paper", None)}
_PAPER = {
    "explore": 0.0,
    "replay": False,
    "step_size": 1.0,
    "initial_q": 1.0,
    "ties": "first",
    "max_episode_steps": 1000,
}

Kind = TypeVar("Kind", bound=Settings)


def settings_of(kind: type[Kind], lesson: Lesson, given: Mapping[str, Any]) -> Kind:
    """The keywords that `rs.train` was given, checked, over the preset's or the defaults."""
    require_known(given, (field.name for field in fields(kind)), lesson.method)
    return kind(**{**(_PAPER if given.get("preset") == "paper" else {}), **given})
