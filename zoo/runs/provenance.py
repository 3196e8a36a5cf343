"""What a run was made from: its settings, its inputs' contents, and the code that ran."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash

from zoo import registry
from zoo.support.serial import plain

LIBRARIES = ("torch", "lightning", "transformers", "polars")


def run_config(
    command: str, options: Mapping[str, Any], data: str = "", read: Any = None
) -> dict[str, Any]:
    """`options` are the arguments that repeat the run, and `data` is its inputs' fingerprint.

    `read` is the account of what was found in the main input.
    """
    versions = {
        point.dist.name: point.dist.version
        for kind in registry.KINDS
        for points in registry.installed(kind).values()
        for point in points
        if point.dist
    }
    versions |= {name: version(name) for name in LIBRARIES}
    provenance = {"data": data, "versions": versions} | ({"read": read} if read else {})
    return plain({"command": command, **options, "provenance": provenance})


def file_fingerprint(paths: Iterable[Path]) -> str:
    digest = xxhash.xxh3_64()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(2**22):
                digest.update(chunk)
    return digest.hexdigest()
