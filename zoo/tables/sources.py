"""A table's source as a config records it: where it is, and a fingerprint of what it holds."""

import os
from typing import Any

import xxhash

from zoo.runs.provenance import file_fingerprint
from zoo.support.paths import local
from zoo.tables.files import expand
from zoo.tables.frames import from_memory
from zoo.tables.layout import Source, describe, is_path

SIMULATED = "simulated"  # in place of a path, it stands for the simulated platform


def is_simulated(source: Source) -> bool:
    return isinstance(source, str) and source == SIMULATED and not local(source).exists()


def located(source: Source) -> Any:
    """A path made absolute, or a description of what is not a path."""
    if source is None or isinstance(source, list | tuple) or is_simulated(source):
        return source
    if not is_path(source):
        return describe(source)
    path = local(source)
    return str(path.absolute()) if path.exists() or "*" in str(path) else os.fspath(source)


def fingerprint(*sources: Source) -> str:
    """One hash for each source that is given."""
    return "-".join(_fingerprint(source) for source in sources if source is not None)


def _fingerprint(source: Source) -> str:
    if isinstance(source, list | tuple) or is_simulated(source):
        return xxhash.xxh3_64_hexdigest(repr(source).encode())
    if is_path(source):
        return file_fingerprint(expand(local(source)))
    return xxhash.xxh3_64_hexdigest(from_memory(source).collect().hash_rows().to_numpy().tobytes())
