"""zoo audit --suggest: retrieve the topic, then see which words the list lacks."""

import tempfile

import polars as pl

from zoo.hashing import luckiest
from zoo.relevance.keywords import Keywords
from zoo.relevance.suggestions import balancing_keywords
from zoo.tables import Table
from zoo.text import cleaned
from zoo.workflows.retrieve import retrieve

_MOST_POSTS = 200_000


def suggest_keywords(table: Table, keywords: Keywords) -> pl.DataFrame:
    size = table.using(table.frame.select(pl.len())).read().item()
    chosen = table.at_rows(luckiest(size, _MOST_POSTS)).frame
    posts = table.using(chosen.select(cleaned(pl.col("text")), "group")).read()
    with tempfile.TemporaryDirectory() as folder:
        scores = retrieve(posts, keywords.words, substring=keywords.substring, out=folder).scores
    return balancing_keywords(posts.with_columns(scores["selected"]), keywords)
