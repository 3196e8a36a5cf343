from collections.abc import Sequence
from typing import Annotated

import torch
from annotated_types import Interval
from torch import Tensor, nn

from zoo.relevance import Encoder, ngram_keys


class Ngram(Encoder):
    """Hashed words, word pairs and character runs, learned from the corpus. Needs no download.

    After Joulin, Grave, Bojanowski and Mikolov, "Bag of Tricks for Efficient Text Classification".

    Args:
        bits: the table has 2 to this power rows.
        dim: numbers in a row.
        characters: the length of the character runs; 0 for none.
        trainable: learn the table. Otherwise it is a random projection, which needs a large dim.
    """

    learning_rate = 3e-3
    is_costly = False

    def __init__(
        self,
        bits: Annotated[int, Interval(ge=8, le=24)] = 18,
        dim: Annotated[int, Interval(ge=1, le=256)] = 8,
        characters: Annotated[int, Interval(ge=0, le=8)] = 4,
        trainable: bool = True,
    ) -> None:
        super().__init__()
        self.dim = dim
        self.characters = characters
        self.table = nn.EmbeddingBag(2**bits, dim, mode="sum", include_last_offset=True)
        nn.init.normal_(self.table.weight, std=1e-3)  # a phrase never seen should say little
        self.requires_grad_(trainable)

    def forward(self, texts: Sequence[str]) -> Tensor:
        keys, offsets = (
            torch.from_numpy(array).to(self.table.weight.device)
            for array in ngram_keys(texts, self.characters)
        )
        sums = self.table(keys.bitwise_and_(self.table.num_embeddings - 1), offsets)
        return sums / offsets.diff().clamp(min=1).sqrt()[:, None]
