"""Scoring a log's posts with a retrieval's model, for zoo trends --topic."""

import numpy as np
import polars as pl

from zoo.relevance import saved, screen
from zoo.reports.verdict import screen_sentence
from zoo.support.devices import announce
from zoo.support.paths import PathLike
from zoo.support.progress import note
from zoo.tables.sources import fingerprint
from zoo.tables.values import indexed
from zoo.trending.topic import with_topic


def model_fingerprint(run: PathLike) -> str:
    return fingerprint(saved.heads_file(run))


def on_topic(
    rows: pl.DataFrame, run: PathLike, users: pl.DataFrame | None, screens: bool
) -> pl.DataFrame:
    scorer = saved.load(run)
    announce(scorer.device)

    def score(posts: pl.DataFrame) -> np.ndarray:
        if not (screens and screen.is_worthwhile(scorer, len(posts))):
            return scorer.score_cleaned(posts["text"].to_list()).numpy()
        group = pl.lit(None, pl.String)
        if users is not None and "group" in users:
            group = pl.col("user").replace_strict(users["user"], users["group"], default=None)
        names, indexes = indexed(posts.with_columns(group=group)["group"])
        posts = posts.with_row_index("row").with_columns(group=indexes, wanted=False)
        found = pl.concat(
            part.with_columns(**screen.screen(scorer, part, scorer.threshold)._asdict())
            for part in posts.iter_slices(screen.part_size(len(posts)))
        )
        if metrics := screen.screen_metrics(found, names):
            note(screen_sentence(metrics))
        return found["score"].to_numpy()

    return with_topic(rows, score, scorer.threshold)
