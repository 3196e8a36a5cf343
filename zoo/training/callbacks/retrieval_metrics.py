"""Precision and bias of any module that scores posts."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from zoo.errors import ZooError
from zoo.relevance.batch import UNKNOWN
from zoo.relevance.evaluation import Ranking, measure
from zoo.support.parallel import all_gather
from zoo.support.progress import note
from zoo.training.loaders import as_batch

_MAX_TRAINED_SHARE = 0.2  # past this, the posts that are left are no fair sample


class RetrievalMetrics(Callback):
    """Logs precision and bias after each validation and test. A test also gets 95% intervals.

    The module's step should return a score for each post. If it does not, the module is called on
    the texts. A post is selected from the module's `threshold` up, or else from 0.5.

    Examples:
        >>> import lightning
        >>> from zoo.simulation import Platform
        >>> class Length(lightning.LightningModule):
        ...     def test_step(self, batch):
        ...         return torch.tensor([len(text) / 200 for text in batch.texts])
        >>> trainer = Trainer(callbacks=[RetrievalMetrics()])
        >>> data = zoo.PostsData(Platform().posts, ["rent"])
        >>> trainer.test(Length(), data, verbose=False)[0]["precision/at_n"] < 0.5
        True
    """

    def __init__(self) -> None:
        self._parts: list[dict[str, np.ndarray]] = []
        self._groups: tuple[str, ...] = ()

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._parts = []

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        *_: Any,
        **__: Any,
    ) -> None:
        batch = as_batch(batch)
        is_scores = isinstance(outputs, Tensor) and outputs.shape == (len(batch),)
        scores = torch.as_tensor(outputs if is_scores else pl_module(batch.texts)).double()
        columns = {
            "row": batch.row,
            "score": scores,
            "selected": scores >= getattr(pl_module, "threshold", 0.5),
            "matched": batch.label,
            "held_out": batch.held_out,
            "gold": batch.gold.long(),
            "key": batch.key,
        }
        part = {name: column.cpu().numpy() for name, column in columns.items()}
        part["group"] = np.array([*batch.groups, ""])[batch.group.cpu().numpy()]
        self._parts.append(part)
        self._groups = batch.groups

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            ranking, groups, keys = self._gathered()
            if (trained_on := getattr(pl_module, "trained_on", None)) is not None:
                ranking = _unseen(ranking, np.isin(keys, trained_on.cpu().numpy()))
            pl_module.log_dict(measure(ranking, groups, intervals=trainer.testing))

    on_test_epoch_start, on_test_batch_end = on_validation_epoch_start, on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end

    def _gathered(self) -> tuple[Ranking, list[str], np.ndarray]:
        """Every process's posts, without the rows that a distributed sampler repeats."""
        parts = [part for process in all_gather(self._parts) for part in process]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        names, keys = columns["group"], columns.pop("key")
        groups = [*self._groups]
        if (columns["row"] == UNKNOWN).any():  # a plain loader, whose batches name their own groups
            columns["row"], groups = np.arange(len(keys)), sorted(set(names.tolist()) - {""})
        group = np.full(len(names), UNKNOWN)
        for index, name in enumerate(groups):
            group[names == name] = index
        once = np.unique(columns["row"], return_index=True)[1]
        return replace(Ranking(**columns), group=group).take(once), groups, keys[once]


def _unseen(ranking: Ranking, seen: np.ndarray) -> Ranking:
    if not seen.any():
        return ranking
    # Training samples a large corpus but takes most of its matches, so those are checked apart.
    seen_matches = seen[ranking.matched].mean() if ranking.matched.any() else 0
    if max(seen.mean(), seen_matches) > _MAX_TRAINED_SHARE:
        raise ZooError(
            f"The model was trained on {seen.sum():,} of these {len(seen):,} posts, so they are "
            "not held out. Keep the split that it was trained with, give other posts, or train "
            "again with zoo fit and a larger data.test_share."
        )
    note(f"Left out {seen.sum():,} posts that the model was trained on, or copies of them.")
    return ranking.take(np.flatnonzero(~seen))
