"""How a keyword list leans against the corpus, and each keyword against the rest of the list.

The second test is Appendix A of Guo, Hwa, Lin and Chung, "Inflating Topic Relevance with Ideology:
A Case Study of Political Ideology Bias in Social Topic Detection Models".
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.relevance.keywords import Keywords
from zoo.support.progress import progress
from zoo.support.text import cleaned
from zoo.tables import Table
from zoo.tables.posts import census
from zoo.tables.values import in_order

NEUTRAL, MIXED = "neutral", "mixed"
_MIN_EXPECTED = 5  # the usual floor under a chi-square test's expected counts
_FORMS_SHOWN = 8


@dataclass(frozen=True)
class Lean:
    """Matching posts against the whole corpus. A positive `log_odds` favours the first group."""

    log_odds: float
    interval: tuple[float, float]
    leaning: str
    counts: dict[str, int]
    log_odds_by_group: dict[str, float]  # each group against all the others
    too_few: bool


@dataclass(frozen=True)
class KeywordLean:
    """`z` and `leaning` compare the keyword with the rest of the list, as Guo et al. do."""

    keyword: str
    z: float
    leaning: str
    too_few: bool
    counts: dict[str, int]
    corpus: Lean
    forms: dict[str, int]


@dataclass(frozen=True)
class Audit:
    """A list of several topics has an audit for each, and is `mixed` if they lean differently."""

    list: Lean
    keywords: "tuple[KeywordLean, ...]"
    posts: dict[str, int]
    posts_without_group: int
    confidence: float
    clustered: bool  # whether the intervals allow for authors who post many times
    topics: "dict[str, Audit]" = field(default_factory=dict)


def audit_keywords(
    posts: Table,
    keywords: Keywords,
    confidence: float = 0.99,
    among: np.ndarray | None = None,
    topics: Mapping[str, Keywords] | None = None,
) -> Audit:
    """If the rows that match are known, `among` spares searching the others.

    `topics` are parts of the list, which are audited in the same pass.
    """
    if not 0.5 < confidence < 1:
        raise ZooError(f"--confidence is between 0.5 and 1, as in 0.99, not {confidence}.")
    clustered = "user" in posts.columns
    author = pl.col("user").hash() if clustered else pl.lit(0, pl.UInt64)
    known = pl.col("user").is_not_null() if clustered else pl.lit(False)
    rows = posts.frame
    if among is not None:
        rows = rows.filter(pl.col("row").is_in(pl.Series(among).implode()))
    rows = rows.select("group", "text", author=pl.when(known).then(author))
    authors = census(posts, pl.col("group"), pl.when(known).then(author).alias("author"))
    groups = in_order(authors["group"])
    if len(groups) < 2:
        raise ZooError(
            f"An audit compares groups, and {posts.name} has {len(groups)}. Name the column with "
            "--group, or give the authors' groups with --users."
        )

    # The whole list and each topic count as further keywords, numbered -1, -2 and so on.
    lists = [range(len(keywords.words)), *map(keywords.indexes_of, (topics or {}).values())]
    members = pl.DataFrame(
        [(keyword, -number) for number, listed in enumerate(lists, 1) for keyword in listed],
        {"keyword": pl.Int32, "list": pl.Int32},
        orient="row",
    )
    hits, forms = [], []
    with progress("Matching keywords", int(authors["posts"].sum())) as advance:
        for batch in posts.using(rows.with_columns(cleaned(pl.col("text")))).batches():
            found = keywords.find(batch["text"])
            forms.append(keywords.forms(found))
            any_keyword = found.join(members, on="keyword").select("at", keyword="list").unique()
            found = pl.concat([found.select("at", "keyword"), any_keyword])
            found = batch.drop("text")[found["at"]].with_columns(found["keyword"])
            hits.append(found.group_by("group", "author", "keyword").len("hits"))
            advance(len(batch))
    matched = pl.concat(hits).group_by("group", "author", "keyword").sum()
    if matched.is_empty():
        raise keywords.no_match(posts.name)

    moments = _moments(matched, authors, groups, len(keywords.words) + len(lists))
    # With three groups or more, each is tested against the rest, so the level is shared out.
    tests = len(groups) if len(groups) > 2 else 1
    cut = NormalDist().inv_cdf(1 - (1 - confidence) / 2 / tests)
    spelled = pl.concat(forms).group_by("keyword", "form").sum()
    spelled = spelled.sort(["posts", "form"], descending=[True, False])
    spellings = spelled.group_by("keyword", maintain_order=True).head(_FORMS_SHOWN)
    forms_of = spellings.rows_by_key("keyword")
    totals = dict(zip(groups, moments[-1, 1].astype(int).tolist()))
    ungrouped = int(authors["posts"].sum()) - sum(totals.values())

    def keyword_lean(index: int, of_list: np.ndarray) -> KeywordLean:
        corpus = _against_corpus(moments[index], groups, cut)
        z, too_few = appendix_a(moments[index, 0], of_list[0])
        word, leaning = keywords.words[index], _leaning(z, groups, cut)
        seen = dict(forms_of.get(index, []))
        return KeywordLean(word, float(z[0]), leaning, too_few, corpus.counts, corpus, seen)

    audits = []
    for number, listed in enumerate(lists, 1):
        leans = tuple(keyword_lean(index, moments[-number]) for index in listed)
        lean = _against_corpus(moments[-number], groups, cut)
        audits.append(Audit(lean, leans, totals, ungrouped, confidence, clustered))
    whole, *parts = audits
    if len({part.list.leaning for part in parts}) > 1:
        whole = replace(whole, list=replace(whole.list, leaning=MIXED))
    return replace(whole, topics=dict(zip(topics or {}, parts)))


def appendix_a(with_keyword: np.ndarray, with_any: np.ndarray) -> tuple[np.ndarray, bool]:
    """Each group's two-proportion z against the others, among the posts that the list matches."""
    others, pooled = with_any.sum() - with_any, with_keyword.sum() / max(with_any.sum(), 1)
    with np.errstate(all="ignore"):
        gap = with_keyword / with_any - (with_keyword.sum() - with_keyword) / others
        z = gap / np.sqrt(pooled * (1 - pooled) * (1 / with_any + 1 / others))
    return np.nan_to_num(z), bool(with_any.min() * min(pooled, 1 - pooled) < _MIN_EXPECTED)


