"""The figures of "Equality of Voice" for a series of elections, and hidden coverage."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from zoo.reports import plots
from zoo.reports.election import representation_section
from zoo.reports.report import Section, interval
from zoo.trending.ledger import BIASED, DISTINCT

_BARS = " Bars show one standard error over the cycles."


def estimate_sections(
    metrics: Mapping[str, Any], errors: Mapping[str, Any], rules: list[str]
) -> list[Section]:
    """Those that rest on inferred ballots say so in their titles."""

    def family(name: str, most: int | None = None) -> tuple[list[str], plots.Series, plots.Series]:
        """The members' names, and their means and errors by rule."""
        prefix = f"election/{rules[0]}/{name}/"
        keys = [key.removeprefix(prefix) for key in metrics if key.startswith(prefix)][:most]
        means, bars = (
            {r: [figures.get(f"election/{r}/{name}/{key}") for key in keys] for r in rules}
            for figures in (metrics, errors)
        )
        return keys, means, bars

    def curves(name: str, across: str, up: str) -> plots.Plot:
        keys, means, bars = family(name, 10)
        return plots.lines(range(1, len(keys) + 1), means, across, up, errors=bars)

    sections = [
        replace(representation_section(metrics, rules), title="Who is represented (estimated)"),
        Section(
            "Where voters rank the winners (estimated)",
            "Each ballot is cut into tenths, the first being the voter's favourites. A good list "
            f"is high on the left and near zero on the right.{_BARS}",
            plot=curves("rank_decile", "tenth of the ballot", "share of winners"),
        ),
        Section(
            "Whose top choices win (estimated)",
            "The share of voters whose first choice is on the list, then their second, and so "
            f"on.{_BARS}",
            plot=curves("choice", "choice", "share of voters"),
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
        keys, means, _ = family(name)
        if keys:
            table = pl.DataFrame({"demographic": keys, **means})
            plotted, means, bars = family(name, 40)
            plot = plots.dots(plotted, means, scale, bars)
            sections.append(Section(title, explanation + _BARS, table, plot))
    sections += _biased_items(metrics, errors)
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


def _biased_items(metrics: Mapping[str, Any], errors: Mapping[str, Any]) -> list[Section]:
    curves: dict[str, list[float]] = {}
    bars: dict[str, list[float | None]] = {}
    for key, share in metrics.items():
        if key.startswith(f"{BIASED}/"):
            trait, end, _ = key.removeprefix(f"{BIASED}/").rsplit("/", 2)
            curves.setdefault(f"{trait}, {end} biased", []).append(share)
            bars.setdefault(f"{trait}, {end} biased", []).append(errors.get(key))
    explanation = (
        "Where voters rank the candidates whose users are least like the electorate, and those "
        "whose users are most like it. If the first sit low, counting whole ballots lessens bias."
    )
    plot = plots.lines(
        range(1, 11),
        dict(list(curves.items())[:8]),
        "tenth of the ballot",
        "share of items",
        errors=bars,
    )
    return (
        [Section("Where biased items rank (estimated)", explanation + _BARS, plot=plot)]
        if curves
        else []
    )


def hidden_coverage(metrics: Mapping[str, Any], rules: list[str]) -> Section:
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
