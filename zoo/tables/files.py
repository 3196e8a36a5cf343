"""Files to lazy frames: formats, compression, and finding the header."""

import atexit
import csv
import glob
import gzip
import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl
import zstandard

from zoo.errors import ZooError

MAX_EXPANSION = 500  # text compresses about 5 to 1, and a repetitive log 50 to 1
ALWAYS_ALLOWED_BYTES = 2**28
_HEADER_SEARCH_ROWS = 30
_COMPRESSED = (".gz", ".zst", ".zstd")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt", "")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_PARQUET = (".parquet", ".pq")


def format_of(path: Path) -> str:
    """The lower-case suffix, looking through compression."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix


def expand(pattern: Path) -> list[Path]:
    """The files that a file name, a folder or a glob stands for."""
    pattern = pattern.expanduser()
    if pattern.is_dir():
        known = {".csv", ".tsv", ".xlsx", *_JSON_LINES, *_PARQUET}
        found = [
            path
            for path in pattern.iterdir()
            if format_of(path) in known and not path.name.startswith((".", "~$"))
        ]
        if not found:
            raise ZooError(f"{pattern} holds no CSV, TSV, JSON Lines, Parquet or xlsx file.")
    elif pattern.exists():
        found = [pattern]
    else:
        found = [Path(name) for name in glob.glob(str(pattern), recursive=True)]  # noqa: PTH207
        if not found:
            raise ZooError(f"{pattern} does not exist. Check the path.")
    return sorted(found)


def check_expansion(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * path.stat().st_size):
        raise ZooError(
            f"{path} unpacks to over {MAX_EXPANSION} times its size. "
            "If it is genuine, unpack it and pass the unpacked file."
        )


def check_archive(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            check_expansion(path, sum(member.file_size for member in archive.infolist()))
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        raise ZooError(f"{path} is not a whole {path.suffix} file. Save it again.") from None


def decoded_text(path: Path, encoding: str | None = None) -> str:
    with _opened(path, encoding) as stream:
        return "".join(_chunks(path, stream))


def first_line(path: Path, encoding: str | None = None) -> str:
    with _opened(path, encoding) as stream:
        return stream.read(2**12).strip().partition("\n")[0]


def scan_file(path: Path, headers: Collection[str], encoding: str | None) -> pl.LazyFrame:
    """`headers` are lower-case column names that mark the header row, below any title."""

    suffix = format_of(path)
    if suffix in _PARQUET:
        return pl.scan_parquet(path, glob=False)
    if suffix in _JSON_LINES:
        if first_line(path, encoding).startswith("["):
            return pl.read_json(_plain(path, encoding), infer_schema_length=None).lazy()
        return pl.scan_ndjson(_plain(path, encoding), infer_schema_length=None)
    if suffix == ".xlsx":
        cells = _read_sheet(path, headers)
    elif suffix in _DELIMITED:
        cells = _scan_delimited(path, headers, encoding)
    else:
        raise ZooError(f"{path}: save it as CSV, TSV, JSON Lines, Parquet or xlsx, named so.")
    return cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))


def _read_sheet(path: Path, headers: Collection[str]) -> pl.LazyFrame:
    import fastexcel

    check_archive(path)
    try:
        sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, dtypes="string")
        cells = sheet.to_polars()
    except fastexcel.FastExcelError as error:
        raise ZooError(f"{path} cannot be read as xlsx ({error}). Save it again.") from None
    if cells.is_empty():
        raise ZooError(f"{path} is empty. It needs a header row and data on its first sheet.")
    *_, above = _best_header(enumerate(cells.head(_HEADER_SEARCH_ROWS).rows()), headers)
    names = cells.row(-above)
    renamed = (
        pl.nth(place).alias(f"{name or ''}_duplicated_{place}" if name in names[:place] else name)
        for place, name in enumerate(name or f"column {at + 1}" for at, name in enumerate(names))
    )
    return cells.slice(1 - above).select(renamed).lazy()


def _scan_delimited(path: Path, headers: Collection[str], encoding: str | None) -> pl.LazyFrame:

    with _opened(path, encoding) as stream:
        lines = list(islice(iter(lambda: stream.readline(2**16), ""), _HEADER_SEARCH_ROWS))
    if not "".join(lines).strip():
        raise ZooError(f"{path} is empty. It needs a header row and data.")

    def best_with(separator: str) -> tuple[int, int, int]:
        rows = (next(csv.reader([line], delimiter=separator), []) for line in lines)
        return _best_header(enumerate(rows), headers)

    separator = max("\t,;|" if format_of(path) == ".tsv" else ",\t;|", key=best_with)
    return pl.scan_csv(
        _plain(path, encoding),
        separator=separator,
        skip_lines=-best_with(separator)[2],
        infer_schema=False,
        glob=False,
    )


def _best_header(
    rows: Iterable[tuple[int, Sequence[str | None]]], headers: Collection[str]
) -> tuple[int, int, int]:
    """Score the first row that names the most known columns: (known, width, -row)."""
    scores = []
    for number, row in rows:
        cells = [cell.strip().lower() for cell in row if cell and cell.strip()]
        known = len(set(cells) & set(headers))
        scores.append((known, 0 if known else len(cells), -number))
    return max(scores)


@contextmanager
def _opened(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    openers: dict[str, Any] = {".gz": gzip.open, ".zst": _open_zstd, ".zstd": _open_zstd}
    try:
        with (
            openers.get(path.suffix.lower(), open)(path, "rb") as raw,
            io.TextIOWrapper(raw, encoding or "utf-8-sig") as stream,
        ):
            yield stream
    except UnicodeError:
        raise not_decodable(path, encoding) from None
    except LookupError:
        raise ZooError(f"{encoding!r} is not an encoding. Try cp1252 or utf-16.") from None
    except FileNotFoundError:
        raise ZooError(f"{path} does not exist. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise ZooError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _open_zstd(path: Path, mode: str) -> Any:
    # Reddit's dumps are packed with a 2 GB window.
    return zstandard.open(path, mode, dctx=zstandard.ZstdDecompressor(max_window_size=2**31))


def not_decodable(path: Path | str, encoding: str | None) -> ZooError:
    return ZooError(
        f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding "
        "with --encoding (Excel writes cp1252 or utf-16)."
    )


def _chunks(path: Path, stream: IO[str]) -> Iterator[str]:
    size = 0
    while chunk := stream.read(2**22):
        size += len(chunk)
        check_expansion(path, size)
        yield chunk


def _plain(path: Path, encoding: str | None) -> Path:
    """The file as uncompressed UTF-8 with LF line ends, which Polars can stream."""
    if path.suffix.lower() not in _COMPRESSED and not encoding:
        with path.open("rb") as raw:
            start = raw.read(2**16)
        if b"\r" not in start and not start.startswith(b"\xef\xbb\xbf"):
            return path
    with (
        _opened(path, encoding) as stream,
        tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", newline="", dir=_scratch(), delete=False
        ) as copy,
    ):
        copy.writelines(_chunks(path, stream))
    return Path(copy.name)


@cache
def _scratch() -> str:
    folder = tempfile.mkdtemp(prefix="zoo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
