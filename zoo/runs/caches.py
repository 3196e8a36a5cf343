"""Where caches live, and filling one entry safely while other runs may want it too."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from zoo.runs.atomic import remove, replacing
from zoo.support.paths import local


def cache_folder() -> Path:
    folder = local(os.environ.get("ZOO_CACHE") or user_cache_path("fairzoo"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache that is filled once, however many runs want it.

    Args:
        name: the folder's.
        fill: writes into the folder that it is given. Only if it ends is the folder kept.

    Returns:
        The filled folder.

    Examples:
        >>> folder = cached_folder("words", lambda out: (out / "a.txt").write_text("rent"))
        >>> (folder / "a.txt").read_text()
        'rent'
    """
    folder = cache_folder() / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            for leftover in folder.parent.glob(f".{name}.*"):  # a killed run's, perhaps gigabytes
                remove(leftover)
            with replacing(folder) as scratch:
                scratch.mkdir()
                fill(scratch)
    return folder
