import numpy as np

from zoo.elections import NO_ITEM, Count, Profile, Round, Rule, best_of, sum_by
from zoo.errors import ZooError

_MAX_TABLE = 2**26


class Monroe(Rule):
    """Each winner represents an equal share of the voters: those who rank it highest.

    The greedy Algorithm A of Skowron, Faliszewski and Slinko, "Achieving Fully Proportional
    Representation", for the rule of Monroe, "Fully Proportional Representation". Voters who rank a
    winner equally are assigned to it by lot.
    """

    def count(self, profile: Profile, seats: int) -> Count:
        items, longest = profile.candidates, profile.longest
        if items * longest > _MAX_TABLE:
            raise ZooError(f"monroe takes up to {_MAX_TABLE:,} items times ranks. Nominate fewer.")
        blocks = list(profile.rankings())
        points = np.arange(items)[::-1][:longest]

        def table_of(voters: np.ndarray) -> np.ndarray:
            """How many of these voters put each item (row) in each place (column)."""
            table = np.zeros((items + 1) * longest, np.int64)  # the last row is NO_ITEM's
            for rows, rankings, _ in blocks:
                some = np.flatnonzero(voters[rows])
                cells = rankings[some].astype(int) * longest + np.arange(rankings.shape[1])
                np.add.at(table, cells.ravel(), voters[rows][some].repeat(cells.shape[1]))
            return profile.total(table).reshape(items + 1, longest)[:NO_ITEM]

        free = profile.voting.astype(np.int64)
        table = table_of(free)
        open_items = np.ones(items, bool)
        rounds = []
        for seat in range(seats):
            share = profile.voters // seats + (seat < profile.voters % seats)
            keenest = np.diff(np.minimum(table.cumsum(axis=1), share), prepend=0)
            winner, score, tie = best_of(keenest @ points, open_items, profile)
            rounds.append(Round.electing(winner, score, tie))
            open_items[winner] = False

            place = np.full(profile.rows, longest)
            for rows, rankings, _ in blocks:
                np.minimum.at(place[rows], *np.nonzero(rankings == winner))
            at_place = profile.total(sum_by(place, free, longest + 1))
            last = np.searchsorted(at_place.cumsum(), share)
            assigned = free * (place < last)
            edge = np.flatnonzero(place == last)
            assigned[edge] = profile.draw(edge, free[edge], share - at_place[:last].sum(), winner)
            free -= assigned
            table -= table_of(assigned)
        return Count.of(rounds, "points")
