"""zoo estimate: judging a retrieval by people's labels on a few hundred posts."""

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.relevance import estimation
from zoo.reports.estimates import estimates_report
from zoo.reports.recording import Result, Wandb, recording
from zoo.runs.folder import SCORES, refuse_replacing
from zoo.runs.provenance import run_config
from zoo.support.paths import PathLike, local
from zoo.support.progress import note
from zoo.tables import Source, scan_table
from zoo.tables.sources import fingerprint, is_path, located
from zoo.tables.values import indexed, parse_labels
from zoo.workflows._scored_posts import ScoredPosts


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

    A post's label is its majority's. Posts whose answers a run was trained on are left out.

    Args:
        run: the folder that the sheets were sampled from.
        *sheets: one for each labeller, and the folder of any other run to judge by them.
        posts: the run's posts, if they have moved.
        encoding: of the sheets, if it is not UTF-8.
        out: a folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.

    Returns:
        Precision, each group's recall and its share of the topic, with 95% intervals. The keywords'
        measures start with `keywords/`, and those of further runs with `run2/` and so on.

    Examples:
        >>> _ = zoo.retrieve("simulated", ["rent", "tenant"], recipe="ngram", out="topic")
        >>> sheet = zoo.sample("topic").sheet
        >>> filled = sheet.with_columns(label=pl.col("text").str.contains("(?i)rent|tenant"))
        >>> zoo.estimate("topic", filled).metrics["labelled"]
        400
    """
    others = [run for run in sheets if is_path(run) and (local(run) / SCORES).exists()]
    filled = [sheet for sheet in sheets if not any(sheet is other for other in others)]
    if not filled:
        raise ZooError("Give the run and at least one filled sheet: zoo estimate RUN SHEET.")
    refuse_replacing(out, [run, *sheets])
    scored = ScoredPosts(run, posts)
    # Each set of posts to judge: the start of its metrics' names, its title, and its members.
    sets = [("", str(run) if others else "selection", scored.selected)]
    if (matched := scored.matched()) is not None:
        sets.insert(0, ("keywords/", "keywords", matched))
    unanswered = ~scored.answered
    for number, folder in enumerate(others, 2):
        other = ScoredPosts(folder, posts)
        if not other.rows["id"].equals(scored.rows["id"]):
            raise ZooError(f"{run} and {folder} scored different posts. Give runs on one table.")
        sets.append((f"run{number}/", str(folder), other.selected))
        unanswered &= ~other.answered

    labels = pl.concat(_read_sheet(sheet, scored, encoding) for sheet in filled)
    sampled, yes, cast = _votes(labels, scored.stratum, unanswered)
    groups, group = indexed(scored.rows["group"])
    metrics, judged = estimation.agreement(yes, cast) | {"labelled": len(sampled)}, {}
    for start, title, members in sets:
        judged[title] = estimation.composition(group[members & unanswered], groups)
        judged[title] |= estimation.estimate(
            scored.stratum[unanswered],
            group[unanswered],
            groups,
            sampled,
            (np.sign(2 * yes - cast) + 1) / 2,
            members[unanswered],
        )
        metrics |= {
            start + name: value
            for name, value in judged[title].items()
            if not (start and name.startswith("topic/"))  # there is one truth
        }
    report = estimates_report(metrics, judged, groups, (2 * yes > cast).sum())
    with recording(out, overwrite, wandb) as recorder:
        if out or wandb:
            options = {
                "run": located(run),
                "sheets": [*map(located, sheets)],
                "posts": located(posts),
            }
            recorder.begin(
                run_config("estimate", options | {"encoding": encoding}, fingerprint(*filled))
            )
        recorder.finish(result := Result(report=report, metrics=metrics, folder=recorder.folder))
    return result


def _votes(labels: pl.DataFrame, stratum: np.ndarray, unanswered: np.ndarray) -> list[np.ndarray]:
    """The labelled posts' indexes among the unanswered posts, their yeses, and their labels."""
    votes = labels.group_by("at").agg(yes=pl.col("label").sum(), labels=pl.len()).sort("at")
    at, yes, cast = (column.to_numpy().astype(int) for column in votes)
    kept = unanswered[at]
    if set(stratum[at[kept]]) != set(np.unique(stratum[unanswered])) or not kept.any():
        raise ZooError(
            "Too few posts are labelled to cover every range of scores. Fill in more rows."
            if kept.all()
            else f"A run was trained on {(~kept).sum():,} of the {len(at):,} labelled posts, and "
            "the rest are too few to judge by. Draw a new sheet from it with zoo sample."
        )
    if not kept.all():
        note(f"{(~kept).sum():,} labelled posts were trained on, and are left out.")
    return [np.cumsum(unanswered)[at[kept]] - 1, yes[kept], cast[kept]]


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
            "not from this run. Give the run that the sheet was sampled from first."
        )
    table.account.left_out["rows without a label"] = rows["label"].null_count()
    table.announce(len(rows))
    return rows.select("at", "label").drop_nulls()
