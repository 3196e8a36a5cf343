"""Delimited text and spreadsheets, whose header may stand below a title.

`headers` are the lower-case column names that mark the header row.
"""

import csv
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from zoo.errors import ZooError
from zoo.tables.files import Scratch, check_archive, format_of, opened

MAX_SHEET_CELLS = 50_000_000

_FAR_COLUMN = re.compile(rb'<c r="([A-Z]{2,3})(\d+)"[^>/]*>')  # filled, and beyond column Z
_ROW = re.compile(rb'<row r="(\d{1,9})"[^>/]*>')
_HEADER_SEARCH_ROWS = 30
_LONGEST_CELL = 100_000  # lines


class _Header(NamedTuple):
    row: int
    names: list[str]
    known: int

    @property
    def merit(self) -> tuple[int, int, int]:
        """The first row with the most known names or, failing any, the widest."""
        width = max((at for at, name in enumerate(self.names, 1) if name), default=0)
        return self.known, 0 if self.known else width, -self.row


def scan_delimited(
    path: Path, headers: Collection[str], encoding: str | None, scratch: Scratch
) -> pl.LazyFrame:
    separator, header = _sniff(path, headers, encoding)
    plain = scratch.plain(path, encoding)
    quoted = separator != "\t" or not _quotes_are_text(plain, header)
    cells = pl.scan_csv(
        plain,
        separator=separator,
        quote_char='"' if quoted else None,
        skip_lines=header.row,
        infer_schema=False,
        glob=False,
    )
    return _data_rows(cells)


def faulty_row(path: Path, headers: Collection[str], encoding: str | None) -> str | None:
    """Where and why delimited text cannot be read, which Polars does not say."""
    separator, header = _sniff(path, headers, encoding)
    field, between = _field(separator), re.escape(separator)
    any_row = re.compile(f"{field}(?:{between}{field})*")
    fitting_row = re.compile(f"{field}(?:{between}{field}){{0,{len(header.names) - 1}}}")
    with opened(path, encoding) as stream:
        lines = islice(enumerate(stream, 1), header.row, None)
        for number, row in lines:
            if row.count('"') % 2:
                row += "".join(_until_quotes_balance(lines))
            if not any_row.fullmatch(row):
                return (
                    f"line {number}: a quote is stray or never closed. Put quotes around any cell "
                    "that holds one, and double those inside."
                )
            if not fitting_row.fullmatch(row):
                return (
                    f"line {number}: there are more cells than the header's {len(header.names)}. "
                    f"Put quotes around any cell that holds {separator!r}."
                )
    return None


def read_sheet(path: Path, headers: Collection[str]) -> pl.LazyFrame:
    cells = sheet_cells(path, headers)
    header = _find_header(cells.head(_HEADER_SEARCH_ROWS).rows(), headers)
    names = [name or f"column {place + 1}" for place, name in enumerate(header.names)]
    renamed = (  # repeated names are marked as Polars marks them
        pl.nth(place).alias(f"{name}_duplicated_{place}" if name in names[:place] else name)
        for place, name in enumerate(names)
    )
    return _data_rows(cells.slice(header.row + 1).select(renamed).lazy())


def sheet_cells(path: Path, headers: Collection[str]) -> pl.DataFrame:
    """Those of the first sheet that names a known column or, failing any, the widest."""
    import fastexcel

    check_archive(path)
    _refuse_far_cells(path)
    sheets = []
    try:
        book = fastexcel.read_excel(path)
        for name in book.sheet_names:
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            if len(cells) and _find_header(cells.head(_HEADER_SEARCH_ROWS).rows(), headers).known:
                return cells
            sheets += [cells] if len(cells) else []
    except fastexcel.FastExcelError as error:
        raise ZooError(f"{path} cannot be read as xlsx ({error}). Save it again.") from None
    if not sheets:
        raise ZooError(f"{path} is empty. It needs a header row and data.")
    return max(sheets, key=lambda cells: cells.width)


