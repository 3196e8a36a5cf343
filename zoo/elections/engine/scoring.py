"""What a voter's score for an item is, and how far a BLAS product can be from it.

The score is the dot product summed in float64 from the first factor to the last. BLAS sums in an
order that depends on the block's shape, so its results are trusted only outside an error bound.
For sparse voters it is SciPy's float32 product, which sums each row alone, in a fixed order.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zoo.elections.engine.arrays import NO_ITEM, Floats, Ints, Mask, item_dtype
from zoo.errors import ZooError
from zoo.support.hashing import Keys, counter_keys, mix

MAX_NORM = 1e12
OWN_VOTE = 2.0**100  # own votes are written over the scores as multiples of this
FLOAT64_SHARE = 2.0**-28  # of a float32 error bound, what holds between two float64 sums
_FLOAT32 = np.finfo(np.float32)


def is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def checked_factors(voters: Any, items: ArrayLike) -> tuple[Any, Floats]:
    voters, items = voters if is_sparse(voters) else np.asarray(voters), np.asarray(items)
    if voters.ndim != 2 or items.ndim != 2 or not 0 < voters.shape[1] == items.shape[1]:
        raise ZooError(
            f"voters is {voters.shape} and items is {items.shape}. Give them a row for each "
            "voter and item, and the same number of columns."
        )
    if not len(items) or not {voters.dtype.kind, items.dtype.kind} <= set("biuf"):
        raise ZooError("voters and items must hold real numbers, for at least one item.")
    if is_sparse(voters):
        return voters.tocsr().astype(np.float32).sorted_indices(), items.astype(np.float32)
    return _as_floats(voters), _as_floats(items)


def _as_floats(matrix: Any) -> Floats:
    narrow = np.can_cast(matrix.dtype, np.float32)
    return np.ascontiguousarray(matrix, np.float32 if narrow else np.float64)


def norms(factors: Any, name: str, first_row: int) -> Floats:
    """Upper bounds on the rows' lengths. Refuses NaN, and sizes that float32 cannot multiply."""
    if is_sparse(factors):
        squares = np.ravel(factors.multiply(factors).sum(axis=1))
    else:
        squares = np.einsum("ij,ij->i", factors, factors)
    if len(bad := np.flatnonzero(~(squares <= MAX_NORM**2))):
        raise ZooError(
            f"Row {first_row + bad[0] + 1} of {name} holds NaN, infinity or a value over "
            f"{MAX_NORM:g}. Repair or rescale the factors."
        )
    return np.sqrt(squares + factors.shape[1] * _FLOAT32.tiny)


def error_bounds(voters: Any, largest_scores: Floats) -> Floats:
    """Two of a voter's float32 scores that differ by more than this are in their true order."""
    if is_sparse(voters):
        return np.zeros(voters.shape[0])
    return (voters.shape[1] + 4) * (_FLOAT32.eps * largest_scores + _FLOAT32.tiny)


def content_keys(voters: Any) -> Keys:
    multipliers = counter_keys(np.arange(2 * voters.shape[1])) | np.uint64(1)
    if is_sparse(voters):
        bits = voters.data.view(np.uint32).astype(np.uint64)
        words = type(voters)((bits, voters.indices, voters.indptr), voters.shape)
        return mix(words @ multipliers[: voters.shape[1]])
    words = voters.view(np.uint32)
    return mix(np.einsum("ij,j->i", words, multipliers[: words.shape[1]]))


def close_scores(voters: Any, items: Floats) -> Floats:
    return voters @ items.T if is_sparse(voters) else voters @ items.T.astype(np.float64)


def exact_scores(voters: Any, items: Floats) -> Floats:
    if is_sparse(voters):
        return close_scores(voters, items)
    scores = np.zeros((len(voters), len(items)))
    if len(voters):
        for voter_factor, item_factor in zip(voters.T, items.T.astype(np.float64, order="C")):
            scores += voter_factor[:, None] * item_factor
    return scores


def all_alike(voters: Any, items: Floats, bounds: Floats) -> Mask:
    alike = np.ptp(close_scores(voters, items), axis=1) <= bounds
    alike[alike] = np.ptp(exact_scores(voters[np.flatnonzero(alike)], items), axis=1) == 0
    return alike


def sorted_rankings(scores: Floats, voter_keys: Keys, item_keys: Keys) -> Ints:
    """Items by exact score, equal scores in an order of the voter's own; -inf is unranked."""
    order = np.lexsort((mix(voter_keys[:, None] ^ item_keys), -scores))
    order[np.take_along_axis(scores, order, axis=1) == -np.inf] = NO_ITEM
    return order.astype(item_dtype(scores.shape[1]))
