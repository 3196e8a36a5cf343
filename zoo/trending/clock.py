"""How far a log has come. A few misdated events must not close the cycles before them."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.trending.calendar import Calendar

_LONG_GAP = _CLOCK_SKEW = timedelta(days=1)
_FARTHEST_AHEAD = timedelta(days=366)
# To open a cycle, it takes a share of some accounts, up to a most.
_OF_ALL, _OF_THE_LAST_CYCLE, _OF_ALL_AFTER_A_GAP = (0.05, 3), (0.1, 20), (0.1, 50)


def open_cycle(
    events: pl.DataFrame, seen: pl.Series, reached: int | None, calendar: Calendar
) -> int:
    """The last cycle that enough accounts have come to, and at least the one `reached` already.

    `events` are those of the cycles that have not closed, and `seen` the users of those that have.
    """
    busy = events["cycle"].unique().sort().to_numpy()
    now = datetime.now(UTC)
    first = int(busy[0]) if reached is None else reached
    latest = calendar.number_at(now + _CLOCK_SKEW)
    if first > latest:  # a simulated log may be set in the near future
        latest = calendar.number_at(now + _FARTHEST_AHEAD)
        if reached is None and first > latest:
            raise ZooError("Every event is over a year ahead. Check the times, or --time-format.")
    spans = events.group_by("user").agg(first=pl.min("cycle"), last=pl.max("cycle"))
    newcomers = spans.filter(~pl.col("user").is_in(seen.implode()))["first"].sort().to_numpy()
    before = len(seen) + np.searchsorted(newcomers, busy)
    since = len(spans) - np.searchsorted(spans["last"].sort().to_numpy(), busy)
    active = dict(events.group_by("cycle").agg(pl.col("user").n_unique()).rows())
    for number, known, arrived in zip(busy.tolist(), before, since):
        if number <= first:
            continue
        needed = max(_some(known, *_OF_ALL), _some(active.get(first, 0), *_OF_THE_LAST_CYCLE))
        if (number - first - 1) * calendar.length >= _LONG_GAP:
            needed = max(needed, min(known, 2), _some(known, *_OF_ALL_AFTER_A_GAP))
        if arrived < needed or number > latest:
            break
        first = number
    return first


def _some(accounts: int, share: float, most: int) -> int:
    return min(math.ceil(share * accounts), most)
