from collections.abc import Sequence
from typing import Annotated

import numpy as np
import polars as pl
import torch
from annotated_types import Ge, Interval
from torch import Tensor

from zoo.relevance import Batch, Head, ngram_keys, resize_on_load
from zoo.support import map_threads, slices

_FILTER = 2**20 - 1
_POSTS_AT_ONCE = 4096  # their phrases then fit the processor's cache


class Lexicon(Head):
    """Scores a post by its one most telling word or pair of words.

    A mean of token vectors dilutes a single decisive word, and this does not. A phrase's rate is
    the share of the training posts with it that are on the topic.

    Args:
        share: its part of the score.
        prior_posts: off-topic posts imagined for every phrase, so that a rare one says little.
        min_rate: phrases with a lower rate are not kept.
        exposed: let the debiasing heads see and change the rate, as they do the encoder's features.
    """

    needs_descent = False
    width = 1
    bounded = True
    phrases: Tensor  # their hashes, sorted
    rates: Tensor

    def __init__(
        self,
        share: Annotated[float, Interval(gt=0, le=1)] = 0.45,
        prior_posts: Annotated[float, Ge(0)] = 3.0,
        min_rate: Annotated[float, Interval(ge=0, le=1)] = 0.02,
        exposed: bool = True,
    ) -> None:
        super().__init__()
        self.share, self.exposed = share, exposed
        self.prior_posts, self.min_rate = prior_posts, min_rate
        self.register_buffer("phrases", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("rates", torch.zeros(0))
        resize_on_load(self)
        self._on_topic = 0.5

    def adapt(self, examples: Batch) -> None:
        texts, targets = examples.texts, examples.target
        self._on_topic = float(targets.mean())
        keys, offsets = ngram_keys(texts)
        posts = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(offsets))
        if self.min_rate:  # then only the phrases of a likely post can be kept
            likely = np.repeat(targets.cpu().numpy() > 0, np.diff(offsets))
            maybe = _maybe_among(keys, keys[likely])
            keys, posts = keys[maybe], posts[maybe]
        # Whole thousandths add up the same in whatever order the threads finish.
        target = pl.lit((targets * 1000).round().long().cpu().numpy()).gather(pl.col("post"))
        rates = (
            pl.DataFrame({"phrase": keys, "post": posts})
            .unique()
            .with_columns(target=target)
            .group_by("phrase")
            .agg(rate=pl.col("target").sum() / 1000 / (pl.len() + self.prior_posts))
            .filter(pl.col("rate") >= self.min_rate)
            .sort("phrase")
        )
        self.phrases = self.phrases.new_tensor(rates["phrase"].to_numpy())
        self.rates = self.rates.new_tensor(rates["rate"].to_numpy())

    def columns(self, texts: Sequence[str]) -> Tensor:
        parts = [texts[part] for part in slices(len(texts), _POSTS_AT_ONCE)] or [texts]
        return torch.from_numpy(np.concatenate([*map_threads(self._best_rates, parts)]))[:, None]

    def _best_rates(self, texts: Sequence[str]) -> np.ndarray:
        keys, offsets = ngram_keys(texts)
        phrases, rates = self.phrases.cpu().numpy(), self.rates.cpu().numpy()
        maybe = _maybe_among(keys, phrases)
        found = (
            pl.Series(keys[maybe])
            .replace_strict(
                pl.Series(phrases), pl.Series(rates), default=0, return_dtype=pl.Float32
            )
            .to_numpy()
        )
        best = np.zeros(len(texts), np.float32)
        np.maximum.at(best, np.searchsorted(offsets, maybe, "right") - 1, found)
        return best

    def score(self, features: Tensor) -> Tensor:
        return features[:, 0]

    def loss(self, features: Tensor, batch: Batch, progress: float) -> Tensor | None:
        """Holds the rate to the target while an adversary pulls at it."""
        if not features.requires_grad:
            return None
        error = (batch.weight * (self.score(features).float() - batch.target) ** 2).mean()
        return error / (self._on_topic * (1 - self._on_topic))  # so that guessing costs about 1


def _maybe_among(keys: np.ndarray, phrases: np.ndarray) -> np.ndarray:
    """Indexes of the keys that are among the phrases, and of a few others: a quick first filter."""
    listed = np.zeros(_FILTER + 1, bool)
    listed[phrases & _FILTER] = True
    return np.flatnonzero(listed[keys & _FILTER])
