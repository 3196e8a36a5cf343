"""Blocking items and accounts, with effect on what a stream already remembers."""

import copy
from dataclasses import replace

import polars as pl

from zoo.trending.cycle import CycleRunner
from zoo.trending.ledger import PLATFORM, Ledger
from zoo.trending.memory import LIKES, Memory
from zoo.trending.preferences import keyed
from zoo.trending.stream import Track, TrendStream


def block(stream: TrendStream, items: pl.Series, users: pl.Series) -> None:
    """Add to the blocks in force. The open cycle follows at the stream's next update."""
    runner = stream.runner
    runner.tables = replace(
        runner.tables,
        blocked_items=_joined(runner.tables.blocked_items, items),
        blocked_users=_joined(runner.tables.blocked_users, users),
    )
    for name, track in stream.tracks.items():
        memory = _without_blocked_users(track.memory, runner)
        stream.tracks[name] = Track(memory, _with_removals(track, memory, runner))


def _joined(blocked: pl.DataFrame | None, names: pl.Series) -> pl.DataFrame:
    added = names.to_frame("name")
    return pl.concat([added] if blocked is None else [blocked, added]).unique().sort("name")


def _without_blocked_users(memory: Memory, runner: CycleRunner) -> Memory:
    is_blocked = runner.tables.is_blocked("user")
    users, theirs = memory.seen.filter(is_blocked)["user"], memory.uses.filter(is_blocked)
    if users.is_empty() and theirs.is_empty():
        return memory
    runner.model.state = copy.copy(memory.model)
    runner.model.forget(users.append(theirs["user"]).unique().to_numpy(), theirs["item"].to_numpy())
    tables = {
        name: table.filter(~is_blocked)
        for name, table in vars(memory).items()
        if isinstance(table, pl.DataFrame) and "user" in table.columns
    }
    return replace(memory, **tables, model=runner.model.state)  # type: ignore[arg-type]


def _with_removals(track: Track, memory: Memory, runner: CycleRunner) -> Ledger:
    """The last closed list loses its blocked items, and those that blocked accounts had bought."""
    ledger = track.ledger
    if memory.last_cycle is None:
        return ledger
    last = pl.col("cycle") == ledger.cycles.filter(~pl.col("provisional"))["cycle"].max()
    winners = ledger.winners.filter(last, pl.col("rule") != PLATFORM).select(ledger.removed.columns)
    prices = ledger.measures.filter(last, metric="accounts_for_one_seat").select("rule", "value")
    lately = LIKES & (pl.col("cycle") > memory.last_cycle - runner.backing)
    before, after = (
        uses.filter(lately).group_by("item").len(name)
        for name, uses in (("before", track.memory.uses), ("after", memory.uses))
    )
    left = pl.col("after").fill_null(0)
    enough = pl.max_horizontal(pl.col("value") - 1, runner.settings.min_accounts)
    bought = (left < pl.col("before")) & (left < enough)
    removed = (
        winners.with_columns(name="item", item=keyed(winners["item"]))
        .join(prices, "rule", "left")
        .join(before.join(after, "item", "left"), "item", "left")
        .filter(runner.tables.is_blocked("item") | bought)
        .select("cycle", "rule", item="name")
    )
    return replace(ledger, removed=pl.concat([ledger.removed, removed]).unique())
