"""Values in a log as ratings, as in section 4.2 of "Equality of Voice"."""

from typing import Literal

import polars as pl

from zoo.errors import ZooError

ValueKind = Literal["rating", "duration", "count"]


def with_events(totals: pl.DataFrame | None, events: pl.DataFrame, kind: ValueKind) -> pl.DataFrame:
    """Add events to the totals of each pair of user and item.

    Args:
        totals: an earlier result, or None.
        events: `user`, `item`, `time` and, unless they are counted, `value`.
        kind: what the values are.

    Returns:
        Each pair's `value` and last `time`: the latest rating, or the sum of durations or counts.

    Examples:
        >>> log = pl.DataFrame({"user": "ann", "item": ["a", "b", "a"], "time": [1, 2, 3]})
        >>> with_events(None, log, "count")["value"].to_list()
        [2.0, 1.0]
    """
    if "value" not in events.columns:
        if kind != "count":
            raise ZooError(
                f"The log has no value column to read as a {kind}. Name it with --value, or count "
                "events with the model's option value=count."
            )
        events = events.with_columns(value=1.0)
    rows = events.select("user", "item", "value", "time").drop_nulls()
    if kind != "rating" and (rows["value"] < 0).any():
        raise ZooError(
            f"A {kind} cannot be {rows['value'].min()!r}. Mend the log's negative values."
        )
    value = pl.col("value").last() if kind == "rating" else pl.col("value").sum()
    pairs = pl.concat([rows] if totals is None else [totals, rows]).group_by("user", "item")
    return pairs.agg(value, pl.col("time").max()).sort("user", "item")


def as_ratings(totals: pl.DataFrame, kind: ValueKind) -> pl.Series:
    """Put totals on a scale of ratings.

    Durations are divided by the item's mean. Then they, and counts, become 1 to 5 by quintile
    within each user; equal values share the middle of their ranks.

    Args:
        totals: from `with_events`.
        kind: what the values are.

    Returns:
        A rating for each row.

    Examples:
        >>> log = pl.DataFrame({"user": "ann", "item": ["a", "b", "a"], "time": [1, 2, 3]})
        >>> as_ratings(with_events(None, log, "count"), "count").to_list()
        [4.0, 2.0]
    """
    value = pl.col("value")
    if kind == "duration":
        value = (value / value.mean().over("item")).fill_nan(1.0).round(9)
    if kind != "rating":
        totals = totals.with_columns(value)
        share = (pl.col("value").rank().over("user") - 0.5) / pl.len().over("user")
        value = (5 * share).floor() + 1
    return totals.select(value.cast(pl.Float32)).to_series()
