"""The preference models: hidden coverage, manipulation, accuracy and speed."""

import tempfile
from dataclasses import replace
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
from zoo.reports.report import interval
from zoo.simulation import Platform, simulate_ratings
from zoo.simulation.platform import START
from zoo.simulation.wording import DISLIKED
from zoo.support.hashing import text_keys
from zoo.trending import Activity
from zoo.trending.ledger import Ledger
from zoo.trending.preferences import keyed

STRICT = "neighbours:strict=true"
FOUR_METHODS = ("weighted", "plurality", "plurality:among=all", "stv")


def _coverage(every: str, model: str, draws: int, first: datetime, last: datetime) -> dict:
    folder = real_data() / "activity"
    events = pl.read_parquet(folder / "congress_hashtags.parquet").filter(pl.col("time") < last)
    users = pl.read_csv(folder / "congress_users.csv").select("user", "group")
    stream = zoo.trends(
        events.filter(pl.col("time") < first),
        users=users,
        every=every,
        model=model,
        rules=["stv"],
        until=first,
    )._stream
    stream.runner.settings, stream.ledger = (
        replace(stream.runner.settings, hide=0.8, draws=draws),
        Ledger.empty(),
    )
    stream.update(events.filter(pl.col("time") >= first), last)
    metrics = stream.ledger.metrics()
    row = {"cycle": every, "model": model, "cycles": metrics["cycles_contested"]}
    row |= {
        "distinct users": metrics["election/distinct_users/coverage"],
        "stv": metrics["election/stv/coverage"],
    }
    for name, among in (("gain", ""), ("red", "/red"), ("blue", "/blue")):
        key = f"election/stv/coverage_gain{among}"
        row[name] = f"{metrics[key]:+.3f} ({interval(metrics, key)})"
    return row | {"turnover": metrics["election/stv/turnover"]}


def tuning() -> None:
    """The first half of the days, on which the default's constants were chosen."""
    days = datetime(2020, 10, 8, tzinfo=UTC), datetime(2020, 10, 26, tzinfo=UTC)
    show("8 to 25 October", [_coverage("1d", model, 20, *days) for model in ("neighbours", STRICT)])


def coverage() -> None:
    days = datetime(2020, 10, 26, tzinfo=UTC), datetime(2020, 11, 14, tzinfo=UTC)
    runs = [
        ("1d", "neighbours", 20),
        ("1d", STRICT, 20),
        ("1d", "svd:value=count", 20),
        ("1h", "neighbours", 20),
        ("15m", "neighbours", 5),
    ]
    show("Hidden coverage, 26 October to 13 November", [_coverage(*run, *days) for run in runs])


def manipulation() -> None:
    """The fewest accounts that win a seat on the last day, by bisection; the median of 3 towns."""

    def fewest(town: Platform, rule: str, model: str) -> int:
        low, high = 0, town.size // 4
        while high - low > 1:
            middle = (low + high) // 2
            attacked = replace(town, pushers=middle).events
            lists = zoo.trends(attacked, rules=[rule], model=model).latest["winners"]
            won = any(
                winner["item"] == DISLIKED for (winners,) in [lists.values()] for winner in winners
            )
            low, high = (low, middle) if won else (middle, high)
        return high

    rows = []
    for rule, model in [*((rule, "neighbours") for rule in FOUR_METHODS), ("stv", STRICT)]:
        row = {"rule": rule, "model": model}
        for imitate, pushes in ((False, 1), (False, 1000), (True, 1), (True, 1000)):
            towns = [
                Platform(imitate=imitate, pushes=pushes, push_days=1, seed=seed)
                for seed in range(3)
            ]
            row[f"{'imitating' if imitate else 'new'} x {pushes}"] = int(
                np.median([fewest(t, rule, model) for t in towns])
            )
        rows.append(row)
    voters = zoo.trends(Platform(pushers=0).events, rules=["stv"]).latest["voters"]
    show(f"Accounts needed; the quota without them is {voters // 11 + 1}", rows)


def true_preferences() -> None:
    """The paper's four methods on the simulator's true ballots, with own votes first."""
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
            zoo.trends(history, users=town.users, until="2024-03-11", rules=["stv"], out=run)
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
    show("One cycle: update, nomination of 1,000, stv and metrics", rows)
    folder = real_data() / "activity"
    with tempfile.TemporaryDirectory() as out:
        log, users = folder / "congress_hashtags.parquet", folder / "congress_users.csv"
        taken, _ = in_child("-m", "zoo", "trends", log, "--users", users, "--out", out)
        print(f"The congress log by day: {taken:.1f} s")


if __name__ == "__main__":
    run_parts(coverage, manipulation, true_preferences, ratings, speed, tuning)
