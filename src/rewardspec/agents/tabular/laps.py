"""Replay for goals that never end: of every step so far, until the values settle.

Their discount looks thousands of steps ahead. Updates from single steps take far too long to tell a
safe way from a quick one, and a value that luck has raised keeps a policy dithering for ever.
Endless replay ends at the values that the counts of the outcomes imply, so it solves for those.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardspec.agents.rmax.model import OUTCOME
from rewardspec.agents.rmax.planning import plan_laps
from rewardspec.arrays import Floats
from rewardspec.product.laps import Laps

_KIND = ("obs", "action", "next_obs", "terminated", "label")


class AllSteps:
    """How often each action has had each outcome, with its label."""

    def __init__(self, laps: Laps) -> None:
        self._laps = laps
        self._kinds = np.zeros((0, len(_KIND)), np.uint32)
        self._counts: Any = np.zeros(0)

    def add(self, steps: NDArray[np.void]) -> None:
        rows = np.concatenate([self._kinds, np.stack([steps[name] for name in _KIND], axis=1)])
        # As one value each, rows sort many times as fast.
        whole = rows.view(np.dtype((np.void, rows.itemsize * len(_KIND)))).ravel()
        _, first, kind = np.unique(whole, return_index=True, return_inverse=True)
        self._kinds = rows[first]
        self._counts = np.bincount(kind, np.append(self._counts, np.ones(len(steps))))

    def settled(self, table: Any, labels: dict[frozenset[str], int], actions: int) -> Floats:
        """The table's values after that replay. An action that was never tried has −∞."""
        outcomes, (*columns, label) = np.zeros(len(self._counts), OUTCOME), self._kinds.T
        for name, column in zip(
            ("state", "action", "next_state", "terminated"), columns, strict=True
        ):
            outcomes[name] = column
        outcomes["count"] = self._counts
        true_at = {number: true for true, number in labels.items()}
        truths, own = [true_at[number] for number in label.tolist()], self._laps.states
        q: Floats = table.q.copy()
        planned = plan_laps(outcomes, truths, self._laps, (len(q), actions))
        q[..., own] = (planned - table.potential[:, None])[..., own]
        return q
