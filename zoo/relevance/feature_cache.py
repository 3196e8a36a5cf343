"""A frozen encoder's features, computed once for each distinct text and kept in a bounded cache."""

import inspect
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor

from zoo import registry
from zoo.errors import ZooError
from zoo.relevance.encoder import Encoder
from zoo.runs.caches import cache_folder
from zoo.support.parallel import slices
from zoo.support.progress import note

DEFAULT_CACHE_GB = 4.0
_KEYS_PER_QUERY = 10_000


def cache_limit() -> int:
    gigabytes = os.environ.get("ZOO_CACHE_GB") or DEFAULT_CACHE_GB
    try:
        return int(float(gigabytes) * 1e9)
    except (ValueError, OverflowError):
        raise ZooError(f"ZOO_CACHE_GB is a number, as in 4 or 0.5, not {gigabytes!r}.") from None


def _fingerprint(encoder: Encoder, choice: registry.Choice, device: torch.device) -> bytes:
    """Changes with the weights, the options, the plugin's code and the libraries under it."""
    digest = xxhash.xxh3_128()
    origin = registry.origin(registry.find("encoders", choice.name))
    libraries = [version(name) for name in ("torch", "transformers")]
    digest.update(repr((origin, libraries, device.type, encoder.identity() or choice)).encode())
    classes = {base for module in encoder.modules() for base in type(module).__mro__[:-1]}
    for source in sorted(
        {getattr(inspect.getmodule(kind), "__file__", None) or "" for kind in classes}
    ):
        digest.update(Path(source).read_bytes() if Path(source).is_file() else b"")
    for name, tensor in [*encoder.named_parameters(), *encoder.named_buffers()]:
        digest.update(name.encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.digest()


class FeatureCache:
    """Encodes each distinct text once. One SQLite file serves every encoder and run at once.

    Args:
        encoder: a frozen encoder.
        choice: the plugin's name and options, which are part of each entry's key.
    """

    def __init__(self, encoder: Encoder, choice: registry.Choice) -> None:
        self._encoder, self._choice = encoder, choice
        self._fingerprints: dict[str, bytes] = {}  # by the kind of device
        self._limit = cache_limit()

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """The features of these cleaned texts, on the CPU."""
        self._encoder.eval()
        keys = self._keys(texts)
        text_of = dict(zip(keys, texts))
        known = self._read(list(text_of))
        if missing := [key for key in text_of if key not in known]:
            with torch.no_grad():
                computed = self._encoder([text_of[key] for key in missing]).float().cpu().numpy()
            fresh = dict(zip(missing, map(np.ndarray.tobytes, computed)))
            self._write(fresh)
            known |= fresh
        features = np.frombuffer(bytearray().join(map(known.__getitem__, keys)), np.float32)
        return torch.from_numpy(features.reshape(len(texts), self._encoder.dim))

    def share_of(self, texts: Sequence[str]) -> float:
        """The share of these texts that it holds."""
        keys = list(set(self._keys(texts)))
        return len(self._read(keys)) / len(keys)

    def _keys(self, texts: Sequence[str]) -> list[bytes]:
        tensors = chain(self._encoder.parameters(), self._encoder.buffers())
        device = next(tensors, torch.empty(0)).device
        if device.type not in self._fingerprints:
            self._fingerprints[device.type] = _fingerprint(self._encoder, self._choice, device)
        prefix = self._fingerprints[device.type]
        return [xxhash.xxh3_128_digest(prefix + text.encode()) for text in texts]

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(cache_folder() / "features.sqlite", timeout=120)
        database.execute("PRAGMA page_size = 16384")
        database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, vector BLOB)")
        return database

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        known: dict[bytes, bytes] = {}
        try:
            for part in slices(len(keys) if self._limit else 0, _KEYS_PER_QUERY):
                marks = ",".join("?" * len(keys[part]))
                with closing(self._connect()) as database:
                    query = f"SELECT key, vector FROM features WHERE key IN ({marks})"
                    known.update(database.execute(query, keys[part]))
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)
        return known

    def _write(self, fresh: dict[bytes, bytes]) -> None:
        if not self._limit:
            return
        try:
            with closing(self._connect()) as database, database:
                database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", fresh.items())
                used = "SELECT (page_count - freelist_count) * page_size"
                used += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
                oldest = (
                    "DELETE FROM features WHERE rowid < (SELECT min(rowid) FROM features) + 256"
                )
                while database.execute(used).fetchone()[0] > self._limit:
                    if not database.execute(oldest).rowcount:
                        break
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._limit = 0
        note(f"Going on without the feature cache ({error}). ZOO_CACHE names another folder.")
