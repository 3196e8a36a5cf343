"""zoo sample and zoo estimate: judging a retrieval by people's labels on a few hundred posts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from zoo.atomic import write_atomically
from zoo.errors import ZooError
from zoo.hashing import counter_keys, mix, text_keys
from zoo.paths import PathLike, local
from zoo.progress import note
from zoo.relevance import estimation
from zoo.relevance.measures import best_first
from zoo.reports.report import Report, Section, interval
from zoo.reports.sheets import FOR_EXCEL, to_csv
from zoo.runs import SCORES, read_run
from zoo.simulation import Platform
from zoo.tables import Source, describe, scan_posts, scan_table
from zoo.tables.values import indexed, parse_labels
from zoo.workflows.inputs import fingerprint, is_simulated, located, run_config
from zoo.workflows.recording import Result, Wandb, recording

_MEANINGS = {
    "precision/selected": "precision: share of the selected posts that is on the topic",
    "precision/recall_selected": "recall: share of the topic that is selected",
    "topic/posts": "posts on the topic",
    "labellers/agreement": "share of pairs of labels that agree",
    "labellers/alpha": "Krippendorff's alpha: 1 is full agreement, 0 is chance",
}


@dataclass(frozen=True, kw_only=True)
class SampleResult(Result):
    sheet: pl.DataFrame = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"sheet": self.folder, "posts": len(self.sheet)}


class _Scored:
    """A run's posts with their strata, and codes that give away neither score nor place."""

    def __init__(self, run: PathLike, posts: Source) -> None:
        config = read_run(run)[0]
        if not (local(run) / SCORES).exists():
            raise ZooError(f"{run} has no {SCORES}. Give the --out folder of zoo retrieve.")
        data = config.get("settings", config)["data"]
        posts = data["posts"] if posts is None else posts
        if isinstance(posts, str) and posts == describe(None):
            raise ZooError(f"{run} was made from a data frame. Pass it again, as posts.")
        users = None if data["users"] == describe(None) else data["users"]
        self.table = scan_posts(
            Platform().posts if is_simulated(posts) else posts, users, data["columns"]
        )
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
    """Write `n` posts in random order, without score or group, with an empty `label` column."""
    if n < 20:
        raise ZooError(
            f"-n {n} is too few to estimate from. Label at least 20 posts; 400 is usual."
        )
    if local(out).exists() or local(out).suffix.lower() != ".csv":
        raise ZooError(
            f"{out} {'exists already' if local(out).exists() else 'is no .csv name'}. "
            "Choose another --out."
        )
    scored = _Scored(run, posts)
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


def estimate(
    run: PathLike,
    *sheets: Source,
    posts: Source = None,
    encoding: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
) -> Result:
    """Precision, recall and each group's share of the topic. A post's label is its majority's."""
    if not sheets:
        raise ZooError("Give the run and at least one filled sheet: zoo estimate RUN SHEET.")
    scored = _Scored(run, posts)
    labels = pl.concat(_read_sheet(sheet, scored, encoding) for sheet in sheets)
    votes = labels.group_by("at").agg(yes=pl.col("label").sum(), labels=pl.len()).sort("at")
    sampled, yes, cast = (column.to_numpy().astype(int) for column in votes)
    if set(scored.stratum[sampled]) != set(np.unique(scored.stratum)):
        raise ZooError(
            "Too few posts are labelled to cover every range of scores. Fill in more rows."
        )
    groups, group = indexed(scored.rows["group"])
    metrics = estimation.estimate(
        scored.stratum, group, groups, sampled, (np.sign(2 * yes - cast) + 1) / 2
    )
    metrics |= estimation.agreement(yes, cast) | {"labelled": len(sampled)}

    meanings = _MEANINGS | {
        f"topic/share/{name}": f"{name}'s share of the topic" for name in groups
    }
    rows = [
        (meaning, metrics[name], interval(metrics, name))
        for name, meaning in meanings.items()
        if name in metrics
    ]
    section = Section(
        "Estimates",
        "From a sample stratified by score. Recall is the least certain, because a few on-topic "
        "posts among the many low scores are easy to miss.",
        pl.DataFrame(rows, ["measure", "estimate", "95% interval"], orient="row"),
    )
    finding = (
        f"By {len(sampled):,} labelled posts, "
        f"{metrics['precision/selected']:.0%} of the selection is on the topic."
    )
    with recording(out, overwrite, wandb) as recorder:
        if out or wandb:
            options = {
                "run": located(run),
                "sheets": [*map(located, sheets)],
                "posts": located(posts),
            }
            recorder.begin(run_config("estimate", options | {"encoding": encoding}, *sheets))
        recorder.finish(
            result := Result(
                report=Report("Estimates", finding, [section]),
                metrics=metrics,
                folder=recorder.folder,
            )
        )
    return result


def _read_sheet(source: Source, scored: _Scored, encoding: str | None) -> pl.DataFrame:
    table = scan_table(source, ["code", "label"], layout={"encoding": encoding})
    rows = table.read()
    code = (
        pl.col("code")
        .str.strip_chars()
        .str.slice(1)
        .str.to_integer(base=16, dtype=pl.UInt64, strict=False)
    )
    at = code.replace_strict(scored.codes, np.arange(len(scored.codes)), default=None)
    rows = rows.with_columns(parse_labels(rows["label"], table.place), at=at)
    if len(unknown := rows["at"].is_null().arg_true()):
        raise ZooError(
            f"{table.place(unknown[0])}: the code {rows['code'][unknown[0]]!r} is "
            "not from this run. Give the run that the sheet was sampled from."
        )
    if blank := rows["label"].null_count():
        note(f"{table.name}: {blank:,} rows have no label, and are left out.")
    return rows.select("at", "label").drop_nulls()
