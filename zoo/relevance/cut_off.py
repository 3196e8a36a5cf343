"""The scale of the scores, and where on it the selection ends."""

import math
from typing import Annotated

import torch
from annotated_types import Gt, Interval
from torch import Tensor, nn

_ONE_SD_BELOW = 0.1587  # the quantile of a normal distribution


def anchors(
    scores: Tensor, matched: Tensor, max_span_in_sd: float = math.inf, quantile: float = 0.9
) -> tuple[Tensor, Tensor]:
    """Find where an ordinary post scores, and how far above that a clearly on-topic one does.

    Args:
        scores: a score for each post, on any scale.
        matched: which posts are labelled as on the topic.
        max_span_in_sd: the span is cut to this many standard deviations of the other posts'
            scores, but by no more than half. Where matches stand far out, posts in other words lie
            well below them and yet clear of the rest.
        quantile: of the matches' scores. It is high because many name a keyword only in passing.

    Returns:
        The median score of the other posts, and the span from there to the matches' quantile.

    Example:
        >>> anchors(torch.tensor([0.0, 1, 2, 9]), torch.tensor([False, False, False, True]))
        (tensor(1.), tensor(8.))
    """
    low, ordinary = scores[~matched].quantile(scores.new_tensor([_ONE_SD_BELOW, 0.5]))
    span = (scores[matched].quantile(quantile) - ordinary).clamp(min=1e-9)
    return ordinary, (max_span_in_sd * (ordinary - low + 1e-12)).clamp(span / 2, span)


class CutOff(nn.Module):
    """Maps the heads' blended score to 0 to 1, so that the selection ends at 0.5.

    Args:
        position: where the cut-off lies between an ordinary post (0) and a clearly on-topic one
            (1). Lower selects more posts.
        softness: the distance on that scale over which the odds of the score grow by a factor e.
        quantile: of the matches' scores, that counts as clearly on the topic.
        max_span_in_sd: the most that such a post may lie above an ordinary one, in standard
            deviations of the ordinary posts' scores. The span is cut by half at most.
    """

    scale: Tensor  # the origin and the span
    threshold: Tensor  # posts are selected from this score up; `--top` moves it

    def __init__(
        self,
        position: Annotated[float, Gt(0)] = 0.45,
        softness: Annotated[float, Gt(0)] = 0.12,
        quantile: Annotated[float, Interval(ge=0, le=1)] = 0.9,
        max_span_in_sd: Annotated[float, Gt(0)] = 18.0,
    ) -> None:
        super().__init__()
        self.position, self.softness = position, softness
        self.quantile, self.max_span_in_sd = quantile, max_span_in_sd
        self.register_buffer("scale", torch.tensor([0.0, 1.0]))
        self.register_buffer("threshold", torch.tensor(0.5, dtype=torch.float64))

    def fit(self, blended: Tensor, matched: Tensor) -> None:
        self.scale.copy_(torch.stack(anchors(blended, matched, self.max_span_in_sd, self.quantile)))
        self.threshold.fill_(0.5)

    def forward(self, blended: Tensor) -> Tensor:
        origin, span = self.scale
        position = (blended - origin) / span
        return torch.sigmoid((position.double() - self.position) / self.softness)
