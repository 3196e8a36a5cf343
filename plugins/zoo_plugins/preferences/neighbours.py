from typing import Annotated

import numpy as np
import polars as pl
from annotated_types import Gt, Interval
from scipy import sparse

from zoo.support import Keys
from zoo.trending import Activity, PreferenceModel, Preferences, Vectors, places

_FORGOTTEN = 0.02  # of the user's strongest habit, so that silence alone never empties a ballot
_RECENT_HALF_LIFE = 1.0  # days
_LIKENESS_TO_ANYONE = 0.3
_RECENT_WEIGHT = 0.05  # of earlier use, beside this cycle's votes
_HABIT_POWER = 0.6
_MIN_TRUST = 0.1
_CHANCE_OF_A_HABIT = 0.1  # that a silent user would have used what they use in every cycle


class Neighbours(PreferenceModel):
    """The default, for bare logs: a user's own habits first, then what similar users use now.

    An account counts once for an item in a cycle, however often it posts. Nothing that others do
    can lift an item above the candidates that the user has used before.

    Args:
        half_life: days after which a use counts half as much.
        rank: the number of dimensions in which users are compared.
        strict: rank the items that a user has never used by how many accounts ever have, not by
            their use now. Steering others' ballots then takes as many accounts as a well-known
            item has had, but the list misses most of what is new.
    """

    def __init__(
        self,
        half_life: Annotated[float, Gt(0)] = 5.0,
        rank: Annotated[int, Interval(ge=1, le=256)] = 8,
        strict: bool = False,
    ) -> None:
        self.half_life, self.rank, self.strict = half_life, rank, strict

    def update(self, cycle: Activity) -> None:
        habits = cycle.pairs.select("user", "item", weight=1.0, recent=1.0, age=0.0)
        if (earlier := self.state.get("habits")) is not None:
            earlier = earlier.drop("strength").with_columns(
                pl.col("weight") * 0.5 ** (cycle.days_passed / self.half_life),
                pl.col("recent") * 0.5 ** (cycle.days_passed / _RECENT_HALF_LIFE),
                pl.col("age") + cycle.days_passed,
            )
            habits = pl.concat([earlier.filter(pl.col("age") < cycle.horizon_days), habits])
            sums = (pl.col("weight", "recent").sum(), pl.col("age").min())
            habits = habits.group_by("user", "item").agg(*sums)
        strength = pl.col("weight") / pl.col("weight").max().over("user")
        habits = habits.filter(strength >= _FORGOTTEN, pl.col("weight") > 0).sort("user", "item")
        habits = habits.with_columns(strength=strength)
        self.state["habits"] = habits
        self._embed(habits, cycle)

    def infer(self, votes: Activity, voters: Keys, candidates: Keys) -> Preferences:
        tastes = Vectors.load(self.state["users"], self.rank + 1)
        habits = self.state["habits"].filter(pl.col("item").is_in(pl.Series(candidates).implode()))
        # An account that uses many items says less about each.
        now = votes.pairs.with_columns(influence=pl.len().over("user") ** -0.5)
        before = habits.with_columns(influence=_RECENT_WEIGHT * pl.col("recent") ** 0.5)
        used = pl.concat([part.select("user", "item", "influence") for part in (now, before)])
        item, user = places(used["item"], candidates), places(used["user"], tastes.keys)
        kept = (item >= 0) & (user >= 0)
        uses = sparse.csr_array(
            (used["influence"].to_numpy()[kept], (item[kept], user[kept])),
            (len(candidates), len(tastes.keys)),
        )
        items = (uses @ (tastes.rows * self.state["trust"].to_numpy())).astype(np.float32)

        item, user = item[len(now) :], user[len(now) :]
        appeal = np.einsum("ij,ij->i", tastes.rows[user], items[item]).clip(min=0) + 0.05
        if self.strict:
            items[:, :-1], items[:, -1] = (
                0,
                np.bincount(item, votes.trust_of(habits["user"]), len(items)),
            )
        above_all = 2 * np.linalg.norm(items, axis=1).max() + 1
        scores = above_all * (1 + appeal * habits["strength"].to_numpy() ** _HABIT_POWER)
        return Preferences(tastes.of(voters), items, habits.select("user", "item", score=scores))

    def chances(self, votes: Activity, voters: Keys, candidates: Keys) -> pl.DataFrame:
        """From each user's own uses before this cycle: how often they came, and how lately."""
        earlier = pl.col("age") > 0
        uses = pl.when(earlier).then("weight").otherwise(pl.col("weight") - 1)
        rate = uses * (1 - 0.5 ** (votes.cycle_days / self.half_life))
        lately = pl.when(earlier).then(0.5 ** (pl.col("age") / votes.cycle_days)).otherwise(0)
        habits = self.state["habits"].filter(pl.col("item").is_in(pl.Series(candidates).implode()))
        return habits.select("user", "item", chance=_CHANCE_OF_A_HABIT * (rate + lately / 2))

    def _embed(self, habits: pl.DataFrame, cycle: Activity) -> None:
        """The leading singular vectors of who uses what, refined from the last cycle's."""
        user = habits["user"].rle_id().to_numpy()
        users = habits["user"].filter(habits["user"].is_first_distinct()).to_numpy()
        shared = habits["item"].value_counts().filter(pl.col("count") > 1)["item"].sort().to_numpy()
        item = places(habits["item"], shared)
        user, weight = user[item >= 0], habits["strength"].to_numpy()[item >= 0]
        strength = np.sqrt(weight / np.bincount(user, weight)[user]).astype(np.float32)
        uses = sparse.csr_array((strength, (user, item[item >= 0])), (len(users), len(shared)))

        axes = Vectors.load(self.state.get("axes"), self.rank).of(shared, 1e-3, cycle.seed)
        given = cycle.trust_of(users)
        for _ in range(3):
            spanned = np.linalg.qr(uses.T @ (given[:, None] * (uses @ axes)))[0]
            axes[:, : spanned.shape[1]], axes[:, spanned.shape[1] :] = spanned, 0
        directions = uses @ axes
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(min=1e-6)
        anyone = np.full((len(users), 1), _LIKENESS_TO_ANYONE**0.5, np.float32)
        # An account that has only ever used one item that others use says little about the crowd.
        trust = (np.diff(uses.indptr) - 1).clip(_MIN_TRUST, 1) * given
        self.state["trust"] = pl.DataFrame({"trust": trust})
        self.state["axes"] = Vectors(shared, axes).frame()
        self.state["users"] = Vectors(users, np.hstack([directions, anyone])).frame()
