"""zoo trends: an election for each cycle of an activity log, in one go or as events arrive."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from typing import Any, cast

import polars as pl

from zoo import registry
from zoo.errors import ZooError, choices_hint
from zoo.reports.recording import Recorder, Result, Wandb, recording
from zoo.reports.trends import trends_report
from zoo.runs.folder import UPDATES, read_config
from zoo.runs.provenance import run_config
from zoo.simulation import Platform, or_simulated
from zoo.support.paths import PathLike, local
from zoo.support.progress import note
from zoo.support.serial import plain
from zoo.support.text import hashtags
from zoo.tables import Layout, Source, describe, read_events, read_users
from zoo.tables.events import read_lists, read_rankings
from zoo.tables.frames import Frame, like
from zoo.tables.names import read_blocked, read_items
from zoo.tables.sources import fingerprint, is_simulated, located
from zoo.tables.times import parse_time
from zoo.tables.users import with_trust
from zoo.tables.writing import to_csv
from zoo.trending import moderation, publication, saved
from zoo.trending.cycle import CycleRunner
from zoo.trending.ledger import SCHEMAS
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import Intake, TrendStream
from zoo.workflows._log_values import with_values

_SETTINGS = [setting.name for setting in fields(TrendSettings)]
_TAKEN_COLUMNS = {*SCHEMAS["winners"], *SCHEMAS["cycles"], "title", "user", "time", "value", "text"}


@dataclass(frozen=True, kw_only=True)
class TrendsResult(Result):
    """Its tables are pandas frames if the latest events came from pandas.

    Attributes:
        winners: the `cycle`, `rule`, `rank` and `item` of every winner, with its reason.
        cycles: each cycle's events, voters and candidates.
        latest: the last lists, as in latest.json.
    """

    winners: Frame = field(repr=False)
    cycles: Frame = field(repr=False)
    latest: dict[str, Any] = field(repr=False)
    _stream: TrendStream = field(repr=False)
    _config: dict[str, Any] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"latest": self.latest} | super().to_dict()

    def update(
        self,
        events: Source = None,
        *,
        until: str | datetime | None = None,
        block: Source = None,
        block_users: Source = None,
        wandb: Wandb = None,
    ) -> "TrendsResult":
        """Elect the cycles that these events close, and update the folder if there is one."""
        inputs = {"events": events, "block": block, "block_users": block_users}
        if self.folder:
            result = trends(**inputs, resume=self.folder, until=until, wandb=wandb)
        else:
            with recording(None, False, wandb) as recorder:
                result = _advance(recorder, self._stream, self._config, inputs, until)
        return result if events is not None else result._like(self.winners)

    def _like(self, source: Source) -> "TrendsResult":
        return replace(self, winners=like(source, self.winners), cycles=like(source, self.cycles))


def trends(
    events: Source = None,
    *,
    out: PathLike | None = None,
    resume: PathLike | None = None,
    users: Source = None,
    items: Source = None,
    block: Source = None,
    block_users: Source = None,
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

    With `resume`, the folder's own settings hold. Its tables stay too, unless they are given anew,
    and its blocks stay in force.

    Args:
        events: a table of user, item and time, or of posts with hashtags. A resumed run needs none.
        out: a folder to write.
        resume: continue this run with the new events.
        users: a table of users, with their group, their trust and any other demographics.
        items: a table of items, with their title or their story.
        block: items that must not be listed, one on each line.
        block_users: accounts whose events must not count, one on each line.
        topic: count only the posts that this run's model selects.
        screen: under topic, encode only the posts of a large log that may be selected.
        platform: a platform's own lists (time, item), to compare.
        truth: true rankings (user, item, rank), to judge the preference model.
        until: the log is complete up to this time, so the cycles before it close.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **options: those of `TrendSettings`, and `user`, `item`, `time`, `value`, `text`, `id`,
            `group`, `export`, `encoding` and `time_format`.

    Returns:
        The winners of every cycle under each rule, the cycles, and the metrics.

    Examples:
        >>> result = zoo.trends("simulated", k=3, every="1w", rules=["stv"])
        >>> result.winners["rank"].to_list()
        [1, 2, 3, 1, 2, 3]
    """
    if unknown := sorted(options.keys() - {*_SETTINGS, *Layout.__annotations__}):
        raise ZooError(f"There is no option {unknown[0]!r}. {choices_hint(unknown[0], _SETTINGS)}")
    if events is None and not resume:
        raise ZooError("Give a log of events, or --resume DIR to go on with an earlier run.")
    if str(options.get("by")).strip().lower() in _TAKEN_COLUMNS:
        raise ZooError(f"The results have their own column {options['by']!r}. Rename that of --by.")
    chosen = {key: value for key, value in options.items() if key in _SETTINGS}
    layout = {key: value for key, value in options.items() if key in Layout.__annotations__}
    if chosen.get("model"):
        chosen["model"] = registry.resolve("preferences", chosen["model"]).as_spec()
    inputs = {"events": events, "users": users, "items": items, "platform": platform}
    inputs |= {"truth": truth, "block": block, "block_users": block_users}

    with recording(resume or out, overwrite or bool(resume), wandb) as recorder:
        if resume:
            stream, config = saved.load_stream(local(resume)), read_config(local(resume))
            kept = plain(asdict(stream.runner.settings)) | {"topic": config.get("topic")}
            for name, value in (chosen | {"out": out, "topic": located(topic)}).items():
                if value is not None and plain(value) != kept.get(name):
                    flag = name.replace("_", "-")
                    raise ZooError(f"--resume keeps the settings of {resume}. Leave out --{flag}.")
            layout |= {} if screen else {"screen": False}
        else:
            stream = TrendStream(CycleRunner(TrendSettings(**chosen)))
            config = {"events": None, "topic": located(topic), "screen": screen}
            config |= _described(inputs, until) | asdict(stream.runner.settings) | layout
            config = run_config("trends", config, fingerprint(events, users))
            config["provenance"]["inputs"] = _fingerprints(inputs)
        return _advance(recorder, stream, config, inputs, until, layout)


