"""zoo study: a grid of runs, described by a file."""

import copy
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl
import xxhash
import yaml

from zoo.errors import ZooError, choices_hint
from zoo.reports.comparison import (
    comparison_report,
    comparison_table,
    flattened,
    pivot_section,
)
from zoo.reports.recording import Wandb, recording, wandb_options
from zoo.reports.report import Section
from zoo.runs.dependencies import dependencies_fingerprint
from zoo.runs.folder import CONFIG, is_finished
from zoo.runs.provenance import run_config
from zoo.runs.shipped import find_config
from zoo.support.paths import PathLike, local
from zoo.support.progress import note
from zoo.support.serial import read_yaml, to_yaml
from zoo.workflows.compare import CELL_LIST, CELLS, Comparison, finished_cell, write_comparison

_SECTIONS: dict[str, Any] = {"base": dict, "grid": dict, "tables": list, "metrics": list | None}


def study(
    config: PathLike,
    *,
    out: PathLike | None = None,
    overrides: Sequence[str] | Mapping[str, Any] = (),
    wandb: Wandb = None,
) -> Comparison:
    """Run a grid of runs, and compare them.

    Each cell has a process of its own. A finished cell is run again only if its settings, a file
    that they name, or the code of fairzoo or of a plugin that they name has changed.

    Args:
        config: a file, or a shipped study's name.
        out: the folder to write. By default it is named after the study, under runs/.
        overrides: KEY=VALUE changes a base setting, or narrows or replaces the axis of that name.
        wandb: also log to this project of Weights & Biases.

    Returns:
        The comparison of the cells, and those that failed.

    Examples:
        >>> changes = {"every": "1w", "nominate": ["jump"]}
        >>> len(zoo.study("equality_of_voice", overrides=changes).table)
        1
    """
    path = find_config(config, "studies")
    plan = read_yaml(path)
    if not isinstance(overrides, Mapping):
        pairs = (override.partition("=") for override in overrides)
        try:
            overrides = {key: yaml.safe_load(value) for key, _, value in pairs}
        except yaml.YAMLError as error:
            raise ZooError(f"--set takes KEY=VALUE, the value in YAML: {error}") from None
    for key, value in overrides.items():
        if key in plan.get("grid", {}):
            plan["grid"][key] = _narrowed(
                plan["grid"][key], value if isinstance(value, list | dict) else [value], key
            )
        else:
            _set(plan.setdefault("base", {}), key, value)
    return run_study(plan, out or f"runs/{path.stem}", wandb)


def run_study(plan: dict[str, Any], out: PathLike, wandb: Wandb) -> Comparison:
    _check(plan)
    folder, cells = local(out), list(_cells(plan))
    tracked = wandb_options(wandb)
    tracking: Any = tracked and {"group": folder.name} | tracked
    finished, failed, listed = [], {}, {}
    with recording(folder, (folder / CELLS).is_dir(), tracking) as recorder:
        assert recorder.run
        (folder / CELLS).mkdir(exist_ok=True)
        for number, (labels, settings) in enumerate(cells, 1):
            title = " ".join(map(str, labels.values()))
            cell = folder / CELLS / _folder_name(title, settings)
            if not is_finished(cell):
                note(f"Cell {number} of {len(cells)}: {title}")
                if problem := _run_cell(settings | {"wandb": tracking}, cell):
                    note(f"It failed: {problem}")
                    failed[title] = problem
                    continue
            finished.append(finished_cell(cell, labels))
            listed[cell.name] = labels
        if not finished:
            raise ZooError(f"Every cell failed. The first said: {next(iter(failed.values()))}")

        recorder.begin(run_config("study", plan))
        recorder.run.write_json(CELL_LIST, listed)
        table, shown = comparison_table(finished, plan.get("metrics"))
        write_comparison(recorder.run, table, shown)
        report = comparison_report(finished, table, shown)
        sections = [
            *(pivot_section(finished, **spec) for spec in plan.get("tables", [])),
            *report.sections,
        ]
        if failed:
            reasons = pl.DataFrame(list(failed.items()), ["cell", "error"], orient="row")
            sections.append(
                Section("Failed cells", "Run the study again to retry them.", reasons, private=True)
            )
        simulated = any(_is_simulated(settings) for _, settings in cells)
        report = replace(report, title="Study", sections=sections, simulated=simulated)
        recorder.finish(
            result := Comparison(table=table, failed=tuple(failed), report=report, folder=folder)
        )
    return result


