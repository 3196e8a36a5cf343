from zoo.elections import Count, Profile, Rule, highest


class Weighted(Rule):
    """Raw counts: every vote counts, however many one voter casts.

    WV in Chakraborty et al., "Equality of Voice". A written ballot votes for each item that it
    names. Bare factors record no votes, so there a voter's scores are the votes.
    """

    def count(self, profile: Profile, seats: int) -> Count:
        return highest(profile.votes(), profile, seats)
