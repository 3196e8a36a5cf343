"""An exact number for every voter: a ballot's value, a budget, a load."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from zoo.elections.engine.arrays import Ints, sum_by
from zoo.elections.profile import Profile


class Holdings:
    """Voters with the same history hold the same number, so each is worked out only once."""

    def __init__(self, profile: Profile, start: Any) -> None:
        self.profile = profile
        self.values = [start]
        self.kinds = np.zeros(profile.rows, np.int32)  # each row's index into `values`

    def census(self, rows: Ints, weights: Ints | None = None) -> Counter[Any]:
        """How many of these rows' voters hold each value, over all processes."""
        weights = self.profile.voting[rows] if weights is None else weights
        voters = sum_by(self.kinds[rows], weights, len(self.values))
        local = [(self.values[kind], int(voters[kind])) for kind in np.flatnonzero(voters)]
        census: Counter[Any] = Counter()
        for part in self.profile.gather(local):
            for value, count in part:
                census[value] += count
        return census

    def sum(self, rows: Ints, weights: Ints | None = None) -> Any:
        return sum(value * count for value, count in self.census(rows, weights).items())

    def update(self, rows: Ints, change: Callable[[Any], Any]) -> None:
        old = self.kinds[rows]
        present = np.flatnonzero(np.bincount(old))
        new = np.zeros(len(self.values), np.int32)
        index_of: dict[Any, int] = {}
        for kind in present:
            new[kind] = index_of.setdefault(change(self.values[kind]), len(index_of))
        self.kinds[rows] = len(self.values) + new[old]
        self.values.extend(index_of)
