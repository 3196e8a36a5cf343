"""The demo's report: the two halves' own sections, under one finding."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from zoo.reports.report import Report
from zoo.simulation import Platform
from zoo.simulation.wording import DISLIKED, FOCUS

_SHOWN = ("Who is selected", "The published list", "Whom it reaches, and what a seat costs")


def demo_report(
    retrieval: Report, trends: Report, metrics: Mapping[str, Any], winners: pl.DataFrame
) -> Report:
    def recalls(start: str) -> str:
        blue, red = (metrics[f"{start}precision/recall_selected/{g}"] for g in ("blue", "red"))
        return f"{blue:.0%} of blue's posts and {red:.0%} of red's"

    finding = (
        f"On {FOCUS}, one side's keywords find {recalls('keywords/')}. The selection finds "
        f"{recalls('')}, and {metrics['precision/selected']:.0%} of it is on the topic. "
        f"{trends.finding}"
    )
    days = winners.group_by("rule", maintain_order=True).agg((pl.col("item") == DISLIKED).sum())
    listed = ", ".join(f"{count} under {rule}" for rule, count in days.rows())
    note = (
        f"For {Platform.push_days} days, {Platform.pushers} accounts push {DISLIKED}, which "
        f"everyone else dislikes. Of those days, it is listed on {listed}."
    )
    sections = [
        replace(section, brief=section.title in _SHOWN)
        for section in (*retrieval.sections, *trends.sections)
    ]
    next_step = (
        "Try it on your own data: zoo retrieve posts.csv --keywords keywords.txt --out runs/topic"
    )
    return Report("fairzoo demo", finding, sections, True, [note], next_step)
