"""What every learner returns, and its file: plain arrays and a JSON header."""

import json
import pkgutil
import tokenize
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.view import MaskedView
from rewardspec.arguments import index
from rewardspec.errors import SpecError
from rewardspec.evaluation.policies import task_number
from rewardspec.files import StrPath, replacing
from rewardspec.formats.functions import Functions, MissingFunctionError
from rewardspec.formats.machine_json import check_version, from_json, to_json
from rewardspec.labels import Labels
from rewardspec.lazy import LazyMachine
from rewardspec.machine import RewardMachine

Arrays = Mapping[str, NDArray[Any]]

FORMAT = "rewardspec agent"
VERSION = 4
"""Version 2 adds success and the optimum to the curve. Version 3 adds `env_reward`, tuples as
actions, encoders and actor-critics. Version 4 adds action masks and guesses."""

AGENT_FILES = ("agent.npz", "agent.safetensors")
"""What `rewardspec train` calls a table, and a network."""

_CURVE = ("steps", "returns", "success", "optimum")
_KINDS = {
    "table": "rewardspec.agents.tabular.agent:TableAgent",
    "model": "rewardspec.agents.rmax.agent:ModelAgent",
    "deep": "rewardspec.agents.deep.agent:DeepAgent",
    "universal": "rewardspec.agents.universal.agent:UniversalAgent",
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError),
    RuntimeError,  # an archive that seems encrypted or packed another way; JSON nested too deep
    MemoryError,  # an array that claims a size far beyond its data
    *(SyntaxError, tokenize.TokenError),  # an array's header, which NumPy parses as Python
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class _Returns(NamedTuple):
    steps: NDArray[np.int64]
    returns: NDArray[np.float64]


class LearningCurve(_Returns):
    """Evaluations of the greedy policy during training. It unpacks as `steps, returns`.

    Attributes:
        steps: `[evaluation]`, the training steps before each.
        returns: `[evaluation, task]`, the discounted, unshaped return.
        success: `[evaluation, task]`, the share of episodes that succeeded; NaN in an old file.
        optimum: `[task]`, the best return that any policy can expect; NaN where it is not known.
    """

    @cached_property
    def success(self) -> NDArray[np.float64]:
        return np.full(self.returns.shape, np.nan)

    @cached_property
    def optimum(self) -> NDArray[np.float64]:
        return np.full(self.returns.shape[1], np.nan)

    def __repr__(self) -> str:
        parts = ", ".join(f"{name}={getattr(self, name)!r}" for name in _CURVE)
        return f"LearningCurve({parts})"


