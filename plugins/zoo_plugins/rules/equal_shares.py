import math
from fractions import Fraction

import numpy as np

from zoo.elections import Approvals, Count, Holdings, LazyBest, Profile, Round
from zoo_plugins.rules.approval import ApprovalRule
from zoo_plugins.rules.phragmen import spread_loads


class EqualShares(ApprovalRule):
    """The method of equal shares: voters split a budget of K, and buy winners at 1 each.

    Peters and Skowron, "Proportionality and the Limits of Welfarism". When nothing more is
    affordable, sequential Phragmén fills the other seats from the money left over.
    """

    def count(self, profile: Profile, seats: int) -> Count:
        approvals = Approvals(profile, self.depth)
        budgets = Holdings(profile, Fraction(seats, profile.voters))

        def price(item: int) -> Fraction | float:
            """The most that any approver pays, when the poorer ones give all they have."""
            owed, payers = Fraction(1), int(approvals.counts[item])
            for budget, voters in sorted(budgets.census(approvals[item]).items()):
                if budget * payers >= owed:
                    return owed / payers
                owed, payers = owed - budget * voters, payers - voters
            return math.inf

        affordable = (approvals.counts * seats >= profile.voters).tolist()
        search = LazyBest(profile, enumerate(0 if able else math.inf for able in affordable))
        rounds: list[Round] = []
        while len(rounds) < seats and (best := search.pop(price))[1] < math.inf:
            rounds.append(Round.electing(*best))
            budgets.update(approvals[best[0]], lambda budget: max(budget - best[1], Fraction(0)))

        budgets.update(np.arange(profile.rows), lambda budget: -budget)  # money left lightens loads
        rounds += spread_loads(profile, approvals, budgets, seats, Count.of(rounds).winners)
        return Count.of(rounds, "cost to each approver")
