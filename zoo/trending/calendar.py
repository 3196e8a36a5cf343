"""Cycles as numbered spans of time."""

import re
from datetime import UTC, datetime, timedelta
from typing import cast
from zoneinfo import ZoneInfo

import polars as pl

from zoo.errors import ZooError
from zoo.tables.times import checked_zone

WHOLE_LOG = "all"
_UNITS = {"m": "minutes", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LONGEST = timedelta(days=100 * 366)


def parse_length(text: str, option: str) -> timedelta:
    found = re.fullmatch(r"(\d{0,7}) ?([a-z]+)", text.strip().lower())
    spellings = _UNITS | {word: word for word in _UNITS.values()}
    unit = found and (spellings.get(found[2]) or spellings.get(f"{found[2]}s"))
    if (
        found
        and unit
        and timedelta() < (length := timedelta(**{unit: int(found[1] or 1)})) <= _LONGEST
    ):
        return length
    raise ZooError(f"{option} takes a length such as 15m, 1h, 1d or 2w, not {text!r}.")


class Calendar:
    """Cycles are counted from 1 January 1970, a Thursday, and those given in weeks from a Monday.

    They follow the zone's wall clock, so a day may last 23 or 25 hours. Cycles of an hour or less
    all have the same length. Under "all" there is one cycle, whatever the times.
    """

    def __init__(self, every: str, timezone: str | None = None) -> None:
        self.is_whole = every.strip().lower() == WHOLE_LOG
        self.length = _LONGEST if self.is_whole else parse_length(every, "--every")
        self._zone = ZoneInfo(checked_zone(timezone))
        self._origin = datetime(1970, 1, 5 if "w" in every.lower() else 1)
        if self.length <= timedelta(hours=1):
            self._origin -= self._zone.utcoffset(datetime(2020, 1, 1)) or timedelta()
            self._zone = ZoneInfo("UTC")

    def number(self, time: pl.Expr) -> pl.Expr:
        if self.is_whole:
            return time.dt.year().cast(pl.Int64) * 0
        wall = time.dt.convert_time_zone(self._zone.key).dt.replace_time_zone(None)
        return (wall - self._origin).dt.total_microseconds() // (
            self.length // timedelta.resolution
        )

    def number_at(self, time: datetime) -> int:
        return pl.select(self.number(pl.lit(time))).item()

    def start(self, number: int) -> datetime:
        return (self._origin + number * self.length).replace(tzinfo=self._zone).astimezone(UTC)

    def span(self, number: int, times: pl.Series) -> tuple[datetime, datetime]:
        """A cycle's start and end. Those of a whole log are its first and last events' times."""
        if self.is_whole and len(times):
            return cast(datetime, times.min()), cast(datetime, times.max())
        return self.start(number), self.start(number + 1)

    def cycles_to_cover(self, span: str, option: str) -> int:
        return -(-parse_length(span, option) // self.length)

    def cycles_in(self, span: str, option: str) -> int:
        count, rest = divmod(parse_length(span, option), self.length)
        if rest:
            raise ZooError(f"{option} {span} must be a whole number of cycles of {self.length}.")
        return count
