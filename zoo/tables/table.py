"""A user's table with its columns found by role, read whole or in batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.tables.files import expand, not_decodable, scan_file
from zoo.tables.layout import Layout, Source, describe, is_path


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    encoding: str | None = None

    @property
    def columns(self) -> list[str]:
        return self.frame.collect_schema().names()

    def using(self, frame: pl.LazyFrame) -> "Table":
        return replace(self, frame=frame)

    def read(self) -> pl.DataFrame:
        with _explained(self.name, self.encoding):
            return self.frame.collect(engine="streaming")

    def batches(self, rows: int = 50_000) -> Iterator[pl.DataFrame]:
        with _explained(self.name, self.encoding):
            yield from self.frame.collect_batches(chunk_size=rows, engine="streaming")


def scan_table(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    layout: Layout | None = None,
    *,
    keep_others: bool = False,
    may_be_empty: bool = False,
) -> Table:
    """Find each role's column and name it after the role. Every value comes back as text."""
    options: Mapping[str, Any] = layout or {}
    for unknown in options.keys() - Layout.__annotations__.keys():
        raise ZooError(f"{unknown!r} is not an option. Tables take {list(Layout.__annotations__)}.")
    wanted = {role: options.get(role) or role for role in (*required, *optional)}
    needed = {role for role in wanted if role in required or options.get(role)}
    encoding = options.get("encoding")

    parts = []
    for part in expand(Path(source)) if is_path(source) else [source]:
        with _explained(describe(part), encoding):
            if is_path(part):
                frame = scan_file(part, {name.lower() for name in wanted.values()}, encoding)
            else:
                frame = from_memory(part)
            parts.append(_select(frame, wanted, needed, keep_others, describe(part)))
    table = Table(describe(source), pl.concat(parts, how="diagonal"), encoding)
    if not may_be_empty and table.columns and table.using(table.frame.head(1)).read().is_empty():
        raise ZooError(f"{table.name} has a header but no rows. Add data, or check the path.")
    return table


def from_memory(frame: Any) -> pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy()
    if not hasattr(frame, "iloc"):
        raise ZooError(f"Expected a path or a pandas or Polars frame, not {type(frame).__name__}.")
    # A column of Python objects may mix numbers and text, which Arrow refuses.
    objects = {name: "string" for name, kind in frame.dtypes.items() if kind == "object"}
    return pl.from_pandas(frame.astype(objects)).lazy()


def _select(
    frame: pl.LazyFrame, wanted: Mapping[str, str], needed: set[str], keep_others: bool, name: str
) -> pl.LazyFrame:
    fields = dict(_fields(frame.collect_schema()))
    chosen, used = {}, set()
    for role, column in wanted.items():
        matches = [field for field in fields if field.strip().lower() == column.lower()]
        if len(matches) > 1 or any(f"{found}_duplicated_" in " ".join(fields) for found in matches):
            raise ZooError(f"{name} has more than one column called {column!r}. Rename one.")
        if matches:
            chosen[role] = fields[matches[0]]
            used.add(matches[0])
        elif role in needed:
            raise ZooError(
                f"{name} has no column {column!r}. Its columns are {', '.join(list(fields)[:40])}. "
                + (f"Name the right one with --{role}." if role in Layout.__annotations__ else "")
            )
    if keep_others:
        others = {key.strip().lower(): value for key, value in fields.items() if key not in used}
        chosen |= {key: value for key, value in others.items() if key and key not in chosen}
    return frame.select(_as_text(*field, role, name).alias(role) for role, field in chosen.items())


def _fields(
    schema: Mapping[str, Any], parent: pl.Expr | None = None, prefix: str = ""
) -> Iterator[tuple[str, tuple[pl.Expr, pl.DataType]]]:
    """Every column, with nested JSON fields under dotted names such as `record.text`."""
    for place, (key, kind) in enumerate(schema.items()):
        field = pl.nth(place) if parent is None else parent.struct[place]
        if isinstance(kind, pl.Struct):
            yield from _fields(kind.to_schema(), field, f"{prefix}{key}.")
        else:
            yield prefix + key, (field, kind)


def _as_text(field: pl.Expr, kind: pl.DataType, role: str, name: str) -> pl.Expr:
    if kind.is_nested():
        raise ZooError(f"{name}: the {role} column holds lists. Give it one value a row.")
    if kind.is_float():
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return field.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return field.cast(pl.String)


@contextmanager
def _explained(name: str, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().splitlines()[0][:300]
        if "utf-8" in cause.lower() or "utf8" in cause.lower():
            raise not_decodable(name, encoding) from None
        raise ZooError(
            f"{name} cannot be read: {cause}. Check that the file is whole, that every row has "
            "the header's columns, and that text holding quotes or separators is quoted."
        ) from None
