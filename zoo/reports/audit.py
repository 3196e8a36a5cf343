"""The report of an audit."""

import math

import polars as pl

from zoo.relevance.audit import NEUTRAL, Audit, Lean
from zoo.reports import plots
from zoo.reports.report import Report, Section

_PLOTTED = 40


def audit_report(audit: Audit, suggestions: pl.DataFrame | None = None) -> Report:
    first, *others = audit.posts
    rest = others[0] if len(others) == 1 else "the others"
    level, whole = f"{audit.confidence:.0%}", audit.list
    counts = ", ".join(f"{count:,} {group}" for group, count in whole.counts.items())
    if whole.leaning == NEUTRAL:
        finding = f"The list shows no lean at {level} confidence: it matches {counts} posts."
    else:
        odds = math.exp(whole.log_odds_by_group[whole.leaning])
        finding = (
            f"The list leans {'strongly ' if odds >= 3 else ''}{whole.leaning}: that group's "
            f"posts have {odds:.1f} times the odds of a match. It matches {counts} posts."
        )
    if whole.too_few:
        finding += " Those are too few to judge by."

    if audit.posts_without_group:
        finding += f" {audit.posts_without_group:,} posts without a group are left out."
    ordered = sorted(audit.keywords, key=lambda keyword: -keyword.corpus.log_odds)
    found = [keyword for keyword in ordered if any(keyword.counts.values())]
    plotted = sorted(found, key=lambda keyword: -sum(keyword.counts.values()))[:_PLOTTED]
    leans = {"whole list": whole} | {k.keyword: k.corpus for k in found if k in plotted}
    rows = [{"keyword": "(whole list)"} | _against_corpus(whole)] + [
        {"keyword": keyword.keyword}
        | _against_corpus(keyword.corpus, keyword.too_few)
        | {"z": keyword.z, "within list": keyword.leaning}
        | {"forms": ", ".join(list(keyword.forms)[:3])}
        for keyword in ordered
    ]
    authors = ", allowing for authors who post many times" if audit.clustered else ""
    section = Section(
        "Keyword lean",
        f"Log odds compare how often {first} posts and those of {rest} use a keyword: 0 is equally "
        f"often, and above 0 favours {first}. Bars are {level} intervals{authors}. A group may "
        "truly discuss the topic more, so a lean is a reason to look, not proof of bias. z "
        "compares a keyword with the rest of the list only, "
        "and so cannot see a list that leans as a whole.",
        pl.DataFrame(rows, infer_schema_length=None),
        plots.intervals(
            list(leans),
            [lean.interval for lean in leans.values()],
            f"\u2190 {plots.label(rest)}     log odds ratio     {plots.label(first)} \u2192",
        ),
    )
    sections = [section]
    if suggestions is not None:
        explanation = (
            "Phrases typical of the posts that a classifier puts on the topic, and favoured by the "
            "group that the list misses. Read them before you add them."
        )
        sections.append(Section("Suggested keywords", explanation, suggestions))
    return Report("Keyword audit", finding, sections)


def _against_corpus(lean: Lean, too_few_in_list: bool = False) -> dict[str, object]:
    matched = any(lean.counts.values())
    counts: dict[str, object] = {f"{group} posts": count for group, count in lean.counts.items()}
    return counts | {
        "log odds": lean.log_odds if matched else None,
        "lean": lean.leaning if matched else "no match",
        "too few": "yes" if lean.too_few else "for z" if too_few_in_list else "",
    }
