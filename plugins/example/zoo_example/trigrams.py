import zlib
from collections.abc import Sequence

import torch

from zoo.relevance import Encoder


class Trigrams(Encoder):
    """Counts of hashed three-letter runs. It has no parameters, so it is frozen."""

    def __init__(self, dim: int = 512) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, texts: Sequence[str]) -> torch.Tensor:
        return torch.nn.functional.normalize(torch.stack([self._count(text) for text in texts]))

    def _count(self, text: str) -> torch.Tensor:
        data = text.lower().encode()
        slots = [zlib.crc32(data[at : at + 3]) % self.dim for at in range(len(data) - 2)]
        return torch.tensor(slots, dtype=torch.long).bincount(minlength=self.dim).float()
