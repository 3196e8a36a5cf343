"""Ballots that are written out: rankings of any length, stored end to end."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from zoo.elections.engine.arrays import (
    NO_ITEM,
    Floats,
    Ints,
    Mask,
    item_dtype,
    offsets_of,
    ragged_range,
)
from zoo.elections.profile import Ballots, NextChoice, Profile, checked_weights, numbered
from zoo.errors import ZooError
from zoo.support.hashing import Keys, counter_keys, made_distinct, mix, text_keys
from zoo.support.parallel import map_threads, slices

BLOCK_ENTRIES = 2**20
SMALL_ENTRIES = 2**22  # up to here NumPy is done before the compiled kernels have loaded


class RankedProfile(Profile):
    """`items[offsets[row]:offsets[row + 1]]` is a ballot, best first.

    `tied[i]` marks an entry that shares its rank with the one before. Only approval rules count
    such ballots. `approving[row]`, if given, is how many entries the voter said that they approve.
    """

    def __init__(
        self,
        items: Ints,
        offsets: Ints,
        names: Sequence[str],
        weights: ArrayLike | None = None,
        *,
        tied: Mask | None = None,
        approving: Ints | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(names, checked_weights(weights, len(offsets) - 1), seed)
        self._offsets = offsets
        self._tied = tied if tied is not None and tied.any() else None
        self._approving = approving
        if len(items) > SMALL_ENTRIES and self._adopt_quickly(items):
            return
        if len(items) and not 0 <= items.min() <= items.max() < self.candidates:
            entry = np.flatnonzero((items < 0) | (items >= self.candidates))[0]
            raise ZooError(
                f"Ballot {np.searchsorted(offsets, entry, 'right')} ranks the item with index "
                f"{items[entry]}. Use 0 to {self.candidates - 1}, and -1 only to pad the end."
            )
        self._items = items.astype(item_dtype(self.candidates), copy=False)
        list(map_threads(self._refuse_repeats, self._blocks()))

    @classmethod
    def from_rankings(
        cls,
        rankings: Ints | Sequence[Sequence[int]],
        names: Sequence[str] | None = None,
        weights: ArrayLike | None = None,
        seed: int = 0,
    ) -> Self:
        """From lists of item indexes, best first, or an array of them padded with -1."""
        if not isinstance(rankings, np.ndarray):
            lengths = np.array([len(ranking) for ranking in rankings], np.int64)
            items = np.array(list(chain.from_iterable(rankings)) or np.empty(0, int))
        elif rankings.ndim != 2:
            raise ZooError(f"Rankings need a row a voter, not the shape {rankings.shape}.")
        elif (rankings[:, -1:] != NO_ITEM).all():
            lengths, items = np.full(len(rankings), rankings.shape[1]), rankings.ravel()
        else:
            filled = np.logical_or.accumulate(rankings[:, ::-1] != NO_ITEM, axis=1)[:, ::-1]
            lengths, items = filled.sum(axis=1), rankings[filled]
        if items.dtype.kind not in "iu":
            raise ZooError(f"Rankings hold whole item indexes, not {items.dtype} values.")
        names = numbered(int(items.max(initial=0)) + 1) if names is None else names
        return cls(items, offsets_of(lengths), names, weights, seed=seed)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self._offsets)

    @cached_property
    def voter_keys(self) -> Keys:
        """Made from what the ballot says, so that the order of the ballots cannot matter."""
        keys = counter_keys(self.weights)
        by_name = np.append(text_keys(self.names), np.uint64(0))
        for rows in self._blocks():
            block = self._padded(rows)
            marks = mix(by_name[block] ^ counter_keys(np.arange(block.shape[1])))
            keys[rows] += marks.sum(axis=1, where=block != NO_ITEM)
        return made_distinct(keys)

    def rankings(self) -> Iterator[Ballots]:
        self._refuse_equal_ranks()
        for rows in self._blocks():
            yield Ballots(rows, self._padded(rows), self.voting[rows])

    def top(self, depth: int, rows: Ints | None = None, among: Mask | None = None) -> Ints:
        rows = np.arange(self.rows) if rows is None else rows
        among = np.ones(self.candidates, bool) if among is None else among
        cursor = self._offsets[rows]
        top = np.full((len(rows), depth), NO_ITEM, self._items.dtype)
        for place in range(min(depth, self.lengths.max(initial=0))):
            top[:, place] = self._seek(cursor, self._offsets[rows + 1], among)
            cursor += 1
        return top

    def next_choice(self) -> NextChoice:
        cursors = self._offsets[:-1].copy()

        def advance(rows: Ints, standing: Mask) -> Ints:
            cursor = cursors[rows]
            choice = self._seek(cursor, self._offsets[rows + 1], standing)
            cursors[rows] = cursor
            return choice

        return advance

    def positions(self, items: Sequence[int]) -> Iterator[tuple[slice, Ints]]:
        """Items that share a rank all take its first place."""
        column = np.full(self.candidates, NO_ITEM)
        column[list(items)] = np.arange(len(items))
        for rows in self._blocks():
            first, last = self._offsets[rows.start], self._offsets[rows.stop]
            entries = first + np.flatnonzero(column[self._items[first:last]] != NO_ITEM)
            owners = np.searchsorted(self._offsets, entries, "right") - 1
            places = np.repeat(self.lengths[rows, None], len(items), axis=1)
            found = self._rank_starts(entries) - self._offsets[owners]
            places[owners - rows.start, column[self._items[entries]]] = found
            yield rows, places

    def approved(self, depth: int | None = None) -> tuple[Ints, Ints]:
        """Equal ranks are approved together or not at all."""
        if self._tied is None and self._approving is None:
            return super().approved(depth)
        rows, places = ragged_range(self.lengths)
        if self._approving is not None and depth is None:
            keep = places < self._approving[rows]
        else:
            ranks = self._rank_starts(np.arange(len(rows))) - self._offsets[rows]
            keep = ranks < (depth or self.default_depth)
        return rows[keep], self._items[keep]

    def votes(self, distinct: bool = False) -> Floats:
        """One vote for every item that a ballot names, or on approval ballots approves."""
        if self._approving is not None:
            rows, items = self.approved()
            return self.tally(items, self.weights[rows]).astype(float)
        return self.tally(self._items, np.repeat(self.weights, self.lengths)).astype(float)

    def cast_for(self, item: int, rows: Ints) -> Mask:
        return self._items[self._offsets[rows]] == item

    def _adopt_quickly(self, items: Ints) -> bool:
        """False if anything is wrong, which the slower checks then name."""
        from zoo.elections.engine.ranked_kernels import copy_if_valid

        self._items = np.empty(len(items), item_dtype(self.candidates))

        def copy(rows: slice) -> bool:
            offsets = self._offsets[rows.start : rows.stop + 1]
            return copy_if_valid(items, offsets, self.candidates, self._items)

        return all(list(map_threads(copy, self._blocks())))

    def _seek(self, cursor: Ints, end: Ints, among: Mask) -> Ints:
        """Move each cursor, in place, to its next item out of `among`."""
        self._refuse_equal_ranks()
        found = np.full(len(cursor), NO_ITEM, self._items.dtype)
        if len(self._items) > SMALL_ENTRIES:
            from zoo.elections.engine.ranked_kernels import seek

            seek(self._items, cursor, end, among, found)
            return found
        seeking, stride = np.flatnonzero(cursor < end), 1
        while len(seeking):
            ahead = np.minimum(cursor[seeking] + np.arange(stride)[:, None], end[seeking] - 1)
            skipped = np.logical_and.accumulate(~among[self._items[ahead]]).sum(axis=0)
            cursor[seeking] += skipped
            arrived = seeking[skipped < stride]
            found[arrived] = self._items[cursor[arrived]]
            seeking = seeking[(skipped == stride) & (cursor[seeking] < end[seeking])]
            stride = min(2 * stride, 1 + BLOCK_ENTRIES // (len(seeking) + 1))
        return found

    def _blocks(self) -> list[slice]:
        return slices(self.rows, BLOCK_ENTRIES // self.lengths.max(initial=1))

    def _padded(self, rows: slice) -> Ints:
        lengths = self.lengths[rows]
        entries = self._items[self._offsets[rows.start] : self._offsets[rows.stop]]
        if len(entries) == len(lengths) * lengths.max():
            return entries.reshape(len(lengths), lengths.max())
        block = np.full((len(lengths), lengths.max()), NO_ITEM, entries.dtype)
        block[np.arange(block.shape[1]) < lengths[:, None]] = entries
        return block

    def _rank_starts(self, entries: Ints) -> Ints:
        if self._tied is None:
            return entries
        starts = np.flatnonzero(~self._tied)
        return starts[np.searchsorted(starts, entries, "right") - 1]

    def _refuse_repeats(self, rows: slice) -> None:
        ordered = np.sort(self._padded(rows).astype(np.int32), axis=1)
        repeats = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NO_ITEM)
        if repeats.any():
            row, place = np.argwhere(repeats)[0]
            name = self.names[ordered[row, place]]
            raise ZooError(f"Ballot {rows.start + row + 1} ranks {name!r} twice. Keep the first.")

    def _refuse_equal_ranks(self) -> None:
        if self._tied is not None:
            ballot = np.searchsorted(self._offsets, self._tied.argmax(), "right")
            raise ZooError(
                f"Ballot {ballot} has equal ranks, and this rule needs strict rankings. Use "
                "approval, pav, phragmen or equal_shares, or break the ties in the file."
            )

    def _keep_items(self, keep: Mask) -> None:
        kept = keep[self._items]
        before = offsets_of(kept.astype(np.int8))
        starts = self._offsets[:-1]
        if self._approving is not None:
            self._approving = before[starts + self._approving] - before[starts]
        if self._tied is not None:
            tied = np.diff(self._rank_starts(np.flatnonzero(kept)), prepend=-1) == 0
            self._tied = tied if tied.any() else None
        self._items = (np.cumsum(keep) - 1).astype(self._items.dtype)[self._items[kept]]
        self._offsets = before[self._offsets]

    def _keep_rows(self, rows: slice) -> None:
        entries = slice(self._offsets[rows.start], self._offsets[rows.stop])
        self._items = self._items[entries]
        self._offsets = self._offsets[rows.start : rows.stop + 1] - entries.start
        if self._tied is not None:  # stays set, so that every process refuses together
            self._tied = self._tied[entries] if len(self._items) else np.zeros(1, bool)
        if self._approving is not None:
            self._approving = self._approving[rows]
