"""Rating factors trained under Lightning, with an election at each validation."""

from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import polars as pl
import torch
from lightning import LightningDataModule, LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchmetrics import CatMetric

from zoo import registry
from zoo.elections import FactorProfile, OwnVotes
from zoo.elections.election import hold_election
from zoo.elections.metrics import flat_metrics, measure
from zoo.errors import ZooError
from zoo.hashing import mix
from zoo.tables import Layout, Source, events_of_posts, read_events
from zoo.trending.preferences import keyed
from zoo.trending.ratings import ValueKind, as_ratings, with_events

_SMALLEST_BATCH, _MOST_STEPS = 2048, 100


class RatingsData(LightningDataModule):
    """A log's ratings, some held out.

    Args:
        events: a table of `user`, `item`, `time` and `value`. Left out, it is simulated.
        columns: other names for those columns.
        value: what `value` holds. Durations and counts become ratings of 1 to 5.
        val_share: the share of ratings held out.
        batch_size: ratings in a training step, on each device. By default 2,048, or enough to
            finish an epoch in 100 steps.
        seed: for the split.
    """

    def __init__(
        self,
        events: str | None = None,
        columns: dict[str, str] | None = None,
        value: ValueKind = "rating",
        val_share: float = 0.1,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.events: Source = events
        self.layout = cast(Layout, columns or {})
        self.value, self.val_share, self.batch_size, self.seed = value, val_share, batch_size, seed

    @cached_property
    def ratings(self) -> pl.DataFrame:
        """`user` and `item` as names, `row` and `column` as indexes, `rating` and `held_out`."""
        events = events_of_posts(read_events(self.events, self.layout)).sort(
            "time", maintain_order=True
        )
        totals = with_events(None, events, self.value)
        luck = mix(
            (keyed(totals["user"], self.seed) ^ keyed(totals["item"], ~self.seed)).to_numpy()
        )
        held_out = luck / 2**64 < self.val_share
        if held_out.all() or not held_out.any():
            raise ZooError(f"val_share={self.val_share} does not split {len(totals):,} ratings.")
        return totals.with_columns(
            row=pl.col("user").rank("dense").cast(int) - 1,
            column=pl.col("item").rank("dense").cast(int) - 1,
            rating=as_ratings(totals, self.value),
            held_out=held_out,
        )

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader(held_out=False)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._loader(held_out=True)

    test_dataloader = val_dataloader

    def _loader(self, held_out: bool) -> DataLoader[Any]:
        rows = self.ratings.filter(held_out=held_out).select("row", "column", "rating")
        columns = [torch.arange(len(rows)), *(torch.tensor(column.to_numpy()) for column in rows)]
        indexes: Any = range(len(rows))
        # Adam's step visits every user, so a fixed size would cost users times ratings.
        size = self.batch_size or max(_SMALLEST_BATCH, -(-len(rows) // _MOST_STEPS))
        return DataLoader(indexes, size, shuffle=not held_out, collate_fn=_Gather(columns))


class _Gather:
    def __init__(self, columns: list[Tensor]) -> None:
        self.columns = columns

    def __call__(self, indexes: list[int]) -> list[Tensor]:
        chosen = torch.from_numpy(np.array(indexes))
        return [column[chosen] for column in self.columns]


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
