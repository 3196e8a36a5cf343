"""JSON records as a table, with nested fields under dotted names such as `record.text`.

Only the wanted fields are parsed, each as text. So a long id keeps its digits, and the dozens of
other fields in a platform's dump may change their type from one record to the next.
"""

import glob
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.tables.files import Scratch, decoded_text, first_line, opened

_EXAMPLES = 200  # records that are read to learn the fields' names
_REMEDY = "Write one JSON object on each line, or one array of them."

Keys = tuple[str, ...]
Fields = dict[Keys, bool]  # and whether each holds lists


def scan_records(
    path: Path, wanted: Collection[str] | None, encoding: str | None, scratch: Scratch
) -> pl.LazyFrame:
    """`wanted` are lower-case names, or None for all. Other fields are listed, but left null."""
    if first_line(path, encoding).startswith("["):
        plain = scratch.write(f"{json.dumps(record)}\n" for record in _array(path, encoding))
    else:
        plain = scratch.plain(path, encoding)
    fields = _discover(pl.scan_lines(plain, glob=False), wanted)
    if not fields:
        raise ZooError(f"{path}, {faulty_record(path, encoding) or f'line 1: no field. {_REMEDY}'}")
    kept = [keys for keys in fields if wanted is None or _name(keys) in wanted]
    for keys in filter(fields.__getitem__, kept):
        raise ZooError(f"{path}: the field {'.'.join(keys)} holds lists. Give it one value a row.")
    records = pl.scan_ndjson(glob.escape(str(plain)), schema=_schema(kept or [*fields][:1]))
    return records.select(
        (_field(keys) if keys in kept else pl.lit(None, pl.String)).alias(name)
        for name, keys in {".".join(keys): keys for keys in fields}.items()
    )


def faulty_record(path: Path, encoding: str | None) -> str | None:
    """The first line that is no JSON object, which Polars does not name."""
    with opened(path, encoding) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip() and _parsed(line) is None:
                return f"line {number}: this is not a whole JSON object. {_REMEDY}"
    return None


def _array(path: Path, encoding: str | None) -> list[Any]:
    try:
        return json.loads(decoded_text(path, encoding))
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
    # Where it is null, a parent looks like a leaf.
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


def _schema(fields: list[Keys]) -> dict[str, Any]:
    inner = {key: [keys[1:] for keys in fields if keys[0] == key] for key, *_ in fields}
    return {
        key: pl.Struct(_schema(rest)) if any(rest) else pl.String for key, rest in inner.items()
    }


def _field(keys: Keys) -> pl.Expr:
    field = pl.selectors.by_name(keys[0]).as_expr()
    for key in keys[1:]:
        field = field.struct.field(key)
    return field
