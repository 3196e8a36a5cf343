"""Checks of proportionality that name the coalition that was wronged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.elections.engine.arrays import NO_ITEM, sum_by
from zoo.elections.profile import Profile


@dataclass(frozen=True)
class Violation:
    items: list[str]  # what the coalition stands behind
    voters: int
    owed: int
    won: int

    def __str__(self) -> str:
        shown = ", ".join(self.items[:20]) + (", ..." if len(self.items) > 20 else "")
        return f"{self.voters:,} voters behind {shown} are owed {self.owed} and won {self.won}"


def solid_coalitions(profile: Profile, winners: Sequence[int]) -> Violation | None:
    """Dummett's criterion: q Droop quotas that rank a set above all else win q of that set."""
    quota = profile.voters // (len(winners) + 1) + 1
    blocks = list(profile.rankings())
    won = np.isin(np.arange(profile.candidates), winners)
    # A set's key is the sum of its items' keys, so equal prefixes match in any order.
    keys, seats = np.zeros(profile.rows, np.uint64), np.zeros(profile.rows, int)
    for place in range(profile.longest):
        column = np.full(profile.rows, NO_ITEM)
        for rows, rankings, _ in blocks:
            if place < rankings.shape[1]:
                column[rows] = rankings[:, place]
        keys += profile.item_keys[column]
        seats += won[column]
        short = np.flatnonzero((column != NO_ITEM) & (seats < min(place + 1, len(winners))))
        parts = profile.gather((keys[short], profile.voting[short], seats[short]))
        prefixes, weights, held = map(np.concatenate, zip(*parts))
        if weights.sum(dtype=np.int64) < quota:
            continue
        _, example, coalition = np.unique(prefixes, return_index=True, return_inverse=True)
        sizes = sum_by(coalition, weights, len(example))
        owed = np.minimum(sizes // quota, place + 1)
        for wronged in np.flatnonzero(held[example] < owed):
            members = short[keys[short] == prefixes[example[wronged]]][:1]
            items = np.concatenate(profile.gather(profile.top(place + 1, members)))[0]
            names = [profile.names[item] for item in sorted(items)]
            return Violation(
                names, *map(int, (sizes[wronged], owed[wronged], held[example[wronged]]))
            )
    return None


def justified_representation(
    profile: Profile, winners: Sequence[int], depth: int | None = None
) -> Violation | None:
    """No n/K voters who approve a common item are all left without an approved winner.

    Aziz, Brill, Conitzer, Elkind, Freeman and Walsh, "Justified Representation in Approval-Based
    Committee Voting".
    """
    rows, items = profile.approved(depth)
    unrepresented = profile.voting.copy()
    unrepresented[rows[np.isin(items, winners)]] = 0
    behind = profile.tally(items, unrepresented[rows])
    item = int(behind.argmax())
    if behind[item] * len(winners) < profile.voters:
        return None
    return Violation([profile.names[item]], int(behind[item]), owed=1, won=0)
