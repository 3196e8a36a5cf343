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

    def __init__(self, examples: Batch, count: int) -> None:
        assert examples.features is not None
        self._posts = examples.has_own_features.nonzero().flatten()
        self._directions = normalize(examples.features[self._posts])
        self._count = max(1, min(count, len(self._posts) - 1))
        self._nearest = self._posts.new_full((len(self._posts), self._count), -1)
        self._votes = torch.ones_like(self._posts)
        if examples.imputed is not None:  # a post also votes for those that borrow its features
            _, which, uses = examples.features[:, 0].unique(return_inverse=True, return_counts=True)
            self._votes = uses[which[self._posts]]

    def smooth(self, scores: Tensor, weight: float, best: int) -> Tensor:
        likely = torch.isin(self._posts, scores.topk(min(best, len(scores))).indices).nonzero()[
            :, 0
        ]
        for rows in likely[self._nearest[likely, 0] < 0].split(_ROWS_AT_ONCE):
            self._nearest[rows] = self._cosines(rows).topk(self._count + 1)[1][:, 1:]
        nearest, posts = self._nearest[likely], self._posts[likely]
        cast = self._votes[nearest].cumsum(dim=1).clamp(max=self._count)
        votes = cast.diff(dim=1, prepend=torch.zeros_like(cast[:, :1])) / self._count
        mean = (scores[self._posts[nearest]] * votes).sum(dim=1)
        return scores.index_put((posts,), scores[posts].lerp(mean, weight))

    def _cosines(self, rows: Tensor) -> Tensor:
        directions = self._directions
        if directions.is_cpu:  # on AMD's processors, NumPy's BLAS is three times as fast as torch's
            return torch.from_numpy(directions[rows].numpy() @ directions.numpy().T)
        return directions[rows] @ directions.T
