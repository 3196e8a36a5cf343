"""The contract for a head, and what a head is told."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

UNKNOWN = -1


@dataclass
class Batch:
    """Training examples. Every tensor has a row for each text."""

    texts: list[str]
    row: Tensor  # the post's place in its table
    target: Tensor  # how likely it is to be on the topic, from 0 to 1
    label: Tensor  # whether a keyword, or a gold label used in training, says that it is
    weight: Tensor
    group: Tensor  # an index, or UNKNOWN
    gold: Tensor  # 0, 1 or UNKNOWN; for metrics only
    held_out: Tensor  # whether only keywords kept out of training match it
    features: Tensor | None = None  # a frozen encoder's, computed beforehand

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indexes: Any) -> Self:
        """The batch of these rows, given as a list or tensor of indexes."""
        rows = torch.as_tensor(indexes, dtype=torch.long)
        texts = [self.texts[row] for row in rows.tolist()]
        return replace(self._with_each(lambda tensor: tensor[rows]), texts=texts)

    def to(self, device: torch.device) -> Self:
        """Lightning calls this, where it would otherwise search every text for tensors."""
        return self._with_each(lambda tensor: tensor.to(device))

    def _with_each(self, change: Callable[[Tensor], Tensor]) -> Self:
        values = vars(self).items()
        changed: Any = {name: change(value) for name, value in values if isinstance(value, Tensor)}
        return replace(self, **changed)


@dataclass(frozen=True)
class Setting:
    dim: int
    groups: int
    frozen: bool  # whether the encoder is


class Head(nn.Module):
    """Reads the features. Write `build` and any of the other methods; one head must `score`."""

    needs_descent = True  # False if `prepare` leaves nothing for gradient descent to do
    needs_shared_layer = False  # True to get a trainable layer under all heads, if there is none

    def build(self, setting: Setting) -> None:
        """Create the layers, now that their sizes are known."""

    def prepare(self, examples: Batch, features: Tensor | None) -> None:
        """See all examples before training, and their features if the encoder is frozen."""

    def transform(self, features: Tensor) -> Tensor:
        """Change the features that the scoring head and every loss see."""
        return features

    def loss(self, features: Tensor, batch: Batch, progress: float) -> Tensor | None:
        """`progress` is the share of training done."""
        return None

    def score(self, features: Tensor) -> Tensor | None:
        """A number for each post, higher when it is on the topic. Groups are not known here."""
        return None
