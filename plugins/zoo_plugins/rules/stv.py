from typing import Literal

from zoo.elections import Count, Piles, Profile, Rule


class Stv(Rule):
    """The single transferable vote, with the Droop quota.

    Algorithm 1 of Chakraborty, Patro, Ganguly, Gummadi and Loiseau, "Equality of Voice: Towards
    Fair Representation in Crowdsourced Top-K Recommendations". One item is elected at a time.

    Args:
        transfers: `fractional` passes on the same share of each of a winner's ballots; `whole`
            retires a quota of its voters, drawn by lot, as Algorithm 1 does.
    """

    def __init__(self, transfers: Literal["fractional", "whole"] = "fractional") -> None:
        self.whole_votes = transfers == "whole"

    def count(self, profile: Profile, seats: int) -> Count:
        piles = Piles(profile, seats)
        while piles.contested:
            if reached := piles.at_quota():
                winner = piles.by_lot(piles.strongest(reached), to_win=True)
                piles.elect([winner])
                if piles.seats_left:
                    piles.transfer_surplus(winner, whole_votes=self.whole_votes)
            else:
                doomed = piles.hopeless() or piles.unsupported()
                piles.eliminate(doomed or [piles.by_lot(piles.weakest(), to_win=False)])
        return piles.finish()
