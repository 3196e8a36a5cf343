"""Runs side by side: the settings that differ, and metrics with their spread over seeds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.reports import plots
from zoo.reports.report import Report, Section, cell, side_by_side

HEADLINES = (
    "precision/at_n",
    "precision/f1_selected",
    "precision/held_out_recall",
    "bias/excess",
    "bias/log_odds",
    "bias/log_odds_keywords",
    "preferences/rmse",
    "election/*/reach",
    "election/*/satisfaction",
    "election/*/coverage",
)
_OF_ONE_RULE = ("satisfaction", "anti_plurality")
_NEAR_ZERO_IS_BEST = re.compile(r"^bias/(excess|recall_gap)$|^preferences/rmse$|anti_plurality$")
_HIGH_IS_BEST = re.compile(r"^precision/(?!n$)[^:]*$|(satisfaction|coverage|reach)$")
_PLOTTED_METRICS, _PLOTTED_ROWS = 4, 60
_NO_SETTING = re.compile(r"(^|\.)(seed|seed_everything)$|^provenance\.")


class Finished(NamedTuple):
    name: str
    settings: Mapping[str, Any]
    data: str  # its fingerprint
    metrics: Mapping[str, Any]
    winners: Sequence[str] = ()  # of a single election


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def settings_name(labels: Mapping[str, str]) -> str:
    """For a study's cell. Its seed is left out, as cells that differ only in that share a row."""
    named = [f"{axis}={label}" for axis, label in labels.items() if not _NO_SETTING.search(axis)]
    return ", ".join(named) or "base"


def comparison_table(
    runs: Sequence[Finished], patterns: Sequence[str] | None
) -> tuple[pl.DataFrame, list[str]]:
    """A row for each set of runs that differ in seed alone, and the names of the metric columns."""
    settings = [
        {k: _brief(v) for k, v in flattened(run.settings) if not _NO_SETTING.search(k)}
        for run in runs
    ]
    keys = dict.fromkeys(key for each in settings for key in each)
    differing = [key for key in keys if _differs(key, settings)]
    names = dict.fromkeys(name for run in runs for name in run.metrics)
    if not patterns and all(run.winners for run in runs):
        names = dict.fromkeys(name for name in names if name.startswith(_OF_ONE_RULE))
        patterns = ["*"] if names else None
    shown = [*dict.fromkeys(n for p in patterns or HEADLINES for n in names if fnmatchcase(n, p))]
    shown = [name for name in shown if name != "split"]
    if patterns and not shown:
        raise ZooError(
            f"No metric matches {' '.join(patterns)}. A run's metrics.json names them all."
        )
    alike: dict[tuple[Any, ...], list[Finished]] = {}
    for run, each in zip(runs, settings):
        alike.setdefault((run.data, *map(each.get, differing)), []).append(run)
    rows = []
    for ((data, *values), members), title in zip(alike.items(), _row_names(list(alike.values()))):
        row = {
            "run": title,
            **dict(zip(differing, values)),
            "data": data,
            "seeds": len(members),
        }
        if "split" in names:
            row["split"] = members[0].metrics.get("split")
        if "precision/n" in names:
            row["positives"] = _fewest_positives(members)
        for name in shown:
            found = [run.metrics[name] for run in members if run.metrics.get(name) is not None]
            row[name] = fmean(found) if found else None
            row[f"{name}:sd"] = stdev(found) if len(found) > 1 else None
        rows.append(row)
    table = pl.DataFrame(rows, infer_schema_length=None).cast(
        {name + suffix: pl.Float64 for name in shown for suffix in ("", ":sd")}
    )
    table = table.with_columns(pl.col("data").str.head(8))
    return table.drop("data") if len({run.data for run in runs}) == 1 else table, shown


def _differs(key: str, settings: Sequence[Mapping[str, str]]) -> bool:
    """A plugin's option counts only where it differs between runs of the same plugin."""
    plugin = f"{key.rpartition('.')[0]}.name"
    choices = {(each.get(plugin) if key != plugin else None, each.get(key)) for each in settings}
    return len(choices) > len({name for name, _ in choices})


def _row_names(rows: Sequence[Sequence[Finished]]) -> list[str]:
    """The runs bert-0 and bert-1 make the row bert, if that tells it from the others."""
    stems = [{re.sub(r"[-_ ](seed)?[-_ ]?\d+$", "", run.name) for run in runs} for runs in rows]
    names = [
        min(stem) if len(stem) == 1 < len(runs) else runs[0].name for stem, runs in zip(stems, rows)
    ]
    return names if len(set(names)) == len(names) else [runs[0].name for runs in rows]


def _fewest_positives(runs: Sequence[Finished]) -> int | None:
    counts = [run.metrics["precision/n"] for run in runs if run.metrics.get("precision/n")]
    return int(min(counts)) if counts else None


def readable(table: pl.DataFrame, shown: Sequence[str]) -> pl.DataFrame:
    """Each metric as "mean ± standard deviation"."""
    spread = {
        name: [
            cell(mean) if sd is None else f"{cell(mean)} ± {cell(sd)}"
            for mean, sd in table[name, f"{name}:sd"].rows()
        ]
        for name in shown
    }
    columns = (pl.Series(name, cells) for name, cells in spread.items())
    return table.with_columns(columns).drop(f"{name}:sd" for name in shown)


