"""Text cells to names, numbers and labels. What cannot be read is refused, by row."""

from collections.abc import Callable

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.support.text import folded

Place = Callable[[int], str]  # a row, from 0, as a message names it

ROUNDED_ID = r"^\s*\d[.,]\d+[eE]\+?[12]\d\s*$"
ROUNDED_REMEDY = (
    "is a long id that a spreadsheet or a float has rounded. Export it again, with that column as "
    "text."
)
_MISSING = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NaT",
    "null",
    "NULL",
    "None",
    "\\N",
    "<NA>",
)
_TRUE = ("1", "true", "t", "yes", "y")
_FALSE = ("0", "false", "f", "no", "n")


def stripped(column: str) -> pl.Expr:
    return pl.col(column).str.strip_chars().replace("", None)


def named(column: str) -> pl.Expr:
    """Ids and names: null where a value is missing, and 2 for the 2.0 that a float makes of it."""
    text = pl.col(column).str.strip_chars()
    return (
        pl.when(~text.is_in(_MISSING)).then(text.str.replace(r"^(-?\d+)\.0$", "$1")).alias(column)
    )


def respelled(labels: pl.Expr, counts: pl.DataFrame) -> pl.Expr:
    """Labels that differ only in case, spacing, Unicode form or a full stop take the commonest.

    `counts` has each `spelling` and its `len`; a label that it lacks becomes null.
    """
    tidy = named("spelling").str.normalize("NFC")
    alike = folded(tidy.str.normalize("NFKC")).str.replace_all(r"\s+", " ")
    known = counts.with_columns(tidy=tidy, folded=alike.str.strip_suffix(".")).drop_nulls()
    known = known.with_columns(pl.col("len").sum().over("tidy")).sort(
        "len", "tidy", descending=True
    )
    usual = known.select(pl.col("tidy").first().over("folded")).to_series()
    return labels.replace_strict(known["spelling"], usual, default=None, return_dtype=pl.String)


def indexed(names: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct names in alphabetical order, and each one's index among them, or -1."""
    distinct = in_order(names)
    return distinct, names.cast(pl.Enum(distinct)).to_physical().cast(int).fill_null(-1).to_numpy()


def in_order(names: pl.Series) -> list[str]:
    return sorted(names.drop_nulls().unique().sort(), key=str.casefold)


def filled(text: pl.Series) -> pl.Series:
    """Stripped, and null where a database or a statistics package would write a missing value."""
    text = text.str.strip_chars()
    return text.set(text.is_in(_MISSING), None)


def refuse_unread(text: pl.Series, parsed: pl.Series, place: Place, remedy: str) -> pl.Series:
    unread = (parsed.is_null() & text.is_not_null()).arg_true()
    if len(unread):
        row = unread[0]
        raise ZooError(f"{place(row)}: cannot read the {text.name} {text[row][:60]!r}. {remedy}")
    return parsed.alias(text.name)


def refuse_rounded(ids: pl.Series, place: Place) -> None:
    """Rounding makes one account of many, which no later step could notice."""
    rounded = ids.str.contains(ROUNDED_ID).arg_true()
    if len(rounded):
        row = rounded[0]
        raise ZooError(f"{place(row)}: the {ids.name} {ids[row]!r} {ROUNDED_REMEDY}")


def parse_labels(text: pl.Series, place: Place) -> pl.Series:
    text = filled(text)
    spellings = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
    labels = text.str.to_lowercase().str.replace(r"[.,]0*$", "")
    labels = labels.replace_strict(spellings, default=None, return_dtype=pl.Boolean)
    return refuse_unread(text, labels, place, "Write yes or no, 1 or 0, or leave it empty.")


def parse_numbers(text: pl.Series, place: Place) -> pl.Series:
    text = filled(text)
    # "3,5" can only be a decimal comma; "3,500" could be either, and is refused.
    numbers = text.str.replace(r"^(-?\d+),(\d{1,2}|\d{4,})$", "${1}.${2}").cast(float, strict=False)
    numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    return refuse_unread(text, numbers, place, "Write a plain number, as in 1234.5.")
