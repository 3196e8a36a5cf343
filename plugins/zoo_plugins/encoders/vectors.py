"""GloVe's files, converted once to a table that is memory-mapped."""

import gzip
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash
from huggingface_hub import hf_hub_download

from zoo.errors import ZooError
from zoo.runs import cached_folder
from zoo.support import local, note
from zoo.tables import check_expansion

FILES = KEYS, ROWS, VECTORS = "keys.npy", "rows.npy", "vectors.f32"
_LONGEST_LINE = 2**16
_ARCHIVES = {
    **{f"6B.{dim}d": "glove.6B.zip" for dim in (50, 100, 200, 300)},
    **{f"twitter.27B.{dim}d": "glove.twitter.27B.zip" for dim in (25, 50, 100, 200)},
    "42B.300d": "glove.42B.300d.zip",
    "840B.300d": "glove.840B.300d.zip",
}


class WordVectors:
    def __init__(self, source: str, member: str | None = None) -> None:
        self.folder = _converted(source, member)
        self._keys, self._rows = (np.load(self.folder / name) for name in (KEYS, ROWS))
        self.table = np.memmap(self.folder / VECTORS, "<f4", "r").reshape(len(self._keys), -1)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The row of each word's `text_keys`, or -1. A duplicate token has its first vector."""
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._rows[places], -1)


def parse_vectors(lines: Iterable[bytes], name: str) -> Iterator[tuple[bytes, np.ndarray]]:
    """Tokens stay bytes and may hold spaces, as some in the 840B file do."""
    dim = 0
    for number, line in enumerate(lines, 1):
        line = line.removeprefix(b"\xef\xbb\xbf").rstrip() if number == 1 else line.rstrip()
        if not line or (not dim and line.count(b" ") == 1 and line.replace(b" ", b"").isdigit()):
            continue  # blank, or word2vec's header
        dim = dim or max(line.count(b" "), 1)
        token, *numbers = line.rsplit(b" ", dim)
        try:
            with np.errstate(over="ignore"):
                vector = np.array(list(map(float, numbers)), "<f4")
        except ValueError:
            vector = np.empty(0)
        if len(vector) != dim or not np.isfinite(vector).all():
            raise ZooError(
                f"{name}, line {number}: expected a word and {dim} numbers. Mend the line."
            )
        yield token, vector
    if not dim:
        raise ZooError(f"{name} holds no word vectors. Give a GloVe text, zip or gzip file.")


def _converted(source: str, member: str | None) -> Path:
    path = local(source)
    if (path / VECTORS).exists():
        return path
    if source in _ARCHIVES:
        official = f"glove.{source}.txt"
        return cached_folder(
            f"glove-{source}", lambda out: _convert(_download(source), official, out)
        )
    if not path.is_file():
        raise ZooError(f"{source} is neither a file nor one of {', '.join(_ARCHIVES)}.")
    stat = path.stat()
    state = repr((path.resolve(), member, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    name = f"glove-{xxhash.xxh3_64_hexdigest(state.encode())}"
    return cached_folder(name, lambda out: _convert(path, member, out))


def _download(name: str) -> Path:
    try:
        path = Path(hf_hub_download("stanfordnlp/glove", _ARCHIVES[name]))
        if not zipfile.is_zipfile(path):
            path.resolve().unlink()
            raise ValueError("the reply is not a zip file")
    except Exception as error:  # the Hub and its HTTP client each have their own
        raise ZooError(
            f"Cannot download GloVe {name} ({str(error).splitlines()[0]}). To work offline, get "
            f"{_ARCHIVES[name]} from nlp.stanford.edu/projects/glove and use glove:vectors=FILE."
        ) from None
    return path


def _convert(path: Path, member: str | None, folder: Path) -> None:
    note(f"Converting {path.name}, once.")
    keys = []
    try:
        with ExitStack() as stack, (folder / VECTORS).open("wb") as table:
            stream = _open(path, member, stack)
            for token, vector in parse_vectors(_lines(path, stream), str(path)):
                keys.append(xxhash.xxh3_64_intdigest(token))
                table.write(vector.data)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ZooError(f"{path} is damaged or cut short ({error}). Get it again.") from None
    rows = np.argsort(hashed := np.array(keys, np.uint64), kind="stable")
    np.save(folder / KEYS, hashed[rows])
    np.save(folder / ROWS, rows)


def _lines(path: Path, stream: IO[bytes]) -> Iterator[bytes]:
    size = count = 0
    while line := stream.readline(_LONGEST_LINE):
        size, count = size + len(line), count + 1
        if count % 4096 == 0:
            check_expansion(path, size)
        yield line


def _open(path: Path, member: str | None, stack: ExitStack) -> Any:
    if path.suffix.lower() != ".zip":
        return stack.enter_context(
            gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
        )
    archive = stack.enter_context(zipfile.ZipFile(path))
    names = archive.namelist()
    if member not in names and (member or len(names) != 1):
        raise ZooError(f"{path} holds {', '.join(names)}. Choose one with the option member.")
    return stack.enter_context(archive.open(member or names[0]))
