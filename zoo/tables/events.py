"""An activity log, and the lists and rankings that its trends are judged by."""

from datetime import UTC, datetime
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.support.text import folded, hashtags
from zoo.tables.layout import Layout, Source
from zoo.tables.posts import refuse_long_posts
from zoo.tables.roles import LIST_MARK
from zoo.tables.table import scan_table
from zoo.tables.times import parse_times
from zoo.tables.users import user_ids
from zoo.tables.values import filled, named, parse_numbers, refuse_rounded, refuse_unread

_EARLIEST, _LATEST = datetime(1000, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_PRINTED_LIST = r"""(?s)^(?:\[\s*(?:['"].*['"]|[\d,\s]*)\s*\]|c\(".*"\)|\{[^{}:]*\})$"""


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
    rows = rows.with_columns(user_ids(), times)
    if "value" in rows.columns:
        rows = rows.with_columns(parse_numbers(rows["value"], table.place))
    read = len(rows)
    if "item" in rows.columns:
        rows = _one_item_a_row(rows).with_columns(item_names())
    whole = rows
    for role, missing in (("user", "a user"), ("time", "a time"), ("item", "an item")):
        if role in rows.columns:
            table.account.left_out[f"rows without {missing}"] = whole[role].null_count()
            whole = whole.drop_nulls(role)
    if whole.is_empty() and not may_be_empty:
        raise ZooError(f"{table.name} has no row with a user, a time and an item. Fill them in.")
    table.announce(read)
    if record is not None:
        record |= table.account.record()
    return whole


def _one_item_a_row(rows: pl.DataFrame) -> pl.DataFrame:
    """A cell may list several: as JSON does, or as Python, NumPy, R or PostgreSQL print one."""
    item = pl.col("item").str.strip_chars()
    is_printed = item.str.contains(_PRINTED_LIST)
    if not rows.select((is_printed | pl.col("item").str.starts_with(LIST_MARK)).any()).item():
        return rows
    inside = item.str.replace(r"^c?[\[({]", "").str.replace(r"[\])}]$", "")
    is_numbers = item.str.contains(r"^\[[\d\s]*\]$")  # NumPy puts only spaces between them
    inside = pl.when(is_numbers).then(inside.str.replace_all(r"\s+", ",")).otherwise(inside)
    printed = inside.str.extract_all(r"""'[^']*'|"[^"]*"|[^,\s'"][^,]*""").list.eval(
        pl.element().str.strip_chars("'\"")
    )
    marked = pl.col("item").str.strip_prefix(LIST_MARK).str.split(LIST_MARK)
    return rows.with_columns(item=pl.when(is_printed).then(printed).otherwise(marked)).explode(
        "item", empty_as_null=True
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


def read_lists(source: Source, layout: Layout) -> pl.DataFrame:
    """A platform's own trends, as `time` and `item`."""
    table = scan_table(source, ["time", "item"], layout=_encoding_of(layout))
    rows = table.read_and_announce()
    # In the log's time zone, but not in its spelling.
    times = parse_times(rows["time"], table.place, {"timezone": layout.get("timezone")})
    return rows.with_columns(times, item_names()).drop_nulls()


def read_rankings(source: Source, layout: Layout) -> pl.DataFrame:
    """Users' true preferences, as `user`, `item` and `rank`."""
    table = scan_table(source, ["user", "item", "rank"], layout=_encoding_of(layout))
    rows = table.read_and_announce()
    return rows.with_columns(
        user_ids(), item_names(), parse_numbers(rows["rank"], table.place)
    ).drop_nulls()


def _encoding_of(layout: Layout) -> Layout:
    """For a second table, whose columns the options do not name."""
    return {"encoding": layout.get("encoding")}