class Agent(ABC):
    """A trained agent, from `rs.train` or `rs.load_agent`.

    Attributes:
        tasks: The machines that it was trained on, and then those that were added.
        method: The learner that made it.
        gamma: The discount that it learned with.
        env_reward: The weight that the environment's own reward had.
        curve: With `evaluate_every`, what the greedy policy earned after `.steps[evaluation]`:
            its `.success[evaluation, task]` rate, and its discounted, unshaped
            `.returns[evaluation, task]`. `.optimum[task]` is the best possible return, or NaN.
        never_true: The tasks' propositions that held on no step of training.

    Example:
        >>> rs.train(gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once"), steps=500)
        <Agent: qrm, 1 task>
    """

    kind: ClassVar[str]
    follows_any_task: ClassVar[bool] = False
    env_reward = 0.0
    _view: MaskedView | None = None

    def __init__(self, tasks: Sequence[RewardMachine]) -> None:
        self.tasks = tuple(tasks)
        # Whoever trains or loads the agent fills these in.
        self.method = ""
        self.gamma = 1.0
        self.curve = LearningCurve(np.zeros(0, np.int64), np.zeros((0, len(self.tasks))))
        self.never_true: tuple[str, ...] = ()

    @property
    def shield(self) -> RewardMachine | None:
        """The rule of the shield that it was trained under."""
        return self._view.rule if self._view else None

    def act(self, obs: Any, q: int, task: int = 0, info: dict[str, Any] | None = None) -> Any:
        """Choose an action for a bare observation, in state `q` of the machine `tasks[task]`.

        An agent that was trained with a mask or a shield obeys the mask in the latest `info`.
        Without that, it goes by the mask that it last saw at the observation.

        Returns:
            The greedy action. A table that has never met the observation takes the first action.
            For a task that `guesses`, it is an action of `rs.wrap(env, task)`, with the guess.

        Example:
            >>> office, task = gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once")
            >>> rs.train(office, task, steps=500).act(office.reset()[0], task.initial)
            3
        """
        q, task = self._checked(q, task)
        if self._view:
            return self._view.act(lambda seen: self._act(seen, q, task), obs, info)
        return self._act(obs, q, task)

    def value(self, obs: Any, q: int, task: int = 0, info: dict[str, Any] | None = None) -> float:
        """Ask what the agent expects at a bare observation, in state `q` of `tasks[task]`.

        Returns:
            Its estimate of the discounted, unshaped return. A table gives NaN where it has never
            been, and a network leaves out any `extra` or margin potential.

        Example:
            >>> office, task = gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once")
            >>> rs.train(office, task, steps=500).value(office.reset()[0], task.initial)
            1.0
        """
        seen = self._view.seen(obs, info) if self._view else obs
        return self._value(seen, *self._checked(q, task))

    def add_task(self, machine: RewardMachine, labels: Labels = None) -> int:
        """Plan a new task, with no further step in the environment.

        Only agents of `universal` and `rmax` can.

        Args:
            machine: The task. It may use the `propositions` of training or, for `rmax`, any name
                that the labels gave.
            labels: For `rmax`: new labels, to be called on the remembered experiences.

        Returns:
            The task's number, for `act(..., task=)`.

        Example:
            >>> office, task = gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once")
            >>> agent = rs.train(office, task, method="rmax", steps=600)
            >>> agent.add_task(rs.compile("F mail", pay="once"))
            1
        """
        raise SpecError(
            f"An agent trained by {self.method!r} has learned its own tasks and no model of the "
            "environment, so it cannot take a new one. Give rs.train all the tasks at once, or "
            "train with method='universal' or, in a small world, method='rmax'."
        )

    def reset(self) -> None:  # noqa: B027
        """Say that an episode starts. A universal agent then forgets its latest steps, by which it
        notices loops. `rs.evaluate` calls this.

        Example:
            >>> office, task = gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once")
            >>> rs.train(office, task, steps=500).reset()
        """

    def save(self, path: StrPath) -> None:
        """Write the agent and its tasks to one file, for `rs.load_agent`.

        Whatever its name, that is a NumPy archive (`.npz`) or, for a network, `.safetensors`.

        Example:
            >>> office, task = gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once")
            >>> rs.train(office, task, steps=500).save("agent.npz")
        """
        own, arrays = self._stored()
        header = {
            "format": FORMAT,
            "version": VERSION,
            "kind": self.kind,
            "method": self.method,
            "gamma": self.gamma,
            "env_reward": self.env_reward,
            "never_true": self.never_true,
            "tasks": [to_json(task) for task in self.tasks],
            "own": own,
        }
        if self._view:
            header["view"], masks = self._view.stored()
            arrays = {**arrays, **masks}
        curve = {f"curve_{name}": getattr(self.curve, name) for name in _CURVE}
        with replacing(path) as scratch:
            self._write(scratch, header, {**curve, **arrays})

    def __repr__(self) -> str:
        parts, curve = (
            [self.method, f"{len(self.tasks)} task{'s' * (len(self.tasks) != 1)}"],
            self.curve,
        )
        if len(curve.steps) and not np.isnan(curve.success).any():
            if (evaluated := curve.success.shape[1]) < len(self.tasks):
                parts += [f"{evaluated} evaluated"]
            parts += [
                f"success {curve.success[-1].mean():.0%}",
                f"return {curve.returns[-1].mean():.3g}",
            ]
            parts += [f"optimum {curve.optimum.mean():.3g}"] * (not np.isnan(curve.optimum).any())
        return f"<Agent: {', '.join(parts)}>"

    @abstractmethod
    def _act(self, obs: Any, q: int, task: int) -> Any: ...

    @abstractmethod
    def _value(self, obs: Any, q: int, task: int) -> float: ...

    @abstractmethod
    def _stored(self) -> tuple[dict[str, Any], Arrays]:
        """What this kind of agent needs to act: plain JSON values, and arrays of numbers."""

    @classmethod
    @abstractmethod
    def _restored(cls, tasks: Sequence[RewardMachine], own: dict[str, Any], arrays: Arrays) -> Self:
        """The inverse of `_stored`. Any lookup, type or value error means a damaged file."""

    def _write(self, path: Path, header: dict[str, Any], arrays: Arrays) -> None:
        encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
        everything: dict[str, Any] = {"header": encoded, **arrays}
        with path.open("wb") as file:
            np.savez_compressed(file, **everything)

    def _checked(self, q: int, task: int) -> tuple[int, int]:
        task = task_number(task, len(self.tasks))
        if isinstance(self.tasks[task], LazyMachine):
            return self.tasks[task]._checked(q), task
        return index(q, f"The states of task {task}", self.tasks[task].num_states), task


