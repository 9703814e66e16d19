"""Tables that grow as observations and labels appear, within a limit on memory."""

from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rewardspec.errors import LimitError

Element = TypeVar("Element", bound=np.generic)


def require_memory(count: int, what: str, bytes_each: int, max_memory: int) -> None:
    """Raise a `LimitError`, with the size, unless `count` things fit."""
    if count * bytes_each > max_memory:
        raise LimitError(
            f"The table would need {_in_units(count * bytes_each)}: {_brief(count)} {what} × "
            f"{_in_units(bytes_each)} for their actions and machine states. That is past the "
            f"limit max_memory = {_in_units(max_memory)}. Use method='deep-qrm', or raise "
            "max_memory (in bytes): only what is really seen takes up room."
        )


def grown(table: NDArray[Element], length: int, fill: Any = 0) -> NDArray[Element]:
    """A longer copy of a table."""
    longer = np.empty((length, *table.shape[1:]), table.dtype)
    longer[: len(table)], longer[len(table) :] = table, fill
    return longer


def _in_units(size: int) -> str:
    units = ["bytes", "kB", "MB", "GB", "TB", "PB"]
    power = min(Decimal(size).adjusted() // 3, len(units) - 1)
    return f"{Decimal(size) / 1000**power:.3g} {units[power]}"


def _brief(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"{Decimal(count):.3g}"
