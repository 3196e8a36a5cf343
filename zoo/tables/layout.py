"""How a user says where a table is and how to read it."""

import os
from typing import Any, TypeAlias, TypedDict

# A file, a folder, a glob, or a pandas or Polars frame.
Source: TypeAlias = Any


class Layout(TypedDict, total=False):
    """The column that plays each role, where it has another name, and how values are spelled.

    A nested JSON field is named as in record.text. An optional column of the posts is left unread
    if it is named `none`.

    Args:
        text: the column of the posts' text.
        id: the column of the posts' ids.
        group: the column of the authors' or voters' groups.
        user: the column of the users.
        time: the column of the times.
        item: the column of the items.
        value: the column of ratings, durations or counts.
        split: the column that says train, val or test.
        gold: the column of true labels.
        export: the platform whose format the file has, or none. By default its fields tell.
        encoding: of text files that are not UTF-8, as in cp1252 or utf-16.
        time_format: how times are spelled, as in '%d/%m/%Y %H:%M'.
        timezone: of times without an offset.
    """

    text: str
    id: str
    group: str
    user: str
    time: str
    item: str
    value: str
    split: str
    gold: str
    export: str
    encoding: str | None
    time_format: str
    timezone: str | None


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def describe(source: Source) -> str:
    return os.fspath(source) if is_path(source) else "the data frame"
