"""Tables that users hold in Python: data frames, and lists or Series of posts."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.support.serial import plain
from zoo.tables.layout import Source, is_path

Frame = Any  # of pandas for a user who gave pandas, and otherwise of Polars
_MISSING = ("None", "nan", "<NA>")  # as Python, NumPy and pandas print a missing value


def is_pandas(source: Source) -> bool:
    return hasattr(source, "iloc")


def as_table(posts: Source) -> Source:
    """A list or a Series of strings as a table with a `text` column. Other sources pass through."""
    if is_path(posts) or isinstance(posts, pl.LazyFrame | Mapping) or hasattr(posts, "columns"):
        return posts
    if is_pandas(posts) or isinstance(posts, pl.Series):
        return posts.to_frame("text")
    if not isinstance(posts, Iterable):
        return posts
    texts = list(posts)
    if texts and all(is_path(text) and os.path.isfile(text) for text in texts):  # noqa: PTH113
        raise ZooError("A list holds the posts' text. Give several files as a folder or a glob.")
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str) and str(text) not in _MISSING:
            raise ZooError(
                f"Post {number} is a {type(text).__name__}. Give strings, or a data frame."
            )
    cells = [str(text) if isinstance(text, str) else None for text in texts]
    return pl.DataFrame({"text": cells}, {"text": pl.String})


def from_memory(frame: Any) -> pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy()
    if not is_pandas(frame):
        raise ZooError(f"Expected a path or a pandas or Polars frame, not {type(frame).__name__}.")
    # A column of Python objects may mix numbers and text, which Arrow refuses.
    frame = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == "object":
            frame.isetitem(position, _as_text(column))
    return pl.from_pandas(frame).lazy()


def _as_text(column: Any) -> Any:
    """Any sequence is printed as a plain list: NumPy's own printing leaves out items."""
    sequences = (list, tuple, np.ndarray)
    if not set(map(type, column)).isdisjoint(sequences):
        column = column.map(lambda cell: plain(cell) if isinstance(cell, sequences) else cell)
    return column.astype("string")


def like(source: Source, table: pl.DataFrame) -> Frame:
    """The table as a frame of the library that the user's own came from."""
    return table.to_pandas() if is_pandas(source) else table
