import numpy as np

from zoo.elections import Count, Profile, Round, Rule, best_of, sum_by


class ChamberlinCourant(Rule):
    """Each voter is represented by their best winner; add the item that gains most Borda points.

    The greedy algorithm of Lu and Boutilier, "Budgeted Social Choice", for the rule of Chamberlin
    and Courant, "Representative Deliberations and Representative Decisions".
    """

    def count(self, profile: Profile, seats: int) -> Count:
        blocks = list(profile.rankings())
        # Where each voter ranks their representative. Having none is as bad as last place.
        represented_at = np.full(profile.rows, profile.candidates - 1)
        open_items = np.ones(profile.candidates, bool)
        rounds = []
        for _ in range(seats):
            gains = np.zeros(profile.candidates, np.int64)
            for rows, rankings, weights in blocks:
                better = rankings[:, : represented_at[rows].max()]
                points = np.maximum(represented_at[rows, None] - np.arange(better.shape[1]), 0)
                gains += sum_by(better, points * weights[:, None], len(gains))
            winner, gain, tie = best_of(profile.total(gains), open_items, profile)
            rounds.append(Round.electing(winner, gain, tie))
            open_items[winner] = False
            for rows, rankings, _ in blocks:
                np.minimum.at(represented_at[rows], *np.nonzero(rankings == winner))
        return Count.of(rounds, "points gained")
