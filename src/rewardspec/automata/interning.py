"""A hash table of triples, for the kernels that build diagrams in arrays.

It is two arrays. `rows` has a triple in each row, and then the previous row of the same slot.
`heads` has the latest row of each slot. Row 0 is never used, so that 0 can mean none.
"""

import numpy as np

from rewardspec.kernels import Cells, Rows, kernel


def table(expected: int, room: int) -> tuple[Cells, Rows]:
    """An empty table for the rows 1 to `room`. Rows cost no memory until they are filled."""
    return np.zeros(1 << expected.bit_length(), np.int32), np.empty((room + 1, 4), np.int32)


@kernel
def slot_of(slots: int, a: int, b: int, c: int) -> int:
    """Triples that are near in `a` get near slots, which spares the processor's cache."""
    return (a + ((b * 0x4F1BBCDD + c * 0x2545F491) >> 16)) & (slots - 1)


@kernel
def find(heads: Cells, rows: Rows, slot: int, a: int, b: int, c: int) -> int:
    """The row of a triple, or 0."""
    row: int = heads[slot]
    while row and (rows[row, 0] != a or rows[row, 1] != b or rows[row, 2] != c):
        row = rows[row, 3]
    return row


@kernel
def add(heads: Cells, rows: Rows, slot: int, row: int, a: int, b: int, c: int) -> None:
    rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = a, b, c, heads[slot]
    heads[slot] = row


@kernel
def intern(heads: Cells, rows: Rows, free: int, a: int, b: int, c: int) -> int:
    """The row of a triple. If it is new, it is put in the row `free`."""
    slot = slot_of(len(heads), a, b, c)
    row = find(heads, rows, slot, a, b, c)
    if row:
        return row
    add(heads, rows, slot, free, a, b, c)
    return free
