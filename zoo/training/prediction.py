"""Scoring a whole corpus in parts on disk, so that memory stays flat and a restart resumes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from lightning import Callback, Trainer
from torch import Tensor

from zoo.relevance.batch import UNKNOWN
from zoo.relevance.screen import is_worthwhile
from zoo.runs.atomic import replacing
from zoo.support.progress import note, progress
from zoo.training.parts import Part, Parts
from zoo.training.posts_data import PostsData
from zoo.training.relevance_module import RelevanceModule


def score_corpus(
    trainer: Trainer,
    module: RelevanceModule,
    data: PostsData,
    folder: Path,
    screen: bool,
    top: int | None,
) -> pl.LazyFrame:
    """Every post's `row`, `id`, `score`, `matched`, `keywords`, `answered`, `group` and `gold`, and
    the fields of `Screened`, in the input's order."""
    screens = screen and is_worthwhile(module.scorer, len(data.corpus))
    parts = Parts(data.corpus, module.threshold if screens else None)
    scored = _score_parts(trainer, module, data, parts, folder / "first")
    if not screens or top is None:
        return scored
    best = scored.filter("encoded").select(pl.col("score").top_k(top)).collect()["score"].to_numpy()
    if len(best) == top and best.min() >= module.threshold:
        return scored
    # The top posts reach below the cut-off, but no lower than as many of those encoded so far.
    parts = Parts(data.corpus, float(best.min()) if len(best) == top and best.min() > 0 else None)
    return _score_parts(trainer, module, data, parts, folder / "deeper")


def _score_parts(
    trainer: Trainer,
    module: RelevanceModule,
    data: PostsData,
    parts: Parts,
    folder: Path,
) -> pl.LazyFrame:
    folder = trainer.strategy.broadcast(folder)  # without `out`, each process has made its own
    done = {int(part.stem) for part in folder.glob("[0-9]*.parquet")}  # by an interrupted run
    parts = replace(parts, done=trainer.strategy.broadcast(done))
    if parts.done:
        note(f"Resuming: about {len(parts.done) * parts.rows:,} posts are scored already.")
    left = len(data.corpus) - len(parts.done) * parts.rows
    sharing = trainer.world_size if parts.screen_at is None else 1
    with progress("Scoring posts", left // sharing) as advance:
        trainer.callbacks.append(writer := _PartWriter(folder, data, advance))  # type: ignore[attr-defined]
        trainer.predict(module, parts, return_predictions=False)
        trainer.callbacks.remove(writer)  # type: ignore[attr-defined]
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
        if batch.screen_at is not None and not trainer.is_global_zero:
            return
        posts, counted = batch.posts, pl.lit(True)
        if "encoded" not in posts:
            posts = posts.with_columns(encoded=True, checked=False, missed=0.0)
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
            "encoded",
            "checked",
            "missed",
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
