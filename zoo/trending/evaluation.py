"""A contest's metrics, by the name of each list."""

import numpy as np
import polars as pl

from zoo.elections.metrics import flat_metrics, measure
from zoo.support.hashing import Keys
from zoo.trending.contest import Contest
from zoo.trending.demographics import Demographics
from zoo.trending.ledger import BIASED, PRICES
from zoo.trending.preferences import keyed, places
from zoo.trending.settings import TrendSettings

_MAX_COMPARED_VOTERS = 200
_PANEL = 500  # voters whose ballots show where biased items rank


def evaluate(
    contest: Contest, lists: dict[str, Keys], demographics: Demographics
) -> dict[str, dict[str, float]]:
    items = contest.candidates["item"].to_numpy()
    indexes = {name: places(keys, items).tolist() for name, keys in lists.items() if len(keys)}
    if not indexes:
        return {}
    served = measure(contest.profile, indexes, demographics.groups(contest.voters))
    found = {name: flat_metrics(served[name]) for name in indexes}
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


def reach(
    uses: pl.DataFrame, lists: dict[str, Keys], demographics: Demographics
) -> list[tuple[str, str | None, int, int]]:
    """For each list, among everyone (None) and in each group: who used a winner, of how many."""
    users = uses["user"].unique().sort().to_numpy()
    user, groups = places(uses["user"], users), demographics.groups(users)
    members: dict[str | None, np.ndarray] = {None: np.ones(len(users), bool)}
    if groups:
        members |= {name: groups.of_row == index for index, name in enumerate(groups.names)}
    rows = []
    for name, winners in lists.items():
        reached = np.zeros(len(users), bool)
        reached[user[uses["item"].is_in(pl.Series(winners).implode()).to_numpy()]] = True
        rows += [
            (name, group, int(reached[among].sum()), int(among.sum()))
            for group, among in members.items()
            if among.any()
        ]
    return rows


def prices(contest: Contest, settings: TrendSettings) -> dict[str, dict[str, float]]:
    """The fewest accounts that could win one seat, and three, where a rule's count says so."""
    found = {}
    for name, election in contest.elections.items():
        accounts = getattr(election.count, "prices", [])
        if election.count.unit == "users":  # the same accounts may use every item of theirs
            users = [int(tally) for _, tally in election.decisions().values()]
            accounts = [n + 1 for n in sorted(users + [0] * (settings.k - len(users)))]
        found[name] = {
            metric: float(max(accounts[seats - 1], settings.min_accounts))
            for metric, seats in PRICES.items()
            if seats <= len(accounts)
        }
    return found
