"""Paths as users give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def local(path: PathLike) -> Path:
    """With `~` expanded, which only a shell does, and not after `--out=`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on ~$lock.xlsx
