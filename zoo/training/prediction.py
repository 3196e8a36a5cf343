"""Scoring a whole corpus in parts on disk, so that memory stays flat and a restart resumes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
from lightning import Callback, Trainer
from torch import Tensor

from zoo.relevance.batch import UNKNOWN
from zoo.runs.atomic import replacing
from zoo.support.progress import note, progress
from zoo.training.posts_data import PREDICT_ROWS, Part, Parts, PostsData
from zoo.training.relevance_module import RelevanceModule


def score_corpus(
    trainer: Trainer, module: RelevanceModule, data: PostsData, folder: Path, resume: bool
) -> pl.LazyFrame:
    """Every post's `row`, `id`, `score`, `matched`, `keywords`, `answered`, `group` and `gold`,
    in the input's order."""
    done = {int(part.stem) for part in folder.glob("[0-9]*.parquet")} if resume else set()
    if done:
        note(f"Resuming: about {len(done) * PREDICT_ROWS:,} posts are scored already.")
    left = len(data.corpus) - len(done) * PREDICT_ROWS
    with progress("Scoring posts", left // trainer.world_size) as advance:
        trainer.callbacks.append(_PartWriter(folder, data, advance))  # type: ignore[attr-defined]
        trainer.predict(module, Parts(data, done), return_predictions=False)
    trainer.strategy.barrier()
    return pl.scan_parquet(sorted(folder.glob("[0-9]*.parquet")), glob=False)


def measured_split(module: RelevanceModule, data: PostsData) -> str:
    """Whose gold labels may judge the scores: those of `test` rows, `unseen` posts, or `all`."""
    if "split" in data.corpus.posts.columns or data.use_gold:
        return "test"
    return "unseen" if len(module.scorer.correction.answered) else "all"


class _PartWriter(Callback):
    def __init__(self, folder: Path, data: PostsData, advance: Callable[[int], None]) -> None:
        self.folder, self.data, self.advance = folder, data, advance

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Tensor, batch: Part, *_: Any
    ) -> None:
        posts, counted = batch.posts, pl.lit(True)
        if measured_split(pl_module, self.data) == "test":
            posts = self.data.corpus.with_splits(posts, 0, self.data.test_share)
            counted = pl.col("split") == "test"
        answered = pl.col("answer").is_not_null()
        if len((correction := pl_module.scorer.correction).answered):
            answered |= pl.lit(correction.was_answered(batch.texts).numpy())
        part = posts.select(
            "row",
            "id",
            "group",
            score=outputs.cpu().numpy(),
            gold=pl.when(counted & ~answered).then("gold").otherwise(UNKNOWN),
            matched=pl.col("keywords").list.len() > 0,
            answered=answered,
            keywords="keywords",
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.folder / f"{batch.number:08}.parquet") as scratch:
            part.write_parquet(scratch)
        self.advance(len(part) * trainer.is_global_zero)
