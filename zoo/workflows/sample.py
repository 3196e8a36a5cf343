"""zoo sample: a sheet of posts to label, from which `zoo estimate` judges a retrieval."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.relevance import estimation
from zoo.relevance.evaluation import best_first
from zoo.reports.recording import Result
from zoo.reports.report import Report
from zoo.reports.sheets import FOR_EXCEL, to_csv
from zoo.runs.atomic import write_atomically
from zoo.runs.folder import SCORES, read_run
from zoo.simulation import or_simulated
from zoo.support.hashing import counter_keys, mix, text_keys
from zoo.support.paths import PathLike, local
from zoo.tables import Source, describe, scan_posts
from zoo.tables.sources import fingerprint


@dataclass(frozen=True, kw_only=True)
class SampleResult(Result):
    sheet: pl.DataFrame = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"sheet": self.folder, "posts": len(self.sheet)}


class ScoredPosts:
    """A run's posts with their strata, and codes that give away neither score nor place."""

    def __init__(self, run: PathLike, posts: Source) -> None:
        config = read_run(run)[0]
        if not (local(run) / SCORES).exists():
            raise ZooError(f"{run} has no {SCORES}. Give the --out folder of zoo retrieve.")
        data = config["data"]
        posts = data["posts"] if posts is None else posts
        if isinstance(posts, str) and posts == describe(None):
            raise ZooError(f"{run} was made from a data frame. Pass it again, as posts.")
        users = None if data["users"] == describe(None) else data["users"]
        self.table = scan_posts(or_simulated(posts), users, data["columns"])
        scores = pl.read_parquet(local(run) / SCORES, glob=False)
        rows = self.table.using(self.table.frame.select("row", "id", "group")).read()
        self.rows = (
            rows.filter(pl.col("id").is_in(scores["id"].implode())) if data["sample"] else rows
        )
        if not self.rows["id"].equals(scores["id"]):
            raise ZooError(
                f"{self.table.name} is not the table that {run} scored. Name that with --posts."
            )
        row, selected = self.rows["row"].to_numpy(), int(scores["selected"].sum())
        if not selected:
            raise ZooError(f"{run} selected no post, so there is nothing to judge. Use --top.")
        self.stratum = estimation.strata(best_first(scores["score"].to_numpy(), row), selected)
        salt = text_keys([fingerprint(local(run) / SCORES)])
        self.codes = mix(counter_keys(row) ^ salt) >> np.uint64(4)


def sample(
    run: PathLike, n: int = 400, *, out: PathLike = "sheet.csv", seed: int = 0, posts: Source = None
) -> SampleResult:
    """Write a sheet of posts for people to label.

    The posts are in random order, without score or group, beside an empty `label` column.

    Args:
        run: a folder from zoo retrieve.
        n: how many posts to put on the sheet.
        out: the sheet to write.
        seed: for the sample.
        posts: the run's posts, if they have moved.

    Returns:
        The sheet.

    Example:
        >>> _ = zoo.retrieve("simulated", ["rent", "tenant"], recipe="ngram", out="topic")
        >>> zoo.sample("topic", 100).sheet.shape
        (100, 3)
    """
    if n < 20:
        raise ZooError(
            f"-n {n} is too few to estimate from. Label at least 20 posts; 400 is usual."
        )
    if local(out).exists() or local(out).suffix.lower() != ".csv":
        raise ZooError(
            f"{out} {'exists already' if local(out).exists() else 'is no .csv name'}. "
            "Choose another --out."
        )
    scored = ScoredPosts(run, posts)
    chosen = estimation.draw_sample(scored.stratum, n, seed)
    # The letter keeps a spreadsheet from reading a code as a number.
    sheet = scored.rows[chosen].select(
        "row", code=pl.Series([f"p{code:015x}" for code in scored.codes[chosen]])
    )
    sheet = sheet.join(scored.table.at_rows(sheet["row"]).read(), on="row", maintain_order="left")
    sheet = sheet.select("code", label=pl.lit(None, pl.String), text="text")
    local(out).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(local(out), FOR_EXCEL + to_csv(sheet))
    finding = (
        f"{len(sheet):,} posts to label. Have each labeller fill a copy's label column with yes or "
        f"no, then run: zoo estimate {run} {out}"
    )
    return SampleResult(sheet=sheet, report=Report("Sample", finding), folder=local(out))
