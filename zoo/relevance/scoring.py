"""Scoring a whole corpus in parts on disk, so that memory stays flat and a restart resumes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from lightning import Callback, Trainer

from zoo.atomic import replacing
from zoo.progress import note, progress
from zoo.relevance.data import PREDICT_ROWS, PostsData
from zoo.relevance.features import cache_limit
from zoo.relevance.measures import Ranking
from zoo.relevance.module import RelevanceModule

_WORTH_A_WARNING = 30  # seconds
_SECONDS_TO_READ = 8e-6  # a post: parsing, cleaning, matching and the lexicon
_BYTES_OF_SCORES = 40  # a post, parts and result together


def forecast(module: RelevanceModule, data: PostsData, device: torch.device) -> None:
    """Before long work, say what it will cost, from the encoder's pace on a few posts."""
    posts, encoder = len(data.corpus), module.load().encoder
    if posts < 5000:
        return
    texts = next(data.corpus.batches(2048))["text"].to_list()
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
            f"min{', less where cached,' * encoder.frozen} and up to "
            f"{(cached + posts * _BYTES_OF_SCORES) / 1e6:,.0f} MB of disk. "
            "--sample N gives a quick look."
        )


def score_corpus(
    trainer: Trainer,
    module: RelevanceModule,
    data: PostsData,
    parts: Path,
    resume: bool,
    ckpt_path: str | None,
) -> pl.LazyFrame:
    """Every post's `row`, `id`, `score`, `matched`, `group` and `gold`, in the input's order."""
    data.skipped_batches = (
        {int(part.stem) for part in parts.glob("[0-9]*.parquet")} if resume else set()
    )
    if data.skipped_batches:
        note(
            f"Resuming: about {len(data.skipped_batches) * PREDICT_ROWS:,} posts "
            "are scored already."
        )
    left = len(data.corpus) - len(data.skipped_batches) * PREDICT_ROWS
    with progress("Scoring posts", left // trainer.world_size) as advance:
        trainer.callbacks.append(_PartWriter(parts, data, advance))  # type: ignore[attr-defined]
        trainer.predict(
            module,
            datamodule=data,
            return_predictions=False,
            ckpt_path=ckpt_path,
            weights_only=True,
        )
    trainer.strategy.barrier()
    return pl.scan_parquet(sorted(parts.glob("[0-9]*.parquet")), glob=False)


def ranking_of(scored: pl.DataFrame, selected: np.ndarray) -> Ranking:
    row, score, matched, group, gold = (
        scored[name].to_numpy() for name in ("row", "score", "matched", "group", "gold")
    )
    return Ranking(row, score, selected, matched, np.zeros_like(matched), group, gold)


class _PartWriter(Callback):
    def __init__(self, parts: Path, data: PostsData, advance: Callable[[int], None]) -> None:
        self.parts, self.data, self.advance = parts, data, advance

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any, **__: Any
    ) -> None:
        number, posts = outputs
        corpus, gold = self.data.corpus, pl.col("gold")
        if "split" in corpus.posts.columns or self.data.use_gold:  # only test rows may judge
            posts = (
                corpus.with_splits(posts, 0, self.data.test_share) if self.data.use_gold else posts
            )
            gold = pl.when(pl.col("split") == "test").then(gold).otherwise(-1).alias("gold")
        part = posts.select(
            "row", "id", "score", "group", gold, matched=pl.col("keywords").list.len() > 0
        )
        self.parts.mkdir(parents=True, exist_ok=True)
        with replacing(self.parts / f"{number:08}.parquet") as scratch:
            part.write_parquet(scratch)
        self.advance(len(part) * trainer.is_global_zero)
