"""Posts as windows of a Hugging Face tokenizer's ids."""

import json
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple

import numpy as np

from zoo.errors import ZooError


class Windows(NamedTuple):
    ids: np.ndarray  # of all the windows, end to end
    starts: np.ndarray
    lengths: np.ndarray
    counts: np.ndarray  # of windows, for each post

    def padded(self, chosen: np.ndarray, padding: int) -> tuple[np.ndarray, np.ndarray]:
        """These windows as the rows of a block, and which of its cells are real."""
        places = np.arange(max(self.lengths[chosen].max(), 1))
        real = places < self.lengths[chosen, None]
        block = np.full(real.shape, padding)
        block[real] = self.ids[(self.starts[chosen, None] + places)[real]]
        return block, real


class WindowCutter:
    """Cuts the windows itself: some releases of tokenizers drop part of what overflows."""

    def __init__(self, tokenizer: Any, size: int, prefix: str = "", lower: bool = False) -> None:
        self._tokenizer, self._prefix, self._lower = tokenizer, prefix, lower
        marked = tokenizer("a", return_special_tokens_mask=True)
        ids, special = marked["input_ids"], marked["special_tokens_mask"]
        self._before = ids[: special.index(0)]
        self._after = ids[len(ids) - special[::-1].index(0) :]
        # A prefix's last space may belong to the next word's token, so it is tokenised with the
        # post. The tokens before that are the same for every post, and open every window.
        alone, followed = self._ids(["", "a"])
        self._opening = [one for one, _ in takewhile(lambda p: p[0] == p[1], zip(alone, followed))]
        self.prefix_end = len(self._before) + len(alone) if prefix else 0
        self._room = size - len(self._before) - len(self._opening) - len(self._after)
        if self._room < 1:
            raise ZooError(f"The prefix {prefix!r} fills a window of {size} tokens. Shorten it.")

    def __call__(self, texts: Sequence[str]) -> Windows:
        posts, room = self._ids(list(texts)), self._room
        before, first = self._before + self._opening, len(self._opening)
        cuts = [range(first, max(len(ids), first + 1), room) for ids in posts]
        windows = [
            before + ids[start : start + room] + self._after
            for ids, starts in zip(posts, cuts)
            for start in starts
        ]
        lengths = np.fromiter(map(len, windows), np.int64)
        ids = np.fromiter(chain.from_iterable(windows), np.int64, lengths.sum())
        return Windows(
            ids, lengths.cumsum() - lengths, lengths, np.fromiter(map(len, cuts), np.int64)
        )

    def rules(self) -> Any:
        """All that decides the ids."""
        if not self._tokenizer.is_fast:
            return [type(self._tokenizer).__name__, self._tokenizer.get_vocab()]
        rules = json.loads(self._tokenizer.backend_tokenizer.to_str())
        return rules | {"truncation": None, "padding": None}

    def _ids(self, texts: list[str]) -> list[list[int]]:
        texts = [self._prefix + text for text in texts]
        if self._lower:
            texts = [text.lower() for text in texts]
        if not self._tokenizer.is_fast:
            return self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        backend = self._tokenizer.backend_tokenizer  # its wrapper would starve a GPU
        backend.no_truncation()
        backend.no_padding()
        return [post.ids for post in backend.encode_batch_fast(texts, add_special_tokens=False)]
