"""What a retrieval found, in plain words, and what to do next."""

import math
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.relevance.corpus import Corpus
from zoo.relevance.evaluation import Ranking, log_odds
from zoo.reports.report import Report

_EVEN = 1.25  # odds ratios within this factor of 1 are called even
_BROAD_SHARE = 0.2
_FEW_MATCHES = 15
_NAMED_KEYWORDS = 10


class Basis(NamedTuple):
    """What the selection rests on."""

    folder: Path
    about: str
    answer_sources: pl.Series  # one entry for each answered post
    used_keywords: set[int]  # indexes of those that match any post
    screen: dict[str, float]  # its metrics, if one was used


def verdict(corpus: Corpus, ranking: Ranking, basis: Basis) -> Report:
    """The opening of a retrieval's report."""
    selected, matched = int(ranking.selected.sum()), int(ranking.matched.sum())
    size = f"{selected:,} of {len(ranking.row):,} posts are selected as on the topic"
    size += f"; the keywords alone match {matched:,}." if matched else "."
    notes = []
    if corpus.keywords:
        unused = [w for at, w in enumerate(corpus.keywords.words) if at not in basis.used_keywords]
        if unused:
            more = len(unused) - _NAMED_KEYWORDS
            named = ", ".join(unused[:_NAMED_KEYWORDS])
            named += f" and {more:,} more" if more > 0 else ""
            notes.append(f"These keywords match nothing: {named}.")
        if 0 < matched < _FEW_MATCHES:
            notes.append("So few matches make the selection uncertain.")
    if selected > _BROAD_SHARE * len(ranking.row):
        notes.append(
            "Over a fifth of the posts are selected. That is fine for a common topic, but in a "
            "corpus that was collected by keywords, much of the topic would be missed."
        )
    if basis.screen:
        notes.append(screen_sentence(basis.screen))
    if len(basis.answer_sources):
        sources = basis.answer_sources.drop_nulls().value_counts().sort("source").rows()
        named = ", ".join(f"{count:,}: {source}" for source, count in sources)
        answered = f"{len(basis.answer_sources):,} posts follow an answer"
        notes.append(f"{answered} ({named})." if named else f"{answered}.")
    finding = " ".join([size, *_lean(ranking, corpus.groups)])
    return Report("Posts on the topic", finding, notes=notes, next_step=_next_step(corpus, basis))


def lean_in_words(chosen: np.ndarray, everyone: np.ndarray, groups: list[str]) -> str:
    """From the counts by group."""
    ratios = log_odds(chosen, everyone)
    odds = math.exp(ratios.max())
    return "even" if odds < _EVEN else f"{odds:.1f} to 1 for {groups[int(ratios.argmax())]}"


def screen_sentence(metrics: dict[str, float]) -> str:
    prefix = "screen/missed/"
    groups = [(n, name.removeprefix(prefix)) for name, n in metrics.items() if prefix in name]
    most = ", ".join(f"{n:,.0f} {group}" for n, group in sorted(groups, reverse=True)[:8])
    return (
        f"A screen chose {metrics['screen/encoded']:,.0f} posts to encode. By a random check of "
        f"{metrics['screen/checked']:,.0f} that it had passed over, it still misses about "
        f"{metrics['screen/missed']:,.0f}{f' ({most})' if most else ''}; --no-screen encodes all."
    )


def _lean(ranking: Ranking, groups: list[str]) -> list[str]:
    if len(groups) < 2:
        return ["The posts have no groups, so the selection's lean is not known."]
    known = ranking.group >= 0
    everyone, selected, matched = (
        np.bincount(ranking.group[known], None if among is None else among[known], len(groups))
        for among in (None, ranking.selected, ranking.matched)
    )
    if not selected.any():
        return []

    counts = ", ".join(f"{count:,.0f} {group}" for group, count in zip(groups[:8], selected))
    lean = f"the selection ({counts}) is {lean_in_words(selected, everyone, groups)}"
    if matched.any():
        lean += f", where the keywords are {lean_in_words(matched, everyone, groups)}"
    return [f"Allowing for how much each group posts, {lean}."]


def _next_step(corpus: Corpus, basis: Basis) -> str:
    measure = f"zoo sample {shlex.quote(str(basis.folder))} and zoo estimate"
    if not corpus.keywords or len(basis.answer_sources):
        return f"Measure its precision and each group's recall with {measure}."
    name = "" if basis.about else "name the topic with --about, and "
    return (
        f"Read the posts at the cut-off in the report. To improve the selection, {name}"
        f"answer questions with --judge person --ask 100. To measure it, use {measure}."
    )
