"""Options: what the network can be asked to do, and what one step is worth to each."""

from typing import Any, NamedTuple

import jax
import numpy as np

from rewardspec.arrays import Mask

NO_GOAL = -1
KEEPS = np.array([0, 0.3, 0.6, 0.85, 1], np.float32)
"""The shares that options are trained on. A planner rounds to the nearest."""

_WITHOUT_GOAL, _LOOKING_AHEAD = 0.03, 0.2
_MOST_AVOIDED = 6


class Option(NamedTuple):
    """Reach the label `goal`, and then the label `then`. Labels go by their numbers.

    Its value is the discounted chance of that. Without a goal, it is to last as long as can be.
    Each field may have more axes in front.

    Attributes:
        keep: For each label, the share of the value that is left after meeting it on the way: 0 if
            it is forbidden, and between 0 and 1 for a penalty.
        then: `NO_GOAL`, or a later goal that decides where to meet the first.
        then_keep: As `keep`, between the two.
    """

    goal: Any
    keep: Any
    then: Any
    then_keep: Any

    def take(self, rows: Any) -> "Option":
        return Option(*(part[rows] for part in self))


def joined(options: list[Option], join: Any = np.concatenate) -> Option:
    return jax.tree.map(lambda *parts: join(parts), *options)  # type: ignore[no-any-return]


def after_step(
    option: Option, label: Any, terminated: Any, gamma: float
) -> tuple[Any, Any, Option]:
    """For rows of steps: the value is `earned + discount * V(next obs, rest)`."""
    arrives, kept = label == option.goal, option.keep[np.arange(len(label)), label]
    is_finished = arrives & (option.then == NO_GOAL)
    earned = np.where(option.goal == NO_GOAL, (1 - gamma) * kept, is_finished)
    discount = gamma * np.where(arrives, ~is_finished, kept) * ~terminated
    rest = Option(
        np.where(arrives, option.then, option.goal),
        np.where(arrives[:, None], option.then_keep, option.keep),
        np.where(arrives, NO_GOAL, option.then),
        np.where(arrives[:, None], 1, option.then_keep),
    )
    return earned.astype(np.float32), discount.astype(np.float32), rest


def after_steps(
    option: Option, labels: Any, terminated: Any, gamma: float
) -> tuple[Any, Any, Option]:
    """As `after_step`, for a column of labels after another."""
    earned, discount, rest = after_step(option, labels[:, 0], terminated[:, 0], gamma)
    for label, ends in zip(labels.T[1:], terminated.T[1:], strict=True):
        more, shrink, rest = after_step(rest, label, ends, gamma)
        earned, discount = earned + discount * more, discount * shrink
    return earned, discount, rest


def random_options(truths: Mask, slots: int, count: int, random: np.random.Generator) -> Option:
    """Options such as tasks give rise to, over the labels `truths[label, proposition]`."""
    rows = np.arange(count)
    goal, then = random.integers(len(truths), size=(2, count))
    kind = random.random(count)
    goal[kind < _WITHOUT_GOAL] = NO_GOAL
    then[kind < 1 - _LOOKING_AHEAD] = NO_GOAL
    keep, other = (_random_keeps(truths, slots, count, random) for _ in range(2))
    then_keep = np.where(random.random((count, 1)) < 0.5, keep, other)
    then_keep[then == NO_GOAL] = 1
    for label, shares in [(goal, keep), (then, then_keep)]:
        shares[rows[label != NO_GOAL], label[label != NO_GOAL]] = 1
    return Option(goal.astype(np.int32), keep, then.astype(np.int32), then_keep)


def _random_keeps(truths: Mask, slots: int, count: int, random: np.random.Generator) -> Any:
    """A task forbids a few propositions, or their absence, or single labels."""
    labels, names = truths.shape
    own = np.eye(labels, dtype=bool)
    kinds = np.concatenate([truths.T, ~truths.T, own, own & truths.any(axis=1)])
    chances = np.repeat(
        [0.8 / names, 0.03 / names, 0.03 / labels, 0.14 / labels], [names] * 2 + [labels] * 2
    )
    number = np.minimum(random.geometric(0.35, count) - 1, _MOST_AVOIDED)
    keep = np.ones((count, slots), np.float32)
    for place in range(_MOST_AVOIDED):
        avoided = kinds[random.choice(len(kinds), count, p=chances)] & (place < number)[:, None]
        share = np.where(random.random(count) < 0.85, 0, random.choice(KEEPS[1:-1], count))
        keep[:, :labels] = np.minimum(keep[:, :labels], np.where(avoided, share[:, None], 1))
    return keep
