from zoo.elections import Count, Profile, Rule, highest


class Bloc(Rule):
    """Each voter gives a vote to as many items as there are seats.

    Elkind, Faliszewski, Skowron and Slinko, "Properties of Multiwinner Voting Rules".
    """

    def count(self, profile: Profile, seats: int) -> Count:
        return highest(profile.tally(profile.top(seats), profile.voting[:, None]), profile, seats)
