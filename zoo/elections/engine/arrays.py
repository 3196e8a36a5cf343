"""Array types and the few ragged-array steps that the engine shares."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger]
Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

NO_ITEM = -1


def item_dtype(candidates: int) -> type[np.signedinteger]:
    return np.int16 if candidates < 2**15 else np.int32


def offsets_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ragged_range(lengths: Ints) -> tuple[Ints, Ints]:
    """(row, place in the row) of every entry of rows with these lengths."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - offsets_of(lengths)[rows]


def sum_by(keys: Ints, amounts: Ints, size: int) -> NDArray[np.int64]:
    """Exact sums by key. `bincount` would round them through floats.

    Args:
        keys: item indexes of any shape. NO_ITEM is skipped.
        amounts: whole numbers that broadcast to that shape.
        size: how many items there are.

    Returns:
        A sum for each item.

    Examples:
        >>> sum_by(np.array([[0, 2], [2, NO_ITEM]]), np.array([[1], [10]]), 3).tolist()
        [1, 0, 11]
    """
    sums = np.zeros(size + 1, np.int64)
    np.add.at(sums, keys.ravel(), np.broadcast_to(amounts, keys.shape).astype(np.int64).ravel())
    return sums[:size]


def aligned_block(rows: int, columns: int) -> NDArray[np.float32]:
    """Uninitialised, and starting on a cache line: BLAS then fills it a third faster."""
    room = np.empty(rows * columns + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)
