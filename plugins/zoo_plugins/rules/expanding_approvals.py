from fractions import Fraction

import numpy as np

from zoo.elections import BallotValues, Count, Profile, Round, Rule, sum_by


class ExpandingApprovals(Rule):
    """Voters approve ever more of their ranking, until some item has a quota of them.

    Aziz and Lee, "The Expanding Approvals Rule", with their quota. Of the items at the quota the
    best supported wins, and its supporters share the cost. Unranked items are approved last of all.
    """

    def count(self, profile: Profile, seats: int) -> Count:
        items, fair_share = profile.candidates, Fraction(profile.voters, seats + 1)
        quota = fair_share + (int(fair_share) + 1 - fair_share) / (items + 1)
        blocks = list(profile.rankings())
        values = BallotValues(profile, seats)

        def support_in(places: slice) -> np.ndarray:
            support = np.zeros(items, np.int64)
            for rows, rankings, weights in blocks:
                support += sum_by(rankings[:, places], values.rough(rows, weights)[:, None], items)
            return profile.total(support)

        def supporters(item: int) -> np.ndarray:
            found = [rows.start + (top[:, :depth] == item).nonzero()[0] for rows, top, _ in blocks]
            return np.concatenate([np.empty(0, int), *found])

        winners: list[int] = []
        depth, rounds = 1, []
        support = support_in(slice(depth))
        while len(winners) < seats:
            support[winners] = -values.margin - 1
            if depth < profile.longest and support.max() + values.margin < quota * values.rough_one:
                support += support_in(slice(depth, depth := depth + 1))
                continue
            leaders = np.flatnonzero(support >= support.max() - values.margin).tolist()
            if values.margin:
                held = {item: values.sum(supporters(item)) for item in leaders}
            else:
                held = dict.fromkeys(leaders, int(support.max()) * values.one // values.rough_one)
            most = max(held.values())
            if depth < profile.longest and most + values.slack < quota * values.one:
                support += support_in(slice(depth, depth := depth + 1))
                continue
            tied = [item for item in leaders if held[item] + values.slack >= most]
            winners.append(winner := min(tied, key=profile.lot.__getitem__))
            rounds.append(Round.electing(winner, most / values.one, len(tied) > 1))
            profile.on_decision(1, 0)
            values.spend(supporters(winner), quota)
            support = support_in(slice(depth))
        return Count.of(rounds, quota=float(quota))
