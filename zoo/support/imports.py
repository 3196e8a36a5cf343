"""Importing large libraries quickly."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import lazy_loader


@contextmanager
def collector_paused() -> Iterator[None]:
    """An import makes many objects and no garbage. Searching them takes a quarter of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # age them all at once, or the next search covers them
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()


def lazy_exports(package: str, file: str) -> tuple[Callable[[str], Any], Any, list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, for the names in its `__init__.pyi`."""
    get, listed, names = lazy_loader.attach_stub(package, file)
    return collector_paused()(get), listed, names
