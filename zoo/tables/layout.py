"""How a user says where a table is and how to read it."""

import os
from typing import Any, TypeAlias, TypedDict

# A file, a folder, a glob, or a pandas or Polars frame.
Source: TypeAlias = Any


class Layout(TypedDict, total=False):
    """The column that plays each role, where it has another name, and how values are spelled."""

    text: str
    id: str
    group: str
    user: str
    time: str
    item: str
    value: str
    split: str
    gold: str
    encoding: str | None
    time_format: str
    timezone: str | None


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def describe(source: Source) -> str:
    return os.fspath(source) if is_path(source) else "the data frame"
