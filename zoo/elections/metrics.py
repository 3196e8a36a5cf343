"""How well a list of winners serves the voters, as in section 5 of "Equality of Voice"."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from zoo.elections.engine.arrays import NO_ITEM, Ints, Mask, sum_by
from zoo.elections.profile import Profile

TOP_CHOICES = 10
BOTTOM_PERCENT = 10
_DECILES = 10


@dataclass(frozen=True)
class Groups:
    """Each row's index into `names`, or -1 where it is unknown."""

    names: Sequence[str]
    of_row: Ints

    @classmethod
    def of(cls, labels: ArrayLike) -> "Groups":
        """From a label for each row; an empty one is unknown."""
        names, of_row = np.unique(np.asarray(labels, str), return_inverse=True)
        unknown = int(names[0] == "")
        return cls(names[unknown:].tolist(), of_row - unknown)


@dataclass(frozen=True)
class Representation:
    satisfaction: float  # voters with a winner among their top 10
    anti_plurality: float  # voters who rank a winner in their bottom 10%, averaged over winners
    rank_deciles: list[float]  # winners' places on the ballots, best tenth first; then unranked
    top_ranks: list[float]  # voters whose 1st, 2nd, ... 10th choice won
    by_group: dict[str, "Representation"] = field(default_factory=dict)


def bottom_starts(candidates: int, percent: float) -> int:
    """The first place, from 0, of the bottom `percent` of a ballot; never the top place."""
    return max(candidates - math.ceil(candidates * percent / 100), 1)


def measure(
    profile: Profile, lists: Mapping[str, Sequence[int]], groups: Groups | None = None
) -> dict[str, Representation]:
    """Measure several lists of winners in one pass over the ballots."""
    items = sorted({item for winners in lists.values() for item in winners})
    names = groups.names if groups else []
    m = profile.candidates
    # The last group is "unknown" and the last place "unranked"; -1 reaches both.
    tables = {name: np.zeros((len(names) + 1, m + 1), np.int64) for name in lists}
    sums = {name: np.zeros((3, len(names) + 1), np.int64) for name in lists}
    for rows, positions in profile.positions(items):
        weights = profile.voting[rows].astype(np.int64)
        group = groups.of_row[rows].astype(int) if groups else np.full(len(weights), -1)
        lengths, by_item = profile.lengths[rows], np.ascontiguousarray(positions.T)
        for name, winners in lists.items():
            places = by_item[np.searchsorted(items, winners)]
            disliked = (places >= bottom_starts(m, BOTTOM_PERCENT)).sum(axis=0, dtype=np.int16)
            satisfied = places.min(axis=0, initial=m) < lengths.clip(max=TOP_CHOICES)
            for total, amount in zip(sums[name], (1, satisfied, disliked)):
                np.add.at(total, group, weights * amount)
            first_cell = group * (m + 1)
            for place in np.where(places < lengths, places, m):
                np.add.at(tables[name].ravel(), first_cell + place, weights)

    measured = {}
    for name, winners in lists.items():
        table, counts = profile.total(tables[name]), profile.total(sums[name])
        by_group = {
            group_name: _representation(table[index], counts[:, index], len(winners), {})
            for index, group_name in enumerate(names)
            if counts[0, index]
        }
        measured[name] = _representation(table.sum(0), counts.sum(1), len(winners), by_group)
    return measured


def _representation(
    at_place: Ints, counts: Ints, winners: int, by_group: dict[str, Representation]
) -> Representation:
    voters, satisfied, disliked = counts.tolist()
    pairs, m = max(voters * winners, 1), len(at_place) - 1
    deciles = sum_by(np.arange(m + 1) * _DECILES // m, at_place, _DECILES + 1)
    top_ranks = at_place[: min(TOP_CHOICES, m)] / max(voters, 1)
    return Representation(
        satisfied / max(voters, 1),
        disliked / pairs,
        (deciles / pairs).tolist(),
        top_ranks.tolist(),
        by_group,
    )


def disliked_by_majority(profile: Profile, percent: float) -> Mask:
    """Items in the bottom `percent` for most voters. Unranked counts if it cannot be higher."""
    start = bottom_starts(profile.candidates, percent)
    long_ballots, spared = 0, np.zeros(profile.candidates, np.int64)
    for _, rankings, weights in profile.rankings():
        if rankings.shape[1] >= start:
            counted = weights * (rankings[:, start - 1] != NO_ITEM)
            long_ballots += int(counted.sum(dtype=np.int64))
            spared += sum_by(rankings[:, :start], counted[:, None], profile.candidates)
    return 2 * profile.total(long_ballots - spared) > profile.voters


def flat_metrics(served: Representation) -> dict[str, float]:
    """Under the stable names that run folders and W&B use."""
    flat = {"satisfaction": served.satisfaction, "anti_plurality": served.anti_plurality}
    for name, group in served.by_group.items():
        flat[f"satisfaction/{name}"] = group.satisfaction
        flat[f"anti_plurality/{name}"] = group.anti_plurality
    deciles = zip([*range(1, _DECILES + 1), "unranked"], served.rank_deciles)
    flat |= {f"rank_decile/{number}": share for number, share in deciles}
    return flat | {f"choice/{number}": share for number, share in enumerate(served.top_ranks, 1)}
