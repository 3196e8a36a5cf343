"""What the closed cycles leave behind, and how one more cycle adds to it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from zoo.trending.topic import IS_VOTE

Key, Whole, Real = pl.UInt64, pl.Int64, pl.Float64

LIKES = pl.col("stance") > 0
DISLIKES = pl.col("stance") < 0
ONE_ACCOUNT = 720_720  # divisible by 1 to 16; whole units add up exactly in any order
_CREDIT_DECAY, _LEAST_CREDIT = 0.8, 0.01  # a cycle


def _empty(**schema: type[pl.DataType]) -> Callable[[], pl.DataFrame]:
    return lambda: pl.DataFrame(schema=schema)


@dataclass(frozen=True)
class Memory:
    """Nothing in it is changed in place. Each `cycle` is the last in which its row was seen."""

    last_cycle: int | None = None
    usually_active: float = 0.0  # accounts in a cycle, as a moving average
    seen: pl.DataFrame = field(default_factory=_empty(user=Key, cycle=Whole))
    uses: pl.DataFrame = field(
        default_factory=_empty(user=Key, item=Key, cycle=Whole, stance=pl.Int8)
    )
    # `uses` and `on_topic` are in units of ONE_ACCOUNT, and `usual` is as `usually_active`.
    items: pl.DataFrame = field(
        default_factory=_empty(
            item=Key, cycle=Whole, name=pl.String, on_topic=Whole, uses=Whole, usual=Real
        )
    )
    # Who has put two tags in one post.
    together: pl.DataFrame = field(
        default_factory=_empty(user=Key, item=Key, other=Key, cycle=Whole)
    )
    served: pl.DataFrame = field(default_factory=_empty(rule=pl.String, user=Key, served=Real))
    recent: pl.DataFrame = field(default_factory=_empty(cycle=Whole))  # events that still count
    model: dict[str, pl.DataFrame] = field(default_factory=dict)


def stance(neutral: float | None) -> pl.Expr:
    """1 for a use or a rating above the neutral point, -1 for one below it, and otherwise 0."""
    if neutral is None:
        return pl.lit(1, pl.Int8)
    return (pl.col("value") - neutral).sign().fill_null(1).cast(pl.Int8)


def with_uses(uses: pl.DataFrame, events: pl.DataFrame, neutral: float | None) -> pl.DataFrame:
    """A user's latest word on an item stands."""
    said = events.filter(IS_VOTE).drop_nulls("item")
    said = said.with_columns(stance=stance(neutral))
    return pl.concat([uses, said.select(uses.columns)]).unique(["user", "item"], keep="last")


def with_items(
    items: pl.DataFrame, events: pl.DataFrame, decay: float, rate: float
) -> pl.DataFrame:
    """An account adds one use a cycle however much it posts, on the topic by its mean relevance."""
    units = (pl.col("relevance") * ONE_ACCOUNT).round().cast(pl.Int64)
    by_pair = events.drop_nulls("item").group_by("item", "user")
    pairs = by_pair.agg(
        pl.col("cycle", "name").first(), on_topic=units.sum() // pl.len(), voted=IS_VOTE.any()
    )
    added = pairs.group_by("item").agg(
        pl.col("cycle", "name").first(),
        pl.col("on_topic").sum(),
        uses=pl.len().cast(pl.Int64) * ONE_ACCOUNT,
        usual=rate * pl.col("voted").sum(),
    )
    return (
        pl.concat([items.with_columns(pl.col("usual") * decay), added.select(items.columns)])
        .group_by("item")
        .agg(pl.col("cycle", "name").last(), pl.col("on_topic", "uses", "usual").sum())
    )


def decayed_credit(served: pl.DataFrame, cycles: int) -> pl.DataFrame:
    served = served.with_columns(pl.col("served") * _CREDIT_DECAY**cycles)
    return served.filter(pl.col("served") >= _LEAST_CREDIT)


def with_served(served: pl.DataFrame, rule: str, users: pl.Series) -> pl.DataFrame:
    added = users.unique().to_frame("user").with_columns(rule=pl.lit(rule), served=1.0)
    return pl.concat([served, added.select(served.columns)]).group_by("rule", "user").sum()
