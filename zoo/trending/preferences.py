"""The contract for a preference model, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from zoo.support.hashing import Keys, counter_keys, mix, text_keys


@dataclass(frozen=True)
class Activity:
    """The events of one span of time.

    `events` has `user` and `item` as 64-bit keys (`zoo.support.text_keys` of their names), `time`,
    and `value` and `text` where the log has them. A post without a hashtag has a null item.
    """

    events: pl.DataFrame
    end: datetime
    days_passed: float  # since the end of the last span that the model saw
    horizon_days: float  # after which the electorate forgets a silent user
    seed: int
    cycle_days: float = 1.0
    neutral: float | None = None  # of the ratings, if the values are ratings
    trust: pl.DataFrame | None = None  # `user`, sorted, and `trust`

    @cached_property
    def uses(self) -> pl.DataFrame:
        """The events, but for those on an item that the user last rated no higher than neutral."""
        if self.neutral is None:
            return self.events
        liked = (pl.col("value") > self.neutral).fill_null(True)
        return self.events.filter(liked & liked.last().over("user", "item"))

    def trust_of(self, users: Keys | pl.Series) -> np.ndarray:
        """How far each may steer other users' ballots, from 0 to 1."""
        if self.trust is None:
            return np.ones(len(users), np.float32)
        found = places(users, self.trust["user"].to_numpy())
        return np.append(self.trust["trust"], 1).astype(np.float32)[found]

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """`user`, `item`, `count` and the last `value` of the uses, once a pair, sorted."""
        value = pl.col("value").last() if "value" in self.events.columns else pl.lit(0.0)
        uses = self.uses.drop_nulls("item").group_by("user", "item")
        return uses.agg(count=pl.len(), value=value).sort("user", "item")


@dataclass(frozen=True)
class Preferences:
    """A voter ranks the candidates by dot product; an all-zero row abstains.

    `known` may list `user`, `item` and `score` for pairs whose score replaces the product.
    """

    voters: Any  # an array or a SciPy sparse matrix, with a row for each voter asked about
    items: np.ndarray
    known: pl.DataFrame | None = None


class PreferenceModel(ABC):
    """Infers a ballot for every user. Its options are the typed arguments of its `__init__`.

    Keep all that is learned in `state`, as data frames. They are saved for `--resume`, and put back
    after a trial, such as a cycle that is still open. Users' own votes are placed first for you.
    """

    needs_text = False
    value: str | None = None  # what it takes the values for: a rating, a duration or a count

    @cached_property
    def state(self) -> dict[str, pl.DataFrame]:
        return {}

    def update(self, cycle: Activity) -> dict[str, float] | None:
        """Learn from one cycle. May return metrics, such as the error made in foreseeing it."""
        return None

    @abstractmethod
    def infer(self, votes: Activity, voters: Keys, candidates: Keys) -> Preferences:
        """Called after `update`, with the votes of this election. Both key arrays are sorted."""

    def chances(self, votes: Activity, voters: Keys, candidates: Keys) -> pl.DataFrame | None:
        """`user`, `item` and the `chance` that the user would have used it, for a `CycleRule`.

        With None, each user's first three choices get a small chance.
        """
        return None

    def forget(self, users: Keys, items: Keys) -> None:
        """Unlearn these blocked users, who used these items. The next call is to `update`."""
        is_kept = ~pl.col("user").is_in(pl.Series(users).implode())
        self.state |= {n: t.filter(is_kept) for n, t in self.state.items() if "user" in t.columns}


def keyed(names: pl.Series, seed: int = 0) -> pl.Series:
    """Names as the keys that stand for them everywhere in trends."""
    distinct = names.drop_nulls().unique()
    keys = text_keys(distinct, seed)
    return names.replace_strict(distinct, keys, default=None, return_dtype=pl.UInt64)


def places(keys: Keys | pl.Series, among: Keys) -> np.ndarray:
    """Find keys in a sorted array.

    Args:
        keys: those to find.
        among: the sorted array.

    Returns:
        Each key's index in it, or -1.

    Examples:
        >>> places(np.array([30, 7], np.uint64), np.array([10, 30], np.uint64)).tolist()
        [1, -1]
    """
    keys = np.asarray(keys)
    if not len(among):
        return np.full(len(keys), -1)
    if len(keys) > 2**16 and not (keys[1:] >= keys[:-1]).all():  # a hash join beats cache misses
        return pl.Series(keys).replace_strict(among, np.arange(len(among)), default=-1).to_numpy()
    found = np.searchsorted(among, keys).clip(max=len(among) - 1)
    return np.where(among[found] == keys, found, -1)


class Vectors(NamedTuple):
    """A vector for each of some sorted keys, and its passage in and out of a model's state."""

    keys: Keys
    rows: np.ndarray

    @classmethod
    def load(cls, frame: pl.DataFrame | None, dim: int) -> "Vectors":
        if frame is None or frame.is_empty():
            return cls(np.empty(0, np.uint64), np.empty((0, dim), np.float32))
        return cls(frame["key"].to_numpy(), frame["vector"].to_numpy())

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({"key": self.keys, "vector": self.rows.astype(np.float32, copy=False)})

    def without(self, keys: Keys) -> "Vectors":
        kept = ~np.isin(self.keys, keys)
        return Vectors(self.keys[kept], self.rows[kept])

    def of(self, keys: Keys, noise: float = 0.0, seed: int = 0) -> np.ndarray:
        """The rows of these keys. An unknown key gets zeros, or its own uniform `noise`."""
        found = places(keys, self.keys)
        rows = np.zeros((len(keys), self.rows.shape[1]), np.float32)
        rows[found >= 0] = self.rows[found[found >= 0]]
        if noise:
            columns = counter_keys(np.arange(rows.shape[1]), seed << 20)
            rows[found < 0] = noise * (mix(keys[found < 0, None] ^ columns) / 2**63 - 1)
        return rows
