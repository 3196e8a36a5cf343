"""Ballots that flow through the winners, each keeping a share, on to an undecided item."""

import numpy as np

from zoo.elections.engine.arrays import NO_ITEM, Floats, Ints, Mask, sum_by
from zoo.elections.profile import Profile


class Flows:
    """Ballots that pass the same winners in the same order share a node of a tree.

    Pouring votes down the tree costs as much as it has nodes, whatever the number of voters.
    Sums are taken in whole units, so they do not depend on how the rows are split.
    """

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.winners: list[int] = []
        self.hopeful: Mask = np.ones(profile.candidates, bool)
        self._unit = 2.0 ** (profile.voters.bit_length() - 62)
        self.resolution = 4 * profile.voters * self._unit  # of a sum of votes
        self._in_play = self.hopeful.copy()
        self._parent = self._item = self._depth = np.zeros(1, np.int64)  # the root alone
        self._child: dict[int, int] = {}
        self._node = np.zeros(profile.rows, np.int64)
        self._end = profile.top(1)[:, 0]
        self._weigh()

    def decide(self, elected: list[int], eliminated: list[int], *, last: bool = False) -> None:
        """Move on the ballots that rested with these items, unless this was the `last` decision."""
        self.profile.on_decision(len(elected), len(eliminated))
        self.winners += elected
        self.hopeful[elected + eliminated] = False
        self._in_play[eliminated] = False
        if last:
            return
        rows = np.flatnonzero(~np.append(self.hopeful, True)[self._end])
        ballots = self.profile.top(len(self.winners) + 1, rows, self._in_play)
        won = np.append(self._in_play & ~self.hopeful, False)
        passed = np.logical_and.accumulate(won[ballots], axis=1).sum(axis=1)
        self._end[rows] = ballots[np.arange(len(rows)), passed]
        for depth in range(passed.max(initial=0)):
            going = np.flatnonzero((passed > depth) & (self._depth[self._node[rows]] == depth))
            self._node[rows[going]] = self._descend(self._node[rows[going]], ballots[going, depth])
        self._weigh()

    def pour(self, keep: Floats) -> tuple[Floats, float]:
        """The winners' votes, and the votes not exhausted, given the share that each keeps."""
        passing, kept = self._shares(keep)
        held = sum_by(self._item[1:], self._through[1:] * kept[1:], self.profile.candidates)
        sums = self.profile.total(np.append(held[self.winners], self._resting @ passing))
        return sums[:-1] * self._unit, float(sums.sum() * self._unit)

    def tallies(self, keep: Floats) -> Floats:
        passing, _ = self._shares(keep)
        tallies = self.profile.tally(self._end, self.profile.voting * passing[self._node])
        votes = tallies * self._unit
        votes[self.winners] = self.pour(keep)[0]
        return votes

    def _shares(self, keep: Floats) -> tuple[Ints, Ints]:
        """Of one vote, the units that pass each node, and those that stay at it."""
        passing = np.ones(len(self._parent))
        for nodes in self._levels:
            passing[nodes] = passing[self._parent[nodes]] * (1 - keep[self._item[nodes]])
        units = (passing / self._unit).astype(np.int64)
        return units, units[self._parent] - units

    def _descend(self, nodes: Ints, items: Ints) -> Ints:
        steps, step_of = np.unique(nodes * self.profile.candidates + items, return_inverse=True)
        children = np.array(
            [self._child.setdefault(step, len(self._child) + 1) for step in steps.tolist()], int
        )
        parents, items = np.divmod(steps[children >= len(self._parent)], self.profile.candidates)
        self._parent, self._item = np.append(self._parent, parents), np.append(self._item, items)
        self._depth = np.append(self._depth, self._depth[parents] + 1)
        return children[step_of]

    def _weigh(self) -> None:
        """How many voters pass through each node, and how many go from it to a hopeful item."""
        nodes, voters = len(self._parent), self.profile.voting
        self._levels = [np.flatnonzero(self._depth == d + 1) for d in range(self._depth.max())]
        self._resting = sum_by(self._node, voters * (self._end != NO_ITEM), nodes)
        self._through = sum_by(self._node, voters, nodes)
        for level in reversed(self._levels):
            np.add.at(self._through, self._parent[level], self._through[level])
