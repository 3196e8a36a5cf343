"""The evidence about posts that the self-training labellers share."""

from collections import Counter

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zoo.relevance import Batch

_ROWS_AT_ONCE = 500


def seed_weights(examples: Batch, power: float) -> Tensor:
    """Each match's weight, by its rarest keyword, so that one common word is not the topic.

    A post that is on the topic by an answer alone weighs as much as the average match.
    """
    counts = Counter(word for words in examples.matches for word in words)
    rarest = [min(map(counts.__getitem__, words), default=0) for words in examples.matches]
    uses = examples.target.new_tensor(rarest)
    weights = uses**-power
    usual = weights[uses > 0].mean() if counts else 1.0
    return weights.where(uses > 0, usual) * examples.label


class Neighbours:
    """Lets each likely post's nearest posts vote on its score. They are found only once."""

    def __init__(self, features: Tensor, count: int) -> None:
        self._directions = normalize(features)
        count = max(1, min(count, len(features) - 1))
        self._nearest = torch.full((len(features), count), -1, device=features.device)

    def smooth(self, scores: Tensor, weight: float, best: int) -> Tensor:
        likely = scores.topk(min(best, len(scores))).indices
        for rows in likely[self._nearest[likely, 0] < 0].split(_ROWS_AT_ONCE):
            self._nearest[rows] = self._cosines(rows).topk(self._nearest.shape[1] + 1)[1][:, 1:]
        votes = scores[self._nearest[likely]].mean(dim=1)
        return scores.index_put((likely,), scores[likely].lerp(votes, weight))

    def _cosines(self, rows: Tensor) -> Tensor:
        directions = self._directions
        if directions.is_cpu:  # on AMD's processors, NumPy's BLAS is three times as fast as torch's
            return torch.from_numpy(directions[rows].numpy() @ directions.numpy().T)
        return directions[rows] @ directions.T
