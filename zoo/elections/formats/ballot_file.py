"""What a reader returns, and the list of ballots that the text formats fill line by line."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from zoo.elections.arrays import offsets_of
from zoo.elections.metrics import Groups
from zoo.elections.profile import MAX_CANDIDATES, MAX_VOTERS, Profile
from zoo.elections.ranked import RankedProfile
from zoo.errors import ZooError


@dataclass
class BallotFile:
    profile: Profile
    seats: int | None = None
    title: str = ""
    withdrawn: list[int] = field(default_factory=list)
    groups: Groups | None = None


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
        self.weights: list[int] = []
        self._items: list[int] = []
        self._tied: list[int] = []
        self._lengths: list[int] = []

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
            self._tied += range(entry + 1, entry + size)
            entry += size
        self._items += self.numbers(tokens)
        self._lengths.append(len(tokens))

    def profile(
        self, names: Sequence[str], seed: int, approving: list[int] | None = None
    ) -> RankedProfile:
        tied = np.zeros(len(self._items), bool)
        tied[self._tied] = True
        return RankedProfile(
            np.array(self._items, np.int32) - 1,
            offsets_of(np.array(self._lengths, int)),
            names,
            np.array(self.weights, int),
            tied=tied,
            approving=None if approving is None else np.array(approving, int),
            seed=seed,
        )
