"""What a reader returns, and the list of ballots that the text formats fill line by line."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from zoo.elections.engine.arrays import offsets_of
from zoo.elections.metrics import Groups
from zoo.elections.profile import MAX_CANDIDATES, MAX_VOTERS, Profile
from zoo.elections.ranked import RankedProfile
from zoo.errors import ZooError
from zoo.tables.account import Account

NUMBER = "[1-9][0-9]{0,8}"
_LINES_AT_ONCE = 2**16


@dataclass
class BallotFile:
    profile: Profile
    seats: int | None = None
    title: str = ""
    withdrawn: list[int] = field(default_factory=list)
    groups: Groups | None = None
    account: Account | None = None  # of a table


def whole_number(token: str, what: str) -> int:
    digits = token.removesuffix(".0")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise ZooError(f"{what} should be a whole number, not {token[:40]!r}.")
    return int(digits)


class BallotList:
    def __init__(self, candidates: int) -> None:
        if not 0 < candidates <= MAX_CANDIDATES:
            raise ZooError(
                f"{candidates:,} candidates is outside 1 to {MAX_CANDIDATES:,}. Check the header."
            )
        self.candidates = candidates
        self.weights, self._items, self._tied, self._lengths = (array("q") for _ in range(4))

    def numbers(self, tokens: Sequence[str]) -> list[int]:
        try:
            numbers = list(map(int, tokens))
        except ValueError:
            numbers = [whole_number(token, "A candidate") for token in tokens]
        if numbers and not 1 <= min(numbers) <= max(numbers) <= self.candidates:
            wrong = next(number for number in numbers if not 1 <= number <= self.candidates)
            raise ZooError(f"There is no candidate {wrong}. Use 1 to {self.candidates}.")
        if len(set(numbers)) < len(numbers):
            raise ZooError("A candidate is named twice. Keep the first mention.")
        return numbers

    def add(self, weight: str, tokens: Sequence[str], rank_sizes: Sequence[int] = ()) -> None:
        """`rank_sizes` says how many candidates share each rank, if any do."""
        self.weights.append(min(whole_number(weight, "A ballot's weight"), MAX_VOTERS + 1))
        entry = len(self._items)
        for size in rank_sizes:
            self._tied.extend(range(entry + 1, entry + size))
            entry += size
        self._items.extend(self.numbers(tokens))
        self._lengths.append(len(tokens))

    def add_plain(self, lines: list[str], first: int, shape: str) -> int:
        """Add, in bulk, the ballots from `first` on that `add` would take as they stand.

        A line of this `shape` is a weight and then candidates. Returns the index of the first line
        that is anything else, for the caller to read with care.
        """
        while first < len(lines):
            some = pl.Series(lines[first : first + _LINES_AT_ONCE])
            numbers = some.str.extract_all(r"[1-9][0-9]*").cast(pl.List(pl.Int64), strict=False)
            items = numbers.list.slice(1)
            plain = some.str.contains(shape) & (items.list.max() <= self.candidates)
            plain &= items.list.n_unique() == items.list.len()
            taken = int(np.append(plain.fill_null(False), False).argmin())
            for store, values in (
                (self.weights, numbers[:taken].list.first()),
                (self._items, items[:taken].explode().drop_nulls()),
                (self._lengths, items[:taken].list.len()),
            ):
                store.frombytes(values.to_numpy().astype(np.int64).tobytes())
            first += taken
            if taken < len(some):
                break
        return first

    def profile(
        self, names: Sequence[str], seed: int, approving: list[int] | None = None
    ) -> RankedProfile:
        tied = np.zeros(len(self._items), bool)
        tied[np.array(self._tied)] = True
        return RankedProfile(
            np.array(self._items, np.int32) - 1,
            offsets_of(np.array(self._lengths, int)),
            names,
            np.array(self.weights, int),
            tied=tied,
            approving=None if approving is None else np.array(approving, int),
            seed=seed,
        )
