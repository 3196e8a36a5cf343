"""Marking the posts that count as votes when the election is about one topic."""

from collections.abc import Callable

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.support.text import cleaned, hashtags

IS_VOTE = pl.col("relevance") >= 0.5


def with_topic(
    rows: pl.DataFrame, score: Callable[[pl.DataFrame], np.ndarray], cut_off: float
) -> pl.DataFrame:
    """Add `relevance`: the score, its odds shifted so that the cut-off is at 0.5.

    Only distinct posts that carry an item are scored. `score` gets their `text` and `user`.
    """
    if "text" not in rows.columns:
        raise ZooError("--topic scores posts, and this log has no text. Name it with --text.")
    votes = pl.lit(True) if "item" in rows.columns else hashtags(pl.col("text")).list.len() > 0
    texts = rows.select(pl.when(votes).then(cleaned(pl.col("text")))).to_series()
    posts = rows.select("user", text=texts).drop_nulls("text")
    posts = posts.unique("text", keep="first", maintain_order=True)
    distinct = posts["text"]
    scores = score(posts) if len(distinct) else np.empty(0)
    above, below = scores * (1 - cut_off), (1 - scores) * cut_off
    shifted = np.divide(above, above + below, out=np.full(len(scores), 0.5), where=above != below)
    return rows.with_columns(
        relevance=texts.replace_strict(distinct, shifted, default=0.0, return_dtype=pl.Float64)
    )
