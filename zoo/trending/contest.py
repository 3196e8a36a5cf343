"""One cycle's ballots, and every rule's election on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.elections import FactorProfile, Rule
from zoo.elections.election import Election, hold_election
from zoo.elections.metrics import disliked_by_majority
from zoo.errors import ZooError
from zoo.support.hashing import Keys
from zoo.trending.crowd import Crowd, CycleRule
from zoo.trending.electorate import Electorate
from zoo.trending.preferences import Activity
from zoo.trending.settings import TrendSettings


@dataclass(frozen=True)
class Contest:
    votes: Activity
    voters: Keys
    candidates: pl.DataFrame  # `item`, `name`, `users` and `barred`, sorted by item
    profile: FactorProfile
    elections: dict[str, Election]

    def winners(self, rule: str) -> Keys:
        election, candidates = self.elections[rule], self.candidates
        key_of = dict(zip(candidates["name"], candidates["item"]))
        return np.array([key_of[election.names[item]] for item in election.winners], np.uint64)


def hold_contest(
    electorate: Electorate,
    rules: Mapping[str, Rule],
    standing: pl.DataFrame,
    measured: pl.DataFrame,
    settings: TrendSettings,
) -> Contest | None:
    """Items that are only `measured`, such as a platform's, are on the ballots but cannot win.

    So are the winners that a `CycleRule` takes from earlier cycles.
    """
    if standing.is_empty() or not len(electorate.voters):
        return None
    standing, elections = standing.sort("item"), {}
    nominated = standing.filter(pl.col("users") > 0)
    for name, rule in rules.items():
        if isinstance(rule, CycleRule):
            field = _unvetoed(electorate, standing, settings.veto)
            elections[name] = _on_the_crowd(rule, electorate.crowd(field, name), settings.k)
    chosen = [held.names[item] for held in elections.values() for item in held.winners]
    others = pl.concat([standing.filter(pl.col("name").is_in(chosen)), measured], how="diagonal")
    others = others.unique("item", keep="first").join(nominated, on="item", how="anti")
    others = others.with_columns(barred=pl.lit("Not used in the window."))
    candidates = pl.concat([nominated, others]).sort("item")
    if candidates.is_empty():
        return None
    profile, running = electorate.ballots(candidates), candidates["barred"].is_null().to_numpy()
    if running.any() and (profile if running.all() else profile.only(running)).voters:
        withdrawn = np.flatnonzero(~running).tolist()
        elections |= {
            name: hold_election(rule, profile, settings.k, withdrawn=withdrawn, veto=settings.veto)
            for name, rule in rules.items()
            if name not in elections
        }
    in_order = {name: elections[name] for name in rules if name in elections}
    if not in_order:
        return None
    return Contest(electorate.votes, electorate.voters, candidates, profile, in_order)


def _unvetoed(electorate: Electorate, standing: pl.DataFrame, veto: float | None) -> pl.DataFrame:
    if veto is None:
        return standing
    return standing.filter(~disliked_by_majority(electorate.ballots(standing), veto))


def _on_the_crowd(rule: CycleRule, crowd: Crowd, seats: int) -> Election:
    count = rule.count_cycle(crowd, seats)
    valid = set(count.winners) & set(range(len(crowd.names)))
    if not len(valid) == len(count.winners) <= seats:
        raise ZooError(
            f"The rule {type(rule).__name__} returned {count.winners}, not up to {seats} distinct "
            "items. Report this to its author."
        )
    return Election(crowd.names, seats, crowd.active, 0, count, [], [])
