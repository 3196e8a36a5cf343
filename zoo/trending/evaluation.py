"""A contest's metrics, by the name of each list."""

import numpy as np
import polars as pl

from zoo.elections.metrics import Groups, flat_metrics, measure
from zoo.support.hashing import Keys
from zoo.trending.contest import Contest
from zoo.trending.demographics import Demographics
from zoo.trending.ledger import BIASED
from zoo.trending.preferences import keyed, places

_MAX_COMPARED_VOTERS = 200
_PANEL = 500  # voters whose ballots show where biased items rank


def evaluate(
    contest: Contest, lists: dict[str, Keys], demographics: Demographics
) -> dict[str, dict[str, float]]:
    items = contest.candidates["item"].to_numpy()
    indexes = {name: places(keys, items).tolist() for name, keys in lists.items()}
    served = measure(contest.profile, indexes, demographics.groups(contest.voters))
    found = {name: flat_metrics(served[name]) for name in lists}
    extremes: dict[str, list[int]] = {}
    for make_up in demographics.make_up(contest.votes.pairs, contest.voters, items):
        extremes |= {f"{make_up.trait}/{end}": some for end, some in make_up.extremes().items()}
        for name, winners in indexes.items():
            found[name] |= make_up.of_winners(winners)
    if extremes:  # voters are in the order of their keys, so the first are a random sample
        panel = contest.profile.part(slice(0, min(contest.profile.rows, _PANEL)))
        found[BIASED] = {
            f"{name}/{number}": share
            for name, ranked in measure(panel, extremes).items()
            for number, share in enumerate(ranked.rank_deciles[:-1], 1)
        }
    return found


def kendall_tau(contest: Contest, truth: pl.DataFrame) -> dict[str, float]:
    """The mean tau-b between inferred ballots and true rankings (`user`, `item`, `rank`)."""
    from scipy.stats import kendalltau  # slow to import

    rows = places(keyed(truth["user"]), contest.voters)
    items = places(keyed(truth["item"]), contest.candidates["item"].to_numpy())
    known = truth.with_columns(row=rows, at=items).filter(pl.col("row") >= 0, pl.col("at") >= 0)
    voters = np.unique(known["row"])[:_MAX_COMPARED_VOTERS]
    ballots = contest.profile.top(contest.profile.candidates, voters)
    taus = []
    for row, ballot in zip(voters, ballots):
        ranked = known.filter(row=row)
        place = np.full(len(ballot) + 1, len(ballot))
        place[ballot] = np.arange(len(ballot))
        inferred = place[ranked["at"]]
        if ranked["rank"].n_unique() > 1 and np.ptp(inferred):
            taus.append(kendalltau(inferred, ranked["rank"]).statistic)
    return {"kendall_tau": float(np.mean(taus))} if taus else {}


def coverage(hidden: pl.DataFrame, winners: Keys, groups: Groups | None) -> dict[str, float]:
    """The share of hidden users who used a winner. `hidden` and `groups` have a row a user."""
    used = hidden["items"].list.eval(pl.element().is_in(pl.Series(winners).implode())).list.any()
    covered = used.to_numpy()
    found = {"coverage": float(covered.mean())}
    for index, name in enumerate(groups.names if groups else []):
        if groups and (members := groups.of_row == index).any():
            found[f"coverage/{name}"] = float(covered[members].mean())
    return found
