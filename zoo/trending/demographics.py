"""Who uses the winners, against who is in the electorate: section 5.5 of "Equality of Voice"."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.elections.metrics import Groups
from zoo.support.hashing import Keys, text_keys
from zoo.support.progress import note
from zoo.tables.values import indexed
from zoo.trending.preferences import places

UNDER_REPRESENTED = 0.8  # of a group's share of the electorate
MAX_CATEGORIES = 50


class Demographics:
    def __init__(self, users: pl.DataFrame | None) -> None:
        users = pl.DataFrame(schema={"user": pl.String}) if users is None else users
        keys = text_keys(users["user"])
        order = np.argsort(keys)
        self.keys: Keys = keys[order]
        self._traits: dict[str, Groups] = {}
        self.trust: pl.DataFrame | None = None
        if users.schema.get("trust") == pl.Float64:
            self.trust = pl.DataFrame({"user": keys, "trust": users["trust"]}).sort("user")
        for trait in users.drop("user").select(pl.col(pl.String)):
            if trait.drop_nulls().n_unique() > MAX_CATEGORIES:
                note(f"The users' column {trait.name!r} has over {MAX_CATEGORIES} values: skipped.")
            elif trait.count():
                names, codes = indexed(trait)
                self._traits[trait.name] = Groups(names, np.append(codes[order], -1))

    def groups(self, users: Keys, trait: str = "group") -> Groups | None:
        known = self._traits.get(trait)
        return known and Groups(known.names, known.of_row[places(users, self.keys)])

    def users_by_group(self, pairs: pl.DataFrame) -> dict[int, dict[str, int]]:
        """For each item's key, how many users of each group it has."""
        found: dict[int, dict[str, int]] = {}
        if groups := self.groups(pairs["user"].to_numpy()):
            counts = pairs.with_columns(group=groups.of_row).filter(pl.col("group") >= 0)
            for item, group, users in counts.group_by("item", "group").len().sort("group").rows():
                found.setdefault(item, {})[groups.names[group]] = users
        return found

    def make_up(self, pairs: pl.DataFrame, voters: Keys, items: Keys) -> list["MakeUp"]:
        """For each trait, of the users of these sorted items and of the electorate."""
        item = places(pairs["item"], items)
        users, item = places(pairs["user"].to_numpy()[item >= 0], self.keys), item[item >= 0]
        electorate, found = places(voters, self.keys), []
        for trait, known in self._traits.items():
            size = len(known.names) + 1  # the first is "unknown"
            fair = np.bincount(known.of_row[electorate] + 1, minlength=size)[1:]
            cells = np.bincount(item * size + known.of_row[users] + 1, minlength=len(items) * size)
            counts = cells.reshape(len(items), size)[:, 1:]
            with np.errstate(invalid="ignore"):
                shares = counts / counts.sum(axis=1, keepdims=True)
                found.append(MakeUp(trait, known.names, shares, fair / fair.sum()))
        return found


class MakeUp(NamedTuple):
    trait: str
    groups: Sequence[str]
    shares: np.ndarray  # a row an item; NaN where no user's group is known
    fair: np.ndarray

    @property
    def bias(self) -> np.ndarray:
        return np.linalg.norm(self.shares - self.fair, axis=1)

    def of_winners(self, winners: list[int]) -> dict[str, float]:
        known = [item for item, bias in zip(winners, self.bias[winners]) if not np.isnan(bias)]
        if not known:
            return {}
        short = (self.shares[known] < UNDER_REPRESENTED * self.fair).mean(axis=0)
        found = {
            f"under_represented/{self.trait}/{g}": share for g, share in zip(self.groups, short)
        }
        return {f"demographic_bias/{self.trait}": self.bias[known].mean()} | found

    def extremes(self) -> dict[str, list[int]]:
        """The most and the least biased quarter of the items, 100 at most."""
        order = self.bias.argsort(kind="stable")[: np.isfinite(self.bias).sum()].tolist()
        size = min(100, len(order) // 4)
        return {"most": order[-size:], "least": order[:size]} if size else {}
