"""Numba loops for large profiles of written rankings. Small ones are spared loading them."""

from typing import Any

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def copy_if_valid(items: Any, offsets: Any, candidates: int, out: Any) -> bool:
    """Narrow the items into `out`, unless one is out of range or stands twice on a ballot."""
    last_ballot = np.full(candidates, -1)
    for ballot in range(len(offsets) - 1):
        for entry in range(np.uint64(offsets[ballot]), np.uint64(offsets[ballot + 1])):
            item = np.uint64(items[entry])
            if item >= np.uint64(candidates) or last_ballot[item] == ballot:
                return False
            last_ballot[item], out[entry] = ballot, item
    return True


@njit(cache=True, nogil=True)
def seek(items: Any, cursor: Any, end: Any, among: Any, found: Any) -> None:
    for row in range(len(cursor)):  # a pass without a branch, so that the cache misses overlap
        found[row] = items[min(cursor[row], len(items) - 1)]
    for row in range(len(cursor)):
        at = cursor[row]
        while at < end[row] and not among[np.uint64(items[np.uint64(at)])]:
            at += 1
        cursor[row], found[row] = at, items[at] if at < end[row] else -1