def _described(inputs: dict[str, Any], until: str | datetime | None) -> dict[str, Any]:
    given = {name: located(source) for name, source in inputs.items() if source is not None}
    return given | {"until": until and str(until)}


def _fingerprints(inputs: dict[str, Any]) -> dict[str, str]:
    return {name: fingerprint(source) for name, source in inputs.items() if source is not None}


def _advance(
    recorder: Recorder,
    stream: TrendStream,
    config: dict[str, Any],
    inputs: dict[str, Any],
    until: str | datetime | None,
    options: dict[str, Any] | None = None,
) -> TrendsResult:
    """`options` say how to read these inputs, where that differs from the run's way so far."""
    resumed, provenance = stream.open_events is not None, dict(config["provenance"])
    if resumed and options:  # the config keeps the first input's, for zoo repeat
        provenance["options"] = provenance.get("options", {}) | options
    current = config | provenance.get("options", {})
    layout = cast(Layout, {key: current[key] for key in Layout.__annotations__ if current.get(key)})
    end = None if until is None else parse_time(str(until), "--until", layout.get("timezone"))
    _give_tables(stream, inputs, layout)
    rows = None
    if inputs["events"] is not None:
        rows = _read_log(stream, inputs["events"], current, layout, provenance)
    blocked = [
        read_blocked(inputs["block"], "item", layout),
        read_blocked(inputs["block_users"], "user", layout),
    ]
    if any(map(len, blocked)):
        moderation.block(stream, *blocked)
    intake = stream.update(rows, end)
    _note_intake(intake, stream)
    if resumed:
        provenance["data"] = fingerprint([provenance["data"], fingerprint(inputs["events"])])
        provenance["updates"] = provenance.get("updates", 0) + 1
    config = config | plain(asdict(stream.runner.settings)) | {"provenance": provenance}
    recorder.begin(config, resumed=resumed)
    result = _result(stream, intake, recorder, config)
    if run := recorder.run:
        shown = [name for name in result.winners.columns if name not in SCHEMAS["winners"]]
        run.write("winners.csv", to_csv(result.winners["cycle", "rule", "rank", "item", *shown]))
        run.write("reasons.csv", to_csv(result.winners))
        run.write("cycles.csv", to_csv(result.cycles))
        run.write_json("latest.json", result.latest)
        saved.save_stream(stream, run.stage / saved.FILE)
        if resumed:
            update = _described(inputs, until) | (options or {}) | {"inputs": _fingerprints(inputs)}
            log = run.folder / UPDATES
            earlier = log.read_text("utf-8") if log.exists() else ""
            run.write(UPDATES, f"{earlier}{json.dumps(plain(update))}\n")
    recorder.finish(result)
    return result._like(inputs["events"])


