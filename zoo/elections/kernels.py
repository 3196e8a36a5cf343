"""Numba loops over a block of float32 scores, run while the block is still in the cache.

They put near-ties in the order that `scoring` defines, so BLAS rounding never shows.
"""

from typing import Any

import numpy as np
from numba import njit

from zoo import hashing

LANES = 32  # a block's width is padded to a multiple of this, with -inf

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inlined = njit(inline="always")
_mix = njit(hashing.mix)


@_inlined
def _exact(scores: Any, given: Any, voters: Any, row: int, column: int, item: Any) -> float:
    """A score that is `given` outright, or comes without factors, is exact as it stands."""
    if not voters.shape[1] or (len(given) and given[row, column]):
        return np.float64(scores[row, column])
    total = 0.0
    for factor in range(voters.shape[1]):
        total += np.float64(voters[row, factor]) * np.float64(item[factor])
    return total


@_compiled
def best_items(
    scores: Any,
    given: Any,
    bounds: Any,
    voters: Any,
    voter_keys: Any,
    items: Any,
    item_keys: Any,
    columns: Any,
    out: Any,
) -> None:
    """Fill each row of `out` with the best of `columns`, the items that `scores` covers."""
    width, depth = scores.shape[1], out.shape[1]
    peaks = np.empty(LANES, np.float32)
    lanes = np.empty(LANES, np.int64)
    near = np.empty(width + 1, np.int64)
    rough = np.empty(width, np.float32)
    best = np.empty(depth + 1, np.int64)
    exact = np.empty(depth + 1)
    draws = np.empty(depth + 1, np.uint64)
    for row in range(len(scores)):
        line = scores[row]
        for lane in range(LANES):
            peaks[lane] = line[lane]
        for chunk in range(1, width // LANES):
            start = np.uint64(chunk * LANES)
            for lane in range(LANES):
                score = line[start + np.uint64(lane)]
                peaks[lane] = score if score > peaks[lane] else peaks[lane]

        # The depth-th highest peak is a floor under the depth-th best score.
        floor = np.float32(-3e38)
        for lane in range(LANES):
            peak, as_high = peaks[lane], np.int32(0)
            for other in range(LANES):
                as_high = np.int32(as_high + np.int32(peaks[other] >= peak))
            floor = max(floor, peak if as_high >= depth else floor)
        bound = bounds[row]
        floor = np.float32(floor - 2 * bound)
        high = found = 0
        for lane in range(LANES):
            lanes[np.uint64(high)] = lane
            high += peaks[lane] >= floor
        for at in range(high):
            for chunk in range(width // LANES):
                column = np.uint64(lanes[at] + chunk * LANES)
                near[np.uint64(found)] = column
                found += line[column] >= floor

        # Counting the higher scores sorts a handful of them without a branch to mispredict.
        clear = found <= 2 * LANES
        if clear:
            for at in range(found):
                rough[at] = line[np.uint64(near[at])]
            for at in range(found):
                above, level = 0, 0
                upper, lower = rough[at] + bound, rough[at] - bound
                for other in range(found):
                    above += rough[other] > upper
                    level += rough[other] >= lower
                best[np.uint64(min(above, depth))] = near[at]
                clear &= (level == above + 1) | (above >= depth)
        if not clear:
            for at in range(found):
                item = columns[near[at]]
                value = _exact(scores, given, voters, row, near[at], items[item])
                draw = _mix(voter_keys[row] ^ item_keys[item])
                place = min(at, depth)
                while place and (value, draws[place - 1]) > (exact[place - 1], draw):
                    best[place], exact[place] = best[place - 1], exact[place - 1]
                    draws[place] = draws[place - 1]
                    place -= 1
                best[place], exact[place], draws[place] = near[at], value, draw
        for place in range(depth):
            out[row, place] = columns[np.uint64(best[place])] if place < found else -1


@_compiled
def item_positions(
    scores: Any,
    given: Any,
    bounds: Any,
    voters: Any,
    voter_keys: Any,
    items: Any,
    item_keys: Any,
    wanted: Any,
    out: Any,
) -> None:
    """Fill `out` with how many items each row ranks above each wanted item."""
    for row in range(len(scores)):
        line = scores[row]
        for at, item in enumerate(wanted):
            upper = np.float32(line[item] + 2 * bounds[row])
            lower = np.float32(line[item] - 2 * bounds[row])
            above, level = np.int32(0), np.int32(0)
            for column in range(len(line)):
                above = np.int32(above + np.int32(line[column] > upper))
                level = np.int32(level + np.int32(line[column] >= lower))
            if level > above + 1 and lower > -np.inf:
                value = _exact(scores, given, voters, row, item, items[item])
                draw = _mix(voter_keys[row] ^ item_keys[item])
                for other in range(len(items)):
                    if (line[other] >= lower) & (line[other] <= upper):
                        rival = _exact(scores, given, voters, row, other, items[other])
                        above += (rival, draw) > (value, _mix(voter_keys[row] ^ item_keys[other]))
            out[row, at] = above


@_compiled
def first_standing(shortlists: Any, rows: Any, standing: Any, out: Any) -> int:
    """Each row's first standing entry, or -1. Counts the lists that ran out, marking them -2."""
    spent = 0
    for at, row in enumerate(rows):
        choice = -2
        for place in range(shortlists.shape[1] - 1, -1, -1):
            item = shortlists[row, place]
            choice = item if (item < 0) | standing[item] else choice
        out[at] = choice
        spent += choice == -2
    return spent
