import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Interval

from zoo.elections import Count, Profile, Round, Support
from zoo.trending import Crowd, CycleCount, CycleRule, Pairs
from zoo_plugins.rules.backing import Backing
from zoo_plugins.rules.pav import Pav

Share = Annotated[float, Interval(ge=0, le=1)]

_FEW = 3  # accounts: what a seat costs however quiet the cycle, and what an early sign takes
_ORDER_STEP = 5  # users by which an item moves up in a quiet cycle's order
_EARLY = 0.5  # of the usual turnout
_DIGITS = 9  # scores that agree this far are equal, in whatever order they were summed


class Fair(CycleRule):
    """Each seat goes to the item that reaches most accounts not yet reached: the published list.

    A greedy count after Chamberlin and Courant, on what accounts really used. Silent accounts add
    their own habits, and nobody steers another's ballot. Outside zoo trends there is no history to
    draw on, and it counts as `pav` does.

    Args:
        credit: an account that recent lists served weighs 1 / (1 + credit) of one passed over.
        repeat: what an account that has a winner still gives to its other items, once they have
            more such accounts than a seat costs.
        bloc: a bloc gets at most one seat more than this many times its share of the seats.
        quiet: a cycle is quiet with fewer active accounts than this for each seat. Credit then
            waits, and each account gives its vote to one item, so that none sways two seats.
        lean: how many times as much the habits weigh in a quiet cycle.
        early: the `repeat` of a quiet cycle with under half the usual turnout, whose votes are
            only a sample of the crowd's, for items that three accounts have used.
    """

    def __init__(
        self,
        credit: Annotated[float, Ge(0)] = 1.8,
        repeat: Share = 0.1,
        bloc: Annotated[float, Gt(0)] = 1.4,
        quiet: Annotated[float, Ge(0)] = 11.0,
        lean: Annotated[float, Ge(0)] = 4.0,
        early: Share = 0.8,
    ) -> None:
        self.credit, self.repeat, self.bloc = credit, repeat, bloc
        self.quiet, self.lean, self.early = quiet, lean, early

    def count(self, profile: Profile, seats: int) -> Count:
        return Pav().count(profile, seats)

    def count_cycle(self, crowd: Crowd, seats: int) -> CycleCount:
        size, quiet = len(crowd.names), crowd.active < self.quiet * seats
        users, backers = crowd.votes.by_item(size), crowd.backers
        weights = 1 / (1 + (0 if quiet else self.credit) * crowd.served.clip(max=1))
        chances = (crowd.chances * (self.lean if quiet else 1)).clip(max=1)
        familiar = crowd.habits.by_item(size, chances).round(_DIGITS)
        inferred = _silent_support(crowd, chances, _places(familiar, crowd))
        votes = crowd.votes
        if quiet:  # by an order that one more account seldom changes
            votes = _firsts(votes, _places(familiar + users - users % _ORDER_STEP, crowd))
            if inferred.any():
                backers = _without_spare_votes(crowd, votes, users <= _FEW)
        early = self.early * (quiet and crowd.active < _EARLY * crowd.usually_active)
        in_all = crowd.votes.by_item(size, weights[crowd.votes.accounts])
        price = self._price(crowd, seats)
        backing = Backing(len(weights), min(price, _FEW), price)
        typical = weights[crowd.votes.accounts].mean() if users.any() else 1.0

        # No seat is cheaper than in a count of distinct users. Those that tie with that count's
        # last winner come after all others.
        by_users = np.argsort(_places(users, crowd))
        last, first_loser = np.append(users[by_users], np.zeros(seats + 1, int))[seats - 1 :][:2]
        if crowd.is_whole_log:  # or that count's winners would be the only ones, so a quota will do
            last = min(last, crowd.active // (seats + 1))
        clear = (backers.by_item(size) > last) | (users > first_loser)
        standing = clear | np.isin(np.arange(size), by_users[:seats])
        count = CycleCount([], unit="votes")
        for item in np.flatnonzero(~standing).tolist():
            count.reasons[item] = f"Too few accounts: a seat took {last + 1:,} in this cycle."
        standing &= (users > 0) | (inferred > 0)
        while len(count.winners) < seats and standing.any():
            own = votes.by_item(size, weights[votes.accounts])
            again = self.repeat * (in_all - own - price * typical).clip(min=0)
            again += early * (in_all - own) * (users >= _FEW)
            scores = (own + again + inferred).round(_DIGITS)
            for item in np.lexsort((crowd.lot, -users * (scores == 0), -scores, ~clear)).tolist():
                if not standing[item]:
                    continue
                standing[item] = False
                count.support[item] = Support(own[item], inferred[item], again[item])
                if backing.admit(backers.accounts[backers.items == item]):
                    count.winners.append(item)
                    count.rounds.append(Round.electing(item, scores[item]))
                    _share_seat(count, crowd, standing)
                    left = ~np.isin(votes.accounts, votes.accounts[votes.items == item])
                    votes = Pairs(votes.accounts[left], votes.items[left])
                    break
                count.reasons[item] = "The accounts that use it have had their share of the seats."
        for item in np.flatnonzero(standing).tolist():
            count.support[item] = Support(own[item], inferred[item], again[item])
            count.reasons[item] = f"Had {scores[item]:,.2f} votes when the last seat was filled."
        count.prices = [
            max(int(last) + 1, min(price, _FEW) + more * price) for more in range(seats)
        ]
        return count

    def _price(self, crowd: Crowd, seats: int) -> int:
        """How many more accounts a bloc needs for each further seat."""
        leading = _places(crowd.backers.by_item(len(crowd.names)), crowd) < seats
        reached = _distinct(crowd.backers.accounts[leading[crowd.backers.items]])
        # Where even the most used items reach few, the full price would leave the list empty.
        gathered = min(reached / max(crowd.active, 1), 1) ** 2
        price = math.floor(gathered * crowd.active / (self.bloc * seats) + 1e-9)
        return max(price, min(_FEW, _distinct(crowd.backers.accounts) // (2 * seats)))


def _distinct(accounts: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(accounts)))


def _places(scores: np.ndarray, crowd: Crowd) -> np.ndarray:
    """Each item's place by score, from 0, with ties by lot."""
    return np.argsort(np.lexsort((crowd.lot, -scores)))


def _firsts(votes: Pairs, places: np.ndarray) -> Pairs:
    """Each account's vote for the best placed of its items."""
    order = np.lexsort((places[votes.items], votes.accounts))
    first = order[np.unique(votes.accounts[order], return_index=True)[1]]
    return Pairs(votes.accounts[first], votes.items[first])


def _without_spare_votes(crowd: Crowd, firsts: Pairs, small: np.ndarray) -> Pairs:
    """The backers, less those of a small item whose vote went elsewhere.

    One account could otherwise lift one item by its vote, and another by being its last backer.
    """
    backers, votes, counted = (
        pairs.accounts * len(small) + pairs.items for pairs in (crowd.backers, crowd.votes, firsts)
    )
    kept = ~(np.isin(backers, np.setdiff1d(votes, counted)) & small[crowd.backers.items])
    return Pairs(crowd.backers.accounts[kept], crowd.backers.items[kept])


def _silent_support(crowd: Crowd, chances: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A silent account gives an item what its chance adds to those of its better placed items."""
    order = np.argsort(crowd.habits.accounts * len(places) + places[crowd.habits.items])
    order = order[~np.isin(crowd.habits.accounts[order], crowd.votes.accounts)]
    accounts, units = crowd.habits.accounts[order], (chances[order] * 2**30).astype(np.int64)
    best = np.maximum.accumulate(accounts * 2**31 + units)  # restarts at each account
    added = best - np.maximum(accounts * 2**31, np.append(0, best[:-1]))
    return np.bincount(crowd.habits.items[order], added, len(places)) / 2**30


def _share_seat(count: CycleCount, crowd: Crowd, standing: np.ndarray) -> None:
    """The other tags of the latest winner's story stand no longer."""
    winner = count.winners[-1]
    for lead, other in crowd.stories:
        if lead == winner and standing[other]:
            standing[other] = False
            count.reasons[other] = f"It shares the seat of {crowd.names[winner]}: the same story."