def _give_tables(stream: TrendStream, inputs: dict[str, Any], layout: Layout) -> None:
    sources = {name: source for name, source in inputs.items() if source is not None}
    if is_simulated(inputs["events"]):
        sources = {"users": Platform().users, "truth": Platform().true_rankings()} | sources
    readers = {
        "users": read_users,
        "items": read_items,
        "platform": read_lists,
        "truth": read_rankings,
    }
    tables = {
        name: read(sources[name], layout) for name, read in readers.items() if name in sources
    }
    if "users" in tables:
        tables["users"] = with_trust(tables["users"], sources["users"])
    if tables:
        stream.runner.tables = replace(stream.runner.tables, **tables)


def _read_log(
    stream: TrendStream,
    events: Source,
    config: dict[str, Any],
    layout: Layout,
    provenance: dict[str, Any],
) -> pl.DataFrame:
    """It also settles the settings that depend on the log, and records them in `provenance`."""
    resumed, name, runner = stream.open_events is not None, describe(events), stream.runner
    settings, users = runner.settings, runner.tables.users
    timed = not stream.calendar.is_whole
    rows = read_events(
        or_simulated(events),
        layout,
        may_be_empty=resumed,
        timed=timed,
        by=settings.by,
        record=None if resumed else provenance.setdefault("read", {}),
    )
    if not resumed and "item" not in rows.columns:
        tagged = hashtags(pl.col("text")).list.len() > 0
        if not any(part.select(tagged.any()).item() for part in rows.iter_slices()):
            raise ZooError(f"{name} has no hashtags. Name a column of items with --item.")
    if not resumed and users is not None and not rows["user"].is_in(users["user"].implode()).any():
        note(f"Nobody in {name} is in the table of users. Are ids spelled alike?")
    settled = with_values(settings, rows, name, provenance)
    if settled != settings:
        model = registry.resolve("preferences", settled.model or "").as_spec()
        stream.runner = CycleRunner(replace(settled, model=model), runner.tables)
    if not (topic := config.get("topic")):
        return rows
    from zoo.workflows import _topic_votes  # only --topic needs torch

    model_now = _topic_votes.model_fingerprint(topic)
    if provenance.setdefault("topic", model_now) != model_now:
        raise ZooError(
            f"The model in {topic} has been replaced since this run began, so its cycles would not "
            "compare. Put the earlier model back, or run the log again without --resume."
        )
    return _topic_votes.on_topic(rows, topic, users, config.get("screen", False))


def _note_intake(intake: Intake, stream: TrendStream) -> None:
    if intake.late or intake.repeated:
        note(
            f"Left out {intake.late:,} late events and {intake.repeated:,} that were given before."
        )
    if intake.ahead and stream.open_events is not None:
        last = stream.open_events["time"].dt.date().cast(pl.String).sort()[-1]
        note(
            f"Set aside {intake.ahead:,} events that are ahead of the rest of the log, as far as "
            f"{last}. They count once more accounts have come "
            "to their time, or --until has passed it."
        )


def _result(
    stream: TrendStream, intake: Intake, recorder: Recorder, config: dict[str, Any]
) -> TrendsResult:
    metrics: dict[str, Any] = {}
    for name, track in stream.tracks.items():
        prefix = "" if name is None else f"by/{name}/"
        metrics |= {prefix + key: value for key, value in track.ledger.metrics().items()}
    metrics |= {f"events_{kind}": count for kind, count in asdict(intake).items()}
    return TrendsResult(
        winners=publication.titled(stream, publication.combined(stream, "winners")),
        cycles=publication.combined(stream, "cycles"),
        latest=publication.latest(stream),
        report=replace(
            trends_report(stream, metrics), simulated=is_simulated(config.get("events"))
        ),
        metrics=metrics,
        folder=recorder.folder,
        _stream=stream,
        _config=config,
    )
