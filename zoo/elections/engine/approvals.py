"""Approval ballots by item, and the greedy search that sequential rules share."""

import heapq
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from zoo.elections.engine.arrays import Ints, offsets_of
from zoo.elections.profile import Profile


class Approvals:
    """`approvals[item]` is the rows that approve it; `counts[item]` how many voters those are."""

    def __init__(self, profile: Profile, depth: int | None = None) -> None:
        rows, items = profile.approved(depth)
        self.counts = profile.tally(items, profile.voting[rows])
        self._rows = rows[np.argsort(items, kind="stable")]
        self._offsets = offsets_of(np.bincount(items, minlength=profile.candidates))

    def __getitem__(self, item: int) -> Ints:
        return self._rows[self._offsets[item] : self._offsets[item + 1]]


class LazyBest:
    """Picks the cheapest item again and again, for costs that only ever rise.

    An item's last known cost is then a lower bound, so most items are never looked at again and
    exact fractions cost little (Minoux's lazy greedy).
    """

    def __init__(self, profile: Profile, lower_bounds: Iterable[tuple[int, Any]]) -> None:
        lot = profile.lot.tolist()
        self._heap = [(bound, lot[item], item) for item, bound in lower_bounds]
        heapq.heapify(self._heap)
        self._on_decision = profile.on_decision

    def pop(self, cost_of: Callable[[int], Any]) -> tuple[int, Any, bool]:
        """The cheapest item, its cost, and whether the lot had to choose it."""
        heap = self._heap
        fresh: set[int] = set()

        def refresh(limit: Any = None) -> None:
            while heap and heap[0][2] not in fresh and (limit is None or heap[0][0] <= limit):
                _, lot, item = heap[0]
                heapq.heapreplace(heap, (cost_of(item), lot, item))
                fresh.add(item)

        refresh()
        cost, _, best = heapq.heappop(heap)
        refresh(cost)
        self._on_decision(1, 0)
        return best, cost, bool(heap) and heap[0][0] == cost
