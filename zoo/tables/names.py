"""Small tables about a log's items and accounts: blocks and titles."""

from collections.abc import Iterable

import polars as pl

from zoo.errors import ZooError
from zoo.support.paths import local
from zoo.tables.events import item_names
from zoo.tables.files import decoded_text, format_of
from zoo.tables.grids import sheet_cells
from zoo.tables.layout import Layout, Source, describe, is_path
from zoo.tables.table import scan_table
from zoo.tables.values import refuse_rounded, stripped


def read_blocked(source: Source | Iterable[str], role: str, layout: Layout) -> pl.Series:
    """Items or users: a list, one on each line, or a table's column for that role.

    Each name also stands for itself with and without its mark, # or @.
    """
    names = pl.Series(role, [], pl.String) if source is None else _listed(source, role, layout)
    refuse_rounded(names, lambda row: f"{describe(source)}, name {row + 1}")
    mark, name = "#" if role == "item" else "@", stripped(role)
    bare = names.to_frame().select(name.str.strip_prefix(mark)).drop_nulls()
    both = pl.concat([bare, bare.select(pl.lit(mark).add(pl.col(role)).alias(role))])
    return both.select(item_names() if role == "item" else name).drop_nulls().to_series()


def _listed(source: Source, role: str, layout: Layout) -> pl.Series:
    if not is_path(source) and not hasattr(source, "columns"):
        return pl.Series(role, [str(name) for name in source], pl.String)
    named = str(layout.get(role) or role).lower()
    kind = format_of(local(source)) if is_path(source) else None
    if kind in (".txt", ".csv", ".tsv", "", ".xlsx"):
        if kind == ".xlsx":
            rows = sheet_cells(local(source), {role, named}).rows()
            lines = ["\t".join(filter(None, row)) for row in rows]
        else:
            lines = decoded_text(local(source), layout.get("encoding")).splitlines()
        cells = pl.Series(role, lines, pl.String).str.strip_chars(' \t,;"')
        header = (
            cells.str.to_lowercase()
            .str.extract_all(r'[^,;\t|"]+')
            .list.eval(pl.element().str.strip_chars().is_in([role, named]))
        )
        if not header.list.any().any():
            several = cells.str.contains("[,;\t|]" if kind not in (".txt", "") else "[\t]")
            if several.any():
                raise ZooError(
                    f"{source}, line {several.arg_true()[0] + 1}: it has several columns. Keep one "
                    f"{role} on each line, or head the right column {role!r}."
                )
            return cells
    return _with_role(source, role, layout, [])[role]


def read_items(source: Source, layout: Layout) -> pl.DataFrame:
    """`item`, and its `title` (or text), its `story`, or both."""
    table = _with_role(source, "item", layout, ["title", "text", "story"])
    if "title" not in table.columns:
        table = table.rename({"text": "title"}, strict=False)
    about = [name for name in ("title", "story") if name in table.columns]
    if not about:
        raise ZooError(f"{describe(source)} has no column 'title', 'text' or 'story'. Rename one.")
    table = table.select(item_names(), *map(stripped, about)).drop_nulls("item").unique()
    if len(twice := table.filter(pl.col("item").is_duplicated())):
        raise ZooError(
            f"{describe(source)} has differing rows for the item {twice['item'].min()!r}. Keep one."
        )
    return table.sort("item")


def _with_role(source: Source, role: str, layout: Layout, others: list[str]) -> pl.DataFrame:
    """The role's column may have the name that it has in the log, or its usual one."""
    named = str(layout.get(role) or role).lower()
    reading: Layout = {"encoding": layout.get("encoding")}
    table = scan_table(source, [], [named, role, *others], reading, may_be_empty=True)
    if not {named, role} & {*table.columns}:
        raise ZooError(f"{table.name} has no column {named!r}. Rename the right one.")
    rows = table.read_and_announce()
    return rows.with_columns(rows[named if named in rows.columns else role].alias(role))
