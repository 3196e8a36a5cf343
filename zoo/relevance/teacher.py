"""Better targets than the keywords, by one round of self-training on frozen features.

Keyword labels call every on-topic post in other words a negative, and those are mostly the other
group's. So score the corpus once, let each post's nearest neighbours vote, and train on that.
The constants were chosen on training rows; see docs/relevance.md.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zoo.relevance.linear import Ridge

_RIDGE = 2.0
_KEYWORD_RIDGE = 10.0
_KEYWORD_VOICE = 0.4  # of the keywords' own embedding, beside that of the posts they match
_NEIGHBOURS = 20
_NEIGHBOUR_VOICE = 0.6
_MOST_SMOOTHED = 4000
_THRESHOLD, _SOFTNESS = 0.5, 0.06
_MOST_SPREADS = 10
_MATCH_FLOOR = 0.7


def anchors(
    scores: Tensor, matched: Tensor, most_spreads: float = math.inf
) -> tuple[Tensor, Tensor]:
    """Where an ordinary post scores, and how far above that a clearly on-topic one does.

    The upper anchor is the matches' 90th percentile, as many mention a keyword only in passing.
    If they stand over `most_spreads` of the ordinary posts' spread away, the span shrinks by up to
    half: posts in other words then lie far below the matches, yet clear of the rest.
    """
    low, ordinary = scores[~matched].quantile(scores.new_tensor([0.1587, 0.5]))
    span = (scores[matched].quantile(0.9) - ordinary).clamp(min=1e-9)
    return ordinary, (most_spreads * (ordinary - low + 1e-12)).clamp(span / 2, span)


def soft_targets(features: Tensor, matched: Tensor, seeds: Tensor, keywords: Tensor) -> Tensor:
    """`seeds` weighs each matched post, and `keywords` holds the keywords' own features."""
    ridge = Ridge(features)
    by_posts = features @ ridge.fit(seeds, _RIDGE)[0]
    by_words = features @ ridge.whiten(keywords.mean(dim=0), _KEYWORD_RIDGE)
    scores = _standardised(by_posts) + _KEYWORD_VOICE * _standardised(by_words)

    directions = normalize(features)
    likely = scores.topk(min(_MOST_SMOOTHED, len(scores))).indices
    # In a small corpus twenty neighbours would reach beyond the topic.
    count = max(1, min(_NEIGHBOURS, int(matched.sum()), len(scores) - 1))
    nearest = [_cosines(directions, some).topk(count + 1).indices for some in likely.split(500)]
    votes = scores[torch.cat(nearest)[:, 1:]].mean(dim=1)
    scores[likely] = scores[likely].lerp(votes, _NEIGHBOUR_VOICE)

    ordinary, span = anchors(scores, matched, _MOST_SPREADS)
    targets = torch.sigmoid(((scores - ordinary) / span - _THRESHOLD) / _SOFTNESS)
    return targets.maximum(_MATCH_FLOOR * matched)


def _cosines(directions: Tensor, rows: Tensor) -> Tensor:
    if directions.is_cpu:  # on AMD's processors, NumPy's BLAS is three times as fast as torch's
        return torch.from_numpy(directions[rows].numpy() @ directions.numpy().T)
    return directions[rows] @ directions.T


def _standardised(scores: Tensor) -> Tensor:
    return (scores - scores.mean()) / scores.std().clamp(min=1e-20)
