"""Who uses the winners, against who is in the electorate: section 5.5 of "Equality of Voice"."""

import numpy as np
import polars as pl

from zoo.elections.metrics import Groups
from zoo.hashing import Keys, text_keys
from zoo.progress import note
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
        for trait in users.drop("user"):
            names = sorted(trait.drop_nulls().unique(), key=str.casefold)
            if len(names) > MAX_CATEGORIES:
                note(f"The users' column {trait.name!r} has over {MAX_CATEGORIES} values: skipped.")
            elif names:
                codes = trait.cast(pl.Enum(names)).to_physical().cast(int).fill_null(-1).to_numpy()
                self._traits[trait.name] = Groups(names, np.append(codes[order], -1))

    def groups(self, users: Keys, trait: str = "group") -> Groups | None:
        known = self._traits.get(trait)
        return known and Groups(known.names, known.of_row[places(users, self.keys)])

    def measure(
        self, pairs: pl.DataFrame, voters: Keys, lists: dict[str, Keys]
    ) -> dict[str, dict[str, float]]:
        """For each list, each trait's bias and each group's under-representation, over winners."""
        found: dict[str, dict[str, float]] = {name: {} for name in lists}
        winners = np.unique(np.concatenate(list(lists.values())))
        item = places(pairs["item"], winners)
        users, item = places(pairs["user"].to_numpy()[item >= 0], self.keys), item[item >= 0]
        electorate = places(voters, self.keys)
        for trait, known in self._traits.items():
            size = len(known.names)
            reference = np.bincount(known.of_row[electorate] + 1, minlength=size + 1)[1:]
            counts = np.zeros((len(winners), size + 1))
            np.add.at(counts, (item, known.of_row[users]), 1)
            for name, keys in lists.items():
                used = counts[places(keys, winners), :-1]
                used = used[used.any(axis=1)]
                if not len(used) or not reference.any():
                    continue
                shares, fair = used / used.sum(axis=1, keepdims=True), reference / reference.sum()
                found[name][f"demographic_bias/{trait}"] = np.linalg.norm(
                    shares - fair, axis=1
                ).mean()
                for group, short in zip(
                    known.names, (shares < UNDER_REPRESENTED * fair).mean(axis=0)
                ):
                    found[name][f"under_represented/{trait}/{group}"] = short
        return found
