"""zoo trends: an election for each cycle of an activity log, in one go or as events arrive."""

from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from typing import Any, cast

import numpy as np
import polars as pl

from zoo import registry
from zoo.errors import ZooError, choices_hint
from zoo.reports.recording import Recorder, Result, Wandb, recording
from zoo.reports.trends import trends_report
from zoo.reports.verdict import screen_sentence
from zoo.runs.folder import CONFIG
from zoo.runs.provenance import run_config
from zoo.simulation import Platform, or_simulated
from zoo.support.paths import PathLike, local
from zoo.support.progress import note
from zoo.support.serial import plain, read_yaml
from zoo.support.text import hashtags
from zoo.tables import Layout, Source, describe, read_events, read_users
from zoo.tables.kinds import read_lists, read_rankings
from zoo.tables.sources import fingerprint, is_simulated, located
from zoo.tables.times import parse_time
from zoo.tables.values import indexed
from zoo.tables.writing import to_csv, with_iso_cycle
from zoo.trending import saved
from zoo.trending.cycle import CycleRunner
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import TrendStream
from zoo.trending.topic import with_topic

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
        with recording(None, False, wandb) as recorder:
            return _advance(recorder, self._stream, events, self._config, until)


def trends(
    events: Source,
    *,
    out: PathLike | None = None,
    resume: PathLike | None = None,
    users: Source = None,
    topic: PathLike | None = None,
    screen: bool = True,
    platform: Source = None,
    truth: Source = None,
    until: str | datetime | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
    **options: Any,
) -> TrendsResult:
    """Elect a top K for each cycle of an activity log.

    With `resume`, the folder's own settings hold. Its tables stay too, unless they are given anew.

    Args:
        events: a table of user, item and time, or of posts with hashtags.
        out: a folder to write.
        resume: continue this run with the new events.
        users: a table of users, with their group and any other demographics.
        topic: count only the posts that this run's model selects.
        screen: under topic, encode only the posts of a large log that may be selected.
        platform: a platform's own lists (time, item), to compare.
        truth: true rankings (user, item, rank), to judge the preference model.
        until: the log is complete up to this time, so the cycles before it close.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **options: those of `TrendSettings`, and `user`, `item`, `time`, `value`, `text`, `id`,
            `group`, `encoding` and `time_format`.

    Returns:
        The winners of every cycle under each rule, the cycles, and the metrics.

    Example:
        >>> result = zoo.trends("simulated", k=3, every="1w", rules=["stv"])
        >>> result.winners["rank"].to_list()
        [1, 2, 3, 1, 2, 3]
    """
    if unknown := sorted(options.keys() - {*_SETTINGS, *Layout.__annotations__}):
        raise ZooError(f"There is no option {unknown[0]!r}. {choices_hint(unknown[0], _SETTINGS)}")
    chosen = {key: value for key, value in options.items() if key in _SETTINGS}
    tables = {"users": users, "platform": platform, "truth": truth}
    given = {name: located(source) for name, source in tables.items() if source is not None}
    given |= {key: value for key, value in options.items() if key in Layout.__annotations__}
    if "model" in chosen or not resume:
        model = chosen.get("model", TrendSettings.model)
        chosen["model"] = registry.resolve("preferences", model).as_spec()

    with recording(resume or out, overwrite or bool(resume), wandb) as recorder:
        if resume:
            stream, config = saved.load_stream(local(resume)), read_yaml(local(resume) / CONFIG)
            for name, value in (chosen | {"out": out, "topic": located(topic)}).items():
                if value is not None and plain(value) != config.get(name):
                    raise ZooError(f"--resume keeps the settings of {resume}. Leave out --{name}.")
            config |= given | ({} if screen else {"screen": False})
        else:
            settings = TrendSettings(**chosen)
            stream = TrendStream(CycleRunner(settings))
            config = {
                "events": located(events),
                "topic": located(topic),
                "screen": screen,
                "until": until and str(until),
            }
            config = run_config(
                "trends", config | asdict(settings) | given, fingerprint(events, users)
            )
        if is_simulated(events):
            users = Platform().users if users is None else users
            truth = Platform().true_rankings() if truth is None else truth
        runner, layout = stream.runner, _layout(config)
        if users is not None:
            runner.users = read_users(users, layout)
        if platform is not None:
            runner.platform = read_lists(platform, layout)
        if truth is not None:
            runner.truth = read_rankings(truth, layout)
        return _advance(recorder, stream, events, config, until)


def _layout(config: dict[str, Any]) -> Layout:
    return cast(Layout, {key: config[key] for key in Layout.__annotations__ if config.get(key)})


def _advance(
    recorder: Recorder,
    stream: TrendStream,
    events: Source,
    config: dict[str, Any],
    until: str | datetime | None,
) -> TrendsResult:
    layout, resumed = _layout(config), stream.open_events is not None
    end = None if until is None else parse_time(str(until), "--until", layout.get("timezone"))
    rows = read_events(or_simulated(events), layout, may_be_empty=resumed)
    if not resumed and "item" not in rows.columns:
        tagged = hashtags(pl.col("text")).list.len() > 0
        if not any(part.select(tagged.any()).item() for part in rows.iter_slices()):
            raise ZooError(
                f"{describe(events)} has no hashtags. Name a column of items with --item."
            )
    if config["topic"]:
        rows = _on_topic(rows, stream.runner.users, config)
    users = stream.runner.users
    if not resumed and users is not None and not rows["user"].is_in(users["user"].implode()).any():
        note(f"Nobody in {describe(events)} is in the table of users. Are ids spelled alike?")
    intake = stream.update(rows, end)
    if intake.late or intake.repeated:
        note(
            f"Left out {intake.late:,} late events and {intake.repeated:,} that were given before."
        )
    if resumed:
        data = fingerprint([config["provenance"]["data"], fingerprint(events)])
        config = config | {"provenance": config["provenance"] | {"data": data}}
    recorder.begin(config, resumed=resumed)

    ledger = stream.ledger
    metrics = ledger.metrics() | {"events_late": intake.late, "events_repeated": intake.repeated}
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


def _on_topic(
    rows: pl.DataFrame, users: pl.DataFrame | None, config: dict[str, Any]
) -> pl.DataFrame:
    from zoo.relevance import saved, screen  # only --topic needs torch
    from zoo.support.devices import announce

    scorer = saved.load(config["topic"])
    announce(scorer.device)

    def score(posts: pl.DataFrame) -> np.ndarray:
        if not (config.get("screen") and screen.is_worthwhile(scorer, len(posts))):
            return scorer.score_cleaned(posts["text"].to_list()).numpy()
        known = users if users is not None and "group" in users else rows
        groups = known.select("user", group=known.get_column("group", default=None)).unique(
            "user", keep="last"
        )
        names, group = indexed(
            posts.join(groups, on="user", how="left", maintain_order="left")["group"]
        )
        posts = posts.with_row_index("row").with_columns(group=group, wanted=False)
        parts = posts.iter_slices(screen.part_size(len(posts)))
        found = pl.concat(
            p.with_columns(**screen.screen(scorer, p, scorer.threshold)._asdict()) for p in parts
        )
        if metrics := screen.screen_metrics(found, names):
            note(screen_sentence(metrics))
        return found["score"].to_numpy()

    return with_topic(rows, score, scorer.threshold)
