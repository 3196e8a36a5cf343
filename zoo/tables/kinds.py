"""The kinds of table: posts, users, events, and the lists that trends are judged by."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import polars as pl

from zoo.errors import ZooError
from zoo.support.progress import note
from zoo.support.text import folded, hashtags
from zoo.tables.files import format_of
from zoo.tables.layout import Layout, Source
from zoo.tables.table import LIST_MARK, Table, scan_table
from zoo.tables.times import parse_times
from zoo.tables.values import (
    filled,
    named,
    parse_numbers,
    refuse_rounded,
    refuse_unread,
    respelled,
    stripped,
)

MAX_POST_CHARACTERS = 1_000_000
_UNKNOWN = ("unknown", "na", "n/a", "nan", "null", "?", "-")
_EARLIEST, _LATEST = datetime(1000, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_PRINTED_LIST = r"""^(?:\[\s*(?:['"].*['"]|[\d, ]*)\s*\]|c\(".*"\)|\{[^{}:]*\})$"""
_NOBODY = ("[deleted]", "[removed]")


def scan_posts(source: Source, users: Source = None, layout: Layout | None = None) -> Table:
    """Posts as `row`, `id`, `text` and `group`, with `user`, `split` and `gold` if present."""
    layout = layout or {}
    in_users = read_users(users, layout) if users is not None else None
    from_users = in_users is not None and "group" in in_users.columns
    optional = ["id", "user", "split", "gold", *([] if from_users else ["group"])]
    table = scan_table(source, ["text", *(["user"] if from_users else [])], optional, layout)
    present = table.columns
    posts = table.frame.with_row_index("row").with_columns(pl.col("text").fill_null(""))
    posts = posts.with_columns(id=stripped("id") if "id" in present else _row_number())
    if "user" in present:
        posts = posts.with_columns(_user())
    if "split" in present:
        posts = posts.with_columns(stripped("split").str.to_lowercase())
    if in_users is not None and from_users:
        group = pl.col("user").replace_strict(in_users["user"], in_users["group"], default=None)
        return table.using(posts.with_columns(group=group.cast(pl.String)))
    if "group" in present:
        return table.using(posts.with_columns(category(table, "group")))
    if in_users is not None:
        raise ZooError("Neither the posts nor the users have a group column. Name it with --group.")
    return table.using(posts.with_columns(group=pl.lit(None, pl.String)))


def read_users(source: Source, layout: Layout | None = None) -> pl.DataFrame:
    """One row a user: `user`, and every other column as a demographic."""
    layout = layout or {}
    # A column option may have been meant for the posts, so here the usual name serves too.
    called = {role: cast(str, layout.get(role, role)).lower() for role in ("user", "group")}
    reading = _encoding_of(layout)
    table = scan_table(source, [], ["user", "group", *called.values()], reading, keep_others=True)
    users = table.read()
    for role, name in called.items():
        if name != role and name in users.columns:
            users = users.drop(role, strict=False).rename({name: role})
    if "user" not in users.columns:
        raise ZooError(f"{table.name} has no column 'user'. Name the right one with --user.")
    refuse_rounded(users["user"], table.place)
    table = table.using(users.lazy())
    traits = [category(table, column) for column in users.columns if column != "user"]
    users = users.select(_user(), *traits).drop_nulls("user").unique(maintain_order=True)
    if len(twice := users.filter(pl.col("user").is_duplicated())):
        raise ZooError(
            f"{table.name} has differing rows for the user {twice['user'][0]!r}. Keep one."
        )
    return users


def read_events(
    source: Source,
    layout: Layout | None = None,
    *,
    may_be_empty: bool = False,
    timed: bool = True,
    by: str | None = None,
    record: dict[str, Any] | None = None,
) -> pl.DataFrame:
    """A log's rows as they stand: `user`, `time`, `item` or `text`, and `value` and `id` if any.

    Unless it must be `timed`, a log without times is in the order of its rows. The column that `by`
    names, if the log has it, becomes `by`. What was read is added to `record`.
    """
    layout, extra = layout or {}, [by.strip().lower()] if by else []
    required = ["user", "time"] if timed else ["user"]
    optional = ["time", "item", "value", "text", "id", *extra]
    table = scan_table(source, required, optional, layout, may_be_empty=may_be_empty)
    if not {"item", "text"} & set(table.columns):
        raise ZooError(
            f"{table.name} has no column 'item', and no 'text' to take hashtags from. "
            "Name one with --item or --text."
        )
    rows = table.read()
    if "text" in rows.columns:
        refuse_long_posts(rows["text"].str.len_chars(), table.name)
    if extra and extra[0] in rows.columns:
        rows = rows.with_columns(filled(rows[extra[0]]).alias("by"))
    if "time" in rows.columns:
        times = parse_times(rows["time"], table.place, layout)
        absurd = ~times.is_between(_EARLIEST, _LATEST).fill_null(True)
        remedy = "It is before the year 1000, or after 9999. Mend it."
        refuse_unread(rows["time"].set(~absurd, None), times.set(absurd, None), table.place, remedy)
    else:
        times = pl.int_range(len(rows), eager=True).cast(pl.Datetime("us", "UTC")).alias("time")
    for ids in rows.select(pl.selectors.by_name("user", "item", require_all=False)):
        refuse_rounded(ids, table.place)
    rows = rows.with_columns(_user(), times)
    if "value" in rows.columns:
        rows = rows.with_columns(parse_numbers(rows["value"], table.place))
    table.account.rows = len(rows)
    if "item" in rows.columns:
        rows = _one_item_a_row(rows).with_columns(item_names())
    whole = rows
    for role in ("user", "time", "item"):
        if role in rows.columns:
            table.account.left_out[f"rows without a{'n' if role == 'item' else ''} {role}"] = whole[
                role
            ].null_count()
            whole = whole.drop_nulls(role)
    if whole.is_empty() and not may_be_empty:
        raise ZooError(f"{table.name} has no row with a user, a time and an item. Fill them in.")
    note(table.account.sentence())
    if record is not None:
        record |= table.account.record()
    return whole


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
        account.rows = int(found["posts"].sum())
        note(account.sentence())
        if (row := found["merged"].min()) is not None:
            note(
                f"{posts.place(cast(int, row))}: this post holds what look like rows. "
                "Check it for a stray quote."
            )
    return found.drop("longest", "merged")


def _one_item_a_row(rows: pl.DataFrame) -> pl.DataFrame:
    """A cell may list several: as JSON does, or as Python, R or PostgreSQL print a list."""
    item = pl.col("item").str.strip_chars()
    is_printed = item.str.contains(_PRINTED_LIST)
    if not rows.select((is_printed | pl.col("item").str.starts_with(LIST_MARK)).any()).item():
        return rows
    inside = item.str.replace(r"^c?[\[({]", "").str.replace(r"[\])}]$", "")
    printed = inside.str.extract_all(r"""'[^']*'|"[^"]*"|[^,\s'"][^,]*""").list.eval(
        pl.element().str.strip_chars("'\"")
    )
    marked = pl.col("item").str.strip_prefix(LIST_MARK).str.split(LIST_MARK)
    return rows.with_columns(item=pl.when(is_printed).then(printed).otherwise(marked)).explode(
        "item", empty_as_null=True
    )


def read_lists(source: Source, layout: Layout) -> pl.DataFrame:
    """A platform's own trends, as `time` and `item`."""
    table = scan_table(source, ["time", "item"], layout=_encoding_of(layout))
    rows = table.read()
    # In the log's time zone, but not in its spelling.
    times = parse_times(rows["time"], table.place, {"timezone": layout.get("timezone")})
    return rows.with_columns(times, item_names()).drop_nulls()


def read_rankings(source: Source, layout: Layout) -> pl.DataFrame:
    """Users' true preferences, as `user`, `item` and `rank`."""
    table = scan_table(source, ["user", "item", "rank"], layout=_encoding_of(layout))
    rows = table.read()
    return rows.with_columns(
        _user(), item_names(), parse_numbers(rows["rank"], table.place)
    ).drop_nulls()


def refuse_long_posts(lengths: pl.Series, table: str) -> None:
    if (lengths > MAX_POST_CHARACTERS).any():
        raise ZooError(
            f"{table} has a post of over {MAX_POST_CHARACTERS:,} characters. "
            "Check for a quote that is never closed, or split the post."
        )


def events_of_posts(rows: pl.DataFrame) -> pl.DataFrame:
    """Without an item column, a row for each hashtag, and one with no item for a post without."""
    if "item" in rows.columns:
        return rows
    return rows.with_columns(item=hashtags(pl.col("text"))).explode("item", empty_as_null=True)


def item_names() -> pl.Expr:
    """Hashtags that differ in letter case alone are one item. Other ids keep their case."""
    item = named("item")
    hashtag = folded(item.str.normalize("NFKC"))
    return pl.when(item.str.starts_with("#")).then(hashtag).otherwise(item.str.normalize("NFC"))


def _encoding_of(layout: Layout) -> Layout:
    """For a second table, whose columns the options do not name."""
    return {"encoding": layout.get("encoding")}


def _row_number() -> pl.Expr:
    return (pl.row_index() + 1).cast(pl.String)


def _user() -> pl.Expr:
    return pl.when(~named("user").is_in(_NOBODY)).then(named("user")).alias("user")


def category(table: Table, column: str) -> pl.Expr:
    """The column in its usual spellings, and null where it says that the value is unknown."""
    counts = table.using(table.frame.group_by(spelling=pl.col(column)).len()).read()
    known = ~stripped("spelling").str.to_lowercase().is_in(_UNKNOWN)
    return respelled(pl.col(column), counts.filter(known))
