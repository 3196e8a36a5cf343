"""Keyed pseudo-random numbers: a draw depends on who and what it is for, never on order."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

Keys = NDArray[np.uint64]


def mix(key: Any) -> Any:
    """The SplitMix64 finaliser. Takes an array here, and a scalar where Numba compiles it."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


def text_keys(texts: Iterable[str], seed: int = 0) -> Keys:
    """Hash texts, the same on every machine and in every release.

    Args:
        texts: such as users' or items' names.
        seed: another seed gives unrelated keys.

    Returns:
        A 64-bit key for each.

    Examples:
        >>> first, second, again = text_keys(["ann", "bob", "ann"]).tolist()
        >>> first == again != second
        True
    """
    seed %= 2**64
    return np.fromiter((xxhash.xxh3_64_intdigest(text.encode(), seed) for text in texts), np.uint64)


def counter_keys(counters: NDArray[np.integer], start: int = 0) -> Keys:
    """A key for each counter, counted from `start`, which may be of any size."""
    return mix(
        (counters.astype(np.uint64) + np.uint64((start + 1) % 2**64))
        * np.uint64(0x9E3779B97F4A7C15)
    )


def lots(keys: Keys, seed: int) -> Keys:
    """Each key's number in a seeded draw."""
    return mix(keys ^ counter_keys(np.zeros(1, int), seed))


def made_distinct(keys: Keys) -> Keys:
    """Tell equal keys apart by occurrence, so that the set of keys ignores the rows' order."""
    ordered = np.sort(keys)
    starts = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    if starts.all():
        return keys
    place = np.arange(len(keys))
    occurrence = place - np.maximum.accumulate(np.where(starts, place, 0))
    distinct = np.empty_like(keys)
    distinct[np.argsort(keys, kind="stable")] = mix(ordered ^ counter_keys(occurrence))
    return distinct


def random_rows(rows: int, count: int, seed: int = 0) -> NDArray[np.uint32]:
    """A seeded draw of that many row numbers, or all of them."""
    draw = counter_keys(np.arange(rows), ~seed)
    return draw.argpartition(min(count, rows - 1))[:count].astype(np.uint32)
