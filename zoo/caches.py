"""Where caches live, and filling one entry safely while other runs may want it too."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from zoo.atomic import remove, replacing
from zoo.paths import local


def cache_folder() -> Path:
    folder = local(os.environ.get("ZOO_CACHE") or user_cache_path("fairzoo"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder of this name. It exists only once `fill` has run to its end."""
    folder = cache_folder() / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            for leftover in folder.parent.glob(f".{name}.*"):  # a killed run's, perhaps gigabytes
                remove(leftover)
            with replacing(folder) as scratch:
                scratch.mkdir()
                fill(scratch)
    return folder
