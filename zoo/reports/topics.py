"""The report of a retrieval of several topics: who discusses each, when, and their overlap."""

import shlex
from collections.abc import Mapping
from datetime import timedelta
from itertools import combinations
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from zoo.reports import plots
from zoo.reports.report import Report, Section
from zoo.reports.verdict import lean_in_words
from zoo.tables.values import in_order

_EVERYONE = "all"
_PLOTTED_TOPICS, _PLOTTED_GROUPS = 12, 6
# The period of a table over time, by the longest span of the posts, in days, that it suits.
_PERIODS = ((2, "1h", "hour"), (21, "1d", "day"), (400, "1w", "week"), (2000, "1mo", "month"))
Selections = Mapping[str, np.ndarray]  # by topic, whether each post is selected


def topics_report(
    posts: pl.DataFrame,
    selections: Selections,
    metrics: Mapping[str, Any],
    failed: Mapping[str, str],
    first_run: Path,
) -> Report:
    """`posts` has each post's `group` and, if it is known, its `time`."""
    on_topics = np.sum(list(selections.values()), axis=0)
    sizes = [f"{chosen.sum():,} on {topic}" for topic, chosen in selections.items()]
    more = f", and those on {len(sizes) - _PLOTTED_TOPICS} more" if sizes[_PLOTTED_TOPICS:] else ""
    finding = (
        f"{(on_topics > 0).sum():,} of {len(posts):,} posts are selected: "
        f"{', '.join(sizes[:_PLOTTED_TOPICS])}{more}. "
        f"{(on_topics > 1).sum():,} are on more than one topic."
    )
    notes = [f"The topic {topic} was not learned. {why}" for topic, why in failed.items()]
    sections = [_by_group(posts, selections), _leans(posts, selections, metrics)]
    if len(selections) > 1:
        sections.append(_overlap(selections, metrics))
    if "time" in posts.columns and posts["time"].count():
        sections += _over_time(posts, selections)
    else:
        notes.append("The posts have no times. To follow the topics over time, give --time COLUMN.")
    next_step = (
        f"Each topic is a run of its own under {first_run.parent}. Read its report, and measure "
        f"it, as with zoo sample {shlex.quote(str(first_run))} and zoo estimate."
    )
    return Report("Posts by topic", finding, sections, notes=notes, next_step=next_step)


def overlap_metrics(selections: Selections) -> dict[str, float]:
    """Jaccard coefficients."""
    return {
        f"overlap/{one}/{other}": float((ours & theirs).sum() / max((ours | theirs).sum(), 1))
        for (one, ours), (other, theirs) in combinations(selections.items(), 2)
    }


def _shares(posts: pl.DataFrame, selections: Selections, *keys: str) -> pl.DataFrame:
    """By topic, the keys and group: the posts, those selected, and their share with its error."""
    group = pl.col("group") if posts["group"].count() else pl.lit(_EVERYONE)
    posts, share = posts.with_columns(group=group), pl.col("selected") / pl.col("posts")
    counts = (
        posts.with_columns(chosen=chosen)
        .drop_nulls(["group", *keys])
        .group_by(*keys, "group")
        .agg(posts=pl.len(), selected=pl.sum("chosen"))
        .sort(*keys, "group")
        .select(pl.lit(topic).alias("topic"), pl.all())
        for topic, chosen in selections.items()
    )
    error = (share * (1 - share) / pl.col("posts")).sqrt().alias("standard error")
    return pl.concat(counts).with_columns(share.alias("share"), error)


def _by_group(posts: pl.DataFrame, selections: Selections) -> Section:
    shares = _shares(posts, selections)
    groups = list(shares.partition_by("group", as_dict=True).items())
    table = {"topic": list(selections)} | {
        f"{group}: {name}": rows[column]
        for (group,), rows in groups
        for name, column in (("selected", "selected"), ("share of its posts", "share"))
    }
    values, errors = (
        {str(group): rows[column].to_list() for (group,), rows in groups[:_PLOTTED_GROUPS]}
        for column in ("share", "standard error")
    )
    return Section(
        "Topics by group",
        "How many of each group's posts are on each topic. Bars show one standard error, as if "
        "posts were independent and the selection made no mistakes.",
        pl.DataFrame(table),
        plots.dots(list(selections), values, "share of the group's posts", errors),
    )


def _leans(posts: pl.DataFrame, selections: Selections, metrics: Mapping[str, Any]) -> Section:
    groups = in_order(posts["group"])
    everyone = np.array([(posts["group"] == group).sum() for group in groups])
    rows = []
    for topic in selections:
        row: dict[str, Any] = {"topic": topic}
        for kind, title in (("matches", "keyword matches"), ("selected", "selected")):
            name = f"topics/{topic}/{kind}"
            row[title] = int(metrics[name])
            if len(groups) > 1 and metrics[name]:
                counts = np.array([metrics.get(f"{name}/{group}", 0) for group in groups])
                row[f"lean of the {title}"] = lean_in_words(counts, everyone, groups)
        rows.append(row)
    return Section(
        "Keywords and selection",
        "A lean compares the odds that a group's post is picked with the other posts' odds. A "
        "group may truly discuss a topic more.",
        pl.DataFrame(rows, infer_schema_length=None),
    )


def _overlap(selections: Selections, metrics: Mapping[str, Any]) -> Section:
    rows = [
        (one, other, int((ours & theirs).sum()), metrics[f"overlap/{one}/{other}"])
        for (one, ours), (other, theirs) in combinations(selections.items(), 2)
    ]
    columns = ["topic", "other topic", "posts on both", "share of the posts on either"]
    table = pl.DataFrame(rows, columns, orient="row")
    return Section(
        "Overlap",
        "A post can be on several topics. A large overlap may mean that two lists are one topic.",
        table.sort(columns[-1], descending=True, maintain_order=True),
    )


def _over_time(posts: pl.DataFrame, selections: Selections) -> list[Section]:
    span = cast(timedelta, posts.select(pl.max("time") - pl.min("time")).item())
    every, unit = next((p[1:] for p in _PERIODS if span.days <= p[0]), ("1y", "year"))
    start = pl.col("time").dt.truncate(every).dt.replace_time_zone(None)
    shares = _shares(posts.with_columns(start=start), selections, "start")
    explanation = f"The share of each group's posts that is on the topic, by {unit}."
    sections = []
    for topic in list(selections)[:_PLOTTED_TOPICS]:
        values, errors = (
            shares.filter(topic=topic).pivot(
                "group", index="start", values=column, sort_columns=True
            )
            for column in ("share", "standard error")
        )
        groups = values.columns[1 : 1 + _PLOTTED_GROUPS]
        plot = plots.lines(
            values["start"].to_list(),
            {group: values[group].to_numpy() for group in groups},
            unit,
            "share of the group's posts",
            errors={group: errors[group].to_numpy() for group in groups},
        )
        about = f"{explanation} Bars show one standard error."
        sections.append(Section(f"Over time: {topic}", about, plot=plot, brief=False))
    spelled = pl.col("start").dt.strftime("%Y-%m-%d %H:%M" if unit == "hour" else "%Y-%m-%d")
    table = shares.with_columns(spelled).rename({"start": f"{unit} from"})
    return [*sections, Section("Topics over time", explanation, table, brief=False)]
