import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from annotated_types import Interval
from torch import Tensor, nn

from zoo.relevance import resize_on_load
from zoo.support import text_keys
from zoo_plugins.encoders.recurrent import RecurrentEncoder, split_words
from zoo_plugins.encoders.vectors import FILES, WordVectors

_MAX_TRAINED_WORDS = 100_000


class Glove(RecurrentEncoder):
    """GloVe word vectors under a BiLSTM. Pennington, Socher and Manning, "GloVe".

    A word is its pretrained vector plus, if it was seen in training, a learned correction.

    Args:
        vectors: an official set (840B.300d, 6B.50d, twitter.27B.200d, ...) or a text, zip or
            gzip file.
        member: which file of a zip archive to read.
        trainable: learn the corrections.
        hidden: the BiLSTM's size in each direction.
        dropout: before and after the BiLSTM.
    """

    vocabulary: Tensor

    def __init__(
        self,
        vectors: str = "840B.300d",
        member: str | None = None,
        trainable: bool = True,
        hidden: Annotated[int, Interval(ge=1, le=4096)] = 300,
        dropout: Annotated[float, Interval(ge=0, lt=1)] = 0.5,
    ) -> None:
        pretrained = WordVectors(vectors, member)
        super().__init__(pretrained.table.shape[1], hidden, dropout)
        self.pretrained = pretrained
        self.register_buffer("vocabulary", torch.zeros(1, dtype=torch.int64))  # sorted word keys
        self.corrections = nn.Parameter(torch.zeros(1, self.lstm.input_size), trainable)
        resize_on_load(self)

    def adapt(self, texts: Sequence[str]) -> None:
        if self.corrections.requires_grad:
            counts = Counter(word for text in texts for word in split_words(text))
            keys, _ = self._look_up([word for word, _ in counts.most_common(_MAX_TRAINED_WORDS)])
            self.vocabulary = keys.unique()
            self.corrections.data = self.corrections.new_zeros(
                len(self.vocabulary), self.lstm.input_size
            )

    def embed(self, sentences: list[list[str]]) -> Tensor:
        keys, rows = self._look_up([word for words in sentences for word in words])
        fixed = torch.from_numpy(self.pretrained.table[rows] * (rows >= 0)[:, None])
        places = torch.searchsorted(self.vocabulary, keys).clamp(max=len(self.vocabulary) - 1)
        seen = self.vocabulary[places] == keys
        vectors = (
            fixed.to(keys.device)
            + nn.functional.embedding(places, self.corrections) * seen[:, None]
        )
        return nn.utils.rnn.pad_sequence(
            list(vectors.split([*map(len, sentences)])), batch_first=True
        )

    def save(self, folder: Path) -> dict[str, Any]:
        super().save(folder)
        for name in FILES:
            try:  # the table can be gigabytes, and is never changed
                (folder / name).hardlink_to(self.pretrained.folder / name)
            except OSError:
                shutil.copyfile(self.pretrained.folder / name, folder / name)
        return {"vectors": folder}

    def _look_up(self, words: list[str]) -> tuple[Tensor, np.ndarray]:
        """Each word's key and pretrained row: as written if it is known, else in lower case."""
        written, lower = text_keys(words), text_keys(map(str.lower, words))
        keys = np.where(self.pretrained.find(written) >= 0, written, lower)
        signed = torch.from_numpy(keys.view(np.int64)).to(self.vocabulary.device)
        return signed, self.pretrained.find(keys)
