"""The report of an audit."""

import math
from dataclasses import replace

import polars as pl

from zoo.relevance.audit import NEUTRAL, Audit, KeywordLean, Lean
from zoo.reports import plots
from zoo.reports.report import Report, Section

_PLOTTED = 40
_NAMED_TOPICS = 8
_TOO_FEW = "too few to judge"


def audit_report(audit: Audit, suggestions: pl.DataFrame | None = None) -> Report:
    level = f"{audit.confidence:.0%}"
    if audit.topics:
        named = list(audit.topics.items())[:_NAMED_TOPICS]
        each = "; ".join(f"{topic}, {_in_words(part.list)}" for topic, part in named)
        finding = (
            f"There are {len(audit.topics)} topics, and their keywords lean as follows: {each}."
        )
        leans = {topic: part.list for topic, part in audit.topics.items()}
        sections = [_leans_section("Lean by topic", "topic", leans, audit)]
        sections += [
            replace(lean_section(part), title=f"Keyword lean: {topic}", brief=False)
            for topic, part in audit.topics.items()
        ]
    else:
        finding, sections = _finding(audit.list, level), [lean_section(audit)]
    if suggestions is not None:
        explanation = (
            "These phrases are typical of the posts that a classifier puts on the topic, and are "
            "favoured by the group that the list misses. Read them before you add them."
        )
        sections.append(Section("Suggested keywords", explanation, suggestions))
    sections.append(_within_list_section(audit))
    notes = []
    if audit.posts_without_group:
        notes.append(f"{audit.posts_without_group:,} posts without a group are left out.")
    next_step = "Use zoo retrieve, which also finds the posts that are in other words."
    if suggestions is None and audit.list.leaning != NEUTRAL:
        next_step += " To balance the list itself, run this again with --suggest."
    return Report("Keyword audit", finding, sections, notes=notes, next_step=next_step)


def audit_table(audit: Audit) -> pl.DataFrame:
    """A row for each keyword, and with several topics for each of a keyword's topics."""
    rows = [
        ({"topic": topic} if topic else {}) | {"keyword": keyword.keyword} | _cells(keyword.corpus)
        for topic, part in (audit.topics or {"": audit}).items()
        for keyword in part.keywords
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def lean_section(audit: Audit) -> Section:
    ordered = sorted(audit.keywords, key=lambda k: (k.corpus.too_few, -k.corpus.log_odds))
    leans = {"(whole list)": audit.list} | {k.keyword: k.corpus for k in ordered}
    section = _leans_section("Keyword lean", "keyword", leans, audit)
    assert section.table is not None
    forms = pl.Series("words matched", ["", *(", ".join(list(k.forms)[:3]) for k in ordered)])
    return replace(section, table=section.table.with_columns(forms))


def _in_words(lean: Lean) -> str:
    if lean.too_few or lean.leaning == NEUTRAL:
        return _TOO_FEW if lean.too_few else NEUTRAL
    return f"{math.exp(lean.log_odds_by_group[lean.leaning]):.1f} to 1 for {lean.leaning}"


def _finding(lean: Lean, level: str) -> str:
    counts = ", ".join(f"{count:,} {group}" for group, count in lean.counts.items())
    if lean.too_few:
        return f"The list matches {counts} posts, which are too few to judge its lean."
    if lean.leaning == NEUTRAL:
        return f"The list shows no lean at {level} confidence: it matches {counts} posts."
    odds = math.exp(lean.log_odds_by_group[lean.leaning])
    return (
        f"The list leans {'strongly ' if odds >= 3 else ''}{lean.leaning}: that group's posts "
        f"have {odds:.1f} times the odds of a match. It matches {counts} posts."
    )


def _leans_section(title: str, kind: str, leans: dict[str, Lean], audit: Audit) -> Section:
    first, *others = audit.posts
    rest = others[0] if len(others) == 1 else "the others"
    matches = {name: sum(lean.counts.values()) for name, lean in leans.items()}
    commonest = sorted(matches, key=lambda name: -matches[name])[: _PLOTTED + 1]
    plotted = {name: lean for name, lean in leans.items() if matches[name] and name in commonest}
    plot = plots.intervals(
        list(plotted),
        [lean.interval for lean in plotted.values()],
        f"log odds ratio (\u2190 {plots.label(rest)}, {plots.label(first)} \u2192)",
    )
    authors = ", which allow for authors who post many times" if audit.clustered else ""
    rows = [{kind: name} | _cells(lean) for name, lean in leans.items()]
    return Section(
        title,
        f"The log odds ratio compares how often {first} posts and those of {rest} match: 0 is "
        f"equally often, and above 0 favours {first}. Bars are {audit.confidence:.0%} "
        f"intervals{authors}. A group may truly discuss the topic more, so a lean is a reason to "
        "look, and no proof of bias.",
        pl.DataFrame(rows, infer_schema_length=None),
        plot if plotted else None,
    )


def _cells(lean: Lean) -> dict[str, object]:
    matched = any(lean.counts.values())
    verdict = _TOO_FEW if lean.too_few else lean.leaning
    cells: dict[str, object] = {"lean": verdict if matched else "no match"}
    cells |= {f"{group} posts": count for group, count in lean.counts.items()}
    return cells | {"log odds ratio": lean.log_odds if matched else None}


def _within_list_section(audit: Audit) -> Section:
    def cells(keyword: KeywordLean) -> dict[str, object]:
        verdict = _TOO_FEW if keyword.too_few else keyword.leaning
        return {"keyword": keyword.keyword, "lean beside the others": verdict, "z score": keyword.z}

    rows = [
        ({"topic": topic} if topic else {}) | cells(keyword)
        for topic, part in (audit.topics or {"": audit}).items()
        for keyword in part.keywords
    ]
    return Section(
        "Each keyword beside the rest of its list",
        "This is the test of Guo, Hwa, Lin and Chung. It looks only at the posts that the list "
        "matches, so it finds keywords that lean more than the others, and cannot see a list that "
        f"leans as a whole. A score above 0 favours {next(iter(audit.posts))}.",
        pl.DataFrame(rows),
        brief=False,
    )
