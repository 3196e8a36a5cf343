import numpy as np

from zoo.elections import Count, Profile, Rule, highest, sum_by

ONE = 2520  # divisible by 1 to 10, so that points stay whole numbers


class Dowdall(Rule):
    """Nauru's rule over the top ten: 1 point for first place, 1/2 for second, and so on."""

    def count(self, profile: Profile, seats: int) -> Count:
        scores = np.zeros(profile.candidates, np.int64)
        for _, rankings, weights in profile.rankings():
            top = rankings[:, :10]
            points = np.outer(weights, ONE // np.arange(1, top.shape[1] + 1))
            scores += sum_by(top, points, profile.candidates)
        return highest(profile.total(scores) / ONE, profile, seats, "points")