def load_agent(path: StrPath, *, functions: Functions | None = None) -> Agent:
    """Read an agent that `agent.save` wrote. Nothing in the file is ever run.

    Args:
        path: The file.
        functions: The function values of its tasks, by name, as for `rs.load`.

    Returns:
        The `rs.Agent`. A deep one can train on, as `rs.train(..., start_from=agent)`.

    Example:
        >>> office, task = gym.make("rewardspec/Office-v0"), rs.compile("F a", pay="once")
        >>> rs.train(office, task, steps=500).save("agent.npz")
        >>> rs.load_agent("agent.npz")
        <Agent: qrm, 1 task>
    """
    try:
        return _agent_from(*_read(path), functions)
    except IsADirectoryError as error:
        raise SpecError(f"{path} is a folder. Give the file, such as {path}/agent.npz.") from error
    except OSError as error:
        raise SpecError(f"Cannot read {path}: {error.strerror or error}.") from error
    except MissingFunctionError as error:
        raise SpecError(f"{path}: {error.for_caller('rs.load_agent')}") from None
    except SpecError as error:
        raise SpecError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise SpecError(
            f"{path} is not an agent that agent.save wrote, or is damaged ({error}). "
            "To read a machine, use rs.load."
        ) from error


def _read(path: StrPath) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    with Path(path).open("rb") as file:
        # Safetensors begins with the length of its JSON, in eight bytes, lowest first.
        if file.read(9)[7:] == b"\0{":
            from rewardspec.agents.deep.tensors import read_tensors

            return read_tensors(path)
        with zipfile.ZipFile(file) as archive:
            # A checksum is compared only at a member's end, which NumPy need not reach.
            if damaged := archive.testzip():
                raise ValueError(f"{damaged!r} does not match its checksum")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
    return json.loads(arrays.pop("header").tobytes()), arrays


def _agent_from(
    header: dict[str, Any], arrays: dict[str, NDArray[Any]], functions: Functions | None
) -> Agent:
    if header["format"] != FORMAT:
        raise ValueError(f"its format is {header['format']!r}")
    check_version(header["version"], VERSION)
    curve = LearningCurve(arrays.pop("curve_steps"), arrays.pop("curve_returns"))
    if header["version"] > 1:
        curve.success, curve.optimum = arrays.pop("curve_success"), arrays.pop("curve_optimum")
    tasks = [from_json(task, functions) for task in header["tasks"]]
    kind: type[Agent] = pkgutil.resolve_name(_KINDS[header["kind"]])
    agent = kind._restored(tasks, header["own"], arrays)
    agent.method, agent.gamma = str(header["method"]), float(header["gamma"])
    agent.env_reward = float(header.get("env_reward", 0))
    if "view" in header:
        agent._view = MaskedView.restored(header["view"], arrays["masks"], functions)
    agent.curve, agent.never_true = curve, tuple(header["never_true"])
    return agent
