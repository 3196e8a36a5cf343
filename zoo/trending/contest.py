"""One cycle's ballots, and every rule's election on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.elections import FactorProfile, OwnVotes, Rule
from zoo.elections.election import Election, hold_election
from zoo.errors import ZooError
from zoo.support.hashing import Keys
from zoo.trending.preferences import Activity, PreferenceModel, places
from zoo.trending.settings import TrendSettings


@dataclass(frozen=True)
class Contest:
    votes: Activity
    voters: Keys
    candidates: pl.DataFrame  # `item`, `name`, `users` and `barred`, sorted by item
    profile: FactorProfile
    elections: dict[str, Election]

    def winners(self, rule: str) -> Keys:
        return self.candidates["item"].to_numpy()[self.elections[rule].winners]


def hold_contest(
    model: PreferenceModel,
    rules: Mapping[str, Rule],
    votes: Activity,
    voters: Keys,
    candidates: pl.DataFrame,
    settings: TrendSettings,
) -> Contest | None:
    """Barred candidates are on the ballots, to be measured, but cannot win."""
    candidates = candidates.sort("item")
    withdrawn = candidates["barred"].is_not_null().arg_true().to_list()
    if len(withdrawn) == len(candidates) or not len(voters):
        return None
    items = candidates["item"].to_numpy()
    inferred = model.infer(votes, voters, items)
    if (inferred.voters.shape[0], len(inferred.items)) != (len(voters), len(items)):
        raise ZooError(
            f"The model {type(model).__name__} must return a row for each voter and candidate. "
            "Report this to its author."
        )
    own = votes.pairs
    if inferred.known is not None:
        known = inferred.known.join(own, on=["user", "item"], how="anti")
        known = known.select("user", "item", count=0, value="score")
        own = pl.concat([own, known], how="vertical_relaxed")
    rows, columns = places(own["user"], voters), places(own["item"], items)
    kept = np.flatnonzero((rows >= 0) & (columns >= 0))
    counts, values = own["count"].to_numpy(), own["value"].fill_null(0).to_numpy()
    profile = FactorProfile(
        inferred.voters,
        inferred.items,
        candidates["name"].to_list(),
        own=OwnVotes.of(len(voters), rows[kept], columns[kept], counts[kept], values[kept]),
        voter_keys=voters,
        seed=votes.seed,
    )
    field = profile.only(candidates["barred"].is_null().to_numpy()) if withdrawn else profile
    if not field.voters:
        return None
    elections = {
        name: hold_election(rule, profile, settings.k, withdrawn=withdrawn, veto=settings.veto)
        for name, rule in rules.items()
    }
    return Contest(votes, voters, candidates, profile, elections)
