"""zoo compare: runs side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.reports.comparison import (
    Finished,
    comparison_report,
    comparison_table,
    readable,
    settings_name,
)
from zoo.reports.latex import to_latex
from zoo.reports.markdown import to_markdown
from zoo.reports.recording import Result, Wandb, recording
from zoo.runs.folder import ELECTION, Run, is_finished, read_run
from zoo.runs.provenance import run_config
from zoo.runs.upgrade import upgrade_options
from zoo.support.paths import PathLike, local
from zoo.support.serial import read_json
from zoo.tables.sources import located
from zoo.tables.writing import to_csv

CELLS = "cells"
CELL_LIST = "cells.json"  # a study's cells, each with its label on every axis


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """Runs side by side.

    Attributes:
        table: the settings that differ, with each metric's mean and, as `NAME:sd`, its spread.
        failed: the cells of a study that failed.
    """

    table: pl.DataFrame = field(repr=False)
    failed: tuple[str, ...] = ()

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
    """Put runs side by side.

    Args:
        *runs: run folders, studies, or folders of runs.
        metrics: which to show; * matches anything.
        out: a folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.

    Returns:
        A table of the settings that differ, with each metric's mean and spread over seeds.

    Examples:
        >>> for rule in ("stv", "borda"):
        ...     _ = zoo.elect([[0, 1, 2], [2, 1, 0], [2, 0, 1]], k=1, rule=rule, out=rule)
        >>> zoo.compare("stv", "borda").table["rule"].to_list()
        ['stv', 'borda']
    """
    if not runs:
        raise ZooError("Give at least one run folder to compare.")
    finished = _finished_runs([local(run) for run in runs])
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


def _finished_runs(given: list[Path]) -> list[Finished]:
    if len(given) == 1 and (given[0] / CELL_LIST).exists():
        cells = read_json(given[0] / CELL_LIST).items()
        return [finished_cell(given[0] / CELLS / Path(name).name, labels) for name, labels in cells]
    folders = [folder for run in given for folder in _runs_in(run)]
    distinct = len({folder.name for folder in folders}) == len(folders)
    return [_finished_run(folder, folder.name if distinct else str(folder)) for folder in folders]


def finished_cell(folder: Path, labels: dict[str, str]) -> Finished:
    return _finished_run(folder, settings_name(labels))._replace(settings=labels)


def _finished_run(folder: Path, name: str) -> Finished:
    config, metrics = read_run(folder)
    if isinstance(config.get("model"), dict) and isinstance(config.get("data"), dict):
        upgrade_options(config["model"], config["data"])
    config["reused"] = config.pop("run", None)  # a comparison has a column "run" of its own
    winners: list[str] = []
    if config.get("command") == "elect":
        # An election has one rule, so its measures go under names that other rules' runs share.
        metrics |= {re.sub(r"^election/[^/]+/", "", key): value for key, value in metrics.items()}
        winners = [winner["name"] for winner in read_json(folder / ELECTION)["winners"]]
    data = config.get("provenance", {}).get("data", "")
    return Finished(name, config, data, metrics, winners)


def write_comparison(run: Run, table: pl.DataFrame, shown: Sequence[str]) -> None:
    run.write("comparison.csv", to_csv(table))
    run.write("comparison.md", to_markdown(readable(table, shown)))
    run.write("comparison.tex", to_latex(readable(table, shown)))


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
