"""The report of a series of elections."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from zoo.reports import plots
from zoo.reports.election import count_section, representation_section
from zoo.reports.report import Report, Section, interval, side_by_side
from zoo.trending.ledger import BIASED, DISTINCT
from zoo.trending.stream import TrendStream

_TIME = "%Y-%m-%d %H:%M UTC"


def trends_report(stream: TrendStream, metrics: Mapping[str, Any]) -> Report:
    ledger = stream.ledger
    contested = metrics["cycles_contested"]
    tally = f"{contested:,} of {len(ledger.cycles):,} cycles had more candidates than seats."
    if ledger.winners.is_empty():
        return Report("Trends", "Nothing was elected: no item was used by two accounts.", [])
    rules = ledger.winners["rule"].unique(maintain_order=True).to_list()
    # A cycle that has barely begun says little, so prefer the last with a real contest.
    held = ledger.cycles.filter(pl.col("cycle").is_in(ledger.winners["cycle"].implode()))
    cycle = held.sort("contested", "cycle").row(-1, named=True)
    latest = ledger.winners.filter(cycle=cycle["cycle"])
    lists = dict(latest.group_by("rule", maintain_order=True).agg("item").rows())
    marks = ", provisional" if cycle["provisional"] else ""
    if not cycle["contested"]:
        marks += ", uncontested"
    sections = [
        Section(
            "Lists by rule",
            f"The cycle from {cycle['cycle']:{_TIME}}{marks}. {cycle['active']:,} of its "
            f"{cycle['voters']:,} voters posted a candidate; the other ballots are inferred. "
            "weighted counts every post, plurality one vote for each active account, "
            "plurality:among=all one for everyone, "
            "and stv gives each large enough bloc its share of the list.",
            side_by_side(lists),
        )
    ]
    finding = f"{tally} Shown: the cycle from {cycle['cycle']:{_TIME}}{marks}."
    if contested:
        served = {
            r: v for r in rules if (v := metrics.get(f"election/{r}/satisfaction")) is not None
        }
        best, worst = max(served, key=served.__getitem__), min(served, key=served.__getitem__)
        differ = f"{served[best]:.0%}" != f"{served[worst]:.0%}"
        rival = f", against {served[worst]:.0%} under {worst}" if differ else ""
        best_rule = best if differ or len(served) == 1 else "every rule"
        finding = (
            f"Under {best_rule}, {served[best]:.0%} of voters have a winner in their inferred top "
            f"ten{rival}. {finding}"
        )
        sections += [representation_section(metrics, rules), *_evaluation(metrics, list(served))]
    sections.append(
        Section(
            "Why each won",
            "For the same cycle: how many accounts used the item and, where votes transfer, how "
            "many were the voters' own first choice, an inferred one, "
            "or passed on from another item.",
            latest.drop("cycle", "reached_quota"),
            brief=False,
        )
    )
    if stream.latest and stream.latest.votes.end > cycle["cycle"]:
        rule, election = list(stream.latest.elections.items())[-1]
        if election.names and [election.names[item] for item in election.winners] == lists.get(
            rule
        ):
            sections.append(count_section(election, f"The count under {rule}"))
    every_list = ledger.winners.group_by("cycle", "rule", maintain_order=True).agg(
        pl.col("item").str.join(" ")
    )
    every_list = (
        every_list.reverse()
        .with_columns(pl.col("cycle").dt.strftime(_TIME))
        .rename({"item": "winners"})
    )
    sections.append(
        Section("Winners by rule", "Every cycle, the latest first.", every_list, brief=False)
    )
    return Report("Trends", finding, sections)


def _evaluation(metrics: Mapping[str, Any], rules: list[str]) -> list[Section]:
    def family(name: str) -> tuple[list[str], dict[str, list[Any]]]:
        prefix = f"election/{rules[0]}/{name}/"
        keys = [key.removeprefix(prefix) for key in metrics if key.startswith(prefix)]
        return keys, {r: [metrics.get(f"election/{r}/{name}/{key}") for key in keys] for r in rules}

    deciles = {rule: shares[:10] for rule, shares in family("rank_decile")[1].items()}
    choices, by_choice = family("choice")
    sections = [
        Section(
            "Where voters rank the winners",
            "Each ballot is cut into tenths, the first being the voter's favourites. A good list "
            "is high on the left and near zero on the right.",
            plot=plots.lines(range(1, 11), deciles, "tenth of the ballot", "share of winners"),
        ),
        Section(
            "Whose top choices win",
            "The share of voters whose first choice is on the list, then their second, and so on.",
            plot=plots.lines(range(1, len(choices) + 1), by_choice, "choice", "share of voters"),
        ),
    ]
    if len(rules) > 1:
        shares = [
            [metrics.get(f"overlap/{a}/{b}", metrics.get(f"overlap/{b}/{a}", 1.0)) for a in rules]
            for b in rules
        ]
        explanation = (
            "Of all the items that either of two rules ever chose, the share that both did."
        )
        sections.append(
            Section(
                "Overlap between rules", explanation, plot=plots.heat_map(rules, np.array(shares))
            )
        )
    for name, title, scale, explanation in (
        (
            "demographic_bias",
            "Demographic bias",
            "distance",
            "How far the people who used a winner are from the electorate's make-up; 0 is alike.",
        ),
        (
            "under_represented",
            "Under-representation",
            "share of winners",
            "The share of winners among whose users a group has under 80% of its "
            "share of the voters.",
        ),
    ):
        keys, series = family(name)
        if keys:
            table = pl.DataFrame({"users' column": keys, **series})
            plot = plots.dots(
                keys[:40], {rule: values[:40] for rule, values in series.items()}, scale
            )
            sections.append(
                Section(title, explanation, table, plot, brief=name == "demographic_bias")
            )
    sections += _biased_items(metrics)
    if f"election/{DISTINCT}/coverage" in metrics:
        sections.append(_coverage(metrics, rules))
    model = [(key, value) for key, value in metrics.items() if key.startswith("preferences/")]
    if model:
        explanation = (
            "rmse is the error on each cycle's ratings, as predicted before it. kendall_tau is the "
            "agreement with the true rankings, from -1 to 1."
        )
        sections.append(
            Section(
                "The preference model",
                explanation,
                pl.DataFrame(model, ["measure", "value"], orient="row"),
            )
        )
    return sections


def _biased_items(metrics: Mapping[str, Any]) -> list[Section]:
    curves: dict[str, list[float]] = {}
    for key, share in metrics.items():
        if key.startswith(f"{BIASED}/"):
            trait, end, _ = key.removeprefix(f"{BIASED}/").rsplit("/", 2)
            curves.setdefault(f"{trait}, {end} biased", []).append(share)
    explanation = (
        "Where voters rank the candidates whose users are least like the electorate, and those "
        "whose users are most like it. If the first sit low, counting whole ballots lessens bias."
    )
    plot = plots.lines(
        range(1, 11), dict(list(curves.items())[:8]), "tenth of the ballot", "share of items"
    )
    return [Section("Where biased items rank", explanation, plot=plot)] if curves else []


def _coverage(metrics: Mapping[str, Any], rules: list[str]) -> Section:
    prefix = f"election/{DISTINCT}/coverage"
    rows = [
        (rule, among[1:] or "everyone", covered, metrics.get(gain), interval(dict(metrics), gain))
        for among in [key.removeprefix(prefix) for key in metrics if key.startswith(prefix)]
        for rule in [DISTINCT, *rules]
        if (covered := metrics.get(f"election/{rule}/coverage{among}")) is not None
        for gain in [f"election/{rule}/coverage_gain{among}"]
    ]
    return Section(
        "Hidden coverage",
        "Some users' events in each cycle were hidden from the election. Coverage is the share of "
        "them who did use a winner, so it rests on behaviour and not on inferred ballots. The gain "
        "is over simply taking the items with the most distinct users.",
        pl.DataFrame(
            rows,
            ["rule", "among", "coverage", "gain", "95% interval"],
            orient="row",
            infer_schema_length=None,
        ),
    )
