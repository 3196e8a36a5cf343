"""The voters of one cycle, as ballots or as a crowd with a history."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.elections import NO_ITEM, FactorProfile, OwnVotes
from zoo.elections.own_votes import REJECTED
from zoo.elections.profile import keys_of_items
from zoo.errors import ZooError
from zoo.support.hashing import Keys
from zoo.trending.crowd import Crowd, Pairs
from zoo.trending.memory import DISLIKES, LIKES, Memory
from zoo.trending.preferences import Activity, PreferenceModel, places
from zoo.trending.stories import same_story

_CHANCES = (0.05, 0.025, 0.0125)  # of a silent user's first choices, where the model gives none


@dataclass(frozen=True)
class Electorate:
    model: PreferenceModel
    votes: Activity
    voters: Keys
    memory: Memory  # with this cycle's events, but the credit and the turnout from before it
    backers: pl.DataFrame  # `user` and `item`
    named: pl.DataFrame | None  # the user's table of items
    is_whole_log: bool

    def ballots(self, candidates: pl.DataFrame) -> FactorProfile:
        """Own votes come first, and what a voter dislikes is not on the ballot at all."""
        voters, items = self.voters, candidates["item"].to_numpy()
        inferred = self.model.infer(self.votes, voters, items)
        if (inferred.voters.shape[0], len(inferred.items)) != (len(voters), len(items)):
            raise ZooError(
                f"The model {type(self.model).__name__} must return a row for each voter and "
                "candidate. Report this to its author."
            )
        disliked = self.memory.uses.filter(DISLIKES).select("user", "item", score=REJECTED)
        own = self.votes.pairs
        for known in (disliked, inferred.known):
            if known is not None and len(known):
                known = known.join(own, on=["user", "item"], how="anti")
                known = known.select("user", "item", count=0, value="score")
                own = pl.concat([own, known], how="vertical_relaxed")
        (rows, columns), kept = _indexed(own, voters, items)
        counts, values = own["count"].to_numpy(), own["value"].fill_null(0).to_numpy()
        return FactorProfile(
            inferred.voters,
            inferred.items,
            candidates["name"].to_list(),
            own=OwnVotes.of(len(voters), rows, columns, counts[kept], values[kept]),
            voter_keys=voters,
            seed=self.votes.seed,
        )

    def crowd(self, candidates: pl.DataFrame, rule: str) -> Crowd:
        items, names = candidates["item"].to_numpy(), candidates["name"].to_list()
        everyone = pl.concat([pl.Series(self.voters), self.backers["user"]]).unique().sort()
        accounts, is_voter = (
            everyone.to_numpy(),
            pl.col("user").is_in(pl.Series(self.voters).implode()),
        )
        habits = self.model.chances(self.votes, self.voters, items)
        habits = self._first_choices(candidates) if habits is None else habits.filter(is_voter)
        habits = habits.join(self.memory.uses.filter(~LIKES), on=["user", "item"], how="anti")
        expected, kept = _indexed(habits, accounts, items)
        credit = self.memory.served.filter(rule=rule).sort("user")
        served = np.append(credit["served"], 0)[places(accounts, credit["user"].to_numpy())]
        votes = self.votes.pairs.filter(is_voter)
        return Crowd(
            names=names,
            lot=np.argsort(np.argsort(keys_of_items(names, self.votes.seed))),
            votes=_indexed(votes, accounts, items)[0],
            habits=expected,
            chances=habits["chance"].to_numpy()[kept],
            backers=_indexed(self.backers, accounts, items)[0],
            served=served,
            stories=same_story(candidates, self.memory.together, self.named),
            active=votes["user"].n_unique(),
            usually_active=self.memory.usually_active,
            is_whole_log=self.is_whole_log,
        )

    def _first_choices(self, candidates: pl.DataFrame) -> pl.DataFrame:
        top = np.empty((0, 0), int)
        if len(candidates):
            top = self.ballots(candidates).top(min(len(_CHANCES), len(candidates)))
        row, place = np.nonzero(top != NO_ITEM)
        item = candidates["item"].gather(top[row, place])
        return pl.DataFrame(
            {"user": self.voters[row], "item": item, "chance": np.array(_CHANCES)[place]}
        )


def _indexed(table: pl.DataFrame, users: Keys, items: Keys) -> tuple[Pairs, np.ndarray]:
    """The pairs whose user and item are both among these, and the rows that they came from."""
    item = places(table["item"], items)
    rows = np.flatnonzero(item >= 0)
    user = places(table["user"].to_numpy()[rows], users)
    return Pairs(user[user >= 0], item[rows[user >= 0]]), rows[user >= 0]
