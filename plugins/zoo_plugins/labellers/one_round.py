from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from annotated_types import Ge, Gt, Interval
from torch import Tensor

from zoo.relevance import Batch, Labeller, Ridge, anchors
from zoo_plugins.labellers.signals import Neighbours, seed_weights

Share = Annotated[float, Interval(ge=0, le=1)]


class OneRound(Labeller):
    """One round of self-training that ignores groups, and so keeps much of the keywords' lean.

    It scores the posts once, and lets each one's nearest neighbours vote. It is the baseline for
    `self_training`. A trainable encoder has no features to go by, and gets the keywords' labels.

    Args:
        ridge: the penalty of the regression on the matches, in units of the mean variance.
        rare_keyword_power: a match weighs its keyword's count to the minus this power.
        keyword_weight: of the keywords' own embedding, beside that of the posts they match.
        keyword_ridge: the penalty with which that embedding is whitened.
        neighbours: how many nearest posts vote on a post's score.
        neighbour_weight: their part of its new score.
        max_smoothed: how many of the best posts get that vote.
        position: where the target is 0.5, between an ordinary post (0) and a clear match (1).
        softness: the distance on that scale over which the target's odds grow by a factor e.
        max_span_in_sd: the most that a clear match may lie above an ordinary post.
        min_match_target: the least target of a post that a keyword matches.
    """

    def __init__(
        self,
        ridge: Annotated[float, Gt(0)] = 2.0,
        rare_keyword_power: Annotated[float, Ge(0)] = 0.3,
        keyword_weight: Annotated[float, Ge(0)] = 0.4,
        keyword_ridge: Annotated[float, Gt(0)] = 10.0,
        neighbours: Annotated[int, Ge(1)] = 20,
        neighbour_weight: Share = 0.6,
        max_smoothed: Annotated[int, Ge(1)] = 4000,
        position: Annotated[float, Gt(0)] = 0.5,
        softness: Annotated[float, Gt(0)] = 0.06,
        max_span_in_sd: Annotated[float, Gt(0)] = 10.0,
        min_match_target: Share = 0.7,
    ) -> None:
        self.ridge, self.rare_keyword_power = ridge, rare_keyword_power
        self.keyword_weight, self.keyword_ridge = keyword_weight, keyword_ridge
        self.neighbours, self.neighbour_weight = neighbours, neighbour_weight
        self.max_smoothed = max_smoothed
        self.position, self.softness = position, softness
        self.max_span_in_sd, self.min_match_target = max_span_in_sd, min_match_target

    def targets(self, examples: Batch, encode: Callable[[Sequence[str]], Tensor]) -> Tensor:
        features, matched = examples.features, examples.label
        if features is None:
            return examples.target
        ridge, seeds = Ridge(features), seed_weights(examples, self.rare_keyword_power)
        scores = ridge.likeness(ridge.covariance_with(seeds), self.ridge)
        if examples.topic.keywords:
            words = encode(examples.topic.plain_keywords).mean(dim=0)
            scores += self.keyword_weight * ridge.likeness(words, self.keyword_ridge)
        voters = Neighbours(examples, min(self.neighbours, int(matched.sum())))
        scores = voters.smooth(scores, self.neighbour_weight, self.max_smoothed)
        ordinary, span = anchors(scores, matched, self.max_span_in_sd)
        targets = torch.sigmoid(((scores - ordinary) / span - self.position) / self.softness)
        return targets.maximum(self.min_match_target * matched)
