import math
from collections.abc import Collection
from fractions import Fraction

from zoo.elections import Approvals, Count, Holdings, LazyBest, Profile, Round
from zoo_plugins.rules.approval import ApprovalRule


class Phragmen(ApprovalRule):
    """Sequential Phragmén: each winner is a load on its approvers; keep the heaviest load least.

    Brill, Freeman, Janson and Lackner, "Phragmén's Voting Methods and Justified Representation".
    """

    def count(self, profile: Profile, seats: int) -> Count:
        loads = Holdings(profile, Fraction(0))
        rounds = spread_loads(profile, Approvals(profile, self.depth), loads, seats)
        return Count.of(rounds, "load on each approver")


def spread_loads(
    profile: Profile, approvals: Approvals, loads: Holdings, seats: int, taken: Collection[int] = ()
) -> list[Round]:
    counts = approvals.counts.tolist()

    def load_after(item: int) -> Fraction | float:
        return Fraction(1 + loads.sum(approvals[item]), counts[item]) if counts[item] else math.inf

    # Just under 1/count + the lightest load, as a float: far quicker to sort than a fraction.
    lightest = float(min(profile.gather(min(loads.values))))
    bounds = (approvals.counts + 1e-300) ** -1 + lightest - 1e-12
    search = LazyBest(
        profile, (pair for pair in enumerate(bounds.tolist()) if pair[0] not in taken)
    )
    rounds = []
    for _ in range(seats - len(taken)):
        winner, load, tie = search.pop(load_after)
        rounds.append(Round.electing(winner, load, tie))
        loads.update(approvals[winner], lambda _, load=load: load)  # type: ignore[misc]
    return rounds
