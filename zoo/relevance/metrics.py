"""The measures as a torchmetrics Metric, and the probe for what features say about groups."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.functional.classification import multiclass_auroc
from torchmetrics.utilities import dim_zero_cat

from zoo.relevance.head import Batch
from zoo.relevance.linear import Ridge
from zoo.relevance.measures import Ranking, measure


class RetrievalMetrics(Metric):
    """Precision at N, overall and by group, the log odds ratio and the rest of `measure`.

    Posts are counted once by row, so the rows that a distributed sampler repeats change nothing.
    """

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, groups: Sequence[str], intervals: bool = False) -> None:
        super().__init__()
        self.groups = list(groups)
        self.intervals = intervals
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, scores: Tensor, selected: Tensor, batch: Batch) -> None:
        columns = (
            batch.row,
            scores,
            selected,
            batch.label,
            batch.held_out,
            batch.group,
            batch.gold,
        )
        self.rows.append(torch.stack([column.double() for column in columns], dim=1))

    def compute(self) -> dict[str, float]:
        table = dim_zero_cat(self.rows).cpu().numpy()
        table = table[np.unique(table[:, 0], return_index=True)[1]]
        kinds = (int, float, bool, bool, bool, int, int)
        columns = (column.astype(kind) for column, kind in zip(table.T, kinds))
        return measure(Ranking(*columns), self.groups, self.intervals)


def probe_auc(features: Tensor, group: Tensor) -> float | None:
    """How well a fresh linear probe tells the groups apart on unseen posts: 0.5 is not at all."""
    known = group >= 0
    features, group = (
        features[known].float().cpu(),
        group[known].cpu().unique(return_inverse=True)[1],
    )
    groups = len(group.unique())
    if groups < 2 or any(len(group[half::2].unique()) < groups for half in (0, 1)):
        return None
    targets = torch.nn.functional.one_hot(group[::2]).float()
    coefficients, _ = Ridge(features[::2]).fit(targets, strength=1.0)
    guesses = (features[1::2] @ coefficients).double()
    return float(
        multiclass_auroc(
            guesses.argsort(0).argsort(0) / len(guesses), group[1::2], targets.shape[1]
        )
    )
