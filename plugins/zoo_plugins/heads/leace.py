import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.relevance import Batch, Head, HeadShape, Ridge


class Leace(Head):
    """Removes from frozen features all that a linear model could use to guess the group.

    Belrose, Schneider-Joseph, Ravfogel, Cotterell, Raff and Biderman, "LEACE: Perfect Linear
    Concept Erasure in Closed Form".
    """

    needs_descent = False
    mean: Tensor
    reader: Tensor
    leak: Tensor

    def build(self, shape: HeadShape) -> None:
        if not shape.frozen or shape.groups < 2:
            raise ZooError("leace needs two groups and a frozen encoder. Else use the group head.")
        self.register_buffer("mean", torch.zeros(shape.dim))
        self.register_buffer("reader", torch.zeros(shape.dim, shape.groups))
        self.register_buffer("leak", torch.zeros(shape.dim, shape.groups))

    def prepare(self, examples: Batch, features: Tensor | None) -> None:
        assert features is not None
        known = examples.group >= 0
        if not known.any():
            raise ZooError("leace needs groups, and no training post has one. Check the split.")
        ridge = Ridge(features[known])
        membership = torch.nn.functional.one_hot(examples.group[known], self.leak.shape[1])
        leak = ridge.covariance_with(membership.float())
        whitened = ridge.whiten(leak, strength=1e-6)
        self.mean.copy_(ridge.mean)
        self.leak.copy_(leak)
        self.reader.copy_(whitened @ torch.linalg.pinv(leak.T @ whitened, rtol=1e-4))

    def transform(self, features: Tensor) -> Tensor:
        return features - (features - self.mean) @ self.reader @ self.leak.T
