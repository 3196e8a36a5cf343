"""Numba loops over a block of float32 scores, run while the block is still in the cache.

They put near-ties in the order that `scoring` defines, so BLAS rounding never shows. A block's
width is padded with -inf to a multiple of LANES.
"""

from typing import Any

import numpy as np
from numba import njit

from zoo.elections.engine.simd import LANES, above, at_least, count_around, count_bits, lane_peaks
from zoo.support import hashing

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inlined = njit(inline="always")
_mix = njit(hashing.mix)
_GATHERED = 256


@_inlined
def _first_bit(bits: int) -> int:
    return count_bits(~bits & (bits - 1))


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
    near = np.empty(width + 1, np.int64)
    rough = np.empty(LANES, np.float32)
    best = np.empty(depth + 1, np.int64)
    exact = np.empty(depth + 1)
    draws = np.empty(depth + 1, np.uint64)
    for row in range(len(scores)):
        line = scores[row]
        # The depth-th highest of the lanes' peaks is a floor under the depth-th best score.
        lane_peaks(line, width // LANES, peaks)
        floor = lowest = np.float32(-3e38)
        for lane in range(LANES):
            as_high = count_bits(at_least(peaks, 0, peaks[lane]))
            floor = max(floor, peaks[lane] if as_high >= depth else lowest)
        bound, found = bounds[row], 0
        for chunk in range(width // LANES):
            bits = at_least(line, chunk, floor - bound - bound)
            while True:  # seldom twice, so the branch is predicted
                near[np.uint64(found)] = chunk * LANES + _first_bit(bits)
                found += bits != 0
                if not (bits := bits & (bits - 1)):
                    break

        # Counting the higher scores sorts a handful of them, again without a branch.
        clear = found <= LANES
        if clear:
            rough[:] = -np.inf
            for at in range(found):
                rough[at] = line[np.uint64(near[at])]
            for at in range(found):
                higher = count_bits(above(rough, 0, rough[at] + bound))
                as_high = count_bits(at_least(rough, 0, rough[at] - bound))
                best[np.uint64(min(higher, depth))] = near[at]
                clear &= (as_high == higher + 1) | (higher >= depth)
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
            higher, as_high = count_around(line, len(line) // LANES, upper, lower)
            if as_high > higher + 1 and lower > -np.inf:
                value = _exact(scores, given, voters, row, item, items[item])
                draw = _mix(voter_keys[row] ^ item_keys[item])
                for chunk in range(len(line) // LANES):
                    near = at_least(line, chunk, lower) & ~above(line, chunk, upper)
                    while near:
                        other, near = chunk * LANES + _first_bit(near), near & (near - 1)
                        rival = _exact(scores, given, voters, row, other, items[other])
                        higher += (rival, draw) > (value, _mix(voter_keys[row] ^ item_keys[other]))
            out[row, at] = higher


@_compiled
def first_standing(shortlists: Any, rows: Any, standing: Any, out: Any) -> int:
    """Each row's first standing entry, or -1. Counts the lists that ran out, marking them -2."""
    depth = shortlists.shape[1]
    lists = np.empty((_GATHERED, depth + 1), shortlists.dtype)
    lists[:, depth] = -2
    usable = np.concatenate((np.ones(2, np.int64), standing.astype(np.int64)))
    spent = 0
    for start in range(0, len(rows), _GATHERED):
        some = rows[start : start + _GATHERED]
        for at, row in enumerate(some):  # copying first lets the cache misses overlap
            for place in range(depth):
                lists[at, place] = shortlists[np.uint64(row), place]
        for at in range(len(some)):
            bits = 0
            for place in range(depth + 1):
                bits |= usable[np.uint64(lists[at, place] + 2)] << place
            out[start + at] = choice = lists[at, _first_bit(bits)]
            spent += choice == -2
    return spent
