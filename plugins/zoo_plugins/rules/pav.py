from fractions import Fraction

from zoo.elections import Approvals, Count, Holdings, LazyBest, Profile, Round
from zoo_plugins.rules.approval import ApprovalRule


class Pav(ApprovalRule):
    """Sequential proportional approval: a voter with j approved winners has 1/(j + 1) of a vote.

    Thiele's method, as in Lackner and Skowron, "Multi-Winner Voting with Approval Preferences".
    """

    def count(self, profile: Profile, seats: int) -> Count:
        approvals = Approvals(profile, self.depth)
        weights = Holdings(profile, Fraction(1))
        search = LazyBest(profile, enumerate((-approvals.counts).tolist()))
        rounds = []
        for _ in range(seats):
            winner, loss, tie = search.pop(lambda item: -weights.sum(approvals[item]))
            rounds.append(Round.electing(winner, -loss, tie))
            weights.update(approvals[winner], lambda share: share / (1 + share))
        return Count.of(rounds)
