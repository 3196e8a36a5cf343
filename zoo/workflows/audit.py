"""zoo audit: how a keyword list leans."""

import tempfile
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

import polars as pl

from zoo.relevance.audit import Audit, audit_keywords
from zoo.relevance.keywords import Keywords, KeywordSource
from zoo.relevance.suggestions import balancing_keywords
from zoo.reports.audit import audit_report
from zoo.reports.plots import render
from zoo.reports.recording import Result, Wandb, recording
from zoo.runs.provenance import run_config
from zoo.simulation import or_simulated
from zoo.support.hashing import random_rows
from zoo.support.paths import PathLike
from zoo.support.text import cleaned
from zoo.tables import Layout, Source, Table, scan_posts
from zoo.tables.sources import fingerprint, is_simulated, located

_MAX_SUGGESTION_POSTS = 200_000


@dataclass(frozen=True, kw_only=True)
class AuditResult(Audit, Result):
    suggestions: pl.DataFrame | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        found = asdict(Audit(*(getattr(self, name) for name in Audit.__annotations__)))
        return found | (
            {} if self.suggestions is None else {"suggestions": self.suggestions.to_dicts()}
        )


def audit(
    posts: Source,
    keywords: KeywordSource,
    *,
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

    Example:
        >>> zoo.audit("simulated", ["rent control", "tenant"]).list.leaning
        'blue'
    """
    simulated = is_simulated(posts)
    table = scan_posts(or_simulated(posts), users, layout)
    listed = Keywords.read(keywords, substring, layout.get("encoding"))
    with recording(out, overwrite, wandb) as recorder:
        found = audit_keywords(table, listed, confidence)
        suggestions = _suggest(table, listed) if suggest else None
        metrics = {"bias/log_odds_keywords": found.list.log_odds}
        metrics |= dict(
            zip(("bias/log_odds_keywords:low", "bias/log_odds_keywords:high"), found.list.interval)
        )
        report = replace(audit_report(found, suggestions), simulated=simulated)
        result = AuditResult(
            **vars(found),
            suggestions=suggestions,
            report=report,
            metrics=metrics,
            folder=recorder.folder,
        )
        if out or wandb:
            options = {"posts": located(posts), "keywords": listed.words, "users": located(users)}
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
            (recorder.run.stage / "keywords.png").write_bytes(render(plot))
        recorder.finish(result)
    return result


def _suggest(table: Table, keywords: Keywords) -> pl.DataFrame:
    """Retrieve the topic, then see which words the list lacks."""
    from zoo.workflows.retrieve import retrieve  # imports Lightning

    size = table.using(table.frame.select(pl.len())).read().item()
    chosen = table.at_rows(random_rows(size, _MAX_SUGGESTION_POSTS)).frame
    posts = table.using(chosen.select(cleaned(pl.col("text")), "group")).read()
    with tempfile.TemporaryDirectory() as folder:
        scores = retrieve(posts, keywords.words, substring=keywords.substring, out=folder).scores
    return balancing_keywords(posts.with_columns(scores["selected"]), keywords)
