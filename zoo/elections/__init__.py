"""Ballots to winners. A rule needs only the names below."""

from zoo.elections.count import Count, Round, Rule, Support, best_of, highest
from zoo.elections.engine.approvals import Approvals, LazyBest
from zoo.elections.engine.arrays import NO_ITEM, sum_by
from zoo.elections.engine.ballot_values import BallotValues
from zoo.elections.engine.flows import Flows
from zoo.elections.engine.holdings import Holdings
from zoo.elections.engine.piles import Piles
from zoo.elections.factors import FactorProfile
from zoo.elections.own_votes import OwnVotes
from zoo.elections.profile import Ballots, Profile
from zoo.elections.ranked import RankedProfile

__all__ = [
    "NO_ITEM",
    "Approvals",
    "BallotValues",
    "Ballots",
    "Count",
    "FactorProfile",
    "Flows",
    "Holdings",
    "LazyBest",
    "OwnVotes",
    "Piles",
    "Profile",
    "RankedProfile",
    "Round",
    "Rule",
    "Support",
    "best_of",
    "highest",
    "sum_by",
]
