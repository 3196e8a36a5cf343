"""Trends lists on real logs, judged by what people did and never by an inferred ballot."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

import zoo
from benchmarks.common import real_data, run_parts, show

FIRST, END = datetime(2020, 10, 8, tzinfo=UTC), datetime(2020, 11, 15, tzinfo=UTC)
_DAY = pl.col("time").dt.truncate("1d").alias("cycle")


def hashtags() -> pl.DataFrame:
    events = pl.read_parquet(real_data() / "activity/congress_hashtags.parquet")
    return events.filter(pl.col("time") < END)


def members() -> pl.DataFrame:
    return pl.read_csv(real_data() / "activity/congress_users.csv").select("user", "group")


def reach(events: pl.DataFrame, winners: pl.DataFrame) -> dict[str, float]:
    """From the daily lists of one rule. The weeks are whole blocks of seven days."""
    days = events.filter(pl.col("time") >= FIRST).with_columns(_DAY).join(members(), "user")
    days = days.join(winners.select("cycle", "item", hit=True), ["cycle", "item"], "left")
    days = days.group_by("user", "group", "cycle").agg(pl.col("hit").any())
    week = (pl.col("cycle") - FIRST).dt.total_days() // 7
    weeks = days.filter(week < (END - FIRST).days // 7, group="red").group_by("user", week)
    return {
        "reach": days["hit"].mean(),
        "red": days.filter(group="red")["hit"].mean(),
        "red, weekly": weeks.agg(pl.col("hit").any())["hit"].mean(),
    }


def _hidden(events: pl.DataFrame, rules: Sequence[str], **options: Any) -> dict[str, float]:
    """The mean over the cycles and draws from the first day on."""
    ledger = zoo.trends(events, rules=rules, hide=0.8, until=END, **options)._stream.ledger
    found = ledger.measures.filter(pl.col("cycle") >= FIRST, metric="coverage")
    return dict(found.group_by("rule").agg(pl.mean("value")).rows())


def lists() -> None:
    rules = ["fair", "fair:credit=0", "fair:bloc=0.7", "fair:bloc=3", "distinct", "stv", "weighted"]
    winners = zoo.trends(hashtags(), rules=rules, until=END).winners
    hidden = _hidden(hashtags(), ["fair", "distinct", "stv", "weighted"], draws=20)
    rows = [
        {"rule": rule} | reach(hashtags(), winners.filter(rule=rule)) | {"hidden": hidden.get(rule)}
        for rule in rules
    ]
    show(f"By day. Among hidden users, plain counting has {hidden['distinct_users']:.3f}", rows)


def hourly() -> None:
    show("Hidden coverage by the hour", [_hidden(hashtags(), ["fair", "stv"], every="1h", draws=1)])


def mentions() -> None:
    """Another log, on which nothing was tuned: the accounts that the same tweets mention."""
    tweets = pl.read_parquet(real_data() / "text/congress_tweets.parquet")
    named = pl.col("text").str.to_lowercase().str.extract_all(r"@\w+").list.unique()
    events = tweets.select("user", "time", item=named).explode("item").drop_nulls()
    events, rules = events.filter(pl.col("time") < END), ["fair", "distinct", "stv"]
    winners, hidden = zoo.trends(events, rules=rules).winners, _hidden(events, rules, draws=5)
    rows = [
        {"rule": r} | reach(events, winners.filter(rule=r)) | {"hidden": hidden[r]} for r in rules
    ]
    show(f"Mentions. Among hidden users, plain counting has {hidden['distinct_users']:.3f}", rows)


def rising() -> None:
    """A winner is new if its share of the users is at least twice that of the week before."""
    events = hashtags()
    daily = events.group_by(_DAY, "item").agg(users=pl.col("user").n_unique())
    daily = daily.with_columns(share=pl.col("users") / pl.col("users").sum().over("cycle"))

    def earlier(days: int) -> pl.DataFrame:
        return daily.with_columns(pl.col("cycle") + timedelta(days=days))

    usual = (
        pl.concat(map(earlier, range(1, 8)))
        .group_by("cycle", "item")
        .agg(usual=pl.sum("share") / 7)
    )
    daily = daily.join(usual, ["cycle", "item"], "left")
    # Mastodon expects yesterday's accounts, or one, and asks for five today.
    yesterday = earlier(1).select("cycle", "item", expected="users")
    scored = daily.join(yesterday, ["cycle", "item"], "left").fill_null(1).sort("item")
    users, expected = pl.col("users"), pl.col("expected")
    scored = scored.filter(users >= 5, users >= expected)
    scored = scored.sort((users - expected) ** 2 / expected, descending=True, maintain_order=True)
    methods = {
        "fair": zoo.trends(events, rules=["fair"]).winners,
        "fair, --rising": zoo.trends(events, rules=["fair"], rising=True).winners,
        "Mastodon's score": scored.group_by("cycle").head(10),
    }
    rows = []
    for name, winners in methods.items():
        won = winners.select("cycle", "item").filter(pl.col("cycle") >= FIRST)
        won = won.join(daily, ["cycle", "item"], "left")
        new = won.select(
            (pl.col("share") >= 2 * pl.col("usual").fill_null(0)).fill_null(False).mean()
        )
        row = {"list": name, "seats a day": len(won) / (END - FIRST).days, "new": new.item()}
        rows.append(
            row | {"days of #covid19": len(won.filter(item="#covid19"))} | reach(events, won)
        )
    show("Rising items", rows)


def ratings() -> None:
    """Over each whole log: the winners that more people rated below neutral than above it."""
    folder = real_data() / "activity"
    logs = {
        path.stem: (pl.read_parquet(path), 0) for path in sorted(folder.glob("polis/*.parquet"))
    }
    movies = pl.read_csv(folder / "ml-latest-small/ratings.csv")
    logs["MovieLens"] = (movies.select(user="userId", item="movieId", value="rating"), 3)
    rows = []
    for name, (log, neutral) in logs.items():
        result = zoo.trends(log, every="all")
        net = log.group_by(pl.col("item").cast(pl.String)).agg(
            net=(pl.col("value") - neutral).sign().sum()
        )
        winners = result.winners.join(net, "item")
        rejected = winners.filter(pl.col("net") < 0)
        row = {"log": name, "rejected first winners": len(rejected.filter(rank=1))}
        row |= {
            f"rejected, {rule}": len(rejected.filter(rule=rule))
            for rule in ("fair", "distinct", "stv")
        }
        rows.append(
            row
            | {f"reach, {r}": result.metrics[f"election/{r}/reach"] for r in ("fair", "distinct")}
        )
    show("Ratings, under the six default rules", rows)


if __name__ == "__main__":
    run_parts(lists, hourly, mentions, rising, ratings)
