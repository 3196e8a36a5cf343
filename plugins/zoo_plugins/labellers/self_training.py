from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from annotated_types import Ge, Gt, Interval
from torch import Tensor
from torch.nn.functional import normalize

from zoo.relevance import Batch, Labeller, Ridge, anchors

Share = Annotated[float, Interval(ge=0, le=1)]


class SelfTraining(Labeller):
    """Soft targets from one round of self-training on a frozen encoder's features.

    Keyword labels call every on-topic post in other words a negative, and those are mostly the
    other group's. So this scores the posts once, and lets each one's nearest neighbours vote.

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

    needs_features = True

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
        assert features is not None
        ridge = Ridge(features)
        scores = _standardised(features @ ridge.fit(self._seeds(examples), self.ridge)[0])
        if examples.topic.keywords:
            words = encode(examples.topic.keywords).mean(dim=0)
            by_words = features @ ridge.whiten(words, self.keyword_ridge)
            scores += self.keyword_weight * _standardised(by_words)
        scores = self._smoothed(scores, features, int(matched.sum()))
        ordinary, span = anchors(scores, matched, self.max_span_in_sd)
        targets = torch.sigmoid(((scores - ordinary) / span - self.position) / self.softness)
        return targets.maximum(self.min_match_target * matched)

    def _seeds(self, examples: Batch) -> Tensor:
        """Each match's weight, by its rarest keyword, so that one common word is not the topic."""
        counts = Counter(word for words in examples.matches for word in words)
        rarest = [min(map(counts.__getitem__, words), default=1) for words in examples.matches]
        return examples.target.new_tensor(rarest) ** -self.rare_keyword_power * examples.label

    def _smoothed(self, scores: Tensor, features: Tensor, matches: int) -> Tensor:
        directions = normalize(features)
        likely = scores.topk(min(self.max_smoothed, len(scores))).indices
        # In a small corpus, that many neighbours would reach beyond the topic.
        count = max(1, min(self.neighbours, matches, len(scores) - 1))
        nearest = [_cosines(directions, some).topk(count + 1).indices for some in likely.split(500)]
        votes = scores[torch.cat(nearest)[:, 1:]].mean(dim=1)
        return scores.index_put((likely,), scores[likely].lerp(votes, self.neighbour_weight))


def _cosines(directions: Tensor, rows: Tensor) -> Tensor:
    if directions.is_cpu:  # on AMD's processors, NumPy's BLAS is three times as fast as torch's
        return torch.from_numpy(directions[rows].numpy() @ directions.numpy().T)
    return directions[rows] @ directions.T


def _standardised(scores: Tensor) -> Tensor:
    return (scores - scores.mean()) / scores.std().clamp(min=1e-20)
