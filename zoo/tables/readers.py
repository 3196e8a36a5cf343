"""Choosing the reader for a table's file."""

from collections.abc import Collection
from dataclasses import dataclass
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

    @property
    def encoding(self) -> str | None:
        return self.layout.get("encoding")

    def scan(self, scratch: Scratch, every_column: bool) -> pl.LazyFrame:
        suffix = format_of(self.path)
        if suffix in PARQUET:
            frame = pl.scan_parquet(self.path, glob=False)
            check_expansion(self.path, _MIN_ROW_BYTES * frame.select(pl.len()).collect().item())
            return frame
        if suffix == ".xlsx":
            return grids.read_sheet(self.path, self.headers)
        if self._is_json():
            wanted = None if every_column else self.headers
            return records.scan_records(self.path, wanted, self.layout, scratch)
        if suffix in _DELIMITED:
            return grids.scan_delimited(self.path, self.headers, self.encoding, scratch)
        raise ZooError(f"{self.path}: save it as CSV, TSV, JSON Lines, Parquet or xlsx, named so.")

    def fault(self) -> str | None:
        """The line that stops a text file from being read, and its remedy."""
        if self._is_json():
            return records.faulty_record(self.path, self.encoding)
        if format_of(self.path) in _DELIMITED:
            return grids.faulty_row(self.path, self.headers, self.encoding)
        return None

    def _is_json(self) -> bool:
        suffix = format_of(self.path)
        return suffix in JSON or (
            suffix in _ANY_TEXT and first_line(self.path, self.encoding).startswith("{")
        )
