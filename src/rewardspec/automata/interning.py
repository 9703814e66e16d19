"""A hash table of triples, for the kernels that build diagrams in arrays."""

from rewardspec.automata.automaton import Ints
from rewardspec.kernels import kernel


@kernel
def table_size(rows: int) -> int:
    """The slots that `intern` needs for this many rows: a power of two, at most 2/3 full."""
    slots = 4
    while 2 * slots < 3 * rows + 3:
        slots *= 2
    return slots


@kernel
def intern(table: Ints, slots: int, rows: Ints, count: int, a: int, b: int, c: int) -> int:
    """The index of `(a, b, c)` among the first `count` rows. A new row is added, at `count`.

    `table[:slots]` is an open-addressing hash table of row indices, with -1 where empty.
    """
    mixed = int(a) * 0x3C6EF372 + int(b) * 0x4F1BBCDD + int(c) * 0x2545F491
    slot = (mixed ^ (mixed >> 23)) & (slots - 1)
    row = table[slot]
    while row >= 0 and (rows[row, 0] != a or rows[row, 1] != b or rows[row, 2] != c):
        slot = (slot + 1) & (slots - 1)
        row = table[slot]
    if row < 0:
        table[slot] = count
        rows[count, 0], rows[count, 1], rows[count, 2] = a, b, c
    return int(table[slot])
