"""The files and code that some settings depend on, found without running anything."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.runs.provenance import file_fingerprint
from zoo.runs.shipped import shipped_configs
from zoo.support.paths import local
from zoo.support.serial import read_yaml

_CLASS = re.compile(r"[A-Za-z_]\w*(\.\w+)*\.[A-Z]\w*")


def dependencies_fingerprint(settings: Mapping[str, Any]) -> list[str]:
    """Hashes of each file or folder that any setting names, and of the code that may run.

    That code is fairzoo's own, which the defaults come from, and each named plugin's or class's.
    """
    words = set(_words(settings))
    packages = {"zoo", *(word.split(".")[0] for word in words if _CLASS.fullmatch(word))}
    for kind in registry.KINDS:
        for name, points in registry.installed(kind).items():
            for point in points:
                if name in words or (point.dist and point.dist.name == "fairzoo"):
                    packages.add(point.module.split(".")[0])
    files = [found for word in sorted(words) if (found := _files(word))]
    return [*map(file_fingerprint, files), *map(_code_fingerprint, sorted(packages))]


def _words(value: Any, key: str = "") -> Iterator[str]:
    """Every text among the settings, in their recipes, and in plugins' NAME:OPTION=VALUE."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            if name != "command":
                yield from _words(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _words(inner, key)
    elif isinstance(value, str):
        recipe = local(value) if os.path.isfile(local(value)) else shipped_configs().get(value)  # noqa: PTH113
        if key == "recipe" and recipe:
            yield str(recipe)
            yield from _words(read_yaml(recipe))
        yield value
        yield from filter(None, (part.strip() for part in re.split("[:,=]", value)))


def _files(word: str) -> list[Path]:
    """Those that the word names as a file, a folder or a glob. Most words name none."""
    path = local(word)
    if not word or word.strip("./") == "":
        return []
    if os.path.isdir(path):  # noqa: PTH112 - Path's own raises on a name that is too long
        return sorted(file for file in path.rglob("*") if file.is_file())
    named = [path] if "*" not in word else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return sorted(file for file in named if os.path.isfile(file))  # noqa: PTH113


def _code_fingerprint(package: str) -> str:
    """Of a top-level package's or module's source. It is not imported, and need not exist."""
    spec = find_spec(package)
    if spec is None:
        return ""
    if folders := spec.submodule_search_locations:
        return file_fingerprint(sorted(p for folder in folders for p in Path(folder).rglob("*.py")))
    return file_fingerprint([Path(spec.origin)] if spec.has_location and spec.origin else [])
