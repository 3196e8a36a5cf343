"""The report of a retrieval: who is selected, and posts to judge it by."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from zoo.relevance.audit import audit_keywords
from zoo.relevance.corpus import Corpus
from zoo.relevance.evaluation import Ranking
from zoo.reports.audit import audit_report
from zoo.reports.measures import measures_section
from zoo.reports.report import Report, Section
from zoo.reports.verdict import Basis, verdict
from zoo.support.text import cleaned

_SHOWN_POSTS = 10
_UNKNOWN = "(unknown)"


def retrieval_report(
    corpus: Corpus, ranking: Ranking, order: np.ndarray, metrics: dict[str, Any], basis: Basis
) -> Report:
    """`order` lists the ranking's places from the best post to the worst."""
    by_group = _counts_by_group(ranking, corpus.groups)
    top, edge = _examples(corpus, ranking, order)
    sections = [
        Section(
            "Who is selected",
            "Each group's posts, those that the keywords match, and those that the model selects.",
            by_group,
            caption="From all posts, those trained on included.",
        ),
        measures_section(metrics),
        Section(
            "Posts at the top",
            "Each group's highest scores. These should be plainly on the topic.",
            top,
            private=True,
        ),
        Section(
            "Posts at the cut-off",
            "The last posts in and the first out. If most are off the topic, lower --top; if most "
            "are on it, raise it.",
            edge,
            private=True,
            brief=False,
        ),
    ]
    if corpus.keywords and len(corpus.groups) > 1 and ranking.matched.any():
        audit = audit_keywords(corpus.posts, corpus.keywords, among=ranking.row[ranking.matched])
        (lean,) = audit_report(audit).sections
        sections.insert(0, replace(lean, brief=False))
    return Report("Posts on the topic", verdict(corpus, ranking, basis), sections)


def _counts_by_group(ranking: Ranking, groups: list[str]) -> pl.DataFrame:
    names = [*groups, _UNKNOWN]
    group = ranking.group % len(names)
    kinds = {"posts": None, "keywords match": ranking.matched, "selected": ranking.selected}
    counts = {name: np.bincount(group, among, len(names)) for name, among in kinds.items()}
    table = pl.DataFrame({"group": names} | counts).cast(dict.fromkeys(kinds, pl.Int64))
    return table.filter(pl.col("posts") > 0)


def _examples(
    corpus: Corpus, ranking: Ranking, order: np.ndarray
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each group's best posts, and those on either side of the cut-off."""
    cut = int(ranking.selected.sum())
    top = order[: np.clip(cut, _SHOWN_POSTS, 2000)]
    edge = order[max(cut - _SHOWN_POSTS // 2, 0) :][:_SHOWN_POSTS]
    wanted = corpus.posts.at_rows(ranking.row[np.concatenate([top, edge])]).read()
    texts = wanted.select("row", "group", post=cleaned(pl.col("text")).str.head(400))

    def posts_at(places: np.ndarray) -> pl.DataFrame:
        picked = pl.DataFrame(
            {key: getattr(ranking, key)[places] for key in ("row", "score", "selected")}
        )
        return picked.join(texts, on="row", maintain_order="left").drop("row")

    best = posts_at(top).unique("post", keep="first", maintain_order=True)
    turn = pl.int_range(pl.len()).over("group")  # each group's best, in turn
    best = best.sort(turn, maintain_order=True).head(_SHOWN_POSTS).sort("score", descending=True)
    return best.drop("selected"), posts_at(edge)
