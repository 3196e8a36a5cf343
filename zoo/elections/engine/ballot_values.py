"""What each ballot is still worth, as rules that spend a quota on each winner need it."""

from fractions import Fraction

import numpy as np

from zoo.elections.engine.arrays import Ints
from zoo.elections.engine.holdings import Holdings
from zoo.elections.profile import Profile


class BallotValues(Holdings):
    """Values are integers, `one` standing for a whole vote.

    With `decimals` they are cut to that many places, as statutes prescribe. Otherwise they carry
    over 512 bits: true fractions double in length with every surplus, which rules out 50 seats.
    Rounding then stays far under `slack`, 2**-256 of a vote, and sums that close count as equal.

    Bulk sums use `rough` int64 values instead, with `rough_one` to the vote. They are the same in
    any order, and short of the true sum by less than `margin`.
    """

    def __init__(self, profile: Profile, seats: int, decimals: int | None = None) -> None:
        self.one = 2 ** (512 + 2 * seats) if decimals is None else 10**decimals
        self.slack = self.one >> 256
        self.rough_one = min(self.one, 2 ** (62 - profile.voters.bit_length()))
        self.margin = 0
        self._rough = np.array([self.rough_one])
        super().__init__(profile, self.one)

    def rough(self, rows: Ints | slice, weights: Ints) -> Ints:
        """Each row's worth, were it cast by `weights` voters."""
        if len(self._rough) == 1:
            return weights * self._rough[0]
        return weights * self._rough[self.kinds[rows]]

    def spend(self, rows: Ints, votes: int | Fraction, weights: Ints | None = None) -> None:
        """Take that many votes from these rows, each giving the same share of its value."""
        held = self.sum(rows, weights)
        left = held - int(votes * self.one)
        self.update(rows, lambda value: value * left // held if left > self.slack else 0)
        new = [value * self.rough_one // self.one for value in self.values[len(self._rough) :]]
        self._rough = np.concatenate([self._rough, np.array(new, np.int64)])
        if self.rough_one < self.one:
            self.margin = self.profile.voters + 1
