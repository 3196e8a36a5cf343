"""The check that keeps a few accounts from holding many seats."""

import numpy as np


class Backing:
    """Any s seats together need `first + (s - 1) * price` distinct accounts that use their items.

    That is Hall's condition for giving each seat `price` backers of its own, with `price - first`
    spare ones that back every item. So one maximum flow tests every set of seats at once.
    """

    def __init__(self, accounts: int, first: int, price: int) -> None:
        self.price, self.spare = price, price - first
        # Accounts that back the same seats are of one kind. Kind 0 backs none.
        self._kinds = np.zeros(accounts, np.int64)
        self._backs = np.zeros((1, 0), bool)  # by kind and seat

    def admit(self, backers: np.ndarray) -> bool:
        """Give a seat to the item that these accounts use, if they can afford one."""
        old, split = np.unique(self._kinds[backers], return_inverse=True)
        kinds = self._kinds.copy()
        kinds[backers] = len(self._backs) + split
        backs = np.vstack([self._backs, self._backs[old]])
        backs = np.column_stack([backs, np.arange(len(backs)) >= len(self._backs)])
        sizes = np.bincount(kinds, minlength=len(backs))
        unspent = int((self._kinds[backers] == 0).sum())
        plenty = len(backers) + self.spare >= backs.shape[1] * self.price
        if not (unspent >= self.price or plenty or self._can_share_out(backs, sizes)):
            return False
        kept = (sizes > 0) | (np.arange(len(backs)) == 0)
        self._kinds, self._backs = (kept.cumsum() - 1)[kinds], backs[kept]
        return True

    def _can_share_out(self, backs: np.ndarray, sizes: np.ndarray) -> bool:
        from scipy import sparse  # slow to import, and zoo elect never needs it
        from scipy.sparse.csgraph import maximum_flow

        backs = np.vstack([backs, np.ones_like(backs[0])])
        (kinds, seats), (kind, seat) = backs.shape, backs.nonzero()
        source, sink = kinds + seats, kinds + seats + 1
        tails = np.concatenate([np.full(kinds, source), kind, kinds + np.arange(seats)])
        heads = np.concatenate([np.arange(kinds), kinds + seat, np.full(seats, sink)])
        room = np.concatenate([sizes, [self.spare], np.full(len(kind) + seats, self.price)])
        room, tails, heads = (values.astype(np.int32) for values in (room, tails, heads))
        graph = sparse.csr_array((room, (tails, heads)), (sink + 1, sink + 1))
        return bool(maximum_flow(graph, source, sink).flow_value == seats * self.price)
