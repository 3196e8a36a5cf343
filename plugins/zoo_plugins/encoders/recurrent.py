"""What the GloVe and ELMo encoders share: splitting into words, and the BiLSTM over them."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from zoo.relevance import Encoder
from zoo.support import slices

_WORD = re.compile(r"\w+|[^\w\s]")
_WINDOW = 256
_WINDOWS_AT_ONCE = 64


def split_words(text: str) -> list[str]:
    return _WORD.findall(text) or [""]


class RecurrentEncoder(Encoder):
    """Guo et al.'s classifier body: a BiLSTM, max pooling over words, and a ReLU layer."""

    learning_rate = 4e-4

    def __init__(
        self, word_dim: int, hidden: int, dropout: float, input_dropout: float | None = None
    ) -> None:
        super().__init__()
        self.dim = hidden
        self.input_dropout = nn.Dropout(dropout if input_dropout is None else input_dropout)
        self.lstm = nn.LSTM(word_dim, hidden, batch_first=True, bidirectional=True)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * hidden, hidden), nn.ReLU())

    def embed(self, sentences: list[list[str]]) -> Tensor:
        """(sentences, longest, word_dim); the sentences come longest first."""
        raise NotImplementedError

    def forward(self, texts: Sequence[str]) -> Tensor:
        windows = [
            (owner, words[part])
            for owner, words in enumerate(map(split_words, texts))
            for part in slices(len(words), _WINDOW)
        ]
        windows.sort(key=lambda window: -len(window[1]))
        pooled = torch.cat(
            [
                self._pool([words for _, words in windows[part]])
                for part in slices(len(windows), _WINDOWS_AT_ONCE)
            ]
        )
        owners = torch.tensor([owner for owner, _ in windows], device=pooled.device)
        peaks = pooled.new_zeros(len(texts), pooled.shape[1]).scatter_reduce(
            0, owners[:, None].expand_as(pooled), pooled, "amax", include_self=False
        )
        return self.output(peaks).float()

    def _pool(self, sentences: list[list[str]]) -> Tensor:
        lengths = torch.tensor([len(words) for words in sentences])
        words = pack_padded_sequence(
            self.input_dropout(self.embed(sentences)), lengths, batch_first=True
        )
        states, _ = pad_packed_sequence(
            self.lstm(words)[0], True, padding_value=-2
        )  # under any tanh
        return states.amax(dim=1)
