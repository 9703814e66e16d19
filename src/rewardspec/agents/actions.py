"""Numbers for the actions of an environment, and the bounds of any space that can be counted."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rewardspec.errors import LimitError, SpecError
from rewardspec.machine import Machine, guesses
from rewardspec.product.guess import join

_MOST_ACTIONS = 1_000_000
_USE_WRAP = "No method of rs.train takes them: use rs.wrap with a deep RL library, such as SB3."
_USE_DEEP = "Train with method='deep-qrm', or --method deep-qrm, which takes continuous actions."


class Tuples(np.ndarray[Any, Any]):
    """Actions that the environment takes as tuples, one to a row."""


def actions_of(space: spaces.Space[Any]) -> NDArray[Any]:
    """Every action of a space, in order."""
    what = f"The actions ({brief(space)})"
    if isinstance(space, spaces.Tuple) and all(isinstance(p, spaces.Discrete) for p in space):
        sizes, starts = [p.n for p in space], [p.start for p in space]
        return actions_of(spaces.MultiDiscrete(sizes, start=starts)).view(Tuples)
    remedy = _USE_DEEP if isinstance(space, spaces.Box) else _USE_WRAP
    low, high = integer_bounds(space, what, remedy)
    if (count := count_between(low, high)) > _MOST_ACTIONS:
        raise LimitError(f"{what} number {count:,}, which is too many for a table. {_USE_WRAP}")
    offsets = np.indices((high.astype(int) - low + 1).ravel()).reshape(low.size, count).T
    return np.asarray(offsets.reshape(count, *low.shape) + low, space.dtype)


def action_at(actions: NDArray[Any], number: int) -> Any:
    """An action as an environment expects it."""
    if isinstance(actions, Tuples):
        return tuple(actions[number].tolist())
    return actions.item(number) if actions.ndim == 1 else actions[number].copy()


def joint_action_at(actions: NDArray[Any], number: int, task: Machine) -> Any:
    """As `rs.wrap(env, task)` expects it. Numbers past the last action are those with a guess."""
    guess, number = divmod(number, len(actions))
    action = action_at(actions, number)
    return join(action, bool(guess), len(actions)) if guesses(task) else action


def note_tuples(actions: NDArray[Any]) -> dict[str, bool]:
    """What a saved agent's header must say of its actions, beside their array."""
    return {"tuple_actions": True} if isinstance(actions, Tuples) else {}


def restored_actions(header: dict[str, Any], actions: NDArray[Any]) -> NDArray[Any]:
    return actions.view(Tuples) if header.get("tuple_actions") else actions


def integer_bounds(space: spaces.Space[Any], what: str, remedy: str) -> tuple[Any, Any]:
    match space:
        case spaces.Discrete():
            return np.array(space.start), np.array(space.start + space.n - 1)
        case spaces.MultiDiscrete():
            return space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            return np.zeros(space.shape, int), np.ones(space.shape, int)
        case spaces.Box() if not np.issubdtype(space.dtype, np.floating):
            return space.low, space.high
    fault = "continuous" if isinstance(space, spaces.Box) else "not of a kind that can be counted"
    raise SpecError(f"{what} are {fault}, so they cannot be listed. {remedy}")


def count_between(low: NDArray[Any], high: NDArray[Any]) -> int:
    return math.prod(int(b) - int(a) + 1 for a, b in zip(low.flat, high.flat, strict=True))


def brief(space: spaces.Space[Any]) -> str:
    shape = f" of shape {space.shape}" if space.shape else ""
    return f"a {type(space).__name__}{shape}"
