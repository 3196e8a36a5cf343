from typing import Annotated

from annotated_types import Gt

from zoo.elections import Approvals, Count, Profile, Rule, highest


class ApprovalRule(Rule):
    """A rule over approval ballots.

    Args:
        depth: how many items from the top of a ranking count as approved. By default it is the
            first category of an approval ballot, or else the top half, and at most 10.
    """

    def __init__(self, depth: Annotated[int, Gt(0)] | None = None) -> None:
        self.depth = depth


class Approval(ApprovalRule):
    """The items that most voters approve. Brams and Fishburn, "Approval Voting"."""

    def count(self, profile: Profile, seats: int) -> Count:
        return highest(Approvals(profile, self.depth).counts, profile, seats, "approvals")
