"""zoo trends: an election for each cycle of an activity log, in one go or as events arrive."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from zoo import registry
from zoo.errors import ZooError, choices_hint
from zoo.parallel import spans
from zoo.progress import note, progress
from zoo.reports.sheets import to_csv, with_iso_cycle
from zoo.reports.trends import trends_report
from zoo.runs import CONFIG, read_yaml
from zoo.simulation import Platform
from zoo.tables import Layout, Source, describe, read_events, read_users, scan_table
from zoo.tables.kinds import item_names
from zoo.tables.values import parse_numbers, parse_times
from zoo.text import hashtags
from zoo.trending import saved
from zoo.trending.officer import ReturningOfficer
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import TrendStream
from zoo.trending.topic import with_topic
from zoo.workflows.common import (
    PathLike,
    Result,
    Wandb,
    fingerprint,
    is_simulated,
    located,
    recording,
    run_config,
)

_SETTINGS = [setting.name for setting in fields(TrendSettings)]


@dataclass(frozen=True, kw_only=True)
class TrendsResult(Result):
    winners: pl.DataFrame = field(repr=False)  # cycle, rule, rank, item, and each one's reason
    cycles: pl.DataFrame = field(repr=False)
    latest: dict[str, Any] = field(repr=False)
    _stream: TrendStream = field(repr=False)
    _config: dict[str, Any] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"latest": self.latest} | super().to_dict()

    def update(
        self, events: Source, *, until: str | datetime | None = None, wandb: Wandb = None
    ) -> "TrendsResult":
        """Elect the cycles that these events close, and update the folder if there is one."""
        if self.folder:
            return trends(events, resume=self.folder, until=until, wandb=wandb)
        return _advance(self._stream, events, self._config, until, None, False, wandb)


def trends(
    events: Source,
    *,
    out: PathLike | None = None,
    resume: PathLike | None = None,
    users: Source = None,
    topic: PathLike | None = None,
    platform: Source = None,
    truth: Source = None,
    until: str | datetime | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
    **options: Any,
) -> TrendsResult:
    """Elect a top K for each cycle. `options` are the fields of `TrendSettings` and of `Layout`.

    With `resume`, the folder's own settings hold, and only the layout may differ.
    """
    for unknown in options.keys() - {*_SETTINGS, *Layout.__annotations__}:
        raise ZooError(f"There is no option {unknown!r}. {choices_hint(unknown, _SETTINGS)}")
    layout = cast(Layout, {k: v for k, v in options.items() if k in Layout.__annotations__ and v})
    chosen = {key: value for key, value in options.items() if key in _SETTINGS}
    if resume is not None:
        stream, config = saved.load_stream(Path(resume)), read_yaml(Path(resume) / CONFIG)
        given = {"out": out, "users": users, "topic": topic, "platform": platform, "truth": truth}
        fixed = chosen | {key: located(value) for key, value in given.items() if value is not None}
        for name in [name for name, value in fixed.items() if value != config.get(name)]:
            raise ZooError(f"--resume keeps the settings of {resume}. Leave out --{name}.")
        return _advance(
            stream, events, {**config, **layout}, until, resume, True, wandb, resumed=True
        )

    settings = TrendSettings(**chosen)
    sources = {
        "events": events,
        "users": users,
        "topic": topic,
        "platform": platform,
        "truth": truth,
    }
    config = {name: located(source) for name, source in sources.items()} | asdict(settings)
    config |= {"model": registry.resolve("preferences", settings.model).as_spec(), **layout}
    config = run_config("trends", config, events, users)
    if is_simulated(events):
        town = Platform()
        users = town.users if users is None else users
        truth = town.true_rankings() if truth is None else truth
    officer = ReturningOfficer(
        replace(settings, model=config["model"]),
        None if users is None else read_users(users, layout),
        None if platform is None else _read_platform(platform, layout),
        None if truth is None else _read_truth(truth),
    )
    return _advance(TrendStream(officer), events, config, until, out, overwrite, wandb)


def _advance(
    stream: TrendStream,
    events: Source,
    config: dict[str, Any],
    until: str | datetime | None,
    out: PathLike | None,
    overwrite: bool,
    wandb: Wandb,
    resumed: bool = False,
) -> TrendsResult:
    layout = cast(Layout, {key: config[key] for key in Layout.__annotations__ if config.get(key)})
    end = (
        None
        if until is None
        else parse_times(
            pl.Series("time", [str(until)]), "--until", {"timezone": layout.get("timezone", "UTC")}
        )[0]
    )
    with recording(out, overwrite, wandb) as recorder:
        rows = read_events(Platform().posts if is_simulated(events) else events, layout)
        first = stream.open_events is None
        if (
            first
            and "item" not in rows.columns
            and not rows.select(hashtags(pl.col("text")).list.len().sum()).item()
        ):
            raise ZooError(
                f"{describe(events)} has no hashtags. Name a column of items with --item."
            )
        if config.get("topic"):
            rows = with_topic(rows, lambda texts: _selected(config["topic"], texts))
        intake = stream.update(rows, end)
        if intake.late or intake.repeated:
            note(
                f"Left out {intake.late:,} events from closed cycles and "
                f"{intake.repeated:,} given before."
            )
        if resumed:
            provenance = config["provenance"]
            config = config | {
                "provenance": provenance
                | {"data": fingerprint([provenance["data"], fingerprint(events)])}
            }
        recorder.begin(config, resumed=resumed)

        ledger = stream.ledger
        metrics = ledger.metrics() | {
            "events_late": intake.late,
            "events_repeated": intake.repeated,
        }
        result = TrendsResult(
            winners=ledger.winners,
            cycles=ledger.cycles,
            latest=_latest(stream),
            report=replace(trends_report(stream, metrics), simulated=is_simulated(events)),
            metrics=metrics,
            folder=recorder.folder,
            _stream=stream,
            _config=config,
        )
        if run := recorder.run:
            run.write("winners.csv", to_csv(ledger.winners.select("cycle", "rule", "rank", "item")))
            run.write("reasons.csv", to_csv(ledger.winners))
            run.write("cycles.csv", to_csv(ledger.cycles))
            run.write_json("latest.json", result.latest)
            saved.save_stream(stream, run.stage / saved.FILE)
        recorder.finish(result)
    return result


def _latest(stream: TrendStream) -> dict[str, Any]:
    """The last cycle, which may be provisional, and under `last_closed` the last that is not."""

    def described(cycles: pl.DataFrame) -> dict[str, Any] | None:
        if cycles.is_empty():
            return None
        winners = stream.ledger.winners.filter(cycle=cycles["cycle"][-1]).drop("cycle")
        by_rule = winners.partition_by("rule", as_dict=True, include_key=False)
        lists = {rule: rows.to_dicts() for (rule,), rows in by_rule.items()}
        return with_iso_cycle(cycles[-1]).row(0, named=True) | {"winners": lists}

    cycles = stream.ledger.cycles
    return (described(cycles) or {}) | {
        "last_closed": described(cycles.filter(~pl.col("provisional")))
    }


def _selected(run: str, texts: Sequence[str]) -> np.ndarray:
    import torch

    from zoo.relevance.saved import load_scorer

    scorer = load_scorer(run).to("cuda" if torch.cuda.is_available() else "cpu")
    parts = []
    with progress("Scoring posts", len(texts)) as advance, torch.no_grad():
        for part in spans(len(texts), 4096):
            parts.append((scorer(texts[part]) >= scorer.cut_off).cpu().numpy())
            advance(len(parts[-1]))
    return np.concatenate(parts)


def _read_platform(source: Source, layout: Layout) -> pl.DataFrame:
    table = scan_table(source, ["time", "item"])
    rows = table.read()
    zone: Layout = {"timezone": layout.get("timezone", "UTC")}
    return rows.with_columns(parse_times(rows["time"], table.name, zone), item_names()).drop_nulls()


def _read_truth(source: Source) -> pl.DataFrame:
    table = scan_table(source, ["user", "item", "rank"])
    rows = table.read()
    user = pl.col("user").str.strip_chars()
    return rows.with_columns(
        user, item_names(), parse_numbers(rows["rank"], table.name)
    ).drop_nulls()
