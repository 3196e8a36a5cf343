"""Which items stand in an election."""

import polars as pl

from zoo.support.hashing import lots
from zoo.trending.settings import TrendSettings
from zoo.trending.topic import IS_VOTE

_ONE_ACCOUNT = 720_720  # divisible by 1 to 16; whole units add up exactly in any order
_MIN_RELEVANCE = 0.55  # on average; a neighbouring topic's tags hover about the cut-off, 0.5
_MIN_LIFT = 3  # its rate on the topic over its rate elsewhere


def with_uses(items: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Add a cycle to each item's record: its lowest and highest voter's key, and its uses.

    An account adds one use a cycle however much it posts, on the topic by its mean relevance.
    """
    units = (pl.col("relevance") * _ONE_ACCOUNT).round().cast(pl.Int64)
    pairs = events.drop_nulls("item").group_by("item", "user")
    uses = pairs.agg(pl.col("cycle").max(), on_topic=units.sum() // pl.len(), voted=IS_VOTE.any())
    voter = pl.when("voted").then("user")
    uses = uses.select(
        "item", "cycle", "on_topic", low=voter, high=voter, uses=pl.lit(_ONE_ACCOUNT, pl.Int64)
    )
    return (
        pl.concat([items, uses], how="diagonal")
        .group_by("item")
        .agg(pl.col("cycle", "high").max(), pl.col("low").min(), pl.col("on_topic", "uses").sum())
    )


def nominate(
    votes: pl.DataFrame, earlier: pl.DataFrame, items: pl.DataFrame, settings: TrendSettings
) -> pl.DataFrame:
    """The items voted for, best first, with their `users` and why any is `barred`.

    Each account has one unit of weight, shared among the items that it used.
    """
    used = _weights(votes)
    if settings.nominate == "jump":
        before = _weights(earlier).select("item", before="weight")
        used = used.join(before, on="item", how="left")
        used = used.with_columns(pl.col("weight") - pl.col("before").fill_null(0))
    on, off = pl.col("on_topic"), pl.col("uses") - pl.col("on_topic")
    all_on, all_off = (float(total) for total in items.select(on.sum(), off.sum()).row(0))
    typical = (on >= _MIN_RELEVANCE * pl.col("uses")) & (on * all_off >= _MIN_LIFT * off * all_on)
    barred = (
        pl.when(pl.col("low") == pl.col("high"))
        .then(pl.lit("Not nominated: only one account has ever voted for it."))
        .when(~typical)
        .then(pl.lit("Not nominated: it is used too much outside the topic."))
    )
    used = used.join(items, on="item", how="left").with_columns(barred=barred)
    lot = lots(used["item"].to_numpy(), settings.seed)
    used = used.with_columns(lot=lot).sort("weight", "lot", descending=True)
    crowded_out = pl.col("barred").is_null().cum_sum() > settings.candidates
    reason = f"Not nominated: {settings.candidates:,} items came higher by {settings.nominate}."
    why_not = pl.col("barred").fill_null(pl.when(crowded_out).then(pl.lit(reason)))
    return used.select("item", "name", "users", why_not)


def _weights(events: pl.DataFrame) -> pl.DataFrame:
    uses = events.drop_nulls("item").unique(["user", "item"])
    share = _ONE_ACCOUNT // pl.len().over("user").cast(pl.Int64)
    return (
        uses.with_columns(weight=share)
        .group_by("item")
        .agg(pl.col("weight").sum(), pl.col("name").first(), users=pl.len())
    )
