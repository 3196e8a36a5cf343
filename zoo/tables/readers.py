"""Choosing the reader for a table's file."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from zoo.errors import ZooError
from zoo.tables import grids, records
from zoo.tables.files import JSON, PARQUET, Scratch, check_expansion, first_line, format_of
from zoo.tables.layout import Layout

_ANY_TEXT = (".txt", ".log", "")  # Reddit's dumps are JSON Lines named RC_2020-10.zst
_MIN_ROW_BYTES = 16  # of one cell, as text in memory
_DELIMITED = (".csv", ".tsv", ".tab", *_ANY_TEXT)


@dataclass(frozen=True)
class TableFile:
    path: Path
    headers: Collection[str]  # the wanted columns, in lower case
    layout: Layout
    scratch: Scratch

    @property
    def encoding(self) -> str | None:
        return self.layout.get("encoding")

    def scan(self, every_column: bool) -> pl.LazyFrame:
        suffix = format_of(self.path)
        if suffix in PARQUET:
            frame = pl.scan_parquet(self.path, glob=False)
            check_expansion(self.path, _MIN_ROW_BYTES * frame.select(pl.len()).collect().item())
            return frame
        if suffix == ".xlsx":
            return grids.read_sheet(self.path, self.headers)
        if self.is_json:
            wanted = None if every_column else self.headers
            return records.scan_records(self.path, self._lines, wanted, self.layout)
        if suffix in _DELIMITED:
            return grids.scan_delimited(self.path, self.headers, self.encoding, self.scratch)
        raise ZooError(f"{self.path}: save it as CSV, TSV, JSON Lines, Parquet or xlsx, named so.")

    def records_at(self, positions: pl.Series) -> pl.LazyFrame:
        """Of JSON: these records with every field, which `scan` spares the reading of."""
        return records.whole_records(self._lines, positions)

    def fault(self) -> str | None:
        """The line that stops a text file from being read, and its remedy."""
        if self.is_json:
            return records.faulty_record(self.path, self.encoding)
        if format_of(self.path) in _DELIMITED:
            return grids.faulty_row(self.path, self.headers, self.encoding)
        return None

    @cached_property
    def _lines(self) -> Path:
        return records.as_lines(self.path, self.encoding, self.scratch)

    @cached_property
    def is_json(self) -> bool:
        suffix = format_of(self.path)
        return suffix in JSON or (
            suffix in _ANY_TEXT and first_line(self.path, self.encoding).startswith("{")
        )
