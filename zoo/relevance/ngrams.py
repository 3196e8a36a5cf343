"""Words, word pairs and character runs as stable 64-bit keys, without a vocabulary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from zoo.support import hashing
from zoo.support.text import UNSPACED, beyond_ascii

_mix = njit(hashing.mix)
_PRIME = np.uint64(0x100000001B3)
_SPACE = np.uint64(32)


def ngram_keys(
    texts: Sequence[str], characters: int = 0, pairs: bool = True
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Hash each text's words and pairs of words.

    Args:
        texts: cleaned posts.
        characters: up to 8. It adds every run of that many bytes in a word, its edges included.
        pairs: False leaves the pairs out.

    Returns:
        All texts' keys end to end, and the offsets where each text's begin and the last one's end.

    Examples:
        >>> ngram_keys(["rent control", "", "rent"])[1].tolist()
        [0, 3, 3, 4]
    """
    spaced = beyond_ascii(pl.Series(texts, dtype=pl.String).str.to_lowercase(), _spaced)
    data = np.frombuffer((spaced + " ").str.join("").item().encode(), np.uint8)
    ends = np.cumsum(spaced.str.len_bytes().to_numpy() + 1, dtype=np.int64)
    keys = np.empty(len(data) * (2 if characters else 1), np.uint64)
    offsets = np.zeros(len(ends) + 1, np.int64)
    _scan(data, ends, characters, pairs, keys, offsets)
    return keys[: offsets[-1]].view(np.int64), offsets


def _spaced(texts: pl.Series) -> pl.Series:
    """Other scripts' punctuation becomes a space, and an unspaced script's characters words."""
    return texts.str.replace_all(r"[^\w\x00-\x7f]+", " ").str.replace_all(f"[{UNSPACED}]", " $0 ")


@njit(cache=True, nogil=True)
def _scan(data: Any, ends: Any, characters: int, pairs: bool, keys: Any, offsets: Any) -> None:
    window = ~np.uint64(0) >> np.uint64(64 - 8 * max(characters, 1))
    at = count = 0
    for text, end in enumerate(ends):
        word = previous = np.uint64(0)
        run, length = _SPACE, 0
        while at < end:
            byte = data[at]
            at += 1
            inside = (byte >= 128) | (97 <= byte <= 122) | (48 <= byte <= 57)
            if not inside and not length:
                continue
            run = (run << np.uint64(8) | (np.uint64(byte) if inside else _SPACE)) & window
            length += 1
            if characters and length + 1 >= characters:
                keys[count] = _mix(~run)
                count += 1
            if inside:
                word = (word ^ np.uint64(byte)) * _PRIME
                continue
            keys[count] = word = _mix(word)
            count += 1
            if pairs and previous:
                keys[count] = _mix(previous * _PRIME + word)
                count += 1
            previous, word, run, length = word, np.uint64(0), _SPACE, 0
        offsets[text + 1] = count
