"""A log of ratings as Lightning's data."""

from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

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