def _refuse_far_cells(path: Path) -> None:
    """The reader fills the whole rectangle around a sheet's cells, and aborts if it cannot."""
    try:
        with zipfile.ZipFile(path) as book:
            names = [name for name in book.namelist() if "/worksheets/" in name]
            sheets = [book.read(name) for name in names]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise ZooError(f"{path} is not a whole .xlsx file. Save it again.") from None
    for sheet in sheets:
        if wide := _FAR_COLUMN.findall(sheet):
            letters, row = max(wide, key=lambda cell: (len(cell[0]), cell[0]))
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))
            if width * max(map(int, _ROW.findall(sheet)), default=0) > MAX_SHEET_CELLS:
                raise ZooError(
                    f"{path} spans over {MAX_SHEET_CELLS:,} cells, out to "
                    f"{(letters + row).decode()}. Delete any stray cells, or save it as CSV."
                )


def _sniff(path: Path, headers: Collection[str], encoding: str | None) -> tuple[str, _Header]:
    with opened(path, encoding) as stream:
        lines = list(islice(iter(lambda: stream.readline(2**16), ""), _HEADER_SEARCH_ROWS))
    if not "".join(lines).strip():
        raise ZooError(f"{path} is empty. It needs a header row and data.")

    def header_with(separator: str) -> tuple[str, _Header]:
        rows = (next(csv.reader([line], delimiter=separator), []) for line in lines)
        return separator, _find_header(rows, headers)

    separators = "\t,;|" if format_of(path) == ".tsv" else ",\t;|"
    return max(map(header_with, separators), key=lambda found: found[1].merit)


def _find_header(rows: Iterable[Sequence[str | None]], headers: Collection[str]) -> _Header:
    stripped = ([(cell or "").strip() for cell in row] for row in rows)
    candidates = (
        _Header(number, names, len({name.lower() for name in names}.intersection(headers)))
        for number, names in enumerate(stripped)
    )
    return max(candidates, key=lambda header: header.merit)


def _data_rows(cells: pl.LazyFrame) -> pl.LazyFrame:
    """Without empty rows, or the header again where files were joined end to end."""
    cells = _without_survey_headers(cells)
    names = cells.collect_schema().names()
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
    if len(names) == 1:  # a line of "" is an empty post, and a blank one an empty row
        return cells.filter(filled | (pl.first() == ""))
    is_header = pl.all_horizontal(pl.nth(at).eq_missing(name) for at, name in enumerate(names))
    return cells.filter(filled, ~is_header)


def _without_survey_headers(cells: pl.LazyFrame) -> pl.LazyFrame:
    """Qualtrics adds questions and ids below the header, and SurveyMonkey a row of kinds."""
    first = cells.head(2).collect()
    rows = [[cell for cell in row if cell] for row in first.rows()]
    for number, row in enumerate(rows, 1):
        if row and all(cell.startswith('{"ImportId"') for cell in row):
            # Only the question's row names the options of a ranking, as in "Rank these - Oak".
            asked = {
                name: text
                for name, text in first.row(0, named=True).items()
                if number > 1 and text and re.fullmatch(r"Q[\d.]+_\d+", name)
            }
            return cells.slice(number).rename(asked if len({*asked.values()}) == len(asked) else {})
    is_kinds = rows and rows[0] and {*rows[0]} <= {"Response", "Open-Ended Response"}
    return cells.slice(1) if is_kinds else cells


def _field(separator: str) -> str:
    return f'(?:"[^"]*(?:""[^"]*)*"\n?|[^"{separator}]*)'


def _quotes_are_text(plain: Path, header: _Header) -> bool:
    """Many TSV writers never quote: each line is a whole row, and a post's quotes are its own."""
    line, field = pl.col("line"), _field("\t")
    rows = (
        pl.scan_lines(plain, name="line", glob=False)
        .slice(header.row)
        .filter(line.str.strip_chars() != "")
    )
    whole = line.str.count_matches("\t", literal=True) == len(header.names) - 1
    breaks_quoting = ~line.str.contains(rf"^{field}(?:\t{field})*$")
    verdict = whole.all() & breaks_quoting.any() & (len(header.names) > 1)
    return rows.select(verdict).collect(engine="streaming").item()


def _until_quotes_balance(lines: Iterable[tuple[int, str]]) -> Iterable[str]:
    for _, line in islice(lines, _LONGEST_CELL):
        yield line
        if line.count('"') % 2:
            return
