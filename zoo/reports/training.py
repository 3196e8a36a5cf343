"""The report of a fit, a validation or a test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from zoo.reports.election import representation_section
from zoo.reports.measures import measures_section
from zoo.reports.report import Report, Section, side_by_side
from zoo.reports.trends import trends_report
from zoo.training.callbacks.elections import ProfileElections, TopicElections


def training_report(
    command: str, metrics: dict[str, Any], callbacks: Sequence[Any], simulated: bool
) -> Report:
    sections = [measures_section(metrics)]
    for callback in callbacks:
        if isinstance(callback, TopicElections) and callback.stream:
            elections = trends_report(callback.stream, callback.stream.ledger.metrics()).sections
            sections += _captioned(elections, "From all posts, the training rows included.")
        elif isinstance(callback, ProfileElections) and callback.winners:
            lists = side_by_side(callback.winners)
            elections = [
                Section("Lists by rule", "Among the most rated items.", lists),
                representation_section(metrics, list(callback.winners)),
            ]
            sections += _captioned(elections, "From the training ratings and those inferred.")
    next_step = "Put this run beside others with zoo compare."
    if "posts" in metrics:
        next_step += " Score other posts with zoo predict --run and the folder of the fit."
    finding = _finding(command, metrics)
    return Report(f"zoo {command}", finding, sections, simulated, next_step=next_step)


def _captioned(sections: list[Section], caption: str) -> list[Section]:
    return [replace(section, caption=caption) for section in sections]


def _finding(command: str, metrics: dict[str, Any]) -> str:
    split = metrics["split"]
    if metrics.get("precision/at_n") is not None:
        return (
            f"{metrics['precision/at_n']:.0%} of the {metrics['precision/n']:,.0f} top-ranked "
            f"{split} posts are on the topic."
        )
    if "preferences/rmse" in metrics:
        return f"Held-out ratings are predicted with an RMSE of {metrics['preferences/rmse']:.3f}."
    if "posts" in metrics:
        return f"{metrics['selected']:,.0f} of {metrics['posts']:,.0f} {split} posts are selected."
    return f"zoo {command} finished."
