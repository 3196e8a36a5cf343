"""The record of all cycles so far, as tables, and the means over it."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations
from typing import Any

import polars as pl

from zoo.trending.contest import Contest

PLATFORM = "platform"  # the name under which a platform's own list is measured
DISTINCT = "distinct_users"  # and the baseline of hidden coverage
MODEL = "preferences"  # and the preference model's own metrics
BIASED = "biased_items"  # and where voters rank the most and least biased items
PRICES = {"accounts_for_one_seat": 1, "accounts_for_three_seats": 3}
EXPLAINED_CYCLES = 100

_CYCLE = {"cycle": pl.Datetime("us", "UTC")}
_OUTCOME = {"item": pl.String, "users": pl.Int64}
_OUTCOME |= dict.fromkeys(("own", "inferred", "transferred"), pl.Float64)
SCHEMAS: dict[str, Any] = {
    "cycles": _CYCLE
    | dict.fromkeys(("events", "voters", "active", "abstentions", "candidates"), pl.Int64)
    | dict.fromkeys(("contested", "provisional"), pl.Boolean),
    "winners": _CYCLE
    | {"rule": pl.String, "rank": pl.Int64, **_OUTCOME}
    | {"reached_quota": pl.Boolean, "reason": pl.String, "groups": pl.String},  # the last as JSON
    "losers": _CYCLE | {"rule": pl.String, **_OUTCOME, "reason": pl.String, "groups": pl.String},
    "reach": _CYCLE
    | {"rule": pl.String, "group": pl.String, "reached": pl.Int64, "active": pl.Int64},
    "removed": _CYCLE | {"rule": pl.String, "item": pl.String},
    "measures": _CYCLE | {"rule": pl.String, "metric": pl.String, "value": pl.Float64},
}


@dataclass
class Entries:
    """Rows on their way into the ledger."""

    rows: dict[str, list[tuple[Any, ...]]] = field(default_factory=lambda: {n: [] for n in SCHEMAS})

    def add_cycle(
        self,
        start: datetime,
        events: int,
        candidates: int,
        contest: Contest | None,
        contested: bool,
        provisional: bool,
    ) -> None:
        turnout = (0, 0, 0)
        if contest:
            profile = contest.profile
            turnout = (profile.voters, int(profile.active.sum()), profile.abstentions)
        self.rows["cycles"].append((start, events, *turnout, candidates, contested, provisional))

    def add_platform(self, start: datetime, listed: pl.DataFrame, used: pl.DataFrame) -> None:
        users_of = dict(used.select("name", "users").rows())
        for rank, name in enumerate(listed["name"], 1):
            row = (start, PLATFORM, rank, name, users_of.get(name, 0), None, None, None, None)
            self.rows["winners"].append((*row, "On the platform's own list.", None))

    def add_barred(self, start: datetime, items: pl.DataFrame) -> None:
        """They lost under every rule, so the rule is left empty."""
        for name, users, why in items.select("name", "users", "barred").rows():
            self.rows["losers"].append((start, None, name, users, None, None, None, why, None))

    def add_outcomes(
        self, start: datetime, contest: Contest, groups: dict[int, dict[str, int]], *, losers: bool
    ) -> None:
        """`groups` has each item's users by group."""
        users_of, groups_of = {}, {}
        for key, name, users in contest.candidates.select("item", "name", "users").rows():
            users_of[name] = users or 0
            groups_of[name] = json.dumps(groups[key], ensure_ascii=False) if key in groups else None
        for rule, election in contest.elections.items():
            count, names = election.count, election.names
            running = {item for item, name in enumerate(names) if name in users_of}
            running.difference_update(election.withdrawn)
            decisions = election.decisions() if count.quota else {}
            ranks = {item: rank for rank, item in enumerate(election.winners, 1)}
            for item, why in election.reasons(
                ranks | dict.fromkeys(running if losers else ())
            ).items():
                name, support = names[item], count.support.get(item, (None, None, None))
                outcome, end = (name, users_of[name], *support), (why, groups_of[name])
                if item in ranks:
                    reached = decisions[item][1] >= count.quota - 1e-6 if count.quota else None
                    self.rows["winners"].append((start, rule, ranks[item], *outcome, reached, *end))
                else:
                    self.rows["losers"].append((start, rule, *outcome, *end))

    def add_reach(self, start: datetime, rows: list[tuple[str, str | None, int, int]]) -> None:
        self.rows["reach"] += [(start, *row) for row in rows]

    def add_measures(self, start: datetime, by_rule: dict[str, dict[str, float]]) -> None:
        for rule, measures in by_rule.items():
            self.rows["measures"] += [(start, rule, *pair) for pair in measures.items()]


