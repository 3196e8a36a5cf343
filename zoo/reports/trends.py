"""The report of a series of elections. It opens with the published list, by what people did."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from zoo.reports.election import count_section
from zoo.reports.report import Report, Section, side_by_side
from zoo.reports.trend_estimates import estimate_sections, hidden_coverage
from zoo.trending.ledger import DISTINCT, PRICES, Ledger
from zoo.trending.publication import titled
from zoo.trending.stream import TrendStream

_TIME = "%Y-%m-%d %H:%M UTC"
_BASELINE = "distinct"
_LONGEST_TITLE = 120
SUPPORT_TITLES = {kind: f"{kind} support" for kind in ("own", "inferred", "transferred")}


def trends_report(stream: TrendStream, metrics: Mapping[str, Any]) -> Report:
    ledger, settings = stream.ledger, stream.runner.settings
    if ledger.winners.is_empty():
        liked = "used" if settings.neutral is None else f"rated above {settings.neutral:g}"
        finding = f"Nothing was elected: no item was {liked} by {settings.min_accounts} accounts."
        return Report("Trends", f"{finding} --min-accounts lowers that floor.")
    published, cycle = next(iter(stream.runner.rules)), _shown_cycle(ledger)
    winners = titled(stream, ledger.lists(cycle["cycle"]))
    lists = {rule: list[str]() for rule in stream.runner.rules} | _lists(winners)
    compared = [*dict.fromkeys([published, *([_BASELINE] if _BASELINE in lists else [])])]
    when = (
        "the whole log" if stream.calendar.is_whole else f"the cycle from {cycle['cycle']:{_TIME}}"
    )
    when += ", which is still open" if cycle["provisional"] and not stream.calendar.is_whole else ""
    measured = ledger.measures.filter(pl.col("metric").is_in(list(PRICES)), cycle=cycle["cycle"])
    prices = {(rule, metric): int(value) for _, rule, metric, value in measured.rows()}
    sections = [
        Section(
            "The published list",
            f"The rule {published} gives it."
            + (f" Beside it is the usual count, of {_BASELINE} users." if compared[1:] else ""),
            side_by_side({rule: lists[rule] for rule in compared}),
            caption=f"For {when}.",
        ),
        _reach_section(metrics, prices, compared, len(ledger.cycles)),
    ]
    if len(stream.tracks) > 1:
        sections.append(_segments_section(stream, published))
    if others := {rule: items for rule, items in lists.items() if rule not in compared}:
        explanation = (
            "For the same cycle. weighted counts every post, plurality one vote for each active "
            "account, plurality:among=all one for everyone, and stv gives each large enough bloc "
            "its share of the list. The last two count inferred ballots too."
        )
        sections.append(Section("Other rules", explanation, side_by_side(others), brief=False))
    rules = [rule for rule in lists if f"election/{rule}/satisfaction" in metrics]
    if f"election/{DISTINCT}/coverage" in metrics:
        sections.append(hidden_coverage(metrics, list(lists)))
    if rules:
        estimates = estimate_sections(metrics, ledger.standard_errors(), rules)
        sections += [replace(section, brief=False) for section in estimates]
    sections += _details(stream, winners, cycle)
    next_step = (
        "Publish the list from latest.json in the run's folder, and add new events with --resume. "
        "zoo why FOLDER ITEM says why an item won or lost."
    )
    return Report(
        "Trends", _finding(metrics, prices, compared, when), sections, next_step=next_step
    )


def _shown_cycle(ledger: Ledger) -> dict[str, Any]:
    """The last closed cycle that has a list or, before any has closed, the open one."""
    held = ledger.cycles.filter(pl.col("cycle").is_in(ledger.winners["cycle"].implode()))
    return held.sort(~pl.col("provisional"), "cycle").row(-1, named=True)


def _lists(winners: pl.DataFrame) -> dict[str, list[str]]:
    name = pl.coalesce(pl.selectors.by_name("title", require_all=False), "item")
    shown = name.str.head(_LONGEST_TITLE).alias("shown")
    return dict(
        winners.with_columns(shown).group_by("rule", maintain_order=True).agg("shown").rows()
    )


def _finding(
    metrics: Mapping[str, Any], prices: dict[tuple[str, str], int], rules: list[str], when: str
) -> str:
    ours, *theirs = (metrics.get(f"election/{rule}/reach", 0) for rule in rules)
    finding = f"The published list, by the rule {rules[0]}, reached {ours:.1%} of the active users"
    finding += f", where counting distinct users reached {theirs[0]:.1%}." if theirs else "."
    prefix = f"election/{rules[-1]}/reach/"
    groups = {key.removeprefix(prefix): v for key, v in metrics.items() if key.startswith(prefix)}
    if theirs and len(groups) > 1:
        group = min(groups, key=groups.__getitem__)
        reached = metrics.get(f"election/{rules[0]}/reach/{group}", 0)
        finding += f" Among {group}, whom that count serves least, it reached {reached:.1%}"
        finding += f" against {groups[group]:.1%}."
    costs = [[prices.get((rule, metric)) for metric in PRICES] for rule in rules]
    if one := costs[0][0]:
        three = f" and {costs[0][1]:,} to buy three" if costs[0][1] else ""
        finding += f" In {when}, it took at least {one:,} accounts to buy a seat{three}"
        usual = " and ".join(f"{cost:,}" for cost in costs[-1] if cost) if costs[1:] else ""
        finding += f", against {usual} under that count." if usual else "."
    return finding


def _reach_section(
    metrics: Mapping[str, Any], prices: dict[tuple[str, str], int], rules: list[str], cycles: int
) -> Section:
    def percent(key: str) -> str:
        return f"{metrics[key]:.1%}" if key in metrics else ""

    prefix = f"election/{rules[0]}/reach"
    groups = [key.removeprefix(prefix) for key in metrics if key.startswith(prefix)]
    rows = [
        (
            f"reach among {group[1:] or 'all users'}",
            *(percent(f"election/{r}/reach{group}") for r in rules),
        )
        for group in sorted(groups)
    ]
    rows += [
        (
            name.replace("_", " "),
            *(f"{prices[r, name]:,}" if (r, name) in prices else "" for r in rules),
        )
        for name in PRICES
        if any((rule, name) in prices for rule in rules)
    ]
    return Section(
        "Whom it reaches, and what a seat costs",
        "Reach is the share of a cycle's active users who used one of its winners, so it rests on "
        "what people did. The accounts are the fewest with which a group could have put items of "
        "its own on the list.",
        pl.DataFrame(rows, ["measure", *rules], orient="row"),
        caption=f"Reach is over all {cycles:,} cycles; the accounts are for the list above.",
    )


def _segments_section(stream: TrendStream, published: str) -> Section:
    rows = []
    for name, track in stream.tracks.items():
        if name is not None and len(track.ledger.winners):
            start = _shown_cycle(track.ledger)["cycle"]
            items = _lists(titled(stream, track.ledger.lists(start))).get(published, [])
            rows.append((name, f"{start:{_TIME}}", " ".join(items)))
    by = str(stream.runner.settings.by)
    table = pl.DataFrame(rows, [by, "cycle", "published list"], orient="row")
    return Section(f"Lists by {by}", "Each is elected among its own users alone.", table)


def _details(stream: TrendStream, winners: pl.DataFrame, cycle: dict[str, Any]) -> list[Section]:
    explanation = (
        "For the cycle of the list above: how many accounts used the item, and how much of its "
        "support was their own, inferred, or passed on from another item."
    )
    reasons = winners.drop("cycle", "reached_quota", "groups").rename(SUPPORT_TITLES)
    sections = [Section("Why each won", explanation, reasons, brief=False)]
    if (contest := stream.tracks[None].latest) and contest.votes.end >= cycle["cycle"]:
        rule, election = list(contest.elections.items())[-1]
        if election.count.quota:
            sections.append(count_section(election, f"The latest count under {rule}"))
    every_list = stream.ledger.winners.group_by("cycle", "rule", maintain_order=True).agg(
        winners=pl.col("item").str.join(" ")
    )
    every_list = every_list.sort("cycle", descending=True, maintain_order=True)
    every_list = every_list.with_columns(pl.col("cycle").dt.strftime(_TIME))
    explanation = "Every cycle, the latest first."
    return [*sections, Section("Winners by rule", explanation, every_list, brief=False)]
