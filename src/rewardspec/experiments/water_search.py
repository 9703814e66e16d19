"""The fewest steps in which each WaterWorld task can be done, by breadth-first search.

The balls ignore the agent, so their places depend on the time alone. The agent stays on
whole-numbered points, with one of seven velocities along each axis. That leaves 2,800² states at
each time, and the search keeps for each a bit set of the machine states that can be reached in it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardspec.kernels import compiled, kernel
from rewardspec.machine import RewardMachine
from rewardspec.product.task_states import TaskStates
from rewardspec.worlds import water_physics as physics
from rewardspec.worlds.water import Dynamics

_VELOCITIES = np.arange(-physics.TOP_SPEED, physics.TOP_SPEED + 1, physics.THRUST)
_SPEEDS = len(_VELOCITIES)
_BITS = 63  # In a word of a bit set; the sign is left alone.


def fewest_steps(world: Dynamics, tasks: Sequence[RewardMachine], limit: int) -> list[int | None]:
    """For each task, the earliest step on which it can pay; `None` if that is past the limit.

    The tasks must ignore a step on which nothing is touched, as those of `water_tasks` do.
    """
    states = TaskStates(tasks)
    moves, labels = states.moves_of(world.labels), list(map(physics.label_of, _sets_of_balls()))
    next_state, pays = moves.next[labels], moves.reward[labels] > 0

    along = _moves_along_axes()
    reached = np.zeros((along.shape[1], along.shape[1], -(-(states.end + 1) // _BITS)), np.int64)
    following = reached.copy()
    x, y = (int(place) * _SPEEDS + _SPEEDS // 2 for place in world.start.position[0])
    reached[x, y] = _as_bits(states.starts, reached.shape[-1])

    spread = compiled(_spread)
    fewest: list[int | None] = [None] * len(tasks)
    bodies, touching = world.start, _touching(world.start)
    # A contact made by one step is the label of the next, so the first that can pay is step 2.
    for step in range(2, limit + 1):
        bodies, _ = physics.advance(bodies, 0)
        touched, touching = touching, _touching(bodies)
        still_open = [state for state, task in enumerate(states.task) if fewest[task] is None]
        if not still_open:
            break
        wanted, paid = _as_bits(still_open, reached.shape[-1]), np.zeros((states.end + 1), bool)
        spread(reached, following, wanted, along, touched, touching, next_state, pays, paid)
        reached, following = following, reached
        for task in states.task[paid[:-1]]:
            fewest[task] = step
    return fewest


def _sets_of_balls() -> NDArray[np.bool_]:
    """Row n tells which balls the bits of n stand for."""
    balls = len(physics.BALL_COLOURS)
    return (np.arange(2**balls)[:, None] >> np.arange(balls) & 1).astype(bool)


def _moves_along_axes() -> NDArray[np.int64]:
    """`[axis, state, action]`: the next state along that axis, as place × 7 + velocity."""
    places, speeds = np.divmod(np.arange(physics.SIZE * _SPEEDS)[:, None], _SPEEDS)
    pushed = _VELOCITIES[speeds] + physics.PUSHES.T[:, None]
    places, velocities = physics.glide(places, pushed.clip(_VELOCITIES[0], _VELOCITIES[-1]))
    return np.asarray(np.rint(places) * _SPEEDS + _VELOCITIES.searchsorted(velocities), np.int64)


def _touching(bodies: physics.Bodies) -> NDArray[np.int16]:
    """`[x, y]`: as bits, the balls that an agent there would touch."""
    touching = np.zeros((physics.SIZE, physics.SIZE), np.int16)
    for bit, ball in enumerate(bodies.position[1:]):
        near = (
            np.flatnonzero(abs(np.arange(physics.SIZE) - at) <= 3 * physics.RADIUS) for at in ball
        )
        places = np.stack(np.meshgrid(*near), axis=-1).reshape(-1, 2)
        touching[*places[physics.in_contact(places.astype(np.float32), ball)].T] |= 1 << bit
    return touching


def _as_bits(states: Any, words: int) -> NDArray[np.int64]:
    bits, (word, bit) = np.zeros(words, np.int64), np.divmod(states, _BITS)
    np.bitwise_or.at(bits, word, 1 << bit.astype(np.int64))
    return bits


@kernel
def _spread(
    reached: Any,
    following: Any,
    wanted: Any,
    along: Any,
    touched: Any,
    touching: Any,
    next_state: Any,
    pays: Any,
    paid: Any,
) -> None:
    """Move the wanted bits of `reached`, which is left empty, one step on by every action."""
    for x, y, word in np.ndindex(reached.shape):
        bits = reached[x, y, word]
        if not bits:
            continue
        bits, reached[x, y, word] = bits & wanted[word], 0
        before = touched[x // _SPEEDS, y // _SPEEDS]
        for action in range(along.shape[2] if bits else 0):
            next_x, next_y = along[0, x, action], along[1, y, action]
            balls = touching[next_x // _SPEEDS, next_y // _SPEEDS] & ~before
            if not balls:
                following[next_x, next_y, word] |= bits
                continue
            for bit in range(_BITS):
                if bits >> bit & 1:
                    state = word * _BITS + bit
                    paid[state] |= pays[balls, state]
                    next_word, next_bit = divmod(next_state[balls, state], _BITS)
                    following[next_x, next_y, next_word] |= 1 << next_bit
