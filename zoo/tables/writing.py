"""Tables as CSV, in which users' text stays text."""

import json
import re

import polars as pl

FOR_EXCEL = "\ufeff"  # without this mark at its start, Excel misreads a UTF-8 file

_ISO = "%Y-%m-%dT%H:%M:%S%:z"
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def to_csv(table: pl.DataFrame, header: bool = True) -> str:
    """A spreadsheet would run a cell that starts with =, +, - or @, so it gets an apostrophe."""
    table = pl.DataFrame([_writable(column) for column in table])
    text = pl.col(pl.String)
    is_number = text.str.contains(r"^-\d+(\.\d+)?$")
    guarded = table.with_columns(
        pl.when(is_number).then(text).otherwise(text.str.replace(_FORMULA, "'$1"))
    )
    guarded.columns = [re.sub(_FORMULA, r"'\1", name) for name in table.columns]
    return guarded.write_csv(datetime_format=_ISO, include_header=header)


def _writable(column: pl.Series) -> pl.Series:
    """Numbers and zoned times as they are, and any other column as text."""
    kind = column.dtype
    if kind.is_nested():
        cells = [
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
            for cell in column.to_list()
        ]
    elif kind in (pl.Binary, pl.Duration, pl.Object):
        cells = [None if cell is None else str(cell) for cell in column]
    else:
        is_plain = kind.is_numeric() or kind == pl.Boolean or getattr(kind, "time_zone", None)
        return column if is_plain else column.cast(pl.String)
    return pl.Series(column.name, cells, pl.String)


def with_iso_cycle(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("cycle").dt.strftime(_ISO))
