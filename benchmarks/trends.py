"""The preference models: their accuracy and speed."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

import zoo
from benchmarks.common import in_child, real_data, run_parts, seconds, show
from zoo import registry
from zoo.elections import FactorProfile, OwnVotes
from zoo.elections.election import hold_election
from zoo.elections.metrics import measure
from zoo.simulation import Platform, simulate_ratings
from zoo.simulation.platform import START
from zoo.support.hashing import text_keys
from zoo.trending import Activity
from zoo.trending.preferences import keyed

FOUR_METHODS = ("weighted", "plurality", "plurality:among=all", "stv")


def true_preferences() -> None:
    """Chakraborty et al.'s methods on the simulator's true ballots, with own votes first."""
    rows = []
    for seed in range(5):
        town = Platform(
            size=20_000,
            extra_tags=850,
            active_share=0.05,
            pushers=30,
            push_days=1,
            days=1,
            seed=seed,
        )
        indexes = [
            town.events[name].cast(pl.Enum(table[name])).to_physical()
            for name, table in (("user", town.users), ("item", town.tags))
        ]
        pairs = pl.DataFrame(indexes).group_by("user", "item").len().cast(int)
        own = OwnVotes.of(len(town.users), *(column.to_numpy() for column in pairs))
        profile = FactorProfile(*town.factors, own=own)
        lists = {
            rule: hold_election(registry.create("rules", rule), profile, 10).winners
            for rule in FOUR_METHODS
        }
        for rule, served in measure(town.true_profile(), lists).items():
            rows.append(
                {
                    "rule": rule,
                    "satisfaction": served.satisfaction,
                    "anti-plurality": served.anti_plurality,
                }
            )
    show(
        "True preferences, mean of 5 towns",
        pl.DataFrame(rows).group_by("rule", maintain_order=True).mean(),
    )


def _against_surprise(ratings: pl.DataFrame, names: tuple[str, ...]) -> list[dict]:
    import surprise

    ratings = ratings.sample(fraction=1, shuffle=True, seed=0)
    test, train = ratings[: len(ratings) // 5], ratings[len(ratings) // 5 :]
    scale = surprise.Reader(rating_scale=(train["value"].min(), train["value"].max()))
    theirs = surprise.Dataset.load_from_df(
        train.select("user", "item", "value").to_pandas(), scale
    ).build_full_trainset()
    test, rows = test.head(200_000), []
    for name in names:
        ours, peer = (
            registry.create("preferences", name),
            getattr(surprise, name.upper())(random_state=0),
        )

        def fit(model: object = ours) -> None:
            model.update(
                Activity(
                    train.with_columns(keyed(train["user"]), keyed(train["item"]), time=START),
                    START,
                    0,
                    90,
                    0,
                )
            )

        times = seconds(fit), seconds(lambda peer=peer: peer.fit(theirs))
        errors = (
            ours.predict(text_keys(test["user"]), text_keys(test["item"]))
            - test["value"].to_numpy()
        )
        peer_rmse = surprise.accuracy.rmse(
            peer.test(test.select("user", "item", "value").rows()), verbose=False
        )
        rows.append(
            {
                "model": name,
                "RMSE": float(np.sqrt(np.mean(errors**2))),
                "Surprise": peer_rmse,
                "seconds": times[0],
                "Surprise's": times[1],
            }
        )
    return rows


def ratings() -> None:
    table = pl.read_csv(real_data() / "activity/ml-latest-small/ratings.csv")
    table = table.select(
        user=pl.col("userId").cast(str), item=pl.col("movieId").cast(str), value="rating"
    )
    show("ml-latest-small, a fifth held out", _against_surprise(table, ("svd", "nmf")))
    simulated = simulate_ratings(users=100_000, items=20_000, ratings=10_100_000)
    show(f"{len(simulated):,} simulated ratings", _against_surprise(simulated, ("svd",)))


_ONE_CYCLE = """
import sys, time, pathlib, polars as pl, zoo
from zoo.trending.saved import load_stream
stream, events = load_stream(pathlib.Path(sys.argv[1])), pl.read_parquet(sys.argv[2])
start = time.perf_counter()
stream.update(events)
print(time.perf_counter() - start, file=open(sys.argv[3], "w"))
"""


def speed() -> None:
    """One cycle after a week of history, in a fresh process."""
    rows = []
    for size, repeats in ((30_000, 1), (300_000, 1), (300_000, 10), (3_000_000, 1)):
        town = Platform(size=size, extra_tags=1500, days=8)
        last_day = pl.col("time") >= datetime(2024, 3, 11, tzinfo=UTC)
        events = town.events.filter(last_day)
        # More events, by the same users: each round gives them one another's items.
        events = pl.concat(
            events.with_columns(pl.col("item").shuffle(n) if n else "item") for n in range(repeats)
        )
        with tempfile.TemporaryDirectory() as scratch:
            run, new, timing = (Path(scratch, name) for name in ("run", "new.parquet", "seconds"))
            history = town.events.filter(~last_day).with_columns(
                time=datetime(2024, 3, 10, tzinfo=UTC)
            )
            zoo.trends(history, users=town.users, until="2024-03-11", out=run)
            events.write_parquet(new)
            _, peak = in_child("-c", _ONE_CYCLE, run, new, timing)
            rows.append(
                {
                    "users": size,
                    "events": len(events),
                    "seconds": float(timing.read_text()),
                    "peak GB": peak,
                }
            )
    show("One cycle: update, nomination of 1,000, the default rules and metrics", rows)
    folder = real_data() / "activity"
    with tempfile.TemporaryDirectory() as out:
        log, users = folder / "congress_hashtags.parquet", folder / "congress_users.csv"
        taken, _ = in_child("-m", "zoo", "trends", log, "--users", users, "--out", out)
        print(f"The congress log by day: {taken:.1f} s")


if __name__ == "__main__":
    run_parts(true_preferences, ratings, speed)
