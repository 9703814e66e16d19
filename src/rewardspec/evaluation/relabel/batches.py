"""Episodes laid end to end, so that arrays can hold all their steps."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rewardspec.arrays import Indices
from rewardspec.evaluation.relabel.episodes import Episode

_MOST_STEPS = 2**18
_MOST_BYTES = 2**28  # A dataset of images need not fit in memory.


class Batch:
    """Some episodes, none of them empty. A *row* is the number of a step among all of theirs."""

    def __init__(self, episodes: list[Episode]) -> None:
        self.episodes = episodes
        self.lengths = np.array([episode.length for episode in episodes], np.intp)
        self.stops = np.cumsum(self.lengths)
        self.starts, self.size = self.stops - self.lengths, int(self.lengths.sum())

    def steps(self, rows: Indices) -> Iterator[tuple[Episode, int]]:
        """The episode of each row, and its step there."""
        owners = np.searchsorted(self.stops, rows, "right")
        episodes = map(self.episodes.__getitem__, owners.tolist())
        return zip(episodes, (rows - self.starts[owners]).tolist(), strict=True)

    def joined(self, field: str, dtype: type) -> Any:
        """What the log says of each row; zero where it says nothing."""
        joined: Any = np.zeros(self.size, dtype)
        for episode, start in zip(self.episodes, self.starts.tolist(), strict=True):
            if (values := getattr(episode, field)) is not None:
                joined[start : start + episode.length] = values
        return joined


def in_groups(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    """Whole episodes, as many at a time as make a good batch."""
    group, steps, nbytes = [], 0, 0
    for episode in episodes:
        group.append(episode)
        steps, nbytes = steps + episode.length, nbytes + episode.nbytes
        if steps >= _MOST_STEPS or nbytes >= _MOST_BYTES:
            yield group
            group, steps, nbytes = [], 0, 0
    if group:
        yield group