def comparison_report(
    runs: Sequence[Finished], table: pl.DataFrame, shown: Sequence[str]
) -> Report:
    counted = f"There are {len(runs):,} runs, with {len(table):,} distinct settings."
    finding = " ".join([counted, *_leaders(table, shown)])
    if "data" in table.columns:
        finding += " They used different data, so their metrics may not be comparable."
    explanation = "Only settings that differ are shown. ± is the standard deviation over seeds."
    sections = [Section("Runs", explanation, readable(table, shown))]
    if lists := {run.name: list(run.winners) for run in runs if run.winners}:
        sections.append(Section("Winners", "In the order of election.", side_by_side(lists)))
    for precision, bias in (
        ("precision/at_n", "bias/excess"),
        ("precision/held_out_recall", "bias/log_odds"),
    ):
        if {precision, bias} <= set(shown) and len(both := table.drop_nulls([precision, bias])) > 1:
            sections.append(_trade_off(both, bias, precision))
            break
    sections += [_means(table, name) for name in shown[:_PLOTTED_METRICS] if len(table) > 1]
    next_step = (
        "For a paper, --out writes each table as CSV and LaTeX, and each figure as SVG and PDF."
    )
    if table["seeds"].min() == 1:
        next_step = (
            f"Repeat the runs with other seeds, to see which differences are noise. {next_step}"
        )
    return Report("Comparison", finding, sections, next_step=next_step, is_comparison=True)


def _leaders(table: pl.DataFrame, shown: Sequence[str]) -> list[str]:
    """Which run is best by the first metric that should be high, and the first that should be 0."""
    sentences = []
    for kind, merit, word in (
        (_HIGH_IS_BEST, lambda value: value, "highest"),
        (_NEAR_ZERO_IS_BEST, lambda value: -abs(value), "smallest"),
    ):
        name = next((n for n in shown if kind.search(n) and table[n].count() > 1), None)
        if name:
            rows = table["run", name, f"{name}:sd"].drop_nulls(name).rows()
            first, second, *_ = sorted(rows, key=lambda row: -merit(row[1]))
            lead, spread = merit(first[1]) - merit(second[1]), max(first[2] or 0, second[2] or 0)
            said = f"The {word} {name} is {cell(first[1])}, for {first[0]}"
            if lead <= spread:
                said += (
                    f", but {second[0]} is {'within the spread over seeds' if lead else 'equal'}"
                )
            sentences.append(f"{said}.")
    return sentences


def _means(table: pl.DataFrame, name: str) -> Section:
    rows = table.drop_nulls(name).head(_PLOTTED_ROWS)
    series, errors = ({"mean": rows[column].to_list()} for column in (name, f"{name}:sd"))
    plot = plots.dots(rows["run"].to_list(), series, name, errors)
    explanation = "Bars show the standard deviation over seeds, where there are several."
    return Section(f"Means of {name}", explanation, plot=plot if len(rows) else None, brief=False)


def pareto_front(bias: np.ndarray, precision: np.ndarray) -> np.ndarray:
    as_good = (bias[:, None] <= bias) & (precision[:, None] >= precision)
    return (as_good & ~as_good.T).sum(axis=0) == 0


def _trade_off(table: pl.DataFrame, bias: str, precision: str) -> Section:
    points = table.select(pl.col(bias).abs(), precision)
    front = pareto_front(points[bias].to_numpy(), points[precision].to_numpy())
    errors = table[f"{bias}:sd", f"{precision}:sd"].to_numpy()
    names = [re.sub(r"(^|(?<=, ))[\w.]+=", "", name) for name in table["run"]]  # the values alone
    return Section(
        "Precision against bias",
        "Up and to the left is better, and bars show the standard deviation over seeds. The table "
        "lists the Pareto front: the runs that no other beats on both counts.",
        points.insert_column(0, table["run"]).filter(front).sort(bias),
        plots.trade_off(
            names, points.drop("run").to_numpy(), errors, front, f"size of {bias}", precision
        ),
    )


def _brief(value: Any) -> str:
    if isinstance(value, Mapping):
        options = ",".join(
            f"{key}={_brief(inner)}" for key, inner in value.items() if key != "name"
        )
        name = value.get("name", "")
        return f"{name}:{options}" if options else name
    return " ".join(map(_brief, value)) if isinstance(value, list) else str(value)


def pivot_section(
    runs: Sequence[Finished], title: str, rows: list[str], columns: list[str], metrics: list[str]
) -> Section:
    """The mean of each metric, by the axes named."""
    cells = [
        (
            [run.settings[axis] for axis in rows],
            [run.settings[axis] for axis in columns],
            name,
            value,
        )
        for run in runs
        for pattern in metrics
        for name, value in run.metrics.items()
        if fnmatchcase(name, pattern)
        and isinstance(value, int | float)
        and not name.endswith((":low", ":high"))
    ]
    if not cells:
        return Section(title, f"No run has {', '.join(metrics)}. Precision needs a gold column.")
    several = len({name for *_, name, _ in cells}) > 1
    long = pl.DataFrame(
        [
            (" ".join(row), " ".join([*column, name] if several else column) or name, float(value))
            for row, column, name, value in cells
        ],
        [" ".join(rows) or "all", "column", "value"],
        orient="row",
    )
    return Section(
        title,
        f"Mean {', '.join(metrics)}.",
        long.pivot("column", values="value", aggregate_function="mean"),
        caption=_caption(runs),
    )


def _caption(runs: Sequence[Finished]) -> str:
    splits = sorted({run.metrics["split"] for run in runs if "split" in run.metrics})
    if not splits:
        return ""
    fewest = _fewest_positives(runs)
    positives = f" Each run has {fewest:,} gold positives or more." if fewest else ""
    return f"Split: {', '.join(splits)}.{positives}"
