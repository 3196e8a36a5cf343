"""Small logs, written out by hand."""

from datetime import UTC, datetime, timedelta

import polars as pl

DAY = datetime(2024, 3, 4, tzinfo=UTC)


def log(*rows):
    """Rows of (users, items, hours from DAY), where each user uses each item."""
    events = [
        (u, i, DAY + timedelta(hours=h)) for users, items, h in rows for u in users for i in items
    ]
    return pl.DataFrame(events, ["user", "item", "time"], orient="row")


def people(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def winners(result, rule="stv"):
    """A list for each cycle that has one."""
    lists = result.winners.filter(rule=rule).group_by("cycle", maintain_order=True).agg("item")
    return lists["item"].to_list()
