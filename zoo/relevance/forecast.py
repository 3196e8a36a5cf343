"""Saying, before long work, what it will cost."""

import time

import torch

from zoo.relevance.corpus import Corpus
from zoo.relevance.encoder import Encoder
from zoo.relevance.feature_cache import cache_limit
from zoo.support.progress import note

_WORTH_A_WARNING = 30  # seconds
_SECONDS_TO_READ = 8e-6  # a post: parsing, cleaning, matching and the lexicon
_BYTES_OF_SCORES = 40  # a post, parts and result together


def forecast(encoder: Encoder, corpus: Corpus, device: torch.device) -> None:
    """From the encoder's pace on a few posts."""
    posts = len(corpus)
    if posts < 5000:
        return
    texts = next(corpus.batches(2048))["text"].to_list()
    was_training = encoder.training
    with torch.no_grad():
        # A GPU loads its kernels as it first meets them.
        encoder.to(device).eval()(texts[: 8 if device.type == "cpu" else None]).cpu()
        for size in (64, 512, 2048):
            start = time.perf_counter()
            encoder(sample := texts[:size]).cpu()
            if (spent := time.perf_counter() - start) > 0.1:
                break
    encoder.train(was_training)
    seconds = posts * (spent / len(sample) + _SECONDS_TO_READ)
    if seconds > _WORTH_A_WARNING:
        cached = min(posts * encoder.dim * 4, cache_limit()) * encoder.frozen
        note(
            f"Scoring {posts:,} posts takes about {seconds / 60:,.0f} "
            f"min{', less where cached,' if encoder.frozen else ''} and up to "
            f"{(cached + posts * _BYTES_OF_SCORES) / 1e6:,.0f} MB of disk. "
            "--sample N gives a quick look."
        )
