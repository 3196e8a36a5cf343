"""Finding users' files and opening them as text, through compression and within limits."""

import codecs
import errno
import glob
import gzip
import io
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyzstd

from zoo.errors import ZooError
from zoo.support.paths import local
from zoo.support.progress import note

MAX_EXPANSION = 500  # text compresses about 5 to 1, and a repetitive log 50 to 1
ALWAYS_ALLOWED_BYTES = 2**28
CHARACTERS_PER_BROKEN_ONE = 100_000  # with more that are broken, the encoding is another

JSON = (".jsonl", ".ndjson", ".json", ".js")
PARQUET = (".parquet", ".pq")
_COMPRESSED = (".gz", ".zst", ".zstd")
_BROKEN = re.compile("[\udc80-\udcff]")
_CHUNK = 2**22


def format_of(path: Path) -> str:
    """The lower-case suffix, looking through compression."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix


def expand(pattern: Path) -> list[Path]:
    """The files that a file name, a folder or a glob stands for."""
    pattern = local(pattern)
    if pattern.is_dir():
        known = {".csv", ".tsv", ".xlsx", *JSON, *PARQUET}
        found = [
            path
            for path in pattern.iterdir()
            if (
                format_of(path) in known or (not format_of(path) and path.suffix)
            )  # as in RC_01.zst
            and not path.name.startswith((".", "~$"))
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
    """Refuse a compressed file that unpacks to far more than its size.

    Args:
        path: the compressed file.
        unpacked_bytes: how much has come out of it so far.

    Examples:
        >>> _ = Path("small.gz").write_bytes(b"123")
        >>> check_expansion(Path("small.gz"), 10**9)
        Traceback (most recent call last):
        zoo.errors.ZooError: small.gz unpacks to over ...
    """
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
    with opened(path, encoding) as stream:
        return "".join(_chunks(path, stream))


def first_line(path: Path, encoding: str | None = None) -> str:
    with opened(path, encoding) as stream:
        return stream.read(2**12).strip().partition("\n")[0]


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """`encoding` is for a file that is not UTF-8. A broken byte comes as a lone surrogate."""
    try:
        needed = encoding and codecs.lookup(encoding) and not _is_utf8(path)
        with (
            _unpacked(path) as raw,
            io.TextIOWrapper(raw, encoding if needed else "utf-8-sig", "surrogateescape") as stream,
        ):
            yield stream
    except UnicodeError:
        raise ZooError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding "
            "with --encoding (Excel writes cp1252 or utf-16)."
        ) from None
    except LookupError:
        raise ZooError(f"{encoding!r} is not an encoding. Try cp1252 or utf-16.") from None
    except FileNotFoundError:
        raise ZooError(f"{path} does not exist. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, pyzstd.ZstdError) as error:
        raise ZooError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _unpacked(path: Path) -> Any:
    if path.suffix.lower() in (".zst", ".zstd"):  # Reddit's dumps are packed with a 2 GB window
        return pyzstd.open(path, level_or_option={pyzstd.DParameter.windowLogMax: 31})
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _is_utf8(path: Path, whole: bool = False) -> bool:
    """By the first stretch that is not ASCII, or by all of it. UTF-16 shows by its zero bytes."""
    with _unpacked(path) as raw, suppress(pl.exceptions.PolarsError):
        while (chunk := raw.read(_CHUNK) + raw.readline(_CHUNK)) and b"\0" not in chunk[:200]:
            pl.Series([chunk], dtype=pl.Binary).cast(pl.String)  # far quicker than decoding
            if not whole and not chunk.isascii():
                return True
            check_expansion(path, raw.tell())
        return not chunk
    return False


def _chunks(path: Path, stream: IO[str]) -> Iterator[str]:
    size = broken = 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        check_expansion(path, size)
        try:
            chunk.encode()
        except UnicodeError:
            chunk, count = _BROKEN.subn("\ufffd", chunk)
            # A character that is cut short leaves up to three bytes.
            if (broken := broken + count) > 3 * (size // CHARACTERS_PER_BROKEN_ONE):
                raise
        yield chunk
    if broken:
        note(f"{path}: {broken:,} bytes are no text, and were replaced.")


class Scratch:
    """Plain copies of files, for Polars to stream. They last as long as this object does."""

    def plain(self, path: Path, encoding: str | None) -> Path:
        """The file as uncompressed UTF-8 with LF line ends."""
        if path.suffix.lower() not in _COMPRESSED and not encoding:
            with path.open("rb") as raw:
                start = raw.read(2**16)
            if (
                b"\r" not in start
                and not start.startswith(b"\xef\xbb\xbf")
                and _is_utf8(path, whole=True)
            ):
                return path
        with opened(path, encoding) as stream:
            return self.write(_chunks(path, stream))

    def write(self, pieces: Iterable[str]) -> Path:
        try:
            with tempfile.NamedTemporaryFile(
                "w", encoding="utf-8", newline="", dir=self._folder, delete=False
            ) as copy:
                copy.writelines(pieces)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise ZooError(
                f"{tempfile.gettempdir()} has no room for a plain copy of the table. Free some "
                "space, or name another folder in TMPDIR."
            ) from None
        return Path(copy.name)

    @cached_property
    def _folder(self) -> str:
        folder = tempfile.mkdtemp(prefix="zoo-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder
