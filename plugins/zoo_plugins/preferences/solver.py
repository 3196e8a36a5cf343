"""Biased matrix factorisation by alternating coordinate descent."""

from typing import Any

import numpy as np
from numba import njit

from zoo.support import map_threads, slices

_BIAS_PENALTY = 3.0


def refit(
    ratings: Any,
    own: np.ndarray,
    other: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    penalty: float,
    floor: float,
) -> None:
    """Improve these rows of `own` in place. `ratings` is CSR, and centred on the overall mean.

    Column 0 of both factor matrices is the bias; the others stay at or above `floor`. A rating
    counts by the weight of its row in `other`.
    """
    arrays = (ratings.indptr, ratings.indices, ratings.data, own, other, np.sqrt(weights))

    def work(part: slice) -> None:
        _descend(*arrays, rows[part], penalty, floor)

    list(map_threads(work, slices(len(rows), max(256, len(rows) // 64))))


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _descend(
    offsets: Any,
    columns: Any,
    values: Any,
    own: Any,
    other: Any,
    scales: Any,
    rows: Any,
    penalty: float,
    floor: float,
) -> None:
    rank = own.shape[1]
    for row in rows:
        first, count = offsets[row], offsets[row + 1] - offsets[row]
        # Gathered by factor, so that each coordinate's step runs over contiguous memory.
        inputs = np.empty((rank, count), np.float32)
        errors = np.empty(count, np.float32)
        for at in range(count):
            partner, scale = other[columns[first + at]], scales[columns[first + at]]
            error = values[first + at] - partner[0] - own[row, 0]
            inputs[0, at] = scale
            for factor in range(1, rank):
                inputs[factor, at] = scale * partner[factor]
                error -= partner[factor] * own[row, factor]
            errors[at] = scale * error
        for _ in range(2):
            for factor in range(rank):
                line, old = inputs[factor], own[row, factor]
                slope = curve = np.float32(0)
                for at in range(count):
                    slope += line[at] * errors[at]
                    curve += line[at] * line[at]
                new = (slope + curve * old) / (curve + (penalty if factor else _BIAS_PENALTY))
                own[row, factor] = max(new, floor) if factor else new
                step = own[row, factor] - old
                for at in range(count):
                    errors[at] -= step * line[at]
