"""Where a run's inputs are, and the record of them in its config."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import xxhash

from zoo import registry
from zoo.errors import ZooError, choices_hint
from zoo.paths import PathLike, local
from zoo.serial import plain
from zoo.tables import Source, describe
from zoo.tables.files import expand
from zoo.tables.layout import is_path
from zoo.tables.table import from_memory

SIMULATED = "simulated"  # in place of a path, it stands for the simulated platform


def is_simulated(source: Source) -> bool:
    return isinstance(source, str) and source == SIMULATED and not Path(source).exists()


def located(source: Source) -> Any:
    """An input as a config records it."""
    if source is None or isinstance(source, list | tuple) or is_simulated(source):
        return source
    if not is_path(source):
        return describe(source)
    path = local(source)
    return str(path.absolute()) if path.exists() or "*" in str(path) else os.fspath(source)


def shipped(config: PathLike, folder: str = "") -> Path:
    """The file itself or, if there is none, the shipped config of that name."""
    if local(config).is_file():
        return local(config)
    root = Path(str(files("zoo.configs"))) / folder
    known = {path.stem: path for path in root.glob("*.yaml")}
    if Path(config).stem in known and Path(config).parent.name in ("", "configs", folder):
        return known[Path(config).stem]
    raise ZooError(
        f"{config} is neither a file nor a shipped config. {choices_hint(Path(config).stem, known)}"
    )


def fingerprint(source: Source) -> str:
    digest = xxhash.xxh3_64()
    if source is None or isinstance(source, list | tuple) or is_simulated(source):
        digest.update(repr(source).encode())
    elif is_path(source):
        for path in expand(Path(source)):
            with path.open("rb") as file:
                while chunk := file.read(2**22):
                    digest.update(chunk)
    else:
        digest.update(from_memory(source).collect().hash_rows().to_numpy().tobytes())
    return digest.hexdigest()


def run_config(command: str, options: Mapping[str, Any], *data: Source) -> dict[str, Any]:
    """`options` are the arguments that repeat the run; `data` are the inputs to fingerprint."""
    points = (
        p for kind in registry.KINDS for found in registry.installed(kind).values() for p in found
    )
    versions = {point.dist.name: point.dist.version for point in points if point.dist}
    versions |= {name: version(name) for name in ("torch", "lightning", "transformers", "polars")}
    provenance = {"data": "-".join(fingerprint(source) for source in data if source is not None)}
    return plain({"command": command, **options, "provenance": provenance | {"versions": versions}})
