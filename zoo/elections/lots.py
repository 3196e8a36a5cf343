"""Which seats the lot decided, found by counting again under other lots."""

from collections.abc import Callable

import numpy as np

from zoo.elections.election import Election
from zoo.elections.profile import Profile

_QUICK_TO_COUNT = 10**6  # ballots times seats times rounds


def seats_by_lot(
    election: Election, profile: Profile, hold: Callable[[Profile], Election]
) -> set[int]:
    """The winners that lose when the lot is reversed, or when they alone are its unluckiest.

    A long count is repeated only under the reversed lot, and only for a tie near its end.
    """
    rounds, winners = election.count.rounds, set(election.winners)
    quick = int(profile.total(profile.rows)) * len(winners) * len(rounds) <= _QUICK_TO_COUNT
    if not any(round_.tie for round_ in (rounds if quick else rounds[-2 * len(winners) :])):
        return set()
    lots = [profile.lot.max() - profile.lot]
    if quick:
        last = np.arange(profile.candidates)
        lots += [
            np.where(last == item, profile.candidates, profile.lot).argsort().argsort()
            for item in winners
        ]
    return {
        item for lot in lots for item in winners.difference(hold(profile.with_lot(lot)).winners)
    }
