import numpy as np

from zoo.elections import Count, Profile, Rule, highest, sum_by


class Borda(Rule):
    """k-Borda: m - 1 points for a first place, down to none for the last or for no place.

    Elkind, Faliszewski, Skowron and Slinko, "Properties of Multiwinner Voting Rules".
    """

    def count(self, profile: Profile, seats: int) -> Count:
        points = np.arange(profile.candidates)[::-1]
        scores = np.zeros(profile.candidates, np.int64)
        for _, rankings, weights in profile.rankings():
            scores += sum_by(rankings, np.outer(weights, points[: rankings.shape[1]]), len(scores))
        return highest(profile.total(scores), profile, seats, "points")
