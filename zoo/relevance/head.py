"""The contract for a head, and what a head is told."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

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
        tensors = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {
            name: value[indexes] for name, value in tensors.items() if isinstance(value, Tensor)
        }
        return replace(self, texts=[self.texts[index] for index in indexes], **taken)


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
