from typing import Literal

from zoo.elections import Count, Profile, Rule, highest


class Plurality(Rule):
    """One vote each, for the first choice: the single non-transferable vote.

    Args:
        among: `active` counts only those who voted themselves, and is PLV in Chakraborty et al.,
            "Equality of Voice"; `all` counts inferred ballots too, and is their PLV*.
    """

    def __init__(self, among: Literal["active", "all"] = "active") -> None:
        self.among = among

    def count(self, profile: Profile, seats: int) -> Count:
        voters = profile.voting * profile.active if self.among == "active" else profile.voting
        return highest(profile.tally(profile.top(1)[:, 0], voters), profile, seats)
