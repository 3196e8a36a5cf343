"""JSON records as a table, with nested fields under dotted names such as `record.text`.

Only the wanted fields are parsed, each as text. So a long id keeps its digits, and the dozens of
other fields in a platform's dump may change their type from one record to the next.
"""

import glob
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.tables.documents import SCRIPT, needs_unwrapping, posts_in
from zoo.tables.exports import export_of
from zoo.tables.files import Scratch, decoded_text, opened
from zoo.tables.layout import Layout

_EXAMPLES = 200  # records that are read to learn the fields' names
_REMEDY = "Write one JSON object on each line, or one array of them."

Keys = tuple[str, ...]
Fields = dict[Keys, bool]  # and whether each holds lists


def scan_records(
    path: Path, plain: Path, wanted: Collection[str] | None, layout: Layout
) -> pl.LazyFrame:
    """`plain` is the file `as_lines`. `wanted` are lower-case names, or None for all.

    Other fields are listed, but left null.
    """
    encoding = layout.get("encoding")
    fields = _discover(pl.scan_lines(plain, name="line", glob=False), wanted)
    if not fields:
        raise ZooError(f"{path}, {faulty_record(path, encoding) or f'line 1: no field. {_REMEDY}'}")
    names = {*map(_name, fields)}
    if wanted is not None and (export := export_of(names, layout.get("export"))):
        # Some of its fields, such as a long retweet's, may be too rare to have been seen.
        rare = [tuple(name.split(".")) for name in export.fields if name.lower() not in names]
        fields = _without_parents(fields | dict.fromkeys(rare, False))
        wanted = {*wanted, *map(str.lower, export.fields)}
    kept = {
        keys: listed for keys, listed in fields.items() if wanted is None or _name(keys) in wanted
    }
    schema = _schema(kept or dict([*fields.items()][:1]))
    records = pl.scan_ndjson(glob.escape(str(plain)), schema=schema)
    return records.select(
        (_field(keys) if keys in kept else pl.lit(None, pl.String)).alias(name)
        for name, keys in {".".join(keys): keys for keys in fields}.items()
    )


def whole_records(plain: Path, positions: pl.Series) -> pl.LazyFrame:
    """Every field of these records. Text stays as it is, and any other value becomes its JSON."""
    lines = pl.scan_lines(plain, name="line", glob=False).filter(
        pl.col("line").str.strip_chars() != ""
    )
    chosen = lines.with_row_index().filter(pl.col("index").is_in(positions.implode()))
    rows = [
        {
            ".".join(keys): value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False)
            for keys, value in _leaves(_parsed(line) or {})
            if value is not None
        }
        for line in chosen.collect(engine="streaming")["line"]
    ]
    names = dict.fromkeys(name for row in rows for name in row) or ["text"]
    return pl.LazyFrame(rows, dict.fromkeys(names, pl.String))


def as_lines(path: Path, encoding: str | None, scratch: Scratch) -> Path:
    """A file with one plain record on each line. Most dumps are that already."""
    with opened(path, encoding) as stream:
        first = next((line for line in stream if line.strip()), "")
    if (record := _parsed(first)) is None and re.match(r"\s*(\[|\{\s*$|window\.)", first):
        values: Iterable[Any] = [_document(path, encoding)]
    elif record is not None and needs_unwrapping(record):
        values = _records(path, scratch.plain(path, encoding))
    else:
        return scratch.plain(path, encoding)
    return scratch.write(f"{json.dumps(post)}\n" for value in values for post in posts_in(value))


def _records(path: Path, plain: Path) -> Iterator[dict[str, Any]]:
    with plain.open(encoding="utf-8") as lines:
        for line in filter(str.strip, lines):
            if (record := _parsed(line)) is None:
                raise ZooError(f"{path}, {faulty_record(plain, None)}")
            yield record


def faulty_record(path: Path, encoding: str | None) -> str | None:
    """The first line that is no JSON object, which Polars does not name."""
    with opened(path, encoding) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip() and _parsed(line) is None:
                return f"line {number}: this is not a whole JSON object. {_REMEDY}"
    return None


def _document(path: Path, encoding: str | None) -> Any:
    try:
        return json.loads(SCRIPT.sub("", decoded_text(path, encoding), 1))
    except (ValueError, RecursionError) as error:
        raise ZooError(f"{path} cannot be read as JSON: {error}. {_REMEDY}") from None


def _discover(lines: pl.LazyFrame, wanted: Collection[str] | None) -> Fields:
    """The fields of the first records, and of those that first mention any other wanted name."""
    if wanted is None:
        return _fields_of(lines.collect()["line"])
    examples = [*lines.head(_EXAMPLES).collect()["line"]]
    missing = set(wanted).difference(map(_name, _fields_of(examples)))
    keys = (pl.escape_regex(name.rpartition(".")[2]) for name in sorted(missing))
    mentions = (
        lines.filter(pl.col("line").str.contains(f'(?i)[" .]{key} *"\\s*:')) for key in keys
    )
    for found in pl.collect_all([some.head(_EXAMPLES) for some in mentions], engine="streaming"):
        examples.extend(found["line"])
    return _fields_of(examples)


def _fields_of(lines: Iterable[str]) -> Fields:
    fields: Fields = {}
    for line in lines:
        for keys, value in _leaves(_parsed(line) or {}):
            fields[keys] = fields.get(keys, False) or isinstance(value, list)
    return _without_parents(fields)


def _without_parents(fields: Fields) -> Fields:
    """Where it is null, a parent looks like a leaf."""
    parents = {keys[:depth] for keys in fields for depth in range(len(keys))}
    return {keys: listed for keys, listed in fields.items() if keys not in parents}


def _leaves(record: dict[str, Any], parent: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*parent, key))
        else:
            yield (*parent, key), value


def _parsed(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return record if isinstance(record := json.loads(line), dict) else None
    return None


def _name(keys: Keys) -> str:
    return ".".join(keys).strip().lower()


def _schema(fields: Fields) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for key in dict.fromkeys(keys[0] for keys in fields):
        inner = {keys[1:]: listed for keys, listed in fields.items() if keys[0] == key}
        leaf = pl.List(pl.String) if inner.get(()) else pl.String
        schema[key] = pl.Struct(_schema(inner)) if any(inner) else leaf
    return schema


def _field(keys: Keys) -> pl.Expr:
    field = pl.selectors.by_name(keys[0]).as_expr()
    for key in keys[1:]:
        field = field.struct.field(key)
    return field
