"""Elections cycle after cycle. A batch run and live use are the same calls to `update`."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from zoo.errors import ZooError
from zoo.support.progress import progress
from zoo.tables import events_of_posts
from zoo.trending.contest import Contest
from zoo.trending.cycle import CycleRunner, Memory
from zoo.trending.ledger import EXPLAINED_CYCLES, Entries, Ledger
from zoo.trending.preferences import keyed

MAX_CYCLES = 200_000


@dataclass(frozen=True)
class Intake:
    events: int
    late: int  # in cycles that had closed; left out
    repeated: int  # given in an earlier update; left out


class TrendStream:
    """A cycle closes when an event from a later one arrives. Until then it is provisional."""

    def __init__(self, runner: CycleRunner) -> None:
        self.runner = runner
        self.calendar = runner.calendar
        self.memory = Memory()
        self.open_events: pl.DataFrame | None = None
        self.ledger = Ledger.empty()
        self.latest: Contest | None = None

    def update(self, rows: pl.DataFrame, until: datetime | None = None) -> Intake:
        """Take rows from `read_events`, in any order, after `with_topic` if only some are votes.

        `until` declares that the log is complete up to that time, which closes the cycles before.
        """
        events, intake = self._admit(rows)
        by_cycle = events.partition_by("cycle", as_dict=True)
        marks = [number for (number,) in by_cycle]
        if until is not None:
            marks.append(self.calendar.number_at(until))
        for start, provisional in self.ledger.cycles.select("cycle", "provisional")[-1:].rows():
            marks.append(self.calendar.number_at(start) + (not provisional))
        still_open = max(marks)
        numbers = self._cycles_to_hold(events, still_open)
        entries = Entries()
        with progress("Electing", len(numbers)) as advance:
            memory = self.memory
            for left, number in zip(range(len(numbers), 0, -1), numbers):
                cycle, is_open = by_cycle.get((number,), events.clear()), number == still_open
                explain = left <= EXPLAINED_CYCLES
                after, contest = self.runner.hold(memory, number, cycle, entries, is_open, explain)
                self.latest = contest or self.latest
                memory = memory if is_open else after
                advance(1)
        self.memory = memory
        self.open_events = by_cycle.get((still_open,), events.clear())
        self.ledger = self.ledger.extended(entries)
        return intake

    def _admit(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, Intake]:
        events = events_of_posts(rows)
        if self.runner.model.needs_text and "text" not in events.columns:
            raise ZooError("This preference model reads posts. Give a text column, with --text.")
        wanted = ["id", "value", *(["text"] if self.runner.model.needs_text else [])]
        events = events.select(
            keyed(events["user"]),
            keyed(events["item"]),
            "time",
            *(name for name in wanted if name in events.columns),
            name="item",
            cycle=self.calendar.number(pl.col("time")),
            relevance="relevance" if "relevance" in events.columns else 1.0,
        )
        given = len(events)
        if self.memory.last_cycle is not None:
            events = events.filter(pl.col("cycle") > self.memory.last_cycle)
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
        intake = Intake(len(events), given - timely, timely - len(events))
        return events if self.open_events is None else pl.concat([self.open_events, events]), intake

    def _cycles_to_hold(self, events: pl.DataFrame, last: int) -> list[int]:
        """Those whose window holds an event. A gap in the log costs nothing."""
        done, recent = self.memory.last_cycle, self.memory.recent
        busy = sorted(
            {*events["cycle"].unique(), *([] if recent is None else recent["cycle"].unique())}
        )
        numbers: list[int] = []
        for first in busy:
            done = numbers[-1] if numbers else done
            stop = min(first + self.runner.window, last + 1)
            numbers += range(first if done is None else max(first, done + 1), stop)[
                : MAX_CYCLES + 1
            ]
            if len(numbers) > MAX_CYCLES:
                raise ZooError(f"The log spans over {MAX_CYCLES:,} cycles. Give a longer --every.")
        return numbers
