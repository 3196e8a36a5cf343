from typing import Annotated, Literal

import torch
from annotated_types import Gt
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from zoo.relevance import Batch, Head, HeadShape, Ridge


class Relevance(Head):
    """A linear layer that scores how far a post is on the topic.

    Args:
        loss: `squared` is ridge regression, solved outright over a frozen encoder. `logistic` is
            cross-entropy with the two classes weighed equally. `auto` is the first over a frozen
            encoder and the second over a trainable one.
        ridge: the penalty under `squared`, in units of the features' mean variance.
    """

    on_topic: Tensor
    penalty: Tensor

    def __init__(
        self,
        loss: Literal["auto", "squared", "logistic"] = "auto",
        ridge: Annotated[float, Gt(0)] = 1.0,
    ) -> None:
        super().__init__()
        self.kind = loss
        self.ridge = ridge
        self.register_buffer("on_topic", torch.tensor(0.5))
        self.register_buffer("penalty", torch.tensor(0.0))

    def build(self, shape: HeadShape) -> None:
        self.linear = nn.Linear(shape.dim, 1)
        self.squared = self.kind == "squared" or (self.kind == "auto" and shape.frozen)
        self.needs_descent = not self.squared

    def prepare(self, examples: Batch, features: Tensor | None) -> None:
        self.on_topic.copy_(examples.weight @ examples.target / examples.weight.sum())
        if features is not None:  # under either loss, the solution is a good start
            ridge = Ridge(features, examples.weight)
            coefficients, intercept = ridge.fit(examples.target, self.ridge)
            self.linear.weight.copy_(coefficients)
            self.linear.bias.copy_(intercept)
            self.penalty.copy_(self.ridge * ridge.variances.mean())

    def score(self, features: Tensor) -> Tensor:
        return self.linear(features).squeeze(1)

    def loss(self, features: Tensor, batch: Batch, progress: float) -> Tensor:
        scores, rate = self.score(features).float(), self.on_topic
        if self.squared:
            error = (batch.weight * (scores - batch.target) ** 2).mean()
            # Guessing then costs about 1, as it does an adversary, however rare the topic.
            return (error + self.penalty * self.linear.weight.square().sum()) / (rate * (1 - rate))
        return binary_cross_entropy_with_logits(
            scores, batch.target, batch.weight / (2 * (1 - rate)), pos_weight=(1 - rate) / rate
        )
