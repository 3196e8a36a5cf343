"""The votes that users cast themselves, which come before any inferred preference."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from zoo.elections.arrays import NO_ITEM, Floats, Ints, Mask, offsets_of, ragged_range
from zoo.elections.scoring import OWN_VOTE
from zoo.hashing import Keys, mix


@dataclass(frozen=True)
class OwnVotes:
    """Row `voters[i]` voted `counts[i]` times for `items[i]`. Sorted by row; a pair stands once.

    They head a ballot by `priority` (a rating, say), then by count, then by lot.
    """

    rows: int
    voters: Ints
    items: Ints
    counts: Ints
    priority: Floats

    @classmethod
    def of(
        cls, rows: int, voters: Ints, items: Ints, counts: Ints, priority: Floats | None = None
    ) -> Self:
        order = np.argsort(voters, kind="stable")
        priority = np.zeros(len(order)) if priority is None else priority
        return cls(rows, voters[order], items[order], counts[order].astype(int), priority[order])

    @cached_property
    def lengths(self) -> Ints:
        return np.bincount(self.voters, minlength=self.rows)

    @cached_property
    def _offsets(self) -> Ints:
        return offsets_of(self.lengths)

    def ranks(self, voter_keys: Keys, item_keys: Keys) -> Ints:
        """Each vote's rank among its voter's, from 1 for the least preferred."""
        draws = mix(voter_keys[self.voters] ^ item_keys[self.items])
        ranks = np.empty(len(draws), np.int64)
        ranks[np.lexsort((~draws, self.counts, self.priority, self.voters))] = np.arange(len(draws))
        return ranks - self._offsets[self.voters] + 1

    def write_over(self, scores: Floats, rows: Ints, column_of: Ints, ranks: Ints) -> None:
        lines, places = ragged_range(self.lengths[rows])
        entries = self._offsets[rows[lines]] + places
        columns = column_of[self.items[entries]]
        shown = columns != NO_ITEM
        scores[lines[shown], columns[shown]] = OWN_VOTE * ranks[entries[shown]]

    def rows_for(self, item: int) -> Mask:
        cast = np.zeros(self.rows, bool)
        cast[self.voters[self.items == item]] = True
        return cast

    def only(self, keep: Mask) -> Self:
        kept = keep[self.items]
        items = (np.cumsum(keep) - 1)[self.items[kept]]
        return type(self)(
            self.rows, self.voters[kept], items, self.counts[kept], self.priority[kept]
        )

    def of_rows(self, rows: slice) -> Self:
        part = slice(self._offsets[rows.start], self._offsets[rows.stop])
        voters = self.voters[part] - rows.start
        return type(self)(
            rows.stop - rows.start, voters, self.items[part], self.counts[part], self.priority[part]
        )
