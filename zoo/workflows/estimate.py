"""zoo estimate: judging a retrieval by people's labels on a few hundred posts."""

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.relevance import estimation
from zoo.reports.recording import Result, Wandb, recording
from zoo.reports.report import Report, Section, interval
from zoo.runs.provenance import run_config
from zoo.support.paths import PathLike
from zoo.support.progress import note
from zoo.tables import Source, scan_table
from zoo.tables.sources import fingerprint, located
from zoo.tables.values import indexed, parse_labels
from zoo.workflows.sample import ScoredPosts

_MEANINGS = {
    "precision/selected": "precision: share of the selected posts that is on the topic",
    "precision/recall_selected": "recall: share of the topic that is selected",
    "topic/posts": "posts on the topic",
    "labellers/agreement": "share of pairs of labels that agree",
    "labellers/alpha": "Krippendorff's alpha: 1 is full agreement, 0 is chance",
}


def estimate(
    run: PathLike,
    *sheets: Source,
    posts: Source = None,
    encoding: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
) -> Result:
    """Estimate precision and recall from filled sheets.

    A post's label is its majority's.

    Args:
        run: the folder that the sheets were sampled from.
        *sheets: one for each labeller.
        posts: the run's posts, if they have moved.
        encoding: of the sheets, if it is not UTF-8.
        out: a folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.

    Returns:
        Precision, recall and each group's share of the topic, with 95% intervals.

    Example:
        >>> _ = zoo.retrieve("simulated", ["rent", "tenant"], recipe="ngram", out="topic")
        >>> sheet = zoo.sample("topic").sheet
        >>> filled = sheet.with_columns(label=pl.col("text").str.contains("(?i)rent|tenant"))
        >>> zoo.estimate("topic", filled).metrics["labelled"]
        400
    """
    if not sheets:
        raise ZooError("Give the run and at least one filled sheet: zoo estimate RUN SHEET.")
    scored = ScoredPosts(run, posts)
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
        caption=f"From {len(sampled):,} labelled posts among all that were scored, of which "
        f"{(2 * yes > cast).sum():,} are on the topic.",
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
            recorder.begin(
                run_config("estimate", options | {"encoding": encoding}, fingerprint(*sheets))
            )
        recorder.finish(
            result := Result(
                report=Report("Estimates", finding, [section]),
                metrics=metrics,
                folder=recorder.folder,
            )
        )
    return result


def _read_sheet(source: Source, scored: ScoredPosts, encoding: str | None) -> pl.DataFrame:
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