@dataclass(frozen=True)
class Ledger:
    cycles: pl.DataFrame
    winners: pl.DataFrame
    losers: pl.DataFrame  # of the latest cycles only
    reach: pl.DataFrame  # a null group is everyone
    removed: pl.DataFrame  # winners of a closed cycle that a later block took off its list
    measures: pl.DataFrame

    @classmethod
    def of(cls, **tables: pl.DataFrame) -> "Ledger":
        """Tables and columns that are not given are empty."""
        empty = {name: pl.DataFrame(schema=schema) for name, schema in SCHEMAS.items()}
        return cls(
            **{n: pl.concat([t, tables.get(n, t)], how="diagonal") for n, t in empty.items()}
        )

    def lists(self, cycle: datetime) -> pl.DataFrame:
        """A cycle's winners as they may be shown now."""
        winners = self.winners.filter(cycle=cycle)
        winners = winners.join(self.removed, self.removed.columns, "anti", maintain_order="left")
        return winners.with_columns(rank=pl.int_range(1, pl.len() + 1).over("rule"))

    def extended(self, entries: Entries) -> "Ledger":
        """The entries take the place of any provisional cycle."""
        final = ~pl.col("cycle").is_in(self.cycles.filter("provisional")["cycle"].implode())
        tables = {
            name: pl.concat(
                [getattr(self, name).filter(final), pl.DataFrame(rows, SCHEMAS[name], orient="row")]
            )
            for name, rows in entries.rows.items()
        }
        latest = tables["cycles"]["cycle"].tail(EXPLAINED_CYCLES).implode()
        return Ledger(**tables | {"losers": tables["losers"].filter(pl.col("cycle").is_in(latest))})

    def standard_errors(self) -> dict[str, float | None]:
        """Of the metrics that are means over cycles, under their names."""
        error = pl.col("value").std() / pl.len().sqrt()
        return _by_name(self._by_cycle(), error)

    def _by_cycle(self) -> pl.DataFrame:
        contested = self.cycles.filter("contested")["cycle"].implode()
        measures = self.measures.filter(
            pl.col("cycle").is_in(contested) | (pl.col("rule") == MODEL)
        )
        return measures.group_by("rule", "metric", "cycle", maintain_order=True).mean()

    def metrics(self) -> dict[str, float]:
        """Reach over all cycles, and means over the contested ones, under stable names."""
        contested, by_cycle = self.cycles.filter("contested")["cycle"].implode(), self._by_cycle()
        metrics: dict[str, float] = {"cycles": len(self.cycles)}
        metrics["cycles_contested"] = int(self.cycles["contested"].sum())
        metrics |= _by_name(by_cycle, pl.col("value").mean())
        pooled = self.reach.group_by("rule", "group", maintain_order=True)
        for rule, group, share in pooled.agg(pl.sum("reached") / pl.sum("active")).rows():
            metrics[f"election/{rule}/reach{'' if group is None else f'/{group}'}"] = share
        winners = self.winners.filter(pl.col("cycle").is_in(contested))
        return metrics | _coverage_gains(by_cycle) | _turnover(winners) | _overlaps(winners)


def _by_name(by_cycle: pl.DataFrame, statistic: pl.Expr) -> dict[str, Any]:
    found = by_cycle.group_by("rule", "metric", maintain_order=True).agg(statistic)
    return {
        f"{'' if rule in (MODEL, BIASED) else 'election/'}{rule}/{metric}": value
        for rule, metric, value in found.rows()
    }


def _coverage_gains(by_cycle: pl.DataFrame) -> dict[str, float]:
    """Paired differences from the baseline, with 95% intervals that treat cycles as the sample."""
    baseline = by_cycle.filter(rule=DISTINCT).select("cycle", "metric", baseline="value")
    paired = by_cycle.filter(pl.col("rule") != DISTINCT)
    paired = paired.join(baseline, on=["cycle", "metric"], maintain_order="left")
    gain = pl.col("value") - pl.col("baseline")
    gains = paired.group_by("rule", "metric", maintain_order=True).agg(
        gain.mean(), error=gain.std() / pl.len().sqrt(), cycles=pl.len()
    )
    metrics = {}
    for rule, metric, mean, error, cycles in gains.rows():
        name = f"election/{rule}/{metric.replace('coverage', 'coverage_gain', 1)}"
        metrics[name] = mean
        if cycles > 1:
            from scipy.special import stdtrit  # slow to import

            margin = float(stdtrit(cycles - 1, 0.975)) * error
            metrics |= {f"{name}:low": mean - margin, f"{name}:high": mean + margin}
    return metrics


def _turnover(winners: pl.DataFrame) -> dict[str, float]:
    """The share of a list that was not on the one before."""
    lists = winners.group_by("rule", "cycle", maintain_order=True).agg("item")
    lists = lists.with_columns(before=pl.col("item").shift().over("rule")).drop_nulls()
    new = pl.col("item").list.set_difference("before").list.len() / pl.col("item").list.len()
    shares = lists.group_by("rule", maintain_order=True).agg(new.mean())
    return {f"election/{rule}/turnover": share for rule, share in shares.rows()}


def _overlaps(winners: pl.DataFrame) -> dict[str, float]:
    """Jaccard coefficients between the sets of items that two rules ever chose."""
    chosen = winners.group_by("rule", maintain_order=True).agg("item").rows()
    return {
        f"overlap/{one}/{other}": len({*ours} & {*theirs}) / len({*ours, *theirs})
        for (one, ours), (other, theirs) in combinations(chosen, 2)
    }
