"""The report of a retrieval: who is selected, and posts to judge it by."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from zoo.relevance.audit import audit_keywords
from zoo.relevance.corpus import Corpus
from zoo.relevance.evaluation import Ranking
from zoo.reports.audit import lean_section
from zoo.reports.measures import measures_section
from zoo.reports.report import Report, Section
from zoo.reports.verdict import Basis, verdict
from zoo.support.text import cleaned

_SHOWN_POSTS = 10
_UNKNOWN = "(unknown)"


def retrieval_report(
    corpus: Corpus,
    ranking: Ranking,
    order: np.ndarray,
    metrics: dict[str, Any],
    basis: Basis,
    methods: str,
) -> Report:
    """`order` lists the ranking's places from the best post to the worst."""
    top, edge = _examples(corpus, ranking, order)
    paragraph, _, references = methods.partition("\n\n")
    sections = [
        _by_group(ranking, corpus.groups, metrics),
        Section(
            "Posts at the top",
            "These have each group's highest scores, and should be plainly on the topic.",
            top,
            private=True,
        ),
        Section(
            "Posts at the cut-off",
            "These are the last posts in and the first out. If most are off the topic, select "
            "fewer with --top N; if most are on it, select more.",
            edge,
            private=True,
            brief=False,
        ),
        replace(measures_section(metrics), brief="precision/n" in metrics),
        Section(
            "A methods paragraph to adapt",
            paragraph,
            brief=False,
            caption=f"References: {references}",
        ),
    ]
    if corpus.keywords and len(corpus.groups) > 1 and ranking.matched.any():
        audit = audit_keywords(corpus.posts, corpus.keywords, among=ranking.row[ranking.matched])
        sections.insert(-1, replace(lean_section(audit), brief=False))
    return replace(verdict(corpus, ranking, basis), sections=sections)


def _by_group(ranking: Ranking, groups: list[str], metrics: dict[str, Any]) -> Section:
    names = [*groups, _UNKNOWN if groups else "all"]
    group = ranking.group % len(names)
    kinds = {"posts": None, "keyword matches": ranking.matched, "selected": ranking.selected}
    counts = {name: np.bincount(group, among, len(names)) for name, among in kinds.items()}
    table = pl.DataFrame({"group": names} | counts).cast(dict.fromkeys(kinds, pl.Int64))
    explanation = (
        "Each group's posts, those that the keywords match, and those that the model selects. A "
        "group may truly discuss the topic more."
    )
    for start, title in (("keywords/", "keywords' recall"), ("", "selection's recall")):
        recalls = [metrics.get(f"{start}precision/recall_selected/{name}") for name in names]
        if any(recall is not None for recall in recalls):
            table = table.with_columns(pl.Series(title, recalls, pl.Float64))
    if "selection's recall" in table.columns:
        explanation += " Recall is the share of its on-topic posts found, by the gold labels."
    return Section(
        "Who is selected",
        explanation,
        table.filter(pl.col("posts") > 0),
        caption="The counts include the posts that were trained on.",
    )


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
