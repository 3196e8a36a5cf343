"""zoo compare: runs side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.paths import PathLike, local
from zoo.reports.comparison import Finished, comparison_report, comparison_table, readable
from zoo.reports.sheets import to_csv, to_markdown
from zoo.runs import ELECTION, Run, is_finished, read_run
from zoo.serial import read_json
from zoo.workflows.inputs import located, run_config
from zoo.workflows.recording import Result, Wandb, recording

CELLS = "cells"


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    table: pl.DataFrame = field(repr=False)
    failed: tuple[str, ...] = ()  # a study's cells

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": self.table.to_dicts(),
            "finding": self.report.finding,
            "failed": self.failed,
        }


def compare(
    *runs: PathLike,
    metrics: Sequence[str] | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
) -> Comparison:
    """Each of `runs` is a run folder, a study, or a folder of runs. `metrics` may use `*`."""
    folders = [folder for run in runs for folder in _runs_in(local(run))]
    if not folders:
        raise ZooError("Give at least one run folder to compare.")
    distinct = len({folder.name for folder in folders}) == len(folders)
    finished = [
        finished_run(folder, folder.name if distinct else str(folder)) for folder in folders
    ]
    table, shown = comparison_table(finished, metrics)
    with recording(out, overwrite, wandb) as recorder:
        if out or wandb:
            recorder.begin(
                run_config("compare", {"runs": [*map(located, runs)], "metrics": metrics})
            )
        if recorder.run:
            write_comparison(recorder.run, table, shown)
        report = comparison_report(finished, table, shown)
        recorder.finish(result := Comparison(table=table, report=report, folder=recorder.folder))
    return result


def finished_run(folder: Path, name: str) -> Finished:
    config, metrics = read_run(folder)
    lightning = config.pop("settings", {})  # zoo retrieve's, which zoo fit keeps at the top
    if lightning:
        config = {key: value for key, value in config.items() if key not in lightning["data"]}
    winners: list[str] = []
    if config.get("command") == "elect":
        # An election has one rule, so its measures go under names that other rules' runs share.
        metrics |= {re.sub(r"^election/[^/]+/", "", key): value for key, value in metrics.items()}
        winners = [winner["name"] for winner in read_json(folder / ELECTION)["winners"]]
    data = config.get("provenance", {}).get("data", "")
    return Finished(name, config | lightning, data, metrics, winners)


def write_comparison(run: Run, table: pl.DataFrame, shown: Sequence[str]) -> None:
    run.write("comparison.csv", to_csv(table))
    run.write("comparison.md", to_markdown(readable(table, shown)))


def _runs_in(folder: Path) -> list[Path]:
    if is_finished(folder) and not (folder / CELLS).is_dir():
        return [folder]
    inner = sorted(
        filter(is_finished, (folder / CELLS if (folder / CELLS).is_dir() else folder).glob("*"))
    )
    if not inner:
        raise ZooError(
            f"{folder} is not a finished run, and holds none. Give folders that --out wrote."
        )
    return inner