def _check(plan: Mapping[str, Any]) -> None:
    """Before any cell runs, so that a slip in a table does not show only after hours."""
    fitting = all(isinstance(value, _SECTIONS.get(key, ())) for key, value in plan.items())
    if not fitting or "command" not in plan.get("base", {}):
        raise ZooError(
            "A study has base (with a command), grid, and optionally tables and metrics."
        )
    for table in plan.get("tables", []):
        if not isinstance(table, dict) or table.keys() != {"title", "rows", "columns", "metrics"}:
            raise ZooError(f"A study's table has title, rows, columns and metrics, not {table}.")
        if unknown := {*table["rows"], *table["columns"]} - plan.get("grid", {}).keys():
            raise ZooError(
                f"The table {table['title']!r} names {sorted(unknown)}, which the grid lacks."
            )


def _cells(plan: Mapping[str, Any]) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    """An axis lists values for the setting of its name, or maps labels to several settings."""
    axes = {}
    for name, axis in plan.get("grid", {}).items():
        if not axis or not isinstance(axis, list | dict):
            raise ZooError(
                f"The axis {name} needs a list of values, or labels with their settings."
            )
        axes[name] = (
            list(axis.items()) if isinstance(axis, dict) else [(v, {name: v}) for v in axis]
        )
    for choices in product(*axes.values()):
        settings = copy.deepcopy(plan["base"])
        for _, changes in choices:
            for key, value in (changes or {}).items():
                _set(settings, key, copy.deepcopy(value))
        yield {name: str(label) for name, (label, _) in zip(axes, choices)}, settings


def _narrowed(axis: Any, values: Any, name: str) -> Any:
    if not isinstance(axis, dict) or isinstance(values, dict):
        return values
    if unknown := [label for label in values if label not in axis]:
        hint = choices_hint(str(unknown[0]), map(str, axis))
        raise ZooError(f"The axis {name} has no {unknown[0]!r}. {hint}")
    return {label: axis[label] for label in values}


def _set(settings: dict[str, Any], dotted: str, value: Any) -> None:
    *parents, last = dotted.split(".")
    for parent in parents:
        inner = settings.get(parent) or {}
        settings[parent] = inner if isinstance(inner, dict) else {"name": inner}  # a plugin
        settings = settings[parent]
    settings[last] = value


def _folder_name(title: str, settings: Mapping[str, Any]) -> str:
    """Keyed on all that decides the cell's result, so that a changed cell is never skipped."""
    key = repr((sorted(flattened(settings)), dependencies_fingerprint(settings)))
    name = re.sub(r"[^A-Za-z0-9]+", "-", title)[:60]
    return f"{name}-{xxhash.xxh32_hexdigest(key.encode())}".strip("-")


def _run_cell(settings: Mapping[str, Any], cell: Path) -> str | None:
    """What went wrong, if anything. A crash or a lack of memory ends only that process."""
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch) / CONFIG).write_text(to_yaml(settings), "utf-8")
        command = [
            sys.executable,
            "-m",
            "zoo",
            "repeat",
            str(config),
            "--out",
            str(cell),
            "--overwrite",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as child:
            said = ""
            for line in child.stderr or ():
                note(f"  {line.rstrip()}")
                said = said + line if said.startswith("zoo: ") else line
    return (
        None
        if child.returncode == 0
        else said.strip().removeprefix("zoo: ") or f"exit status {child.returncode}"
    )


def _is_simulated(settings: Mapping[str, Any]) -> bool:
    given = {key.split(".")[-1]: value for key, value in flattened(settings)}
    return (
        given.get("posts") or given.get("events") or given.get("ballots") or "simulated"
    ) == "simulated"
