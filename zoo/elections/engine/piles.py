"""The counting table of a transferable vote: a pile of ballots for each item."""

import numpy as np

from zoo.elections.count import Count, Round, Support
from zoo.elections.engine.arrays import NO_ITEM, Ints, Mask, item_dtype, sum_by
from zoo.elections.engine.ballot_values import BallotValues
from zoo.elections.profile import Profile
from zoo.support.parallel import slices

MOVED_AT_ONCE = 2**19
_WORTH_A_BATCH = 100


class Piles:
    """Keeps each ballot's current choice, moves ballots when told, and writes the count sheet.

    Every comparison is first made on rough tallies and, where those are close, on exact ones.
    """

    def __init__(self, profile: Profile, seats: int, decimals: int | None = None) -> None:
        self.profile = profile
        self.seats = seats
        self.quota = profile.voters // (seats + 1) + 1  # Droop's
        self.standing: Mask = np.ones(profile.candidates, bool)
        self.winners: list[int] = []
        self._values = BallotValues(profile, seats, decimals)
        self._weights = profile.voting
        self._next_choice = profile.next_choice()
        self._choice = np.full(profile.rows, NO_ITEM, item_dtype(profile.candidates))
        self._tallies = np.zeros(profile.candidates, np.int64)
        self._exact: dict[int, int] = {}
        self._rounds: list[Round] = []
        self._support: dict[int, Support] = {}
        self._move(np.arange(profile.rows, dtype=np.int32), [], 0)
        self._first_choice = self._choice.copy()

    @property
    def seats_left(self) -> int:
        return self.seats - len(self.winners)

    @property
    def contested(self) -> bool:
        """Whether there are seats to fill, and more items than that to fill them."""
        return 0 < self.seats_left < int(np.count_nonzero(self.standing))

    @property
    def tallies(self) -> Ints:
        """In units of a small fraction of a vote; exact when the count has `decimals`."""
        return self._tallies

    def at_quota(self) -> list[int]:
        """The standing items that hold a quota, the strongest first."""
        values = self._values
        close = self._tallies >= self.quota * values.rough_one - values.margin
        items = np.flatnonzero(close & self.standing).tolist()
        needed = self.quota * values.one - values.slack
        return self._by_strength([item for item in items if self._tally(item) >= needed])

    def has_surplus(self, item: int) -> bool:
        return self._tally(item) > self.quota * self._values.one + self._values.slack

    def weakest(self) -> Ints:
        """The standing items that tie for the lowest tally."""
        return self._extreme(np.flatnonzero(self.standing), -1)

    def strongest(self, items: list[int]) -> Ints:
        return self._extreme(np.array(items), 1)

    def hopeless(self) -> list[int]:
        """The most items that are sure to be eliminated next, before anyone is elected.

        Together they hold less than the item above them, and too little to give anyone a quota.
        """
        items = np.flatnonzero(self.standing)
        tallies = np.sort(self._tallies[items])
        together = np.cumsum(tallies[: len(items) - self.seats_left]) + self._values.margin
        short_of_quota = self.quota * self._values.rough_one - tallies[-1]
        safe = np.flatnonzero(together < np.minimum(tallies[1 : len(together) + 1], short_of_quota))
        return items[self._tallies[items] <= tallies[safe[-1]]].tolist() if len(safe) else []

    def unsupported(self) -> list[int]:
        """The items without a ballot that would lose the lot one after another."""
        if np.count_nonzero(self.standing & (self._tallies == 0)) < _WORTH_A_BATCH:
            return []
        holding = self.profile.tally(self._choice, self._weights) > 0
        if (self.standing & holding & (self._tallies <= self._values.margin)).any():
            return []  # ballots worth next to nothing tie with none
        items = np.flatnonzero(self.standing & ~holding)
        spare = int(self.standing.sum()) - self.seats_left
        self._rounds[-1].tie |= len(items) > spare
        return items[np.argsort(-self.profile.lot[items])[:spare]].tolist()

    def by_lot(self, tied: Ints, *, to_win: bool, before_lot: Ints | None = None) -> int:
        """Settle a tie, and mark the round. A higher `before_lot[item]` outranks the lot."""
        self._rounds[-1].tie |= len(tied) > 1
        standing = -self.profile.lot[tied]
        if before_lot is not None:
            standing += before_lot[tied] * self.profile.candidates
        return int(tied[standing.argmax() if to_win else standing.argmin()])

    def elect(self, items: list[int]) -> None:
        """From now on they receive no ballots. Their own stay put until `transfer_surplus`."""
        for item in items:
            rows = self._pile([item])
            worth = self._values.rough(rows, self._weights[rows])
            own = self.profile.cast_for(item, rows) & (self._first_choice[rows] == item)
            origin = np.where(self._first_choice[rows] == item, np.where(own, 0, 1), 2)
            split = self.profile.total(sum_by(origin, worth, 3)) / self._values.rough_one
            self._support[item] = Support(*split.tolist())
        self.standing[items] = False
        self.winners += items
        self._rounds[-1].elected += items
        self.profile.on_decision(len(items), 0)

    def transfer_surplus(self, item: int, *, whole_votes: bool = False) -> None:
        """Leave the item a quota: a share of every ballot, or whole ballots drawn by lot."""
        rows = self._pile([item])
        if whole_votes:
            self._weights = self._weights.copy()
            self._weights[rows] -= self.profile.draw(rows, self._weights[rows], self.quota, item)
        else:
            self._values.spend(rows, self.quota, self._weights[rows])
        self._rounds[-1].surplus_of = item
        self._move(rows, [item], self.quota)

    def eliminate(self, items: list[int]) -> None:
        self.standing[items] = False
        self._rounds[-1].eliminated += items
        self.profile.on_decision(0, len(items))
        self._move(self._pile(items), items, 0)

    def finish(self) -> Count:
        """Give any seats left to the items still standing."""
        if self.seats_left:
            self.elect(self._by_strength(np.flatnonzero(self.standing).tolist()))
        return Count(self.winners, self._rounds, quota=self.quota, support=self._support)

    def _pile(self, items: list[int]) -> Ints:
        if len(items) == 1:
            return np.flatnonzero(self._choice == items[0])
        wanted = np.zeros(self.profile.candidates + 1, bool)
        wanted[items] = True
        return np.flatnonzero(wanted[self._choice])

    def _tally(self, item: int) -> int:
        values = self._values
        if not values.margin:
            return int(self._tallies[item]) * values.one // values.rough_one
        if item not in self._exact:
            rows = self._pile([item])
            self._exact[item] = values.sum(rows, self._weights[rows])
        return self._exact[item]

    def _extreme(self, items: Ints, sign: int) -> Ints:
        tallies = sign * self._tallies[items]
        close = items[tallies >= tallies.max() - self._values.margin]
        if len(close) == 1 or not self._values.margin:
            return close
        exact = [sign * self._tally(item) for item in close.tolist()]
        threshold = max(exact) - self._values.slack
        return close[[tally >= threshold for tally in exact]]

    def _by_strength(self, items: list[int]) -> list[int]:
        ordered = []
        while items:
            tied = self.strongest(items)
            ordered += tied[np.argsort(self.profile.lot[tied])].tolist()
            items = [item for item in items if item not in tied]
        return ordered

    def _move(self, rows: Ints, sources: list[int], kept_votes: int) -> None:
        """Send ballots to their next standing choices, and open a new round."""
        gains = np.zeros(self.profile.candidates + 1, np.int64)  # the last is NO_ITEM's
        reached = np.zeros_like(gains)
        for part in slices(len(rows), MOVED_AT_ONCE):
            moved = rows[part]
            self._choice[moved] = choice = self._next_choice(moved, self.standing)
            np.add.at(gains, choice, self._values.rough(moved, self._weights[moved]))
            reached[choice] = 1
        gains, changed = self.profile.total(gains)[:-1], self.profile.total(reached)[:-1] > 0
        one = self._values.rough_one
        self._tallies += gains
        self._tallies[sources] = kept_votes * one
        changed[sources if self._rounds else slice(None)] = True
        for item in [item for item in self._exact if changed[item]]:
            del self._exact[item]
        items = np.flatnonzero(changed).astype(self._choice.dtype)
        lost = (self.profile.voters * one - int(self._tallies.sum())) / one
        self._rounds.append(Round(items, self._tallies[items] / one, exhausted=lost))
