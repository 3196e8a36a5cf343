import math
from typing import Annotated, Any

import torch
from annotated_types import Ge
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from zoo.errors import ZooError
from zoo.relevance import Batch, Head, HeadShape


class GroupAdversary(Head):
    """Guesses the author's group, while a reversed gradient teaches the encoder to hide it.

    Guo, Hwa, Lin and Chung, "Inflating Topic Relevance with Ideology", section 3.2: the encoder
    descends L_r - alpha L_g, and alpha rises from 0 as 2 / (1 + exp(-10 p)) - 1.

    Args:
        strength: what alpha rises to.
        conditional: guess separately on and off the topic, which leaves alone a true difference
            in how often the groups discuss it.
    """

    needs_shared_layer = True

    def __init__(self, strength: Annotated[float, Ge(0)] = 1.0, conditional: bool = False) -> None:
        super().__init__()
        self.strength = strength
        self.conditional = conditional

    def build(self, shape: HeadShape) -> None:
        if shape.groups < 2:
            raise ZooError("The group head needs two groups. Give a group column, or --users.")
        self.linear = nn.Linear(shape.dim, shape.groups * (1 + self.conditional))

    def alpha(self, progress: float) -> float:
        return self.strength * (2 / (1 + math.exp(-10 * progress)) - 1)

    def loss(self, features: Tensor, batch: Batch, progress: float) -> Tensor:
        logits = self.linear(_Reversal.apply(features, self.alpha(progress))).float()
        if self.conditional:
            off_topic, on_topic = logits.chunk(2, dim=1)
            logits = torch.where(batch.target[:, None] > 0.5, on_topic, off_topic)
        # A sum stays in the graph when no row has a group, which DDP needs; a mean would be NaN.
        total = cross_entropy(logits, batch.group, ignore_index=-1, reduction="sum")
        return total / (batch.group >= 0).sum().clamp(min=1)


class _Reversal(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, alpha: float) -> Tensor:
        context.alpha = alpha
        return features.view_as(features)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return -context.alpha * gradients[0], None