def _moments(
    matched: pl.DataFrame, authors: pl.DataFrame, groups: list[str], keywords: int
) -> np.ndarray:
    """By keyword and group, sums over authors of: hits, posts, hits², hits x posts, posts²."""
    group = pl.col("group").cast(pl.Enum(groups)).to_physical()
    hits, posts = pl.col("hits").cast(float), pl.col("posts").cast(float)

    def each(count: pl.Expr) -> pl.Expr:
        """A post without an author is a cluster of its own."""
        return pl.when(pl.col("author").is_null()).then(1).otherwise(count)

    moments = np.zeros((keywords, 5, len(groups)))
    sums = (
        authors.drop_nulls("group")
        .group_by(group)
        .agg(posts.sum(), (posts * each(posts)).sum().alias("squares"))
    )
    for index, total, squares in sums.rows():
        moments[:, [1, 4], index] = total, squares
    joined = matched.drop_nulls("group").join(authors, on=["group", "author"], nulls_equal=True)
    sums = joined.group_by("keyword", group).agg(
        hits.sum(),
        (hits * each(hits)).sum().alias("squares"),
        (hits * each(posts)).sum().alias("x"),
    )
    for keyword, index, *values in sums.rows():
        moments[keyword, [0, 2, 3], index] = values
    return moments


def _against_corpus(moments: np.ndarray, groups: list[str], cut: float) -> Lean:
    own, own_variance = _log_odds(moments)
    rest, rest_variance = _log_odds(moments.sum(axis=1, keepdims=True) - moments)
    ratios, errors = own - rest, np.sqrt(own_variance + rest_variance)
    hits, posts = moments[:2]
    interval = (float(ratios[0] - cut * errors[0]), float(ratios[0] + cut * errors[0]))
    return Lean(
        float(ratios[0]),
        interval,
        _leaning(ratios / errors * (hits.sum() > 0), groups, cut),
        dict(zip(groups, hits.astype(int).tolist())),
        dict(zip(groups, ratios.tolist())),
        bool(hits.sum() * posts.min() / posts.sum() < _MIN_EXPECTED),
    )


def _log_odds(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With its variance: the cluster sandwich, but never less than for independent posts."""
    hits, posts, hits_squared, crossed, posts_squared = moments
    rate, smoothed = hits / posts, (hits + 0.5) / (posts + 1)
    spread = hits_squared - 2 * rate * crossed + rate**2 * posts_squared
    clustered = spread / (posts * smoothed * (1 - smoothed)) ** 2
    independent = 1 / (hits + 0.5) + 1 / (posts - hits + 0.5)
    return np.log(smoothed / (1 - smoothed)), np.maximum(clustered, independent)


def _leaning(z: np.ndarray, groups: list[str], cut: float) -> str:
    return groups[int(z.argmax())] if z.max() > cut else NEUTRAL
