"""A table of posts, and the one pass that counts and checks them."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import polars as pl

from zoo.errors import ZooError
from zoo.support.progress import note
from zoo.tables.files import format_of
from zoo.tables.frames import as_table
from zoo.tables.layout import Layout, Source
from zoo.tables.table import Table, scan_table
from zoo.tables.users import read_users, user_ids
from zoo.tables.values import stripped

MAX_POST_CHARACTERS = 1_000_000


def scan_posts(
    source: Source, users: Source = None, layout: Layout | None = None, also: Sequence[str] = ()
) -> Table:
    """Posts as `row`, `id`, `text` and `group`; if present, `user`, `split`, `gold` and `also`."""
    layout = layout or {}
    in_users = read_users(users, layout) if users is not None else None
    from_users = in_users is not None and "group" in in_users.columns
    optional = ["id", "user", *also, "split", "gold", *([] if from_users else ["group"])]
    optional = [role for role in optional if str(layout.get(role, "")).lower() != "none"]
    table = scan_table(
        as_table(source), ["text", *(["user"] if from_users else [])], optional, layout
    )
    present = table.columns
    posts = table.frame.with_row_index("row").with_columns(pl.col("text").fill_null(""))
    posts = posts.with_columns(id=stripped("id") if "id" in present else _row_number())
    if "user" in present:
        posts = posts.with_columns(user_ids())
    if "split" in present:
        posts = posts.with_columns(stripped("split").str.to_lowercase())
    if in_users is not None and from_users:
        group = pl.col("user").replace_strict(in_users["user"], in_users["group"], default=None)
        return table.using(posts.with_columns(group=group.cast(pl.String)))
    if "group" in present:
        return table.using(posts.with_columns(table.category("group")))
    if in_users is not None:
        raise ZooError("Neither the posts nor the users have a group column. Name it with --group.")
    return table.using(posts.with_columns(group=pl.lit(None, pl.String)))


def census(posts: Table, *keys: pl.Expr) -> pl.DataFrame:
    """How many `posts` each value of the keys has. This one pass also checks and reports them."""
    text, account = pl.col("text"), posts.account
    # Between two stray quotes, whole rows become one cell, which is still legal CSV.
    cells = len(account.columns) + len(account.unused)
    further_cells = rf"(?:[,;\t][^ \t\n,;][^\n,;\t]*){{{min(max(cells - 1, 1), 5)},}}"
    lines = pl.when(text.str.contains("\n", literal=True)).then(text)  # most posts are spared
    like_rows = lines.str.contains(rf"(?:\n[^\n,;\t]*{further_cells}){{2}}")
    is_delimited = format_of(Path(posts.name)) in (".csv", ".tsv", ".txt")
    counts = posts.frame.group_by(keys).agg(
        posts=pl.len(),
        longest=text.str.len_chars().max(),
        merged=pl.when(like_rows).then("row").min() if is_delimited else pl.lit(None, pl.UInt32),
    )
    found = posts.using(counts).read()
    refuse_long_posts(found["longest"], posts.name)
    if account.rows is None:
        posts.announce(int(found["posts"].sum()))
        if (row := found["merged"].min()) is not None:
            note(
                f"{posts.place(cast(int, row))}: this post holds what look like rows. "
                "Check it for a stray quote."
            )
    return found.drop("longest", "merged")


def refuse_long_posts(lengths: pl.Series, table: str) -> None:
    if (lengths > MAX_POST_CHARACTERS).any():
        raise ZooError(
            f"{table} has a post of over {MAX_POST_CHARACTERS:,} characters. "
            "Check for a quote that is never closed, or split the post."
        )


def _row_number() -> pl.Expr:
    return (pl.row_index() + 1).cast(pl.String)
