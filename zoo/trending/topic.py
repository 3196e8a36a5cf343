"""Marking the posts that count as votes when the election is about one topic."""

from collections.abc import Callable

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.text import cleaned, hashtags


def with_topic(rows: pl.DataFrame, selected: Callable[[list[str]], np.ndarray]) -> pl.DataFrame:
    """Add `on_topic`. Only distinct posts that carry an item are scored."""
    if "text" not in rows.columns:
        raise ZooError("--topic scores posts, and this log has no text. Name it with --text.")
    votes = pl.lit(True) if "item" in rows.columns else hashtags(pl.col("text")).list.len() > 0
    texts = rows.select(pl.when(votes).then(cleaned(pl.col("text")))).to_series()
    distinct = texts.drop_nulls().unique(maintain_order=True)
    chosen = distinct.filter(selected(distinct.to_list())) if len(distinct) else distinct
    return rows.with_columns(on_topic=texts.is_in(chosen.implode()).fill_null(False))
