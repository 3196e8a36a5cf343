"""The contract for a voting rule, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from zoo.elections.engine.arrays import Floats, Ints, Mask
from zoo.elections.profile import Profile


@dataclass
class Round:
    """The tallies as they stood, and what was decided on them.

    `items` lists only those whose tally differs from the round before, so a long count stays small.
    """

    items: Ints
    tallies: Floats
    elected: list[int] = field(default_factory=list)
    eliminated: list[int] = field(default_factory=list)
    surplus_of: int | None = None
    exhausted: float = 0.0
    tie: bool = False

    @classmethod
    def electing(cls, item: int, score: float, tie: bool = False) -> "Round":
        """A round of a rule that picks one winner at a time."""
        return cls(np.array([item]), np.array([float(score)]), [item], tie=tie)


class Support(NamedTuple):
    """An item's votes when its fate was decided, by where they came from."""

    own: float
    inferred: float
    transferred: float


@dataclass
class Count:
    """Winners as item indexes, in the order of their election. All else is optional."""

    winners: list[int]
    rounds: list[Round] = field(default_factory=list)
    unit: str = "votes"  # what a tally measures
    quota: float | None = None
    support: dict[int, Support] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)  # where the rounds do not explain an item

    @classmethod
    def of(cls, rounds: list[Round], unit: str = "votes", quota: float | None = None) -> "Count":
        return cls([item for round_ in rounds for item in round_.elected], rounds, unit, quota)


class Rule(ABC):
    """A voting rule. Its options are the typed arguments of its `__init__`."""

    @abstractmethod
    def count(self, profile: Profile, seats: int) -> Count | Sequence[int]:
        """Elect `seats` distinct items. There are never more seats than candidates."""


def highest(scores: ArrayLike, profile: Profile, seats: int, unit: str = "votes") -> Count:
    """The count of any rule that scores every item once and takes the best. Ties go by lot.

    Args:
        scores: one for each item, summed over the whole electorate.
        profile: the ballots, which settle ties.
        seats: how many to elect.
        unit: what a score measures, for the reasons.

    Returns:
        The count, in one round.

    Examples:
        >>> profile = zoo.elections.RankedProfile.from_rankings([[0, 1], [2], [2, 1]])
        >>> highest([1, 0, 2], profile, seats=2).winners
        [2, 0]
    """
    tallies = np.asarray(scores)
    order = np.lexsort((profile.lot, -tallies))
    tie = seats < len(order) and tallies[order[seats - 1]] == tallies[order[seats]]
    items = np.arange(len(order))
    return Count.of(
        [Round(items, tallies.astype(float), order[:seats].tolist(), tie=bool(tie))], unit
    )


def best_of(scores: Ints, among: Mask, profile: Profile) -> tuple[int, int, bool]:
    """One step of a rule that picks one winner at a time.

    Args:
        scores: one for each item.
        among: which items may be picked.
        profile: the ballots, which settle ties.

    Returns:
        The item with the highest score, that score, and whether the lot chose it.

    Examples:
        >>> profile = zoo.elections.RankedProfile.from_rankings([[0, 1], [2], [2, 1]])
        >>> best_of(np.array([5, 3, 9]), np.array([True, True, False]), profile)
        (0, 5, False)
    """
    tied = np.flatnonzero(among & (scores == scores[among].max()))
    profile.on_decision(1, 0)
    winner = int(tied[profile.lot[tied].argmin()])
    return winner, int(scores[winner]), len(tied) > 1
