"""The guess as one more part of each action, so that it takes no step of its own.

With `Discrete(n)` actions, action `n + a` is `a` with the guess. An array, a tuple or a dictionary
has one more entry, which guesses if it is above 0.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from rewardspec.automata.buchi import GUESS
from rewardspec.errors import SpecError


def with_guess(space: spaces.Space[Any]) -> spaces.Space[Any]:
    match space:
        case spaces.Discrete():
            return spaces.Discrete(2 * int(space.n), start=int(space.start))
        case spaces.MultiDiscrete():
            sizes, starts = np.append(space.nvec, 2), np.append(space.start, 0)
            return spaces.MultiDiscrete(sizes, space.dtype, start=starts)
        case spaces.MultiBinary():
            return spaces.MultiBinary(int(np.prod(space.shape)) + 1)
        case spaces.Box():
            least = -1 if np.issubdtype(space.dtype, np.floating) else 0
            low, high = np.append(space.low, least), np.append(space.high, 1)
            return spaces.Box(low.astype(space.dtype), high.astype(space.dtype), dtype=space.dtype)
        case spaces.Tuple():
            return spaces.Tuple([*space.spaces, spaces.Discrete(2)])
        case spaces.Dict() if GUESS not in space.spaces:
            return spaces.Dict([*space.spaces.items(), (GUESS, spaces.Discrete(2))])
    raise SpecError(
        f"This task needs the agent to guess, but there is no place for that in the actions "
        f"({space}). Put them in a gymnasium.spaces.Tuple."
    )


def split(space: Any, joint: Any) -> tuple[Any, Any]:
    """The action in the environment's own `space`, and whether it guesses. Batches work too."""
    if isinstance(space, spaces.Tuple):
        return tuple(joint[:-1]), np.greater(joint[-1], 0)
    if isinstance(space, spaces.Dict):
        return {key: joint[key] for key in space.spaces}, np.greater(joint[GUESS], 0)
    joint = np.asarray(joint)
    if isinstance(space, spaces.Discrete):
        guesses = joint >= int(space.start) + int(space.n)
        action = joint - int(space.n) * guesses
        return (action if action.ndim else action.item()), guesses
    if joint.shape[-1:] != (np.prod(space.shape) + 1,):
        raise SpecError(
            f"This task needs the agent to guess, so an action is in {with_guess(space)}: the "
            f"environment's, flattened, and then the guess. This one has the shape {joint.shape}."
        )
    return joint[..., :-1].reshape(joint.shape[:-1] + space.shape), joint[..., -1] > 0


def join(action: Any, guesses: bool, count: int) -> Any:
    """The inverse of `split`, for one of `count` actions."""
    if isinstance(action, np.ndarray) and action.ndim:
        part = 2 * guesses - 1 if action.dtype.kind == "f" else guesses
        return np.append(action, part).astype(action.dtype)
    if isinstance(action, int | np.integer):
        return int(action) + count * guesses
    return (*action, int(guesses)) if isinstance(action, tuple) else (action, int(guesses))


def masked_with_guess(info: dict[str, Any]) -> dict[str, Any]:
    """An `info` whose action mask, if it has one, allows the guess with any allowed action."""
    if not isinstance(mask := info.get("action_mask"), np.ndarray | list):
        return info
    return {**info, "action_mask": np.tile(mask, 2)}


def labelled(true: frozenset[str], guesses: Any) -> frozenset[str]:
    return true | {GUESS} if guesses else true


def refuse_guess(machine: object, what: str) -> None:
    if getattr(machine, "guesses", False):
        raise SpecError(
            f"{what} has no place for the guess that a goal such as `F G a` needs. It takes goals "
            "that need none, such as `G F a` and `G(a -> F b)`."
        )
