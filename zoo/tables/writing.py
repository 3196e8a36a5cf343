"""Tables as CSV, in which users' text stays text."""

import re

import polars as pl

FOR_EXCEL = "\ufeff"  # without this mark at its start, Excel misreads a UTF-8 file

_ISO = "%Y-%m-%dT%H:%M:%S%:z"
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def to_csv(table: pl.DataFrame, header: bool = True) -> str:
    """A spreadsheet would run a cell that starts with =, +, - or @, so it gets an apostrophe."""
    text = pl.col(pl.String)
    is_number = text.str.contains(r"^-\d+(\.\d+)?$")
    guarded = table.with_columns(
        pl.when(is_number).then(text).otherwise(text.str.replace(_FORMULA, "'$1"))
    )
    guarded.columns = [re.sub(_FORMULA, r"'\1", name) for name in table.columns]
    return guarded.write_csv(datetime_format=_ISO, include_header=header)


def with_iso_cycle(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("cycle").dt.strftime(_ISO))
