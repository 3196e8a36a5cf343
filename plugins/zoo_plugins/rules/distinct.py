from zoo.elections import Count, Profile, Rule, highest


class Distinct(Rule):
    """The items with the most distinct users, which is how most platforms count today.

    A written ballot uses each item that it names. Bare factors record no use, so there a voter's
    scores are summed, as under `weighted`.
    """

    def count(self, profile: Profile, seats: int) -> Count:
        return highest(profile.votes(distinct=True), profile, seats, "users")
