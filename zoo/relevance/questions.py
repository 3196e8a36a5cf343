"""Which posts to ask about."""

import numpy as np


def most_uncertain(
    doubt: np.ndarray, group: np.ndarray, copies: np.ndarray, count: int
) -> np.ndarray:
    """Indexes of the posts nearest the cut-off, taken from each group in turn.

    `doubt` is higher nearer the cut-off, and -inf for a post that may not be asked about. Posts
    with one value in `copies` are asked about once. A group's turns are equal unless it has under a
    fifth of the posts, so that a tiny group does not use up the questions.
    """
    order = np.argsort(-doubt, kind="stable")
    order = order[np.isfinite(doubt[order])]
    order = order[np.sort(np.unique(copies[order], return_index=True)[1])]
    turn = np.empty(len(order))
    for index in np.unique(group[order]):
        members = group[order] == index
        turn[members] = (np.arange(members.sum()) + 0.5) / min(members.mean(), 0.2)
    return order[np.argsort(turn, kind="stable")[:count]]


def doubt_of(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Minus each score's distance from the cut-off, in logits. An answer's 0 or 1 gives -inf."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logits, cut = (
            np.log(value) - np.log1p(-value) for value in (scores, np.float64(threshold))
        )
        return np.nan_to_num(-np.abs(logits - cut), nan=-np.inf, neginf=-np.inf)
