"""A retrieval of several topics: a run for each, and one result over them all."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.relevance.answers import FOUND
from zoo.relevance.corpus import sampled_rows
from zoo.reports.recording import Wandb, recording
from zoo.reports.report import Report
from zoo.reports.retrieval_result import RetrievalResult, renamed
from zoo.reports.topics import overlap_metrics, topics_report
from zoo.runs import folder as names
from zoo.runs.folder import Run, is_finished, read_run
from zoo.runs.provenance import run_config
from zoo.simulation import or_simulated
from zoo.support.paths import file_names, local
from zoo.support.progress import note
from zoo.support.serial import read_json
from zoo.tables import Layout, Source, Table, scan_posts
from zoo.tables.frames import is_pandas
from zoo.tables.layout import is_path
from zoo.tables.sources import fingerprint, is_simulated, located
from zoo.tables.times import parse_times
from zoo.tables.writing import FOR_EXCEL, to_csv


class Inputs(NamedTuple):
    posts: Source
    users: Source
    layout: Layout
    options: Mapping[str, Any]  # the other arguments of `retrieve`, to be recorded


def retrieve_topics(
    topics: Mapping[str, Mapping[str, Any]],
    retrieve_one: Callable[..., object],
    inputs: Inputs,
    out: Path,
    overwrite: bool,
    wandb: Wandb,
) -> RetrievalResult:
    """`topics` has each one's own arguments. Their runs share features through the cache."""
    posts, users, layout, _ = inputs
    table = scan_posts(or_simulated(posts), users, layout, also=["time"])
    rows = _groups_and_times(table, layout)  # first, so that a fault in them costs no training
    config = _config(inputs, table)
    jobs = {
        topic: partial(retrieve_one, overwrite=True, wandb=None, **own)
        for topic, own in topics.items()
    }
    run, is_first = Run(out), _is_first_process(inputs.options["devices"])
    is_begun = (run.stage / names.TOPIC_LIST).exists()
    done = read_json(run.stage / names.TOPIC_LIST) if is_begun and run.continues(config) else {}
    overwrite = overwrite or (is_begun and not is_finished(out))
    with recording(out if is_first else None, overwrite, wandb if is_first else None) as recorder:
        recorder.begin(config)
        failed = _run_each(jobs, done, run, is_first)
        if not is_first:
            return RetrievalResult(report=Report("", ""))
        runs = {topic: out / names.TOPICS / done[topic] for topic in jobs if topic in done}
        data = read_run(first := next(iter(runs.values())))[0]["data"]
        scored = sampled_rows(len(rows), data["sample"], data["seed"])
        metrics: dict[str, Any] = {"posts": len(scored)}
        selections, methods = {}, ""
        for topic, folder in runs.items():
            scores = pl.read_parquet(folder / names.SCORES, columns=["selected"], glob=False)
            selections[topic] = scores.to_series().to_numpy()
            metrics |= {
                f"topics/{topic}/{key}": value for key, value in read_run(folder)[1].items()
            }
            methods += f"{topic}\n\n{(folder / names.METHODS).read_text('utf-8')}\n"
        metrics |= overlap_metrics(selections)
        _write_together(runs, run)
        run.write(names.METHODS, methods)
        report = topics_report(rows[scored], selections, metrics, failed, first)
        result = RetrievalResult(
            report=replace(report, simulated=is_simulated(posts)),
            metrics=metrics,
            methods=methods,
            failed=tuple(failed),
            folder=out,
        )
        recorder.finish(result)
    if is_pandas(posts):
        return result.for_pandas(posts, np.tile(table.positions(scored), len(runs)))
    return result


def _is_first_process(devices: int | None) -> bool:
    """No Trainer can tell yet. SLURM's tasks of one device each are separate runs."""
    names = ["RANK", "LOCAL_RANK", *(["SLURM_PROCID"] if (devices or 1) > 1 else [])]
    return all(os.environ.get(name, "0") == "0" for name in names)


def _config(inputs: Inputs, table: Table) -> dict[str, Any]:
    options = {"posts": inputs.posts, **inputs.options, **inputs.layout}
    options |= {name: located(options[name]) for name in ("posts", "users", "exclude")}
    if is_path(options["recipe"]) and local(options["recipe"]).is_file():
        options["recipe"] = located(options["recipe"])
    options |= options.pop("settings") or {}  # at the top, where zoo repeat looks for a recipe's
    data = fingerprint(inputs.posts, inputs.users)
    return run_config("retrieve", options, data, table.account.record())


def _groups_and_times(table: Table, layout: Layout) -> pl.DataFrame:
    wanted = pl.selectors.by_name("group", "time", require_all=False)
    rows = table.using(table.frame.select(wanted)).read_and_announce()
    if "time" not in rows.columns:
        return rows
    times = parse_times(rows["time"], table.place, layout)
    return rows.with_columns(times.dt.convert_time_zone(layout.get("timezone") or "UTC"))


def _run_each(
    jobs: Mapping[str, Callable[[Path], object]], done: dict[str, str], run: Run, writes: bool
) -> dict[str, str]:
    """Add each topic's folder to `done` as it finishes. Returns why any other topic failed."""
    failed = {}
    for number, (topic, name) in enumerate(zip(jobs, file_names(jobs)), 1):
        if topic in done:
            continue
        if writes:
            run.write_json(names.TOPIC_LIST, done)
            note(f"Topic {number} of {len(jobs)}: {topic}")
        try:
            jobs[topic](run.folder / names.TOPICS / name)
            done[topic] = name
        except ZooError as error:
            note(f"It failed: {error}")
            failed[topic] = str(error)
    if writes:
        run.write_json(names.TOPIC_LIST, done)
    if not done:
        with suppress(OSError):
            (run.stage / names.TOPIC_LIST).unlink()
            (run.folder / names.TOPICS).rmdir()
        raise ZooError(f"No topic could be learned. For {min(failed)}: {failed[min(failed)]}")
    return failed


def _write_together(runs: Mapping[str, Path], run: Run) -> None:
    """Each of the topics' tables end to end, with a column that names the topic."""

    def together(scan: Callable[[Path], pl.LazyFrame], name: str) -> pl.LazyFrame:
        parts = []
        for topic, folder in runs.items():
            part = scan(folder / name)
            part = part.rename(renamed(part.collect_schema().names(), ["topic"]))
            parts.append(part.with_columns(topic=pl.lit(topic)))
        return pl.concat(parts, how="diagonal_relaxed")

    for name in (names.SCORES, names.SELECTED_ROWS):
        together(lambda path: pl.scan_parquet(path, glob=False), name).sink_parquet(
            run.stage / name
        )
    FOUND.write_parquet(run.stage / names.ANSWERED)
    cells = together(lambda path: pl.scan_csv(path, infer_schema=False, glob=False), names.SELECTED)
    cells = cells.select("topic", pl.exclude("topic"))
    with (run.stage / names.SELECTED).open("w", encoding="utf-8", newline="") as file:
        file.write(FOR_EXCEL + to_csv(cells.head(0).collect()))
        for batch in cells.collect_batches():
            file.write(to_csv(batch, header=False))
