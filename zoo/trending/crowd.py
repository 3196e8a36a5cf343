"""The contract for a rule that looks beyond one cycle's ballots, and what it is given."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from zoo.elections import Count, Rule
from zoo.elections.engine.arrays import Floats, Ints


class Pairs(NamedTuple):
    """Indexes of accounts and of items. Each pair stands once."""

    accounts: Ints
    items: Ints

    def by_item(self, size: int, amounts: Floats | None = None) -> np.ndarray:
        """How many pairs each item has, or the sum of their amounts."""
        return np.bincount(self.items, amounts, size)


@dataclass(frozen=True)
class Crowd:
    """What accounts did, in this cycle and lately. Items are indexes into `names`."""

    names: list[str]
    lot: Ints  # each item's place in the draw that settles ties: the lower wins
    votes: Pairs  # in this cycle's window
    habits: Pairs  # that the preference model expects of accounts, were they to post
    chances: Floats  # of each of those
    backers: Pairs  # who has used each item in the past two weeks, or two windows
    served: Floats  # by account: how many lists lately held an item that it used, with decay
    stories: list[tuple[int, int]]  # if the first item has a seat, the second belongs in it
    active: int  # accounts that voted in the window, for any item
    usually_active: float  # in a cycle
    is_whole_log: bool = False  # the only election, so that no item can gather users over time


@dataclass
class CycleCount(Count):
    # The fewest accounts that could win one seat, two and so on, with items of their own.
    prices: list[int] = field(default_factory=list)


class CycleRule(Rule):
    """In `zoo trends` it counts a `Crowd` in place of ballots, and it may leave seats empty."""

    @abstractmethod
    def count_cycle(self, crowd: Crowd, seats: int) -> CycleCount:
        """Elect at most `seats` distinct items."""
