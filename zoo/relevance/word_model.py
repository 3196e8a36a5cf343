"""A cheap model that learns to foretell a costly one's scores from the posts' words."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from zoo.relevance.ngrams import ngram_keys

_BUCKETS = 2**20
_FREE = 3.0  # the scale of the intercept and the heads' columns, which the penalty barely holds
_STEPS = 25


class WordModel:
    """Ridge regression on the TF-IDF of these posts' words, and on any further `columns`."""

    def __init__(self, texts: Sequence[str], columns: np.ndarray | None = None) -> None:
        keys, offsets = ngram_keys(texts, pairs=False)
        buckets = (keys & (_BUCKETS - 1)).astype(np.int32)
        uses = np.bincount(buckets, minlength=_BUCKETS)
        shared = uses > 1  # a word that is used once can teach nothing about another post
        rarity = np.log1p(len(texts) / uses.clip(min=1)) * shared
        numbers = shared.cumsum(dtype=np.int32) * shared
        words = sparse.csr_array(
            (rarity.astype(np.float32)[buckets], numbers[buckets], offsets.astype(np.int32)),
            (len(texts), shared.sum() + 1),
        )
        squares = sparse.csr_array((words.data**2, words.indices, words.indptr), words.shape)
        words.data /= np.repeat(np.sqrt(squares.sum(axis=1) + 1e-9), np.diff(offsets))
        dense = np.ones((len(texts), 1), np.float32)
        if columns is not None:
            dense = np.column_stack([dense, columns / (np.abs(columns).max(axis=0) + 1e-9)])
        self._features = sparse.hstack([sparse.csr_array(_FREE * dense), words], format="csr")

    def guesses(self, known: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A value for every post, from the `values` of those that `known` marks."""
        features = self._features[np.flatnonzero(known)]
        weights = lsqr(features, values[known].astype(np.float32), damp=1, iter_lim=_STEPS)[0]
        return self._features @ weights.astype(np.float32)


def best_of(guesses: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """Indexes of the highest guesses among the marked posts, the best first."""
    candidates = np.flatnonzero(among)
    if 0 <= count < len(candidates):
        candidates = np.sort(candidates[np.argpartition(-guesses[candidates], count)[:count]])
    return candidates[np.argsort(-guesses[candidates], kind="stable")][: max(count, 0)]
