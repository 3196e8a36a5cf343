"""Paths as users give them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

PathLike = str | os.PathLike[str]


def local(path: PathLike) -> Path:
    """Expand `~`, which otherwise only a shell does, and not after `--out=`.

    Args:
        path: as the user gave it.

    Returns:
        The path to open.

    Examples:
        >>> local("~/posts.csv") == Path.home() / "posts.csv"
        True
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on ~$lock.xlsx


def file_names(titles: Iterable[str]) -> list[str]:
    """A distinct name for each title, which is safe on any file system."""
    names: list[str] = []
    for title in titles:
        name = stem = re.sub(r"[\W_]+", "_", title.lower())[:60].strip("_") or "unnamed"
        number = 1
        while name in names:
            number += 1
            name = f"{stem}_{number}"
        names.append(name)
    return names
