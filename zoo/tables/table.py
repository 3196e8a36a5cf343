"""A user's table with its columns found by role, read whole or in batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from zoo.errors import ZooError
from zoo.support.text import without_html
from zoo.tables.account import Account
from zoo.tables.exports import export_of
from zoo.tables.files import Scratch, expand
from zoo.tables.layout import Layout, Source, describe, is_path
from zoo.tables.readers import TableFile

LIST_MARK = "\x1f"  # before each item of a cell that holds a list


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    account: Account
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
        chosen = chosen.with_columns(without_html(pl.col("text")))  # people will read these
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
    account = Account(name)

    def select(frame: pl.LazyFrame, place: str) -> pl.LazyFrame:
        return _select(frame, wanted, needed, keep_others, place, options, account)

    if is_path(source):
        scratch, parts = Scratch(), []
        for path in expand(Path(source)):
            file = TableFile(path, {*map(str.lower, wanted.values())}, layout or {})
            with _explained(str(path), [file]):
                frame = file.scan(scratch, keep_others)
                parts.append((file, select(frame, str(path))))
        whole = pl.concat([frame for _, frame in parts], how="diagonal")
        table = Table(name, whole, account, parts, scratch)
    else:
        with _explained(name, []):
            table = Table(name, select(from_memory(source), name), account)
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
    frame: pl.LazyFrame,
    wanted: Mapping[str, str],
    needed: set[str],
    keep_others: bool,
    name: str,
    options: Mapping[str, Any],
    account: Account,
) -> pl.LazyFrame:
    fields = dict(_fields(frame.collect_schema()))
    chosen: dict[str, pl.Expr] = {}
    used: dict[str, str] = {}  # by role
    for role, column in wanted.items():
        matches = [field for field in fields if field.strip().lower() == column.lower()]
        if len(matches) > 1 or any(f"{found}_duplicated_" in " ".join(fields) for found in matches):
            raise ZooError(f"{name} has more than one column called {column!r}. Rename one.")
        if matches:
            used[role] = matches[0]
    export = export_of(fields, options.get("export")) if "text" in wanted else None
    if export:
        cells = {
            key.strip().lower(): _as_text(field, kind, key, name)
            for key, (field, kind) in fields.items()
            if key.strip().lower() in map(str.lower, export.fields)
        }
        for role in wanted:
            is_settled = options.get(role) or (role in used and role not in ("id", "text"))
            if not is_settled and (found := export.value(role, cells)):
                chosen[role], used[role] = found
        if tests := [cells[key] == value for key, value in export.only.items() if key in cells]:
            frame = frame.filter(tests)
            account.policy["only"] = dict(export.only)
        account.export = export.name
    if missing := [role for role in wanted if role in needed and role not in used]:
        flags = " and ".join(f"--{role}" for role in missing if role in Layout.__annotations__)
        raise ZooError(
            f"{name} has no column {' or '.join(repr(wanted[role]) for role in missing)}. "
            f"Its columns are {', '.join(column[:40] for column in list(fields)[:40])}. "
            + (f"Name the right one with {flags}." if flags else "Rename the right one.")
        )
    if keep_others:
        others = {key.strip().lower(): key for key in fields if key not in used.values()}
        used |= {role: key for role, key in others.items() if role and role not in used}
    account.columns |= {role: key.strip() for role, key in used.items()}
    account.unused = [] if export else [key for key in fields if key not in used.values()]
    return frame.select(
        (chosen[role] if role in chosen else _as_text(*fields[key], role, name)).alias(role)
        for role, key in used.items()
    )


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
    if role == "item" and isinstance(kind, pl.List) and not kind.inner.is_nested():
        return LIST_MARK + field.cast(pl.List(pl.String)).list.join(LIST_MARK)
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
