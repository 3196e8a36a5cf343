"""zoo audit: how a keyword list leans."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

import polars as pl

from zoo.paths import PathLike
from zoo.relevance.audit import Audit, audit_keywords
from zoo.relevance.keywords import Keywords, KeywordSource
from zoo.reports.audit import audit_report
from zoo.reports.plots import render
from zoo.simulation import Platform
from zoo.tables import Layout, Source, scan_posts
from zoo.workflows.inputs import is_simulated, located, run_config
from zoo.workflows.recording import Result, Wandb, recording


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
    """The lean of a keyword list against the corpus, and of each keyword.

    With `suggest`, it also trains the default classifier, to propose balancing keywords.
    """
    simulated = is_simulated(posts)
    table = scan_posts(Platform().posts if simulated else posts, users, layout)
    listed = Keywords.read(keywords, substring, layout.get("encoding"))
    with recording(out, overwrite, wandb) as recorder:
        found = audit_keywords(table, listed, confidence)
        suggestions = None
        if suggest:
            from zoo.workflows.suggest import suggest_keywords  # imports torch

            suggestions = suggest_keywords(table, listed)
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
            recorder.begin(run_config("audit", {**options, **settings, **layout}, posts, users))
        if recorder.run and (plot := report.sections[0].plot):
            recorder.run.write_json("audit.json", result.to_dict())
            (recorder.run.stage / "keywords.png").write_bytes(render(plot))
        recorder.finish(result)
    return result
