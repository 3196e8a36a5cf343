"""zoo audit: how a keyword list leans."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

import polars as pl

from zoo.relevance.audit import Audit, audit_keywords
from zoo.relevance.keywords import Keywords, KeywordSource, name_of, read_topics
from zoo.relevance.suggestions import balancing_keywords
from zoo.reports.audit import audit_report, audit_table
from zoo.reports.plots import render
from zoo.reports.recording import Result, Wandb, recording
from zoo.runs.provenance import run_config
from zoo.simulation import or_simulated
from zoo.support.hashing import random_rows
from zoo.support.paths import PathLike
from zoo.support.text import cleaned
from zoo.tables import Layout, Source, Table, scan_posts
from zoo.tables.frames import Frame, as_table, from_memory, like
from zoo.tables.sources import fingerprint, is_simulated, located

_MAX_SUGGESTION_POSTS = 200_000


@dataclass(frozen=True, kw_only=True)
class AuditResult(Audit, Result):
    """How a keyword list leans.

    Attributes:
        list: the lean of the whole list.
        keywords: each keyword's lean, counts and matched words.
        topics: the same for each topic, if the list has several.
        table: a row for each keyword.
        suggestions: phrases that would balance the list, if they were asked for.
    """

    table: Frame = field(repr=False)
    suggestions: Frame = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        found = asdict(Audit(*(getattr(self, name) for name in Audit.__annotations__)))
        return found | (
            {}
            if self.suggestions is None
            else {"suggestions": from_memory(self.suggestions).collect().to_dicts()}
        )


def audit(
    posts: Source,
    keywords: KeywordSource,
    *,
    topics: Sequence[str] | None = None,
    users: Source = None,
    confidence: float = 0.99,
    substring: bool = False,
    suggest: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
    wandb: Wandb = None,
    **layout: Unpack[Layout],
) -> AuditResult:
    """Show how a keyword list leans, and each keyword in it.

    Args:
        posts: a table with text and group columns.
        keywords: a file with one keyword on each line, or a shipped list's name.
        topics: of a list with several topics, take only these.
        users: a table of users, with their group.
        confidence: of the tests.
        substring: match inside words too.
        suggest: train the default classifier, to propose keywords that would balance the list.
        out: a folder to write.
        overwrite: replace the run that the folder holds.
        wandb: also log to this project of Weights & Biases.
        **layout: `text`, `group`, `user`, `export` and `encoding`.

    Returns:
        The lean of the whole list and of each keyword, and any suggestions.

    Examples:
        >>> zoo.audit("simulated", ["rent control", "tenant"]).list.leaning
        'blue'
    """
    simulated, posts = is_simulated(posts), as_table(posts)
    table = scan_posts(or_simulated(posts), users, layout)
    lists, name = read_topics(keywords, layout.get("encoding"), topics), name_of(keywords)
    listed = Keywords((word for words in lists.values() for word in words), substring, name)
    parts = {
        t: Keywords(words, substring, f"{name}, topic {t}")
        for t, words in lists.items()
        if len(lists) > 1
    }
    with recording(out, overwrite, wandb) as recorder:
        found = audit_keywords(table, listed, confidence, topics=parts)
        suggestions = _suggest(table, parts or {"": listed}) if suggest else None
        metrics = dict[str, float]()
        for topic, part in (found.topics or {"": found}).items():
            metric = f"{f'topics/{topic}/' if topic else ''}bias/log_odds_keywords"
            low, high = part.list.interval
            metrics |= {metric: part.list.log_odds, f"{metric}:low": low, f"{metric}:high": high}
        report = replace(audit_report(found, suggestions), simulated=simulated)
        result = AuditResult(
            **vars(found),
            table=like(posts, audit_table(found)),
            suggestions=None if suggestions is None else like(posts, suggestions),
            report=report,
            metrics=metrics,
            folder=recorder.folder,
        )
        if out or wandb:
            words = {topic: part.words for topic, part in parts.items()} or listed.words
            options = {"posts": located(posts), "keywords": words, "users": located(users)}
            settings = {"confidence": confidence, "substring": substring, "suggest": suggest}
            recorder.begin(
                run_config(
                    "audit",
                    {**options, **settings, **layout},
                    fingerprint(posts, users),
                    table.account.record(),
                )
            )
        if recorder.run and (plot := report.sections[0].plot):
            recorder.run.write_json("audit.json", result.to_dict())
            (recorder.run.stage / "keywords.png").write_bytes(render(plot, "png")["png"])
        recorder.finish(result)
    return result


def _suggest(table: Table, topics: dict[str, Keywords]) -> pl.DataFrame:
    """Retrieve each topic, then see which words its list lacks."""
    from zoo.workflows.retrieve import retrieve  # imports Lightning

    size = table.using(table.frame.select(pl.len())).read().item()
    chosen = table.at_rows(random_rows(size, _MAX_SUGGESTION_POSTS)).frame
    posts = table.using(chosen.select(cleaned(pl.col("text")), "group")).read()
    found = []
    for topic, keywords in topics.items():
        selected = retrieve(posts, keywords.words, substring=keywords.substring).scores["selected"]
        phrases = balancing_keywords(posts.with_columns(selected), keywords)
        found.append(phrases.select(pl.lit(topic).alias("topic"), pl.all()) if topic else phrases)
    return pl.concat(found, how="vertical_relaxed")
