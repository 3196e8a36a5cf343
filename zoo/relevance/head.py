"""The contract for a head."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from zoo.relevance.batch import Batch


@dataclass(frozen=True)
class HeadShape:
    """The sizes that a head builds its layers for.

    Attributes:
        dim: numbers in each row of the features that it is given.
        groups: how many groups the training posts have.
        frozen: whether the encoder is.
    """

    dim: int
    groups: int
    frozen: bool


Setting = HeadShape  # the name that `zoo plugins new head` wrote into users' packages in 0.1.0


class Head(nn.Module):
    """Reads the features. Write `build` and any of the other methods; some head must `score`.

    A head that scores is given the encoder's features, or its own `columns` if it has any. A head
    that transforms or only adds a loss is given both, so that debiasing reaches all of the score.

    Attributes:
        needs_descent: False if `prepare` leaves nothing for gradient descent to do.
        needs_shared_layer: True to get a trainable layer under all heads, if there is none.
        width: how many features `columns` gives for each post.
        exposed: whether the other heads see and change those features.
        share: its part of the score. Heads that leave it None share the rest equally.
        bounded: True if `score` already runs from 0 to 1, and so needs no scaling.
    """

    needs_descent = True
    needs_shared_layer = False
    width = 0
    exposed = True
    share: float | None = None
    bounded = False

    def build(self, shape: HeadShape) -> None:
        """Create the layers. This runs again if the posts have other than two groups."""

    def adapt(self, examples: Batch) -> None:
        """Learn what `columns` needs from the training posts and their targets."""

    def columns(self, texts: Sequence[str]) -> Tensor:
        """Features of the head's own, read from the text: `width` of them for each post."""
        raise NotImplementedError

    def prepare(self, examples: Batch, features: Tensor | None) -> None:
        """See all examples before training, and their features if the encoder is frozen."""

    def transform(self, features: Tensor) -> Tensor:
        """Change the features that the scoring heads and every loss see."""
        return features

    def loss(self, features: Tensor, batch: Batch, progress: float) -> Tensor | None:
        """`progress` is the share of training done."""
        return None

    def score(self, features: Tensor) -> Tensor | None:
        """A number for each post, higher when it is on the topic. Groups are not known here."""
        return None


def overrides(head: Head, method: str) -> bool:
    return getattr(type(head), method) is not getattr(Head, method)
