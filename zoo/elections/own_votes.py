"""The votes that users cast themselves, which come before any inferred preference."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from zoo.elections.engine.arrays import NO_ITEM, Floats, Ints, Mask, offsets_of, ragged_range
from zoo.elections.engine.scoring import OWN_VOTE
from zoo.elections.scales import scale_of
from zoo.support.hashing import Keys, mix

REJECTED = -np.inf


@dataclass(frozen=True)
class OwnVotes:
    """Row `voters[i]` voted `counts[i]` times for `items[i]`. Sorted by row; a pair stands once.

    Votes head a ballot by count, then by `priority` (a rating, say), then by lot. An entry with a
    count of 0 is no vote but a known score: its `priority` replaces the inferred one. A score of
    REJECTED takes the item off the ballot.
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

    @classmethod
    def of_ratings(cls, rows: int, voters: Ints, items: Ints, ratings: Floats) -> Self:
        """Those above the middle of their scale are votes, and those below it rejections."""
        neutral = scale_of(ratings.min(initial=0), ratings.max(initial=0)).neutral
        scores = np.where(ratings < neutral, REJECTED, ratings)
        return cls.of(rows, voters, items, (ratings > neutral).astype(int), scores)

    @cached_property
    def lengths(self) -> Ints:
        return np.bincount(self.voters, minlength=self.rows)

    @property
    def rejections(self) -> Ints:
        return np.bincount(self.voters[self.priority == REJECTED], minlength=self.rows)

    @cached_property
    def _offsets(self) -> Ints:
        return offsets_of(self.lengths)

    def scores(self, voter_keys: Keys, item_keys: Keys) -> Floats:
        """The score to write in for each entry: for a vote, one above any that factors give."""
        scores, cast = self.priority.astype(np.float32), np.flatnonzero(self.counts)
        voters = self.voters[cast]
        draws = mix(voter_keys[voters] ^ item_keys[self.items[cast]])
        order = np.lexsort((~draws, self.priority[cast], self.counts[cast], voters))
        scores[cast[order]] = OWN_VOTE * (
            np.arange(len(cast)) - np.searchsorted(voters, voters) + 1
        )
        return scores

    def write_over(self, block: Floats, rows: Ints, column_of: Ints, scores: Floats) -> Mask:
        lines, places = ragged_range(self.lengths[rows])
        entries = self._offsets[rows[lines]] + places
        columns = column_of[self.items[entries]]
        shown = np.flatnonzero(columns != NO_ITEM)
        cells = lines[shown] * block.shape[1] + columns[shown]
        written = np.zeros(block.shape, bool)
        block.put(cells, scores[entries[shown]])
        written.put(cells, True)
        return written

    def rows_for(self, item: int | None) -> Mask:
        """Who voted for the item, or for any."""
        cast = np.zeros(self.rows, bool)
        cast[self.voters[(self.counts > 0) & (item is None or self.items == item)]] = True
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
