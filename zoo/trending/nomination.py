"""Which items stand in an election."""

import polars as pl

from zoo.support.hashing import lots
from zoo.trending.memory import ONE_ACCOUNT
from zoo.trending.settings import TrendSettings

_MIN_RELEVANCE = 0.55  # on average; a neighbouring topic's tags hover about the cut-off, 0.5
_MIN_LIFT = 3  # its rate on the topic over its rate elsewhere
_MIN_RISE = 2  # standard deviations of a Poisson count


def nominate(
    votes: pl.DataFrame, earlier: pl.DataFrame, items: pl.DataFrame, settings: TrendSettings
) -> pl.DataFrame:
    """The items in use, best first, with their `users` in the window and why any is `barred`.

    `items` are the memory's, with their `accounts` of the past week, the users `expected` of them,
    and whether they are `blocked`. Each account has one unit of weight, shared among its items.
    Those without `users` come last, and stand only under a rule that leans on earlier cycles.
    """
    used = _weights(votes)
    if settings.nominate == "jump":
        before = _weights(earlier).select("item", before="weight")
        used = used.join(before, on="item", how="left")
        used = used.with_columns(pl.col("weight") - pl.col("before").fill_null(0))
    on, off = pl.col("on_topic"), pl.col("uses") - pl.col("on_topic")
    all_on, all_off = (float(total) for total in items.select(on.sum(), off.sum()).row(0))
    typical = (on >= _MIN_RELEVANCE * pl.col("uses")) & (on * all_off >= _MIN_LIFT * off * all_on)
    users, expected = pl.col("users"), pl.col("expected")
    rising = users - expected >= _MIN_RISE * expected.sqrt()
    few = f"Not nominated: fewer than {settings.min_accounts:,} accounts have used it lately."
    barred = (
        pl.when("blocked")
        .then(pl.lit("Not nominated: it is blocked."))
        .when(pl.col("accounts") < settings.min_accounts)
        .then(pl.lit(few))
        .when(~typical)
        .then(pl.lit("Not nominated: it is used too much outside the topic."))
        .when(pl.lit(settings.rising) & ~(rising & (users > 0)))
        .then(pl.lit("Not nominated: it has no more users than usual."))
    )
    used = items.drop_nulls("name").join(used, on="item", how="left")
    used = used.with_columns(users.fill_null(0)).with_columns(barred=barred)
    used = used.filter((users > 0) | pl.col("barred").is_null())
    used = used.with_columns(lot=lots(used["item"].to_numpy(), settings.seed))
    lately = pl.when(users == 0).then("accounts")
    used = used.sort("weight", lately, "lot", descending=True, nulls_last=True)
    crowded_out = pl.col("barred").is_null().cum_sum() > settings.candidates
    reason = f"Not nominated: {settings.candidates:,} items came higher by {settings.nominate}."
    why_not = pl.col("barred").fill_null(pl.when(crowded_out).then(pl.lit(reason)))
    used = used.select("item", "name", "users", "accounts", why_not)
    return used.filter((users > 0) | pl.col("barred").is_null())


def _weights(events: pl.DataFrame) -> pl.DataFrame:
    uses = events.drop_nulls("item").unique(["user", "item"])
    share = ONE_ACCOUNT // pl.len().over("user").cast(pl.Int64)
    weights = uses.with_columns(weight=share).group_by("item")
    return weights.agg(pl.col("weight").sum(), users=pl.len())
