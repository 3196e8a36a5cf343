"""Everyone's ballots, behind the bulk operations that rules are written in."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from zoo.elections.engine.arrays import NO_ITEM, Floats, Ints, Mask, ragged_range, sum_by
from zoo.errors import ZooError
from zoo.support.hashing import Keys, counter_keys, mix, text_keys
from zoo.support.parallel import all_gather, all_sum, own_share, process_rank

MAX_CANDIDATES = 1_000_000
MAX_VOTERS = 2**31 - 1
MAX_DRAWN_VOTERS = 50_000_000

# Given rows, the items still standing and nothing else: each row's best standing item.
NextChoice = Callable[[Ints, Mask], Ints]


class Ballots(NamedTuple):
    """A block of ballots: a ranking a row, best first, padded with NO_ITEM (-1)."""

    rows: slice
    rankings: Ints
    weights: Ints


class Profile(ABC):
    """Ballots over items numbered from 0. A row is one ballot, cast by `weights[row]` voters.

    Under torch.distributed each process holds some rows (see `shard`). Whatever is indexed by row
    is local; pass sums over rows through `total` to get the whole electorate's.
    """

    def __init__(self, names: Sequence[str], weights: Ints, seed: int) -> None:
        if not 0 < len(names) <= MAX_CANDIDATES:
            raise ZooError(f"An election takes 1 to {MAX_CANDIDATES:,} items, not {len(names):,}.")
        self.names = list(names)
        self.weights = weights
        self.seed = seed
        self.sharded = False
        self.share = slice(None)  # of the whole electorate's rows
        # A long count calls this with how many more items it has elected, and eliminated.
        self.on_decision: Callable[[int, int], None] = _ignore

    @property
    def candidates(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> int:
        return len(self.weights)

    @property
    def default_depth(self) -> int:
        """How many items a ranking is taken to approve: the top half, and at most 10."""
        return max(1, min(10, self.candidates // 2))

    @cached_property
    def voting(self) -> Ints:
        """The weights, with 0 for ballots that hold no preference."""
        return self.weights if self.lengths.all() else self.weights * (self.lengths > 0)

    @cached_property
    def voters(self) -> int:
        return int(self.total(self.voting.sum(dtype=np.int64)))

    @cached_property
    def longest(self) -> int:
        """The most items that any ballot ranks."""
        return max(self.gather(int(self.lengths.max(initial=0))))

    @property
    def abstentions(self) -> int:
        return int(self.total(self.weights.sum(dtype=np.int64))) - self.voters

    @cached_property
    def item_keys(self) -> Keys:
        return keys_of_items(self.names, self.seed)

    @cached_property
    def lot(self) -> Ints:
        """Each item's place in the seeded draw that settles ties: the lower wins."""
        return np.argsort(np.argsort(self.item_keys))

    @cached_property
    @abstractmethod
    def lengths(self) -> Ints:
        """How many items each ballot ranks."""

    @cached_property
    def voter_keys(self) -> Keys:
        """Each row's identity in random draws."""
        raise NotImplementedError

    @property
    def active(self) -> Mask:
        """Rows that voted themselves, as opposed to having a ballot inferred."""
        return self.lengths > 0

    @abstractmethod
    def rankings(self) -> Iterator[Ballots]:
        """Every ballot in full, block by block. Any rule can be written with this alone."""

    @abstractmethod
    def top(self, depth: int, rows: Ints | None = None, among: Mask | None = None) -> Ints:
        """Each row's best `depth` items out of `among`, padded with NO_ITEM."""

    @abstractmethod
    def positions(self, items: Sequence[int]) -> Iterator[tuple[slice, Ints]]:
        """Where each ballot ranks these items, from 0. Unranked is the ballot's length."""

    @abstractmethod
    def votes(self, distinct: bool = False) -> Floats:
        """Raw votes for each item, however many one voter cast; or with `distinct`, one at most."""

    @abstractmethod
    def cast_for(self, item: int, rows: Ints) -> Mask:
        """Which of these rows voted for the item themselves."""

    @abstractmethod
    def _keep_items(self, keep: Mask) -> None: ...

    @abstractmethod
    def _keep_rows(self, rows: slice) -> None: ...

    def approved(self, depth: int | None = None) -> tuple[Ints, Ints]:
        """(row, item) of every approval: each ballot's top `depth` items."""
        top = self.top(min(depth or self.default_depth, self.candidates))
        rows, places = np.nonzero(top != NO_ITEM)
        return rows, top[rows, places]

    def next_choice(self) -> NextChoice:
        """For counts in which items only ever leave: subclasses resume where a ballot left off."""
        return lambda rows, standing: self.top(1, rows, standing)[:, 0]

    def tally(self, items: Ints, amounts: Ints) -> Ints:
        """The electorate's sum of amounts by item."""
        return self.total(sum_by(items, amounts, self.candidates))

    def total(self, local: Any) -> Any:
        """An integer, or an array of them, summed over the processes."""
        return all_sum(np.asarray(local, np.int64)) if self.sharded else local

    def gather(self, local: Any) -> list[Any]:
        return all_gather(local) if self.sharded else [local]

    def draw(self, rows: Ints, weights: Ints, voters: int, item: int) -> Ints:
        """Draw that many voters by lot from `weights[i]` in each row; returns how many by row."""
        if self.total(weights.sum(dtype=np.int64)) > MAX_DRAWN_VOTERS:
            raise ZooError(f"Lots are drawn among {MAX_DRAWN_VOTERS:,} voters at most. Use stv.")
        owner, copy_number = ragged_range(weights)
        draws = mix(self.voter_keys[rows][owner] ^ ~self.item_keys[item])
        draws = mix(draws ^ counter_keys(copy_number))
        ordered = np.sort(draws)
        cut = 0
        for bit in reversed(range(64)):  # the highest cut with no more than `voters` under it
            if self.total(np.searchsorted(ordered, np.uint64(cut | 1 << bit))) <= voters:
                cut |= 1 << bit
        return np.bincount(owner[draws < np.uint64(cut)], minlength=len(rows))

    def only(self, keep: Mask) -> Self:
        """The same ballots without the other items. Those kept are numbered from 0 again."""
        narrowed = self._fresh()
        narrowed.names = [name for name, kept in zip(self.names, keep) if kept]
        narrowed.__dict__.update(item_keys=self.item_keys[keep], voter_keys=self.voter_keys)
        narrowed.__dict__.update(lot=self.lot[keep].argsort().argsort())
        narrowed._keep_items(keep)
        return narrowed

    def with_lot(self, lot: Ints) -> Self:
        """The same ballots, with another draw to settle ties between items."""
        other = copy.copy(self)
        other.__dict__.update(lot=lot, on_decision=_ignore)
        return other

    def shard(self) -> Self:
        """This process's share of the rows. Every process must then make the same calls."""
        if process_rank()[1] == 1 or self.sharded:
            return self
        rows = own_share(self.rows)
        part = self.part(rows)
        part.share, part.sharded = rows, True
        return part

    def part(self, rows: slice) -> Self:
        """These rows, as an electorate of their own."""
        part = self._fresh()
        part.__dict__.update(item_keys=self.item_keys, voter_keys=self.voter_keys[rows])
        part.weights = self.weights[rows]
        part._keep_rows(rows)
        return part

    def _fresh(self) -> Self:
        """A shallow copy that has forgotten all that was derived."""
        fresh = copy.copy(self)
        for name in list(vars(fresh)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(fresh, name)
        return fresh


def checked_weights(weights: ArrayLike | None, rows: int) -> Ints:
    if weights is None:
        return np.broadcast_to(np.int32(1), rows)
    given = np.asarray(weights)
    if given.shape != (rows,) or given.dtype.kind not in "iuf":
        raise ZooError(f"Expected one numeric weight for each of the {rows:,} ballots.")
    if len(bad := np.flatnonzero(~((given >= 0) & (given == np.floor(given))))):
        raise ZooError(
            f"Ballot {bad[0] + 1} has the weight {given[bad[0]]}. A weight is a number of voters: "
            "scale the weights up to whole numbers."
        )
    if given.sum(dtype=np.float64) > MAX_VOTERS:
        raise ZooError(f"The weights add up to over {MAX_VOTERS:,} voters. Scale them down.")
    return given.astype(np.int32)


def numbered(candidates: int) -> list[str]:
    if candidates > MAX_CANDIDATES:
        raise ZooError(f"{candidates:,} candidates is over the limit of {MAX_CANDIDATES:,}.")
    return [str(number) for number in range(1, candidates + 1)]


def keys_of_items(names: Sequence[str], seed: int) -> Keys:
    """Keyed on the seed and the name, so that no place in the list is favoured."""
    seen: Counter[str] = Counter()
    return text_keys((f"{name}\0{_bump(seen, name)}" for name in names), seed)


def _ignore(elected: int, eliminated: int) -> None:
    pass


def _bump(seen: Counter[str], name: str) -> int:
    seen[name] += 1
    return seen[name]
