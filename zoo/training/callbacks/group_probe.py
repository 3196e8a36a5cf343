"""How much a module's features give away about the authors' groups."""

from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor
from torchmetrics.functional.classification import multiclass_auroc

from zoo.relevance.ridge import Ridge


class GroupProbe(Callback):
    """Logs `bias/probe_auc` after each epoch: 0.5 means that the features hide the group.

    The module needs a method `training_features()`, which returns a `Batch` of training posts and
    their features. If it has a dict `findings`, the figure is also kept there.

    Args:
        posts: the most posts to probe. The probe learns from half, and is tested on the others.

    Examples:
        >>> from zoo.simulation import Platform
        >>> module = zoo.RelevanceModule(encoder="ngram")
        >>> trainer = Trainer(max_epochs=1, callbacks=[GroupProbe(300)])
        >>> trainer.fit(module, zoo.PostsData(Platform().posts, ["rent", "tenant"]))
        >>> 0 < module.findings["bias/probe_auc"] < 1
        True
    """

    def __init__(self, posts: int = 4000) -> None:
        self.posts = posts

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        examples, features = pl_module.training_features()
        rows = examples.has_own_features[: self.posts].nonzero().flatten()
        auc = probe_auc(features[rows].detach(), examples.group[rows])
        if auc is not None:
            pl_module.log("bias/probe_auc", auc)
            getattr(pl_module, "findings", {})["bias/probe_auc"] = auc


def probe_auc(features: Tensor, group: Tensor) -> float | None:
    """How well a fresh linear probe tells the groups apart on unseen posts, if there are enough."""
    features, group = features.float().cpu(), group.cpu()
    features, group = features[group >= 0], group[group >= 0].unique(return_inverse=True)[1]
    groups = len(group.unique())
    if groups < 2 or any(len(group[half::2].unique()) < groups for half in (0, 1)):
        return None
    targets = torch.nn.functional.one_hot(group[::2]).float()
    coefficients, _ = Ridge(features[::2]).fit(targets, strength=1.0)
    guesses = (features[1::2] @ coefficients).double()
    ranks = guesses.argsort(0).argsort(0) / len(guesses)
    return float(multiclass_auroc(ranks, group[1::2], groups))
