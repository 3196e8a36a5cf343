"""A stream's lists, as its users take them away."""

import json
from typing import Any

import polars as pl

from zoo.tables.writing import with_iso_cycle
from zoo.trending.ledger import Ledger
from zoo.trending.stream import TrendStream


def combined(stream: TrendStream, table: str) -> pl.DataFrame:
    """A table of the ledgers. Under `by` it names each row's segment, or none for everyone."""
    if not (by := stream.runner.settings.by):
        return getattr(stream.ledger, table)
    return pl.concat(
        getattr(track.ledger, table).with_columns(pl.lit(name, pl.String).alias(by))
        for name, track in stream.tracks.items()
    )


def titled(stream: TrendStream, winners: pl.DataFrame) -> pl.DataFrame:
    items = stream.runner.tables.items
    if items is None or "title" not in items.columns:
        return winners
    return winners.join(items.select("item", "title"), "item", "left", maintain_order="left")


def latest(stream: TrendStream) -> dict[str, Any]:
    """The last cycle, which may be provisional, and under `last_closed` the last that is not."""
    found = {name: _latest(stream, track.ledger) for name, track in stream.tracks.items()}
    everyone = {"published": next(iter(stream.runner.rules))} | found.pop(None)
    by = stream.runner.settings.by
    return everyone | ({"by": by, "segments": found} if by else {})


def records(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Winners or losers as dictionaries, each with a dictionary of its users by group."""
    return [row | {"groups": json.loads(row["groups"] or "{}")} for row in rows.to_dicts()]


def _latest(stream: TrendStream, ledger: Ledger) -> dict[str, Any]:
    def described(cycles: pl.DataFrame) -> dict[str, Any] | None:
        if cycles.is_empty():
            return None
        winners = titled(stream, ledger.lists(cycles["cycle"][-1])).drop("cycle")
        lists: dict[str, Any] = {rule: [] for rule in stream.runner.rules}
        for (rule,), rows in winners.partition_by("rule", as_dict=True, include_key=False).items():
            lists[rule] = records(rows)
        return with_iso_cycle(cycles[-1]).row(0, named=True) | {"winners": lists}

    closed = ledger.cycles.filter(~pl.col("provisional"))
    return (described(ledger.cycles) or {}) | {"last_closed": described(closed)}
