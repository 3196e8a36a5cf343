"""Ballots that are never written out: a voter ranks items by a dot product of factors."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zoo.elections.engine import scoring
from zoo.elections.engine.arrays import NO_ITEM, Floats, Ints, Mask, aligned_block, item_dtype
from zoo.elections.own_votes import OwnVotes
from zoo.elections.profile import Ballots, NextChoice, Profile, checked_weights, numbered
from zoo.elections.ranked import RankedProfile
from zoo.errors import ZooError
from zoo.support.hashing import Keys, counter_keys, made_distinct
from zoo.support.parallel import map_threads, slices

SMALL_ENTRIES = 2**20  # sorting this many scores is quicker than loading the compiled kernels
CACHED_ENTRIES = 2**18  # scores in a block that the CPU's cache holds
JOB_ENTRIES = 2**22  # scores in one thread's job
SHORTLIST = 10


class FactorProfile(Profile):
    """`voters` (n x r, dense or SciPy sparse) and `items` (m x r) stand for n full rankings.

    A voter's `own` votes head the ballot. Equal scores fall in an order drawn for that voter, from
    `voter_keys` or else from the factors. A voter who scores every item alike ranks only their own
    votes. With a `device`, such as "cuda", large batches of voters are scored there.
    """

    def __init__(
        self,
        voters: Any,
        items: ArrayLike,
        names: Sequence[str] | None = None,
        weights: ArrayLike | None = None,
        *,
        own: OwnVotes | None = None,
        voter_keys: Keys | None = None,
        seed: int = 0,
        device: str | None = None,
    ) -> None:
        self._voters, self._items = scoring.checked_factors(voters, items)
        rows, candidates = self._voters.shape[0], len(self._items)
        names = numbered(candidates) if names is None else names
        if len(names) != candidates:
            raise ZooError(f"There are {len(names):,} names for {candidates:,} items. Match them.")
        super().__init__(names, checked_weights(weights, rows), seed)
        self._own = own
        self._device = device
        self._largest_item = float(scoring.norms(self._items, "items", 0).max())
        self._bounds = np.empty(rows, np.float32)
        keys = np.empty(rows, np.uint64) if voter_keys is None else voter_keys

        def summarise_block(part: slice) -> None:
            block = self._voters[part]
            norms = scoring.norms(block, "voters", part.start)
            self._bounds[part] = scoring.error_bounds(block, norms * self._largest_item)
            if voter_keys is None:
                keys[part] = scoring.content_keys(block) + counter_keys(self.weights[part])

        list(map_threads(summarise_block, slices(rows, 2**15)))
        self.voter_keys = made_distinct(keys)

    @cached_property
    def lengths(self) -> Ints:
        lengths = np.full(self.rows, self.candidates, item_dtype(self.candidates))
        lengths[self._indifferent] = self._own.lengths[self._indifferent] if self._own else 0
        if self._own:
            lengths -= self._own.rejections.astype(lengths.dtype)
        return lengths

    @property
    def active(self) -> Mask:
        return self._own.rows_for(None) if self._own else super().active

    def rankings(self) -> Iterator[Ballots]:
        if self._is_small:
            return self._written_out.rankings()
        return map_threads(self._sort, slices(self.rows, CACHED_ENTRIES // self.candidates))

    def top(self, depth: int, rows: Ints | None = None, among: Mask | None = None) -> Ints:
        if self._is_small:
            return self._written_out.top(depth, rows, among)
        rows = np.arange(self.rows, dtype=np.int32) if rows is None else rows
        columns = np.arange(self.candidates) if among is None else np.flatnonzero(among)
        top = np.full((len(rows), depth), NO_ITEM, item_dtype(self.candidates))
        if not len(columns):
            return top
        if self._device is None or len(rows) * len(columns) < JOB_ENTRIES:
            return self._run(self._kernels.best_items, rows, columns, columns, top)
        unsure = self._accelerator.top(rows, columns, self._bounds[rows], top)
        unsure |= self._indifferent[rows] | (self._own.lengths[rows] > 0 if self._own else False)
        top[unsure] = self._run(
            self._kernels.best_items, rows[unsure], columns, columns, top[unsure]
        )
        return top

    def next_choice(self) -> NextChoice:
        """Each voter keeps a short list of next choices, and is scored again when it runs out."""
        if self._is_small:
            return self._written_out.next_choice()
        shortlists = self.top(SHORTLIST)
        first_standing = self._kernels.first_standing

        def advance(rows: Ints, standing: Mask) -> Ints:
            choice = np.empty(len(rows), shortlists.dtype)
            if first_standing(shortlists, rows, standing, choice):
                spent = np.flatnonzero(choice < NO_ITEM)
                shortlists[rows[spent]] = fresh = self.top(SHORTLIST, rows[spent], standing)
                choice[spent] = fresh[:, 0]
            return choice

        return advance

    def positions(self, items: Sequence[int]) -> Iterator[tuple[slice, Ints]]:
        if self._is_small:
            yield from self._written_out.positions(items)
            return
        columns, wanted = np.arange(self.candidates), np.array(items, np.int64)
        for part in slices(self.rows, JOB_ENTRIES // max(len(wanted), 1)):
            rows = np.arange(part.start, part.stop, dtype=np.int32)
            places = np.empty((len(rows), len(wanted)), item_dtype(self.candidates))
            yield part, self._run(self._kernels.item_positions, rows, columns, wanted, places)

    def votes(self, distinct: bool = False) -> Floats:
        """The own votes. Without any record of them, each voter's scores stand in as votes."""
        if self._own:
            counts = self._own.counts.clip(max=1) if distinct else self._own.counts
            cast = counts * np.repeat(self.weights, self._own.lengths)
            return self.tally(self._own.items, cast).astype(float)
        parts = slices(self.rows, CACHED_ENTRIES // self._items.shape[1])
        largest = max(self.gather(max((abs(self._voters[p]).max() for p in parts), default=0)))
        unit = 2.0 ** (np.frexp(float(largest))[1] - 31)  # whole units add up exactly in any order
        crowd = np.zeros(self._items.shape[1], np.int64)
        for part in parts:
            crowd += self.weights[part] @ (self._voters[part].astype(float) / unit).astype(np.int64)
        return scoring.exact_scores(self.total(crowd)[None] * unit, self._items)[0]

    def cast_for(self, item: int, rows: Ints) -> Mask:
        return self._own.rows_for(item)[rows] if self._own else np.zeros(len(rows), bool)

    @property
    def _is_small(self) -> bool:
        return self.rows * self.candidates <= SMALL_ENTRIES

    @cached_property
    def _kernels(self) -> Any:
        from zoo.elections.engine import factor_kernels

        return factor_kernels

    @cached_property
    def _accelerator(self) -> Any:
        from zoo.elections.engine.gpu import Accelerator

        return Accelerator(self._voters, self._items, str(self._device))

    @cached_property
    def _transposed(self) -> Floats:
        return np.ascontiguousarray(self._items.T)

    @cached_property
    def _written_out(self) -> RankedProfile:
        rankings = self._sort(slice(0, self.rows)).rankings
        return RankedProfile.from_rankings(rankings, self.names, self.voting)

    @cached_property
    def _indifferent(self) -> Mask:
        """Voters who score every item alike. Two items clear nearly everyone."""
        alike = np.zeros(self.rows, bool)
        ends = self._items[[0, -1]].astype(np.float32).T

        def find(part: slice) -> None:
            gaps = np.diff(self._voters[part] @ ends).ravel()
            rows = part.start + np.flatnonzero(abs(gaps) <= self._bounds[part])
            blank = np.ravel(abs(self._voters[rows]).sum(axis=1) == 0)
            alike[rows[blank]] = True
            rows = rows[~blank & (self.candidates > 1)]
            for some in slices(len(rows), CACHED_ENTRIES // self.candidates):
                alike[rows[some]] = scoring.all_alike(
                    self._voters[rows[some]], self._items, self._bounds[rows[some]]
                )

        list(map_threads(find, slices(self.rows, 2**15)))
        return alike

    def _overrule(self, scores: Floats, rows: Ints, column_of: Ints) -> Mask:
        """Blank the scores of indifferent voters and write in own votes; says where those went."""
        if self._any_indifferent:
            scores[self._indifferent[rows]] = -np.inf
        if not self._own:
            return np.empty((0, 0), bool)
        return self._own.write_over(scores, rows, column_of, self._own_scores)

    @cached_property
    def _any_indifferent(self) -> bool:
        return bool(self._indifferent.any())

    @cached_property
    def _own_scores(self) -> Floats:
        assert self._own
        return self._own.scores(self.voter_keys, self.item_keys)

    def _run(
        self, kernel: Callable[..., None], rows: Ints, columns: Ints, subject: Ints, out: Ints
    ) -> Ints:
        """Score these rows against these columns, block by block, and hand each to a kernel."""
        lanes, sparse = self._kernels.LANES, scoring.is_sparse(self._voters)
        width = -(-len(columns) // lanes) * lanes
        padded = np.resize(columns, width)
        packed = self._transposed if sparse else self._items.take(padded, axis=0).T
        packed = packed.astype(np.float32, "C" if len(rows) > 256 else "K", copy=False)
        column_of = np.full(self.candidates, NO_ITEM)
        column_of[columns] = np.arange(len(columns))
        if len(rows) * width > JOB_ENTRIES:  # fill the caches, before threads race to
            self._overrule(np.empty((0, width)), rows[:0], column_of)

        def work(job: slice) -> None:
            chosen = rows[job]
            voters = self._voters[chosen] if sparse else self._voters.take(chosen, axis=0)
            bounds, keys = self._bounds.take(chosen), self.voter_keys.take(chosen)
            blocks = slices(len(chosen), CACHED_ENTRIES // packed.shape[1])
            buffer = aligned_block(blocks[0].stop, width)
            for block in blocks:
                factors, scores = voters[block], buffer[: block.stop - block.start]
                if sparse:
                    (factors @ packed).take(padded, axis=1, out=scores, mode="clip")
                    factors = np.empty((0, 0), np.float32)
                else:
                    np.matmul(factors.astype(np.float32, copy=False), packed, out=scores)
                scores[:, len(columns) :] = -np.inf
                given = self._overrule(scores, chosen[block], column_of)
                kernel(
                    *(scores, given, bounds[block], factors, keys[block]),
                    *(self._items, self.item_keys, subject, out[job][block]),
                )

        list(map_threads(work, slices(len(rows), JOB_ENTRIES // max(width, 256))))
        return out

    def _sort(self, part: slice) -> Ballots:
        rows, every_item = np.arange(part.start, part.stop), np.arange(self.candidates)
        voters = self._voters[part]
        scores = scoring.close_scores(voters, self._items)
        self._overrule(scores, rows, every_item)
        rankings = np.argsort(scores, axis=1)[:, ::-1].astype(item_dtype(self.candidates))
        scores.sort(axis=1)
        margin = self._bounds[part, None] * scoring.FLOAT64_SHARE
        unsure = np.flatnonzero((scores[:, 1:] <= scores[:, :-1] + margin).any(axis=1))
        unsure = np.union1d(unsure, np.flatnonzero(scores[:, 0] == -np.inf))
        scores = scoring.exact_scores(voters[unsure], self._items)
        self._overrule(scores, rows[unsure], every_item)
        keys = self.voter_keys[rows[unsure]]
        rankings[unsure] = scoring.sorted_rankings(scores, keys, self.item_keys)
        return Ballots(part, rankings, self.voting[part])

    def _keep_items(self, keep: Mask) -> None:
        self._items = self._items[keep]
        self._own = self._own.only(keep) if self._own else None

    def _keep_rows(self, rows: slice) -> None:
        self._voters, self._bounds = self._voters[rows], self._bounds[rows]
        self._own = self._own.of_rows(rows) if self._own else None
