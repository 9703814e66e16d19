"""Policies that wait to be evaluated until the environment is free.

Labels may look at the environment, remember things and draw random numbers, in ways that no copy
can be trusted to follow. So evaluation uses the very same environment and labels. It comes last,
where it cannot change what is learned; or between two episodes, if the curve is being reported.
"""

import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_BYTES_IN_MEMORY = 2**28


class Snapshots:
    """Some arrays for each of some training steps. Those that fill memory go to a scratch file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._counts: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._counts)

    def __contains__(self, step: int) -> bool:
        return step in self._counts

    def __iter__(self) -> Iterator[tuple[int, list[NDArray[Any]]]]:
        self._file.seek(0)
        for step, count in self._counts.items():
            yield step, [np.load(self._file) for _ in range(count)]

    def __del__(self) -> None:
        self._file.close()

    def add(self, step: int, arrays: Sequence[Any]) -> None:
        self._file.seek(0, 2)
        for array in arrays:
            np.save(self._file, np.asarray(array), allow_pickle=False)
        self._counts[step] = len(arrays)
