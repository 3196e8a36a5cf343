import numpy as np
from numpy.typing import NDArray

from zoo.elections import Count, Piles, Profile, Rule


class Scottish(Rule):
    """The statutory count of Scottish council elections: weighted inclusive Gregory.

    The Scottish Local Government Elections Order 2007, Schedule 1. Ballot values are cut to five
    decimals, the largest surplus moves first, and a tie goes back to the last stage at which the
    tied candidates differed before it goes to the lot.
    """

    def count(self, profile: Profile, seats: int) -> Count:
        piles = Piles(profile, seats, decimals=5)
        surpluses: list[int] = []
        record = np.zeros(profile.candidates, int)
        while True:
            record = _with_stage(record, piles.tallies)
            piles.elect(reached := piles.at_quota())
            surpluses += filter(piles.has_surplus, reached)
            if not piles.contested:
                return piles.finish()
            if surpluses:
                largest = piles.by_lot(piles.strongest(surpluses), to_win=True, before_lot=record)
                surpluses.remove(largest)
                piles.transfer_surplus(largest)
            elif unsupported := piles.unsupported():
                piles.eliminate(unsupported)
            else:
                piles.eliminate([piles.by_lot(piles.weakest(), to_win=False, before_lot=record)])


def _with_stage(record: NDArray[np.int64], tallies: NDArray[np.int64]) -> NDArray[np.int64]:
    """Rank candidates by their latest tally and, where that is equal, by their record before."""
    held = np.flatnonzero(tallies)  # the rest never had a vote, or are out
    level = np.unique(tallies[held], return_inverse=True)[1]
    ranks = np.zeros_like(record)
    ranks[held] = 1 + np.unique(level * (len(record) + 1) + record[held], return_inverse=True)[1]
    return ranks
