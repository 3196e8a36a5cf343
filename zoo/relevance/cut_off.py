"""The scale of the scores, and where on it the selection ends."""

import math
from typing import Annotated, Literal

import numpy as np
import torch
from annotated_types import Ge, Gt, Interval
from torch import Tensor, nn

from zoo.relevance.batch import Batch

_Variance = Annotated[float, Ge(0)]

_ONE_SD_BELOW = 0.1587  # the quantile of a normal distribution
_RARE, _COMMON = 0.03, 0.09  # shares of the posts
_MIN_TOP_POSTS = 10
_MAX_MARGIN = 0.12  # of the span
_COMMON_DISCOUNT, _DISCOUNTED_SHARE = 0.07, 0.4  # off the position, in full from that share up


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

    Examples:
        >>> anchors(torch.tensor([0.0, 1, 2, 9]), torch.tensor([False, False, False, True]))
        (tensor(1.), tensor(8.))
    """
    low, ordinary = scores[~matched].quantile(scores.new_tensor([_ONE_SD_BELOW, 0.5]))
    span = (scores[matched].quantile(quantile) - ordinary).clamp(min=1e-9)
    return ordinary, (max_span_in_sd * (ordinary - low + 1e-12)).clamp(span / 2, span)


def commonness(targets: Tensor) -> float:
    """Say how far a topic is too common for most posts to be taken as off it.

    Args:
        targets: how likely each post is to be on the topic.

    Returns:
        0 for a topic of up to 3% of the posts, rising to 1 from 9% up.

    Examples:
        >>> commonness(torch.tensor([1.0, 0, 0, 0]))
        1.0
    """
    return min(max((float(targets.mean()) - _RARE) / (_COMMON - _RARE), 0.0), 1.0)


def top_anchors(
    scores: Tensor,
    start: int,
    position: float,
    margin: float = 0.0,
    common: float = 0.0,
    quantile: float = 0.85,
) -> tuple[float, float, float]:
    """Find a threshold that lies part of the way up to the best of the posts that it selects.

    The matches set only where the search starts. They are one side's clearest posts, and a scale
    pinned to them would leave out the other side.

    Args:
        scores: a score for each post, on any scale.
        start: how many posts the search first takes to be on the topic.
        position: of the threshold, between an ordinary post (0) and a clear one (1).
        margin: standard deviations of the ordinary posts' scores to add, up to 12% of the span.
            It keeps a weak topic from sliding into the ordinary posts.
        common: the topic's `commonness`. For a common topic the selected posts are left out of the
            ordinary ones, there is no margin, and the position is up to 0.07 lower.
        quantile: of the selected posts' scores, that counts as clearly on the topic.

    Returns:
        The ordinary posts' median, the span from there to a clear post, and the distance from
        there to the threshold.

    Examples:
        >>> top_anchors(torch.tensor([0.0] * 980 + [4.0] * 20), start=3, position=0.5)
        (0.0, 4.0, 2.0)
    """
    best_first, size = scores.float().sort(descending=True)[0].cpu().numpy(), len(scores)
    least = min(_MIN_TOP_POSTS, size // 4)
    selected = min(max(start, least), size // 2)
    for _ in range(50):  # it settles in a few steps, or swings between two near values
        rest = best_first[int(selected * common) :]
        ordinary, low = rest[len(rest) // 2], rest[int(len(rest) * (1 - _ONE_SD_BELOW))]
        span = max(best_first[int(selected * (1 - quantile))] - ordinary, 1e-9)
        discount = common * _COMMON_DISCOUNT * min(selected / size / _DISCOUNTED_SHARE, 1)
        threshold = max(position - discount, position / 2) * span
        threshold += min(margin * (1 - common) * (ordinary - low), _MAX_MARGIN * span)
        above = int(np.searchsorted(-best_first, -(ordinary + threshold)))
        before, selected = selected, min(max(above, least), int(0.95 * size))
        if selected == before:
            break
    return float(ordinary), float(span), float(threshold)


class CutOff(nn.Module):
    """Maps the heads' blended score to a logit, so that the selection ends at a score of 0.5.

    Args:
        position: where the cut-off lies between an ordinary post (0) and a clearly on-topic one
            (1). Lower selects more posts.
        softness: the distance on that scale over which the odds of the score grow by a factor e.
        anchor: whose scores say what is clearly on the topic: the keywords' `matches`, or the
            `top` posts whether they match or not.
        quantile: of those scores, that counts as clearly on the topic.
        max_span_in_sd: under `matches`, the most that such a post may lie above an ordinary one,
            in standard deviations of the ordinary posts' scores. The span is cut by half at most.
        margin: under `top`, how many of those standard deviations are added to the cut-off.
        answer_variances: how far answers may move a logit, as the prior variances of the terms for
            a post's features, its phrases, and all posts alike.
    """

    scale: Tensor  # the origin and the span
    threshold: Tensor  # posts are selected from this score up; `--top` moves it

    def __init__(
        self,
        position: Annotated[float, Gt(0)] = 0.45,
        softness: Annotated[float, Gt(0)] = 0.12,
        quantile: Annotated[float, Interval(ge=0, le=1)] = 0.9,
        max_span_in_sd: Annotated[float, Gt(0)] = 18.0,
        anchor: Literal["matches", "top"] = "matches",
        margin: Annotated[float, Ge(0)] = 0.5,
        answer_variances: tuple[_Variance, _Variance, _Variance] = (16.0, 32.0, 0.5),
    ) -> None:
        super().__init__()
        self.position, self.softness = position, softness
        self.quantile, self.max_span_in_sd = quantile, max_span_in_sd
        self.anchor, self.margin, self.answer_variances = anchor, margin, answer_variances
        self.register_buffer("scale", torch.tensor([0.0, 1.0]))
        self.register_buffer("threshold", torch.tensor(0.5, dtype=torch.float64))

    def scale_of(self, scores: Tensor, examples: Batch) -> Tensor:
        """The origin and the span of one head's scores."""
        if self.anchor == "matches":
            return torch.stack(anchors(scores, examples.label))
        return scores.new_tensor(self._top_anchors(scores, examples)[:2])

    def fit(self, blended: Tensor, examples: Batch) -> None:
        if self.anchor == "matches":
            scale = torch.stack(
                anchors(blended, examples.label, self.max_span_in_sd, self.quantile)
            )
        else:
            ordinary, _, threshold = self._top_anchors(blended, examples)
            scale = blended.new_tensor([ordinary, threshold / self.position])
        self.scale.copy_(scale)
        self.threshold.fill_(0.5)

    def forward(self, blended: Tensor) -> Tensor:
        origin, span = self.scale
        return (((blended - origin) / span).double() - self.position) / self.softness

    def _top_anchors(self, scores: Tensor, examples: Batch) -> tuple[float, float, float]:
        start, common = int(examples.label.sum()), commonness(examples.target)
        return top_anchors(scores, start, self.position, self.margin, common, self.quantile)
