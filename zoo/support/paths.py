"""Paths as users give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def local(path: PathLike) -> Path:
    """Expand `~`, which otherwise only a shell does, and not after `--out=`.

    Args:
        path: as the user gave it.

    Returns:
        The path to open.

    Example:
        >>> local("~/posts.csv") == Path.home() / "posts.csv"
        True
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on ~$lock.xlsx
