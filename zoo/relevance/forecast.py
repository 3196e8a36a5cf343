"""Saying, before long work, what it will cost."""

import time

import numpy as np
import polars as pl
import torch

from zoo.relevance.corpus import Corpus
from zoo.relevance.encoder import Encoder
from zoo.relevance.feature_cache import cache_limit
from zoo.relevance.scorer import Scorer
from zoo.relevance.screen import is_worthwhile
from zoo.support.hashing import counter_keys
from zoo.support.progress import note

_WORTH_A_WARNING = 30  # seconds
_SECONDS_TO_READ, _SECONDS_TO_SCREEN = 1e-5, 1e-5  # a post
_BYTES_OF_SCORES = 40  # a post, parts and result together
_SCREENED_SHARE, _SCREENED_AT_LEAST = 0.04, 6000  # are encoded, for a topic of 2% of the posts
_PEEKED_AT, _PROBES = 8192, 32


def forecast(scorer: Scorer, corpus: Corpus, device: torch.device, screen: bool) -> None:
    """From the encoder's pace on a few posts, and from how many of them are cached."""
    posts = len(corpus)
    if posts < 5000:
        return
    first = next(corpus.batches(_PEEKED_AT))
    screens = screen and is_worthwhile(scorer, posts)
    if screens:  # an earlier run has encoded the matches and the first random posts, and few others
        drawn = np.argsort(counter_keys(first["row"].to_numpy(), corpus.seed << 32))[:_PROBES]
        probes = pl.concat(
            [first[drawn], first.filter(pl.col("keywords").list.len() > 0)[:_PROBES]]
        )
    else:
        probes = first[:: len(first) // _PROBES]
    scorer.encoder.to(device)
    encoded = posts * _SCREENED_SHARE + _SCREENED_AT_LEAST if screens else posts
    encoded *= 1 - scorer.cached_share(probes["text"].to_list())
    seconds = posts * (_SECONDS_TO_READ + _SECONDS_TO_SCREEN * screens)
    if encoded:
        seconds += encoded * _pace(scorer.encoder, first["text"].to_list(), device)
    if seconds > _WORTH_A_WARNING:
        cached = min(encoded * scorer.encoder.dim * 4, cache_limit()) * scorer.encoder.frozen
        note(
            f"Scoring {posts:,} posts takes about {seconds / 60:,.0f} min"
            f"{', or more for a common topic,' if screens else ''} and up to "
            f"{(cached + posts * _BYTES_OF_SCORES) / 1e6:,.0f} MB of disk. "
            "--sample N gives a quick look."
        )


@torch.no_grad()
def _pace(encoder: Encoder, texts: list[str], device: torch.device) -> float:
    """Seconds a post."""
    was_training = encoder.training
    encoder.eval()(texts[: 24 if device.type == "cpu" else 2048]).cpu()  # kernels load at first use
    for size in (64, 512, 2048):
        start = time.perf_counter()
        encoder(sample := texts[:size]).cpu()
        if (spent := time.perf_counter() - start) > 0.05:
            break
    encoder.train(was_training)
    return spent / len(sample)
