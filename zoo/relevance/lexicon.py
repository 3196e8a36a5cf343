"""A second view of a post: its one most telling word or pair of words.

A mean of token vectors dilutes a single decisive word; this does not.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from zoo.relevance.encoder import resize_on_load
from zoo.relevance.ngrams import ngram_keys

_PRIOR_POSTS = 3  # off-topic posts imagined for every phrase, so that a rare one says little
_LEAST_RATE = 0.02
_FILTER = 2**22 - 1


class Lexicon(nn.Module):
    """For each phrase, by its hash, the share of the posts using it that are on the topic."""

    phrases: Tensor
    rates: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("phrases", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("rates", torch.zeros(0))
        resize_on_load(self)

    def fit(self, texts: Sequence[str], targets: Tensor) -> None:
        keys, offsets = ngram_keys(texts)
        posts = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(offsets))
        # Whole thousandths add up the same in whatever order the threads finish.
        target = pl.lit((targets * 1000).round().long().cpu().numpy()).gather(pl.col("post"))
        rates = (
            pl.DataFrame({"phrase": keys, "post": posts})
            .unique()
            .with_columns(target=target)
            .group_by("phrase")
            .agg(rate=pl.col("target").sum() / 1000 / (pl.len() + _PRIOR_POSTS))
            .filter(pl.col("rate") >= _LEAST_RATE)
            .sort("phrase")
        )
        self.phrases = self.phrases.new_tensor(rates["phrase"].to_numpy())
        self.rates = self.rates.new_tensor(rates["rate"].to_numpy())

    def forward(self, texts: Sequence[str]) -> Tensor:
        keys, offsets = ngram_keys(texts)
        phrases, rates = self.phrases.cpu().numpy(), self.rates.cpu().numpy()
        listed = np.zeros(_FILTER + 1, bool)  # spares most keys the binary search
        listed[phrases & _FILTER] = True
        maybe = np.flatnonzero(listed[keys & _FILTER])
        places = np.searchsorted(phrases, keys[maybe]).clip(max=len(phrases) - 1)
        found = rates[places] * (phrases[places] == keys[maybe])
        best = np.zeros(len(texts), np.float32)
        np.maximum.at(best, np.searchsorted(offsets, maybe, "right") - 1, found)
        return torch.from_numpy(best).to(self.rates.device)
