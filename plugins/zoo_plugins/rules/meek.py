from typing import Annotated

import numpy as np
from annotated_types import Interval

from zoo.elections import Count, Flows, Profile, Round, Rule

_MAX_ITERATIONS = 10_000


class Meek(Rule):
    """Meek's STV: winners keep a share of every vote that reaches them, however late it comes.

    As in Hill, Wichmann and Woodall, "Algorithm 123: Single Transferable Vote by Meek's Method".
    The quota falls as ballots are exhausted.

    Args:
        tolerance: iterate until the winners' surpluses add up to less than this many votes.
            Tallies as close as that are a tie.
    """

    def __init__(self, tolerance: Annotated[float, Interval(gt=0, le=0.1)] = 1e-6) -> None:
        self.tolerance = tolerance

    def count(self, profile: Profile, seats: int) -> Count:
        flows = Flows(profile)
        keep = np.ones(profile.candidates)
        tolerance = max(self.tolerance, flows.resolution * seats)
        before = np.full(profile.candidates, np.nan)
        rounds = []
        while len(flows.winners) < seats:
            for _ in range(_MAX_ITERATIONS):
                held, active = flows.pour(keep)
                quota = active / (seats + 1)
                if (held - quota).sum() < tolerance or not active:
                    break
                keep[flows.winners] *= np.minimum(1, quota / held)

            tallies = flows.tallies(keep)
            changed = np.flatnonzero(tallies != before)
            rounds.append(round_ := Round(changed, tallies[changed]))
            round_.exhausted, before = profile.voters - active, tallies

            hopeful = np.flatnonzero(flows.hopeful)
            hopeful = hopeful[np.lexsort((profile.lot[hopeful], -tallies[hopeful]))]
            votes, seats_left = tallies[hopeful], seats - len(flows.winners)
            if len(hopeful) == seats_left:
                round_.elected = hopeful.tolist()
            else:
                round_.elected = hopeful[votes > quota + tolerance][:seats_left].tolist()
            if not round_.elected:
                tied = hopeful[votes <= votes[-1] + tolerance]
                unsupported = hopeful[seats_left:][votes[seats_left:] == 0]
                if not tallies[tied].any():  # none has a vote to pass on, so they go together
                    round_.eliminated = unsupported.tolist()
                    round_.tie = len(tied) > len(unsupported)
                else:
                    round_.eliminated = [int(tied[profile.lot[tied].argmax()])]
                    round_.tie = len(tied) > 1
            flows.decide(round_.elected, round_.eliminated, last=len(round_.elected) == seats_left)
        return Count.of(rounds, quota=quota)
