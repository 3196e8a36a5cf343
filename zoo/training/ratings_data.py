"""A log of ratings as Lightning's data."""

from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from zoo.errors import ZooError
from zoo.support.hashing import mix
from zoo.tables import Layout, Source, events_of_posts, read_events
from zoo.tables.sources import located
from zoo.training.loaders import loader_of
from zoo.trending.preferences import keyed
from zoo.trending.ratings import ValueKind, as_ratings, with_events

_MIN_BATCH_SIZE, _MAX_STEPS = 2048, 100


class RatingBatch(NamedTuple):
    """One tensor for each field, indexed by rating. Users and items index `Ratings`'s names."""

    number: Tensor
    user: Tensor
    item: Tensor
    rating: Tensor


class Ratings:
    """A table of `user`, `item` and `rating`, with each name as its index in a sorted list."""

    def __init__(self, table: pl.DataFrame, users: pl.Series, items: pl.Series) -> None:
        self.users: list[str] = users.to_list()
        self.items: list[str] = items.to_list()
        indexed = table.select(
            pl.col("user").cast(pl.Enum(users)).to_physical().cast(pl.Int64),
            pl.col("item").cast(pl.Enum(items)).to_physical().cast(pl.Int64),
            pl.col("rating").cast(pl.Float32),
        )
        columns = (torch.tensor(column.to_numpy()) for column in indexed)
        self.columns = RatingBatch(torch.arange(len(table)), *columns)

    def __len__(self) -> int:
        return len(self.columns.number)

    def take(self, indexes: list[int]) -> RatingBatch:
        chosen = torch.from_numpy(np.array(indexes))
        return RatingBatch(*(column[chosen] for column in self.columns))


class RatingsData(LightningDataModule):
    """A log's ratings, some held out.

    Args:
        events: a table of `user`, `item`, `time` and `value`. A recipe without it is simulated.
        columns: other names for those columns.
        value: what `value` holds. Durations and counts become ratings of 1 to 5.
        val_share: the share of ratings held out.
        batch_size: ratings in a training step, on each device. By default 2,048, or enough to
            finish an epoch in 100 steps.
        seed: for the split.

    Examples:
        >>> from zoo.simulation import simulate_ratings
        >>> data = RatingsData(simulate_ratings(users=50, items=20, ratings=600))
        >>> len(data.train_set.users), len(data.train_set.items)
        (50, 20)
    """

    def __init__(
        self,
        events: str | Source = None,
        columns: dict[str, str] | None = None,
        value: ValueKind = "rating",
        val_share: float = 0.1,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=["events"], logger=False)
        self.events = events
        self.layout = cast(Layout, columns or {})
        self.value, self.val_share, self.batch_size, self.seed = value, val_share, batch_size, seed

    @property
    def split(self) -> dict[str, Any]:
        """What decides which ratings are held out."""
        return {"seed": self.seed, "val_share": self.val_share}

    @cached_property
    def train_set(self) -> Ratings:
        return self._part(held_out=False)

    @cached_property
    def val_set(self) -> Ratings:
        return self._part(held_out=True)

    def resolved_options(self) -> dict[str, Any]:
        return {"events": located(self.events), **self.hparams}

    def train_dataloader(self) -> DataLoader[Any]:
        return loader_of(self.train_set, self._batch_size(self.train_set), shuffle=True)

    def val_dataloader(self) -> DataLoader[Any]:
        return loader_of(self.val_set, self._batch_size(self.val_set))

    test_dataloader = val_dataloader

    @cached_property
    def _table(self) -> pl.DataFrame:
        events = events_of_posts(read_events(self.events, self.layout))
        totals = with_events(None, events.sort("time", maintain_order=True), self.value)
        keys = keyed(totals["user"], self.seed) ^ keyed(totals["item"], ~self.seed)
        held_out = mix(keys.to_numpy()) / 2**64 < self.val_share
        if held_out.all() or not held_out.any():
            raise ZooError(f"val_share={self.val_share} does not split {len(totals):,} ratings.")
        return totals.with_columns(rating=as_ratings(totals, self.value), held_out=held_out)

    def _part(self, held_out: bool) -> Ratings:
        users, items = (self._table[name].unique().sort() for name in ("user", "item"))
        return Ratings(self._table.filter(held_out=held_out), users, items)

    def _batch_size(self, ratings: Ratings) -> int:
        # Adam's step visits every user, so a fixed size would cost users times ratings.
        return self.batch_size or max(_MIN_BATCH_SIZE, -(-len(ratings) // _MAX_STEPS))
