"""A way out of the loops that a network's small errors make."""

from collections import Counter, deque
from typing import Any

import numpy as np

_REMEMBERED, _VISITS_IN_A_LOOP = 40, 6
# On the logit scale: about what a wasted step costs, and less than a fatal one does.
_PENALTY, _MOST_PENALTY = 0.15, 2.0


class RecentSteps:
    """The latest observations in one machine state, with what was chosen there."""

    def __init__(self, controls: tuple[int, int]) -> None:
        self._controls, self._state = controls, -1
        self._steps: deque[tuple[int, Any]] = deque(maxlen=_REMEMBERED)

    def clear(self) -> None:
        self._steps.clear()

    def add(self, state: int, obs: int, choices: Any) -> None:
        if state != self._state:
            self._state = state
            self._steps.clear()
        self._steps.append((obs, choices))

    def penalties(self, state: int, obs: int) -> Any:
        """`[choice, alternative]`: for each time that it was taken here; `None` without a loop."""
        visits = Counter(seen for seen, _ in self._steps)
        if state != self._state or obs not in visits or max(visits.values()) < _VISITS_IN_A_LOOP:
            return None
        taken = np.array([choices for seen, choices in self._steps if seen == obs])
        times = (taken[..., None] == np.arange(self._controls[1])).sum(axis=0)
        return np.minimum(_PENALTY * times, _MOST_PENALTY)
