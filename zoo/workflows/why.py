"""zoo why: an item's fate in a trends run."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from zoo import registry
from zoo.errors import ZooError, choices_hint
from zoo.reports.recording import Result
from zoo.reports.report import Report, Section
from zoo.reports.trends import SUPPORT_TITLES
from zoo.support.paths import PathLike, local
from zoo.tables.times import parse_time
from zoo.tables.writing import with_iso_cycle
from zoo.trending import saved
from zoo.trending.ledger import EXPLAINED_CYCLES
from zoo.trending.publication import records


@dataclass(frozen=True, kw_only=True)
class WhyResult(Result):
    reasons: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return {"reasons": self.reasons}


def why(
    run: PathLike, item: str, cycle: str | None = None, segment: str | None = None
) -> WhyResult:
    """Say why an item won or lost in a trends run.

    Args:
        run: a folder from zoo trends.
        item: its name. A hashtag's mark may be left out.
        cycle: a time within the cycle. By default it is the last in which the item was used.
        segment: in a run with --by, the value whose list is meant. By default it is everyone's.

    Returns:
        Under each rule: the reason, the support, and the users by group.

    Examples:
        >>> winner = zoo.trends("simulated", rules=["stv"], out="trends").winners["item"][-1]
        >>> zoo.why("trends", winner).reasons[0]["reason"].startswith("Elected")
        True
    """
    settings, ledgers = saved.load_ledgers(local(run))
    ledger = ledgers[None]
    if segment is not None:
        named = {name.lower(): ledger for name, ledger in ledgers.items() if name}
        if segment.lower() not in named:
            raise ZooError(f"{run} has no list for {segment!r}. {choices_hint(segment, named)}")
        ledger = named[segment.lower()]
    rows = pl.concat([ledger.winners.select(ledger.losers.columns), ledger.losers])
    name = _as_recorded(item, rows["item"].unique().sort())
    rows = rows.filter(item=name)
    if cycle is not None:
        time = parse_time(cycle, "--cycle", settings.timezone)
        start = ledger.cycles.filter(pl.col("cycle") <= time)["cycle"].max()
        rows = rows.filter(pl.col("cycle").eq_missing(start))
    rows = rows.filter(pl.col("cycle") == pl.col("cycle").max())
    if rows.is_empty():
        when = " in that cycle" if cycle else ""
        finding = (
            f"{item} has no record{when}: it had no votes, or was far "
            f"from nomination. Losers are kept for the latest {EXPLAINED_CYCLES} cycles."
        )
        return WhyResult(report=Report("Why", finding), reasons=[])
    order = [str(registry.Choice.parse(rule)) for rule in settings.rules]
    rows = rows.sort(pl.col("rule").replace_strict(order, range(len(order)), default=len(order)))
    reasons = records(with_iso_cycle(rows))
    groups = ", ".join(f"{users:,} of {group}" for group, users in reasons[0]["groups"].items())
    finding = (
        f"{name} had {rows['users'][0]:,} users in the cycle from "
        f"{rows['cycle'][0]:%Y-%m-%d %H:%M} UTC{f': {groups}' if groups else ''}."
    )
    if len(ledger.removed.filter(cycle=rows["cycle"][0], item=name)):
        finding += " A later block took it off that cycle's list."
    explanation = (
        "Own support is from the accounts that used the item, inferred support from silent ones, "
        "and transferred support from those whose vote first went to another item."
    )
    table = rows.select("rule", "own", "inferred", "transferred", "reason").rename(SUPPORT_TITLES)
    table = table.select(column for column in table if column.count())
    return WhyResult(
        report=Report("Why", finding, [Section("Outcome", explanation, table)]), reasons=reasons
    )


def _as_recorded(item: str, names: pl.Series) -> str:
    """Forgives the letter case, and a hashtag's mark, which a shell takes for a comment."""
    alike = names.filter(names.str.to_lowercase().str.strip_prefix("#") == item.lower().lstrip("#"))
    return item if item in alike or alike.is_empty() else alike[0]
