"""A user's table with its columns found by role, read whole or in batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from zoo.errors import ZooError
from zoo.support.progress import note
from zoo.support.text import without_html
from zoo.tables.account import Account
from zoo.tables.files import Scratch, expand
from zoo.tables.frames import from_memory
from zoo.tables.layout import Layout, Source, describe, is_path
from zoo.tables.readers import TableFile
from zoo.tables.roles import find_roles
from zoo.tables.values import respelled, stripped

_UNKNOWN = ("unknown", "na", "n/a", "nan", "null", "?", "-")
_POSITION = "\x1fposition"


class _Part(NamedTuple):
    """One file of a table, or its data frame."""

    file: TableFile | None
    records: pl.LazyFrame  # as they came
    columns: list[pl.Expr]
    tests: list[pl.Expr]  # the records that pass them are the table's rows

    @property
    def rows(self) -> pl.LazyFrame:
        return (self.records.filter(self.tests) if self.tests else self.records).select(
            self.columns
        )

    def positions(self, rows: np.ndarray) -> np.ndarray:
        if not self.tests:
            return rows
        passing = self.records.select(pl.all_horizontal(self.tests)).collect(engine="streaming")
        return passing.to_series().arg_true().to_numpy()[rows]

    def originals(self, rows: np.ndarray) -> pl.LazyFrame:
        positions = pl.Series(self.positions(rows), dtype=pl.UInt32)
        if self.file and self.file.is_json:
            return self.file.records_at(positions)
        numbered = self.records.with_row_index(_POSITION)
        return numbered.filter(pl.col(_POSITION).is_in(positions.implode())).drop(_POSITION)


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    account: Account
    _parts: Sequence[_Part]

    @property
    def columns(self) -> list[str]:
        return self.frame.collect_schema().names()

    def using(self, frame: pl.LazyFrame) -> "Table":
        return replace(self, frame=frame)

    def read(self) -> pl.DataFrame:
        with _explained(self.name, [part.file for part in self._parts]):
            return self.frame.collect(engine="streaming")

    def batches(self, rows: int = 50_000) -> Iterator[pl.DataFrame]:
        with _explained(self.name, [part.file for part in self._parts]):
            yield from self.frame.collect_batches(chunk_size=rows, engine="streaming")

    def announce(self, rows: int) -> None:
        """Say what was read, now that the number of rows is known."""
        self.account.rows = rows
        if any(part.tests for part in self._parts):
            records = sum(_length(part.records) for part in self._parts)
            self.account.left_out["records that are no posts"] = records - rows
        note(self.account.sentence())

    def read_and_announce(self) -> pl.DataFrame:
        self.announce(len(rows := self.read()))
        return rows

    def category(self, column: str) -> pl.Expr:
        """The column in its usual spellings, and null where it says that the value is unknown."""
        counts = self.using(self.frame.group_by(spelling=pl.col(column)).len()).read()
        known = ~stripped("spelling").str.to_lowercase().is_in(_UNKNOWN)
        return respelled(pl.col(column), counts.filter(known))

    def at_rows(self, rows: Any) -> "Table":
        """The posts with these numbers in their `row` column, in the table's order."""
        chosen = self.frame.filter(pl.col("row").is_in(pl.Series(rows).implode()))
        chosen = chosen.with_columns(without_html(pl.col("text")))  # people will read these
        # Copying lets go of the buffers of all the rows that were passed over.
        return self.using(chosen.with_columns(pl.col(pl.String) + ""))

    def originals(self, rows: np.ndarray) -> pl.LazyFrame:
        """These rows, which ascend, with all the input's columns under their own names."""
        found = []
        for part in self._parts[:-1]:
            length = _length(part.rows)
            found.append(part.originals(rows[rows < length]))
            rows = rows[rows >= length] - length
        return pl.concat([*found, self._parts[-1].originals(rows)], how="diagonal_relaxed")

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows are in the data frame that the table was made from."""
        return self._parts[0].positions(rows)

    def place(self, row: int) -> str:
        """For a message: which file a row came from, and where in it. `row` counts from 0."""
        for part in self._parts:
            if part is self._parts[-1] or row < (rows := _length(part.rows)):
                break
            row -= rows
        return f"{part.file.path if part.file else self.name}, data row {row + 1}"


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

    Examples:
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

    files: list[TableFile | None] = [None]
    if is_path(source):
        headers, scratch = {*map(str.lower, wanted.values())}, Scratch()
        files = [TableFile(path, headers, layout or {}, scratch) for path in expand(Path(source))]
    parts = []
    for file in files:
        place = str(file.path) if file else name
        with _explained(place, [file]):
            records = file.scan(keep_others) if file else from_memory(source)
            roles = find_roles(records, wanted, needed, keep_others, place, options, account)
        parts.append(_Part(file, records, *roles))
    with _explained(name, files):
        table = Table(
            name, pl.concat([part.rows for part in parts], how="diagonal"), account, parts
        )
    if not may_be_empty and table.columns and table.using(table.frame.head(1)).read().is_empty():
        raise ZooError(f"{table.name} has a header but no rows. Add data, or check the path.")
    return table


def _length(frame: pl.LazyFrame) -> int:
    return frame.select(pl.len()).collect().item()


@contextmanager
def _explained(name: str, files: Sequence[TableFile | None]) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        for file in files:
            if file and (fault := file.fault()):
                raise ZooError(f"{file.path}, {fault}") from None
        cause = str(error).strip().splitlines()[0][:300]
        raise ZooError(f"{name} cannot be read: {cause}. Check that the file is whole.") from None
