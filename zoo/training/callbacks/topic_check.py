"""Refusing a fit whose selection would be nonsense, before anyone is asked about it."""

from typing import Any

from lightning import Callback, Trainer

from zoo.relevance.checks import check_topic


class CheckTopic(Callback):
    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        examples, represented = pl_module.training_features()
        check_topic(pl_module.scorer, examples, pl_module.scorer.logits(represented) >= 0)
