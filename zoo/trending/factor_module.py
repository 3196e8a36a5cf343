"""Rating factors trained under Lightning, with an election at each validation."""

from typing import Any, Literal

import numpy as np
import polars as pl
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import CatMetric

from zoo import registry
from zoo.elections import FactorProfile, OwnVotes
from zoo.elections.election import hold_election
from zoo.elections.metrics import flat_metrics, measure


class FactorModule(LightningModule):
    """Biased matrix factorisation. Logs the held-out RMSE beside each rule's election metrics.

    Args:
        kind: `nmf` keeps the factors from going negative.
        rank: the number of factors.
        penalty: on the factors' squares, for each rating.
        learning_rate: Adam's.
        rules: the voting rules, as plugins.
        k: how many items to elect.
        candidates: how many of the most rated items stand.
    """

    mean: Tensor

    def __init__(
        self,
        kind: Literal["svd", "nmf"] = "svd",
        rank: int = 32,
        penalty: float = 0.1,
        learning_rate: float = 0.01,
        rules: list[str | dict[str, Any]] = ["weighted", "plurality:among=all", "stv"],  # noqa: B006
        k: int = 10,
        candidates: int = 1000,
    ) -> None:
        super().__init__()
        self.kind, self.rank, self.penalty, self.learning_rate = kind, rank, penalty, learning_rate
        self.k, self.candidates = k, candidates
        self.rules = {str(registry.Choice.parse(r)): registry.create("rules", r) for r in rules}
        self.errors = CatMetric()
        self.winners: dict[str, list[str]] = {}

    @property
    def ratings(self) -> pl.DataFrame:
        return self.trainer.datamodule.ratings  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if not hasattr(self, "users"):
            sizes = (self.ratings[index].n_unique() for index in ("row", "column"))
            self.users, self.items = (
                nn.Parameter(0.1 * torch.rand(n, 1 + self.rank)) for n in sizes
            )
            self.register_buffer(
                "mean", torch.tensor(self.ratings.filter(~pl.col("held_out"))["rating"].mean())
            )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        fused = not self.trainer.gradient_clip_val  # a fused step rules out clipping
        return torch.optim.Adam(self.parameters(), self.learning_rate, fused=fused)

    def forward(self, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """Predicted ratings, and the squared size of the factors. Column 0 is the bias."""
        users, items = (
            nn.functional.embedding(rows, self.users),
            nn.functional.embedding(columns, self.items),
        )
        predicted = self.mean + users[:, 0] + items[:, 0] + (users * items)[:, 1:].sum(dim=1)
        return predicted, (users.square() + items.square()).sum(dim=1)

    def training_step(self, batch: list[Tensor]) -> Tensor:
        _, rows, columns, ratings = batch
        predicted, size = self(rows, columns)
        loss = ((predicted - ratings).square() + self.penalty * size).mean()
        self.log("loss/ratings", loss)
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        if self.kind == "nmf":
            for factors in (self.users, self.items):
                factors.data[:, 1:].clamp_(min=0)

    def validation_step(self, batch: list[Tensor]) -> None:
        number, rows, columns, ratings = batch
        error = self(rows, columns)[0] - ratings
        self.errors.update(torch.stack([number // 2**20, number % 2**20, error], dim=1))  # float32

    def on_validation_epoch_end(self) -> None:
        # A distributed sampler repeats rows to even out the processes; count each once.
        errors = self.errors.compute().cpu().numpy()
        errors = errors[np.unique(errors[:, :2] @ [2.0**20, 1], return_index=True)[1], 2]
        self.errors.reset()
        self.log("preferences/rmse", float(np.sqrt(np.mean(errors**2))))
        profile = self.profile().shard()
        lists = {
            name: hold_election(rule, profile, self.k).winners for name, rule in self.rules.items()
        }
        self.winners = {
            name: [profile.names[item] for item in items] for name, items in lists.items()
        }
        for name, served in measure(profile, lists).items():
            self.log_dict(
                {f"election/{name}/{key}": value for key, value in flat_metrics(served).items()}
            )

    test_step, on_test_epoch_end = validation_step, on_validation_epoch_end

    def factors(self) -> dict[str, np.ndarray]:
        """`voters`, `items` and their `names`, such that a dot product is a rating."""
        users, items = (
            factors.detach().cpu().numpy().copy() for factors in (self.users, self.items)
        )
        users[:, 0] += float(self.mean)
        names = np.array(self.ratings["item"].unique().sort().to_list())
        return {
            "voters": np.insert(users, 1, 1, axis=1),
            "items": np.insert(items, 0, 1, axis=1),
            "names": names,
        }

    def profile(self) -> FactorProfile:
        """The most rated items. Each rating known in training is a vote, and heads its ballot."""
        known = self.ratings.filter(~pl.col("held_out"))
        factors = self.factors()
        rows, columns = known["row"].to_numpy(), known["column"].to_numpy()
        counts = np.bincount(columns, minlength=len(factors["items"]))
        own = OwnVotes.of(
            len(self.users), rows, columns, np.ones_like(rows), known["rating"].to_numpy()
        )
        profile = FactorProfile(
            factors["voters"], factors["items"], factors["names"].tolist(), own=own
        )
        return profile.only((-counts).argsort(kind="stable").argsort() < self.candidates)
