"""A user's table with its columns found by role, read whole or in batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.tables.files import Scratch, expand
from zoo.tables.layout import Layout, Source, describe, is_path
from zoo.tables.readers import TableFile


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    _parts: Sequence[tuple[TableFile, pl.LazyFrame]] = ()
    _scratch: Scratch | None = None

    @property
    def columns(self) -> list[str]:
        return self.frame.collect_schema().names()

    def using(self, frame: pl.LazyFrame) -> "Table":
        return replace(self, frame=frame)

    def read(self) -> pl.DataFrame:
        with _explained(self.name, [file for file, _ in self._parts]):
            return self.frame.collect(engine="streaming")

    def batches(self, rows: int = 50_000) -> Iterator[pl.DataFrame]:
        with _explained(self.name, [file for file, _ in self._parts]):
            yield from self.frame.collect_batches(chunk_size=rows, engine="streaming")

    def at_rows(self, rows: Any) -> "Table":
        """The posts with these numbers in their `row` column, in the table's order."""
        chosen = self.frame.filter(pl.col("row").is_in(pl.Series(rows).implode()))
        # Copying lets go of the buffers of all the rows that were passed over.
        return self.using(chosen.with_columns(pl.col(pl.String) + ""))

    def place(self, row: int) -> str:
        """For a message: which file a row came from, and where in it. `row` counts from 0."""
        for file, frame in self._parts[:-1]:
            if row < (rows := frame.select(pl.len()).collect().item()):
                return f"{file.path}, data row {row + 1}"
            row -= rows
        return f"{self._parts[-1][0].path if self._parts else self.name}, data row {row + 1}"


def scan_table(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    layout: Layout | None = None,
    *,
    keep_others: bool = False,
    may_be_empty: bool = False,
) -> Table:
    """Open a user's table, and name each role's column after the role.

    Args:
        source: a file, a folder, a glob or a data frame.
        required: the roles that it must have.
        optional: those that it may have.
        layout: other names for the roles' columns, and the encoding.
        keep_others: keep the columns that play no role.
        may_be_empty: accept a header without rows.

    Returns:
        The table, not yet read. Every value in it is text.

    Example:
        >>> scan_table(pl.DataFrame({"User": [7], "x": [1]}), ["user"]).read().to_dicts()
        [{'user': '7'}]
    """
    options: Mapping[str, Any] = layout or {}
    if unknown := sorted(options.keys() - Layout.__annotations__.keys()):
        raise ZooError(f"{unknown[0]!r} is not an option. Tables take {[*Layout.__annotations__]}.")
    wanted = {role: (options.get(role) or role).strip() for role in (*required, *optional)}
    needed = {role for role in wanted if role in required or options.get(role)}
    name = describe(source)
    if is_path(source):
        scratch, parts = Scratch(), []
        for path in expand(Path(source)):
            file = TableFile(path, {*map(str.lower, wanted.values())}, options.get("encoding"))
            with _explained(str(path), [file]):
                frame = file.scan(scratch, keep_others)
                parts.append((file, _select(frame, wanted, needed, keep_others, str(path))))
        whole = pl.concat([frame for _, frame in parts], how="diagonal")
        table = Table(name, whole, parts, scratch)
    else:
        with _explained(name, []):
            table = Table(name, _select(from_memory(source), wanted, needed, keep_others, name))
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
    if missing := [role for role in wanted if role in needed and role not in chosen]:
        flags = " and ".join(f"--{role}" for role in missing if role in Layout.__annotations__)
        raise ZooError(
            f"{name} has no column {' or '.join(repr(wanted[role]) for role in missing)}. "
            f"Its columns are {', '.join(column[:40] for column in list(fields)[:40])}. "
            + (f"Name the right one with {flags}." if flags else "Rename the right one.")
        )
    if keep_others:
        others = {key.strip().lower(): value for key, value in fields.items() if key not in used}
        chosen |= {key: value for key, value in others.items() if key and key not in chosen}
    return frame.select(_as_text(*field, role, name).alias(role) for role, field in chosen.items())


def _fields(
    schema: Mapping[str, Any], parent: pl.Expr | None = None, prefix: str = ""
) -> Iterator[tuple[str, tuple[pl.Expr, pl.DataType]]]:
    """Every column, with nested fields under dotted names such as `record.text`."""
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
def _explained(name: str, files: Sequence[TableFile]) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        for file in files:
            if fault := file.fault():
                raise ZooError(f"{file.path}, {fault}") from None
        cause = str(error).strip().splitlines()[0][:300]
        raise ZooError(f"{name} cannot be read: {cause}. Check that the file is whole.") from None
