"""Preference models for ratings and reading times."""

from datetime import timedelta
from typing import Annotated

import numpy as np
import polars as pl
from annotated_types import Gt, Interval
from scipy import sparse

from zoo.support import Keys
from zoo.trending import (
    Activity,
    PreferenceModel,
    Preferences,
    ValueKind,
    Vectors,
    as_ratings,
    places,
    with_events,
)
from zoo_plugins.preferences.solver import refit


class Svd(PreferenceModel):
    """Biased matrix factorisation. Paterek, "Improving Regularized Singular Value Decomposition".

    Each cycle refits only the users and items that it touched. A user's actual ratings replace the
    predicted ones.

    Args:
        value: what the log's value column holds. Durations and counts become ratings of 1 to 5.
        rank: the number of factors.
        penalty: on the factors' squares, in units of the ratings' standard deviation; by
            default 12 for svd and 7 for nmf.
        sweeps: alternations between users and items in each cycle.
        memory: days for which a rating is kept.
    """

    floor, usual_penalty = -np.inf, 12.0
    value: ValueKind

    def __init__(
        self,
        value: ValueKind = "rating",
        rank: Annotated[int, Interval(ge=1, le=512)] = 32,
        penalty: Annotated[float, Gt(0)] | None = None,
        sweeps: Annotated[int, Interval(ge=1, le=1000)] = 8,
        memory: Annotated[float, Interval(gt=0, le=100_000)] = 365.0,
    ) -> None:
        self.value, self.rank, self.penalty = value, rank, penalty or self.usual_penalty
        self.sweeps, self.memory = sweeps, timedelta(days=memory)

    def update(self, cycle: Activity) -> dict[str, float]:
        """Returns the error on this cycle's ratings, as predicted before it."""
        kept = self.state.get("ratings")
        if kept is not None:
            kept = kept.drop("rating").filter(pl.col("time") > cycle.end - self.memory)
        totals = with_events(kept, cycle.events, self.value)
        totals = totals.with_columns(rating=as_ratings(totals, self.value))
        is_new = totals["time"] >= (cycle.events["time"].min() or cycle.end)
        metrics = {}
        if kept is not None and len(kept) and len(new := totals.filter(is_new)):
            errors = self.predict(new["user"].to_numpy(), new["item"].to_numpy()) - new["rating"]
            metrics["rmse"] = float(np.sqrt(np.mean(np.square(np.asarray(errors)))))
        self.state["ratings"] = totals
        if len(totals):
            self._fit(totals, is_new.to_numpy(), cycle)
        return metrics

    def predict(self, users: Keys, items: Keys) -> np.ndarray:
        ratings = self.state["ratings"]["rating"].to_numpy()
        predicted = np.einsum("ij,ij->i", *self._factors(users, items))
        return predicted.clip(ratings.min(), ratings.max())

    def infer(self, votes: Activity, voters: Keys, candidates: Keys) -> Preferences:
        users, items = self._factors(voters, candidates)
        users[places(voters, self._vectors("users").keys) < 0] = 0  # no ratings, no ballot
        rated = self.state["ratings"].filter(pl.col("item").is_in(pl.Series(candidates).implode()))
        return Preferences(users, items, rated.select("user", "item", score="rating"))

    def forget(self, users: Keys, items: Keys) -> None:
        """Their items are fitted afresh at the next update."""
        super().forget(users, items)
        self.state["items"] = self._vectors("items").without(items).frame()

    def _vectors(self, side: str) -> Vectors:
        return Vectors.load(self.state.get(side), self.rank + 1)

    def _factors(self, users: Keys, items: Keys) -> tuple[np.ndarray, np.ndarray]:
        """With the mean and the biases folded in, so that a dot product is a rating."""
        left, right = self._vectors("users").of(users), self._vectors("items").of(items)
        left[:, 0] += self.state["ratings"]["rating"].mean() or 0
        return np.insert(left, 1, 1, axis=1), np.insert(right, 0, 1, axis=1)

    def _fit(self, totals: pl.DataFrame, is_new: np.ndarray, cycle: Activity) -> None:
        ratings = totals["rating"].to_numpy()
        spread = float(ratings.std()) or 1.0
        keys, indexes, factors, touched = {}, {}, {}, {}
        for side, column in (("users", "user"), ("items", "item")):
            keys[side] = totals[column].unique().sort().to_numpy()
            indexes[side] = places(totals[column], keys[side]).astype(np.int32)
            unknown = places(keys[side], self._vectors(side).keys) < 0
            touched[side] = np.union1d(indexes[side][is_new], np.flatnonzero(unknown))
            start = self._vectors(side).of(keys[side], 0.2 * spread**0.5, cycle.seed)
            start[:, 1:] = abs(start[:, 1:]) if self.floor == 0 else start[:, 1:]
            start[unknown, 0] = 0
            factors[side] = start
        by_user = sparse.csr_array((ratings - ratings.mean(), (indexes["users"], indexes["items"])))
        by_item, penalty = by_user.T.tocsr(), self.penalty * spread
        users, items, limits = factors["users"], factors["items"], (penalty, self.floor)
        trust, alike = cycle.trust_of(keys["users"]), np.ones(len(items), np.float32)
        for _ in range(self.sweeps):
            refit(by_item, items, users, trust, touched["items"], *limits)
            refit(by_user, users, items, alike, touched["users"], *limits)
        self.state |= {side: Vectors(keys[side], factors[side]).frame() for side in keys}


class Nmf(Svd):
    """The same factorisation as `svd`, with factors that are never negative.

    After Luo, Zhou, Xia and Zhu, "An Efficient Non-Negative Matrix-Factorization-Based Approach to
    Collaborative Filtering for Recommender Systems", with biases added.
    """

    floor, usual_penalty = 0.0, 7.0
