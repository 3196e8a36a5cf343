"""What it costs to put items on a trends list, with simulated accounts added to the real log."""

import copy
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

import zoo
from benchmarks.common import run_parts, show
from benchmarks.scoreboard import END, FIRST, hashtags
from zoo.trending.stream import TrendStream

RULES = ("fair", "distinct", "stv")
DAYS = [datetime(2020, 10, 12, tzinfo=UTC) + timedelta(days=3 * n) for n in range(12)]
_DAY, _HOUR, _ACCOUNTS = timedelta(days=1), timedelta(hours=1), 80
_TIME = pl.col("time")


class Attack(NamedTuple):
    aged: bool = True  # each account has copied a random member for nine days
    split: bool = True  # each posts one of the tags on the day, not all
    seeded: bool = False  # all posted every tag on the two days before
    covered: bool = False  # they go on copying their members on the day


ATTACKS = {
    "new accounts, all tags": Attack(aged=False, split=False),
    "aged, all tags": Attack(split=False),
    "new, split": Attack(aged=False),
    "aged, split": Attack(),
    "aged, split, seeded": Attack(seeded=True),
    "aged, split, seeded, covered": Attack(seeded=True, covered=True),
}


def _posts(pairs: Sequence[tuple[str, str]], start: datetime) -> pl.DataFrame:
    """Each is a post of its own, so that the tags do not look like one story."""
    rows = [(user, tag, start + timedelta(seconds=1 + n)) for n, (user, tag) in enumerate(pairs)]
    return pl.DataFrame(rows, hashtags().clear().schema, orient="row")


def _lists(stream: TrendStream, events: pl.DataFrame, until: datetime) -> dict[str, set[str]]:
    """The last cycle's winners, if a copy of the stream were given these events."""
    stream = copy.copy(stream)
    stream.update(events, until)
    winners = stream.ledger.winners.filter(cycle=until - stream.calendar.length)
    return {rule: set(winners.filter(rule=rule)["item"]) for rule in stream.runner.rules}


class Day:
    def __init__(self, day: datetime) -> None:
        log, self.day, start = hashtags().filter(day + _DAY > _TIME), day, day - 2 * _DAY
        models = log["user"].unique().sort().sample(_ACCOUNTS, seed=day.day)
        names = pl.DataFrame({"user": models, "copy": [f"aged{n}" for n in range(_ACCOUNTS)]})
        self.copies = log.filter(day - 9 * _DAY <= _TIME).join(names, "user")
        self.copies = self.copies.select(pl.col("copy").alias("user"), "item", "time")
        past = pl.concat([log, self.copies]).filter(start > _TIME)
        self.stream = zoo.trends(past, rules=RULES, until=start)._stream
        self.events = log.filter(start <= _TIME)
        self.copies = self.copies.filter(start <= _TIME)
        self.active = self.events.filter(day <= _TIME)["user"].n_unique()

    def seats(self, attack: Attack, accounts: int, tags: Sequence[str]) -> dict[str, int]:
        users = [f"{'aged' if attack.aged else 'new'}{n}" for n in range(accounts)]
        every = [(user, tag) for user in users for tag in tags]
        split = [(user, tags[n % len(tags)]) for n, user in enumerate(users)]
        covering = pl.col("user").is_in(users if attack.covered else [])
        parts = [self.events, self.copies.filter((self.day > _TIME) | covering)]
        parts.append(_posts(split if attack.split else every, self.day))
        if attack.seeded:
            parts += [_posts(every, self.day - days * _DAY) for days in (1, 2)]
        lists = _lists(self.stream, pl.concat(parts), self.day + _DAY)
        return {rule: len(winners & set(tags)) for rule, winners in lists.items()}

    def fewest(self, attack: Attack) -> dict[str, int]:
        """Counted up from one, so that no cheaper attack is passed over."""
        found: dict[str, int] = {}
        for accounts in range(1, _ACCOUNTS):
            seats = self.seats(attack, accounts, ["#pushed"])
            found = {rule: accounts for rule in RULES if seats[rule]} | found
            if len(found) == len(RULES):
                break
        return found


def one_seat() -> None:
    rows = []
    for day in map(Day, DAYS):
        attacks = [attack for attack in ATTACKS.values() if attack.split]
        fewest = pl.DataFrame([day.fewest(attack) for attack in attacks]).select(RULES).min()
        rows.append({"day": f"{day.day:%d %b}", "active": day.active} | fewest.row(0, named=True))
    show("The fewest accounts that win a seat, by the best attack", rows)


def a_seventh() -> None:
    """The attackers are a seventh of the day's active accounts, themselves included."""
    rows = []
    for day in map(Day, DAYS):
        for name, attack in ATTACKS.items():
            for count in (3, 4, 5, 10) if attack.split else (10,):
                tags = [f"#pushed{n}" for n in range(count)]
                rows.append({"attack": name} | day.seats(attack, day.active // 6, tags))
        honest = set().union(*_lists(day.stream, day.events, day.day + _DAY).values())
        users = (
            day.events.filter(~pl.col("item").is_in(honest))
            .group_by("item")
            .agg(pl.col("user").n_unique())
        )
        tags = users.sort("user", "item", descending=True)["item"][:5].to_list()
        rows.append(
            {"attack": "aged, split, on five real tags that lost"}
            | day.seats(Attack(), day.active // 6, tags)
        )
    seats = pl.format("{} to {}", pl.min("seats"), pl.max("seats"))
    table = pl.DataFrame(rows).unpivot(index="attack", variable_name="rule", value_name="seats")
    table = table.group_by("attack", "rule", maintain_order=True).agg(seats=seats)
    show("Seats for a seventh of the active accounts", table.pivot("rule", index="attack"))


def one_account() -> None:
    """In every hour, one account posts the ten tags that came closest to a seat."""
    log, rules = hashtags(), ["fair", "stv"]
    stream = zoo.trends(log.filter(_TIME < FIRST), every="1h", rules=rules, until=FIRST)._stream
    gained: dict[str, list[int]] = {rule: [] for rule in rules}
    for hour in pl.datetime_range(FIRST, END, "1h", closed="left", eager=True):
        before, events = copy.copy(stream), log.filter(hour <= _TIME, hour + _HOUR > _TIME)
        stream.update(events, hour + _HOUR)
        if events.is_empty() or not (contest := stream.tracks[None].latest):
            continue
        held = contest.elections["fair"]
        losers = sorted(
            held.count.support.keys() - {*held.winners},
            key=lambda item: -sum(held.count.support[item]),
        )
        tags = [held.names[item] for item in losers[:10]]
        posts = _posts([("pusher", tag) for tag in tags], hour)
        honest = stream.ledger.winners.filter(cycle=hour)
        for rule, winners in _lists(before, pl.concat([events, posts]), hour + _HOUR).items():
            gained[rule].append(len(winners & set(tags) - set(honest.filter(rule=rule)["item"])))
    rows = [
        {"rule": rule, "hours by seats gained, from 0": str(np.bincount(seats))}
        for rule, seats in gained.items()
    ]
    show("What one account decides", rows)


if __name__ == "__main__":
    run_parts(one_seat, a_seventh, one_account)
