"""zoo sample: a sheet of posts to label, to judge a retrieval or to teach it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.relevance import estimation
from zoo.relevance.answers import comparable
from zoo.relevance.questions import doubt_of, most_uncertain
from zoo.reports.recording import Result
from zoo.reports.report import Report
from zoo.runs.atomic import write_atomically
from zoo.support.paths import PathLike, local
from zoo.support.text import cleaned
from zoo.tables import Source
from zoo.tables.frames import Frame, like
from zoo.tables.values import indexed
from zoo.tables.writing import FOR_EXCEL, to_csv
from zoo.workflows._scored_posts import ScoredPosts


@dataclass(frozen=True, kw_only=True)
class SampleResult(Result):
    """The `sheet` that was written. It is a pandas frame if the posts were given as one."""

    sheet: Frame = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"sheet": self.folder, "posts": len(self.sheet)}


def sample(
    run: PathLike,
    n: int = 400,
    *,
    questions: bool = False,
    out: PathLike = "sheet.csv",
    seed: int = 0,
    posts: Source = None,
) -> SampleResult:
    """Write a sheet of posts for people to label.

    The posts are in random order, without score or group, beside an empty `label` column. Posts
    that have an answer already are left out.

    Args:
        run: a folder from zoo retrieve.
        n: how many posts to put on the sheet.
        questions: choose the posts that the model can learn most from, for zoo retrieve --labels,
            and not a sample for zoo estimate.
        out: the sheet to write.
        seed: for the sample.
        posts: the run's posts, if they have moved.

    Returns:
        The sheet.

    Examples:
        >>> _ = zoo.retrieve("simulated", ["rent", "tenant"], recipe="ngram", out="topic")
        >>> zoo.sample("topic", 100).sheet.shape
        (100, 3)
    """
    if n < 1:
        raise ZooError(f"-n {n} is no number of posts. Ask for at least 1.")
    if n < 20 and not questions:
        raise ZooError(
            f"-n {n} is too few to estimate from. Label at least 20 posts; 400 is usual."
        )
    if local(out).exists() or local(out).suffix.lower() != ".csv":
        raise ZooError(
            f"{out} {'exists already' if local(out).exists() else 'is no .csv name'}. "
            "Choose another --out."
        )
    scored = ScoredPosts(run, posts)
    if questions:
        sheet, then = _questions(scored, n, seed), f"repeat zoo retrieve with --labels {out}"
    else:
        sheet, then = _stratified(scored, n, seed), f"run: zoo estimate {run} {out}"
    local(out).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(local(out), FOR_EXCEL + to_csv(sheet))
    finding = (
        f"{len(sheet):,} posts to label. Have each labeller fill a copy's label column with yes or "
        f"no, then {then}"
    )
    return SampleResult(
        sheet=like(posts, sheet), report=Report("Sample", finding), folder=local(out)
    )


def _stratified(scored: ScoredPosts, count: int, seed: int) -> pl.DataFrame:
    unanswered = np.flatnonzero(~scored.answered)
    chosen = unanswered[estimation.draw_sample(scored.stratum[unanswered], count, seed)]
    # The letter keeps a spreadsheet from reading a code as a number.
    codes = pl.Series([f"p{code:015x}" for code in scored.codes[chosen]], dtype=pl.String)
    return scored.at(chosen).select(code=codes, label=pl.lit(None, pl.String), text="text")


def _questions(scored: ScoredPosts, count: int, seed: int) -> pl.DataFrame:
    doubt = doubt_of(scored.scores, scored.scores[scored.selected].min())
    doubt[scored.answered] = -np.inf
    group = indexed(scored.rows["group"])[1]
    # Copies of a post share a score, and so are told apart without reading every text.
    posts = scored.at(most_uncertain(doubt, group, scored.scores, count))
    posts = posts.filter(comparable(cleaned(pl.col("text"))).is_first_distinct())
    shuffled = posts[np.random.default_rng(seed % 2**64).permutation(len(posts))]
    return shuffled.select("id", label=pl.lit(None, pl.String), text="text")
