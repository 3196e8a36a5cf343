"""A table of users, with their groups, their trust and other demographics."""

from typing import cast

import polars as pl

from zoo.errors import ZooError
from zoo.tables.layout import Layout, Source, describe
from zoo.tables.table import scan_table
from zoo.tables.values import named, parse_numbers, refuse_rounded, refuse_unread

_NOBODY = ("[deleted]", "[removed]")


def read_users(source: Source, layout: Layout | None = None) -> pl.DataFrame:
    """One row a user: `user`, and every other column as a demographic."""
    layout = layout or {}
    # A column option may have been meant for the posts, so here the usual name serves too.
    called = {role: cast(str, layout.get(role, role)).lower() for role in ("user", "group")}
    reading: Layout = {"encoding": layout.get("encoding")}
    table = scan_table(source, [], ["user", "group", *called.values()], reading, keep_others=True)
    users = table.read()
    for role, name in called.items():
        if name != role and name in users.columns:
            users = users.drop(role, strict=False).rename({name: role})
    if "user" not in users.columns:
        raise ZooError(f"{table.name} has no column 'user'. Name the right one with --user.")
    refuse_rounded(users["user"], table.place)
    table = table.using(users.lazy())
    read_as = table.account.columns
    table.account.columns = {c: read_as.get(called.get(c, c), c) for c in users.columns}
    traits = [table.category(column) for column in users.columns if column != "user"]
    users = users.select(user_ids(), *traits)
    table.account.left_out["rows without a user"] = users["user"].null_count()
    table.announce(len(users))
    users = users.drop_nulls("user").unique(maintain_order=True)
    if len(twice := users.filter(pl.col("user").is_duplicated())):
        raise ZooError(
            f"{table.name} has differing rows for the user {twice['user'][0]!r}. Keep one."
        )
    return users


def with_trust(users: pl.DataFrame, source: Source) -> pl.DataFrame:
    """The column `trust`, if there is one, as numbers. An empty cell is full trust."""
    if "trust" not in users.columns:
        return users

    def place(row: int) -> str:
        return f"{describe(source)}, user {users['user'][row]!r}"

    trust = parse_numbers(users["trust"], place)
    valid = trust.set(~trust.is_between(0, 1).fill_null(True), None)
    refuse_unread(trust.cast(pl.String), valid, place, "Scale it to run from 0 to 1.")
    return users.with_columns(trust.fill_null(1))


def user_ids() -> pl.Expr:
    return pl.when(~named("user").is_in(_NOBODY)).then(named("user")).alias("user")
