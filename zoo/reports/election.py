"""The report of one election, and its count sheet."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from zoo.elections.election import Election
from zoo.reports import plots
from zoo.reports.report import Report, Section

_FULL_TALLIES = 100  # with more candidates, a round lists only the tallies that changed
_PLOTTED = 10
_LONG_COUNT = 60  # rounds


def rounds_of(election: Election) -> Iterator[dict[str, Any]]:
    """Candidates appear by their 1-based numbers."""
    before = np.zeros(len(election.names))
    for number, (round_, tallies) in enumerate(election.sheet(), 1):
        items = round_.items.astype(int)
        whole = len(tallies) <= _FULL_TALLIES and election.count.quota is not None
        shown = np.flatnonzero(~np.isnan(tallies)) if whole else items
        moved = items if number > 1 and len(items) > 1 else items[:0]
        yield {
            "round": number,
            "tallies": dict(zip((shown + 1).tolist(), tallies[shown].tolist())),
            "transfers": dict(zip((moved + 1).tolist(), (tallies[moved] - before[moved]).tolist())),
            "exhausted": round_.exhausted,
            "elected": [item + 1 for item in round_.elected],
            "eliminated": [item + 1 for item in round_.eliminated],
            "surplus_of": None if round_.surplus_of is None else round_.surplus_of + 1,
            "tie": bool(round_.tie),
        }
        before[items] = tallies[items]


def count_sheet(election: Election) -> pl.DataFrame:
    """A row for each tally that changed, and for each decision."""
    columns: dict[str, list[Any]] = {"round": [], "number": [], "tally": [], "decision": []}
    for number, (round_, tallies) in enumerate(election.sheet(), 1):
        decided = dict.fromkeys(round_.elected, "elected") | dict.fromkeys(
            round_.eliminated, "eliminated"
        )
        items = sorted({*round_.items.tolist(), *decided})
        columns["round"] += [number] * len(items)
        columns["number"] += [item + 1 for item in items]
        columns["tally"] += tallies[items].tolist()
        columns["decision"] += map(decided.get, items)
    sheet = pl.DataFrame(columns, {"round": int, "number": int, "tally": float, "decision": str})
    return sheet.insert_column(2, pl.Series("name", election.names).gather(sheet["number"] - 1))


def count_section(election: Election, title: str = "The count") -> Section:
    count = election.count

    def draw(axes: Any) -> None:
        """Only the winners and the last to fall, which keeps 1,000 candidates legible."""
        fallen = [item for round_ in count.rounds for item in round_.eliminated][-2:]
        items = election.winners[:_PLOTTED] + fallen
        names = [election.names[item] for item in items]
        if len(set(names)) < len(names):
            names = [f"{item + 1}. {name}" for item, name in zip(items, names)]
        if fallen or any(round_.surplus_of is not None for round_ in count.rounds):
            paths = np.array([tallies[items] for _, tallies in election.sheet()]).T
            steps = range(1, len(count.rounds) + 1)
            plots.lines(steps, dict(zip(names, paths)), "round", count.unit, count.quota)(axes)
            axes.figure.set_figheight(4.6)
            if len(steps) > _LONG_COUNT:  # all is decided near the end, so stretch that
                for line in axes.lines[: len(items)]:
                    line.set(xdata=steps[::-1], markevery=0.1)
                axes.set(xscale="log", xlim=(len(steps), 1), xlabel="rounds to go")
                axes.xaxis.set_major_formatter("{x:.0f}")
                axes.xaxis.set_minor_formatter("")
        else:
            decisions = election.decisions()
            plots.dots(names, {"when elected": [decisions[item][1] for item in items]}, count.unit)(
                axes
            )

    explanation = f"The winners' {count.unit}."
    if count.quota:
        explanation += (
            " An item is elected on reaching the quota. Votes that it does not need, and those of "
            "the weakest items, pass to the voters' next choices."
        )
    return Section(title, explanation, plot=draw if count.rounds else None, brief=False)


def representation_section(metrics: Mapping[str, Any], lists: list[str]) -> Section:
    """From the metrics named election/LIST/MEASURE."""
    measures = ("satisfaction", "anti_plurality", "turnover")
    rows = []
    for name in lists:
        prefix = f"election/{name}/"
        found = {
            key.removeprefix(prefix): v for key, v in metrics.items() if key.startswith(prefix)
        }
        shown = {
            key: v for key, v in found.items() if key in measures or key.startswith("satisfaction/")
        }
        rows.append(
            {"rule": name}
            | {key.replace("/", " among ").replace("anti_", "anti-"): v for key, v in shown.items()}
        )
    has_turnover = any("turnover" in row for row in rows)
    turnover = " Turnover is the share of a list that is new." if has_turnover else ""
    return Section(
        "Who is represented",
        "Satisfaction is the share of voters with a winner among their top ten, overall and of "
        "each group. Anti-plurality is the share who put a given winner in their bottom tenth; "
        f"lower is better.{turnover} Where ballots are inferred, these are estimates from the very "
        "ballots that were counted.",
        pl.DataFrame(rows, infer_schema_length=None),
    )


def election_report(
    election: Election, rule: str, title: str, metrics: Mapping[str, Any], checks: Mapping[str, str]
) -> Report:
    names, reasons = election.names, election.reasons(election.winners)
    shown = ", ".join(names[item] for item in election.winners[:10]) or "nobody"
    finding = (
        f"Under {rule}, {election.voters:,} voters elect "
        f"{shown.removesuffix('.')}{' and more' if len(reasons) > 10 else ''}."
    )
    if lucky := [names[item] for item in election.winners if item in (election.by_lot or ())]:
        finding += f" A lot decided the seat{'s' if lucky[1:] else ''} of {', '.join(lucky[:10])}."
    if election.abstentions:
        finding += f" {election.abstentions:,} more have no preference, and abstain."
    if election.vetoed:
        finding += f" A majority vetoes {len(election.vetoed):,} of the candidates."
    rows = [(item + 1, names[item], why) for item, why in reasons.items()]
    winners = pl.DataFrame(rows, ["number", "name", "why"], orient="row")
    sections = [
        Section("Winners", "In the order of their election.", winners),
        count_section(election),
    ]
    if f"election/{rule}/satisfaction" in metrics:
        sections.append(representation_section(metrics, [rule]))
    if checks:
        criteria = [name.replace("_", " ") for name in checks]
        table = pl.DataFrame({"criterion": criteria, "result": list(checks.values())})
        sections.append(
            Section("Proportionality", "Whether a large enough bloc was left short.", table)
        )
    next_step = (
        "Check that the voters and candidates are those that you expect. --json gives every round "
        "of the count, and --check tests the winners for proportionality."
    )
    return Report(title or "Election", finding, sections, next_step=next_step)
