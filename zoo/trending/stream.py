"""Elections cycle after cycle. A batch run and live use are the same calls to `update`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

import polars as pl

from zoo.errors import ZooError
from zoo.support.progress import progress
from zoo.tables import events_of_posts
from zoo.trending.clock import open_cycle
from zoo.trending.contest import Contest
from zoo.trending.cycle import CycleRunner
from zoo.trending.ledger import EXPLAINED_CYCLES, Entries, Ledger
from zoo.trending.memory import Memory
from zoo.trending.preferences import keyed

MAX_CYCLES = 200_000
MAX_SEGMENTS = 300


@dataclass(frozen=True)
class Intake:
    late: int  # in cycles that had closed; left out
    repeated: int  # given in an earlier update; left out
    ahead: int = 0  # dated beyond the open cycle; kept until the log comes to them


@dataclass(frozen=True)
class Track:
    """The elections among everyone, or among one segment of the crowd."""

    memory: Memory = field(default_factory=Memory)
    ledger: Ledger = field(default_factory=Ledger.of)
    latest: Contest | None = None


class TrendStream:
    """A cycle closes when the log has moved on to a later one. Until then it is provisional."""

    def __init__(self, runner: CycleRunner) -> None:
        self.runner = runner
        self.calendar = runner.calendar
        self.tracks: dict[str | None, Track] = {None: Track()}  # None is everyone
        self.open_events: pl.DataFrame | None = None
        self.open_cycle: int | None = None

    @property
    def ledger(self) -> Ledger:
        return self.tracks[None].ledger

    def update(self, rows: pl.DataFrame | None, until: datetime | None = None) -> Intake:
        """Take rows from `read_events`, in any order, after `with_topic` if only some are votes.

        `until` declares that the log is complete up to that time, which closes the cycles before.
        Without rows, the open cycle is elected again.
        """
        events, intake = (self.open_events, Intake(0, 0)) if rows is None else self._admit(rows)
        assert events is not None
        memory = self.tracks[None].memory
        marks = [] if memory.last_cycle is None else [memory.last_cycle + 1]
        marks += [] if self.open_cycle is None else [self.open_cycle]
        if until is not None:
            marks.append(self.calendar.number_at(until) + self.calendar.is_whole)
        still_open = open_cycle(
            events, memory.seen["user"], max(marks, default=None), self.calendar
        )
        due = events.filter(pl.col("cycle") <= still_open)
        parts: dict[str | None, pl.DataFrame] = dict.fromkeys(self.tracks, due.clear())
        if "by" in due.columns:
            parts |= {name: part for (name,), part in due.partition_by("by", as_dict=True).items()}
        parts[None] = due
        tracks = {name: self.tracks.get(name) or Track() for name in parts}
        numbers = {n: self._cycles_to_hold(tracks[n].memory, parts[n], still_open) for n in parts}
        with progress("Electing", sum(map(len, numbers.values()))) as advance:
            self.tracks = {
                name: self._advanced(
                    name, tracks[name], parts[name], numbers[name], still_open, advance
                )
                for name in [None, *sorted(filter(None, parts))]
            }
        self.open_cycle = still_open
        self.open_events = events.filter(pl.col("cycle") >= still_open)
        return replace(intake, ahead=len(events) - len(due))

    def _advanced(
        self,
        name: str | None,
        track: Track,
        events: pl.DataFrame,
        numbers: list[int],
        still_open: int,
        advance: Callable[[int], None],
    ) -> Track:
        runner, by, users = self.runner, self._users_column(), self.runner.tables.users
        if name is not None and by and users is not None:
            runner = copy.copy(runner)
            members = users.filter(pl.col(by).str.to_lowercase() == name.lower())
            runner.tables = replace(runner.tables, users=members)
        by_cycle, entries = events.partition_by("cycle", as_dict=True), Entries()
        memory, latest = track.memory, track.latest
        for left, number in zip(range(len(numbers), 0, -1), numbers):
            cycle, is_open = by_cycle.get((number,), events.clear()), number == still_open
            explain = left <= EXPLAINED_CYCLES
            after, contest = runner.hold(memory, number, cycle, entries, is_open, explain)
            memory, latest = memory if is_open else after, contest or latest
            advance(1)
        return Track(memory, track.ledger.extended(entries), latest)

    def _admit(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, Intake]:
        events = events_of_posts(self._with_segments(rows) if self.runner.settings.by else rows)
        if self.runner.model.needs_text and "text" not in events.columns:
            raise ZooError("This preference model reads posts. Give a text column, with --text.")
        wanted = ["id", "value", "by", *(["text"] if self.runner.model.needs_text else [])]
        events = events.select(
            keyed(events["user"]),
            keyed(events["item"]),
            "time",
            *(name for name in wanted if name in events.columns),
            name="item",
            cycle=self.calendar.number(pl.col("time")),
            relevance="relevance" if "relevance" in events.columns else 1.0,
        )
        given, closed = len(events), self.tracks[None].memory.last_cycle
        if closed is not None:
            events = events.filter(pl.col("cycle") > closed)
        timely = len(events)
        if self.open_events is not None:
            if events.columns != self.open_events.columns:
                raise ZooError(
                    "These events have other columns than the run's. Give the same ones."
                )
            # Equal rows in one input are so many votes; only those given before are repeats.
            same = [
                name for name in ("user", "item", "time", "id", "value") if name in events.columns
            ]
            nth = pl.int_range(pl.len()).over(same).alias("nth")
            known = self.open_events.select(*same, nth)
            events = events.with_columns(nth).join(
                known, on=known.columns, how="anti", nulls_equal=True
            )
            events = events.drop("nth")
        intake = Intake(given - timely, timely - len(events))
        return events if self.open_events is None else pl.concat([self.open_events, events]), intake

    def _users_column(self) -> str | None:
        """The column of the users' table that names the segments, if it has one."""
        by, users = (self.runner.settings.by or "").strip().lower(), self.runner.tables.users
        return by if users is not None and users.schema.get(by) == pl.String else None

    def _with_segments(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Spellings that differ in letter case are one segment, under the first that was seen."""
        by, users = self.runner.settings.by, self.runner.tables.users
        if "by" not in rows.columns:
            if users is None or not (column := self._users_column()):
                raise ZooError(f"Neither the events nor the users have a column {by!r}. Mend --by.")
            segment = pl.col("user").replace_strict(users["user"], users[column], default=None)
            rows = rows.with_columns(by=segment.cast(pl.String))
        spellings = rows.group_by("by").agg(pl.min("time")).drop_nulls().sort("time", "by")["by"]
        names = {name.lower(): name for name in reversed([*filter(None, self.tracks), *spellings])}
        if len(names) > MAX_SEGMENTS:
            raise ZooError(f"--by {by} has over {MAX_SEGMENTS} values. Merge the rare ones.")
        usual = pl.Series([names[name.lower()] for name in spellings], dtype=pl.String)
        return rows.with_columns(pl.col("by").replace(spellings, usual))

    def _cycles_to_hold(self, memory: Memory, events: pl.DataFrame, last: int) -> list[int]:
        """Those whose window holds an event. A gap in the log costs nothing."""
        done, numbers = memory.last_cycle, list[int]()
        for first in sorted({*events["cycle"].unique(), *memory.recent["cycle"].unique()}):
            done = numbers[-1] if numbers else done
            start = first if done is None else max(first, done + 1)
            numbers += range(start, min(first + self.runner.window, last + 1))[: MAX_CYCLES + 1]
            if len(numbers) > MAX_CYCLES:
                raise ZooError(f"The log spans over {MAX_CYCLES:,} cycles. Give a longer --every.")
        return numbers
