"""zoo audit --suggest: retrieve the topic, then see which words the list lacks."""

import tempfile

import numpy as np
import polars as pl

from zoo.hashing import counter_keys
from zoo.relevance.keywords import Keywords
from zoo.relevance.suggestions import balancing_keywords
from zoo.tables import Table
from zoo.text import cleaned
from zoo.workflows.retrieve import retrieve

_MOST_POSTS = 200_000


def suggest_keywords(table: Table, keywords: Keywords) -> pl.DataFrame:
    size = table.using(table.frame.select(pl.len())).read().item()
    rows = pl.Series(counter_keys(np.arange(size)).argsort()[:_MOST_POSTS], dtype=pl.UInt32)
    chosen = table.frame.filter(pl.col("row").is_in(rows.implode()))
    posts = table.using(chosen.select(cleaned(pl.col("text")), "group")).read()
    with tempfile.TemporaryDirectory() as folder:
        scores = retrieve(posts, keywords.words, substring=keywords.substring, out=folder).scores
    return balancing_keywords(posts.with_columns(scores["selected"]), keywords)
