"""A relevance or ratings model's measures, as a table."""

from typing import Any

import polars as pl

from zoo.reports.report import Section, interval

_SPLITS = {
    "training": "the training rows",
    "validation": "the validation rows",
    "test": "the test rows",
    "unseen": "the posts whose answers the model was not given",
    "all": "all posts",
}
_MEANINGS = {
    "precision/selected": "precision: the share of the selection that is on the topic",
    "precision/recall_selected": "recall: the share of the topic that is selected",
    "precision/f1_selected": "F1: the harmonic mean of those two",
    "precision/at_n": "precision among the top N, where N is the topic's true size",
    "precision/keywords_at_n": "the same for the keywords alone",
    "precision/average": "average precision over the whole ranking",
    "precision/held_out_recall": "recall of the posts that only withheld keywords match",
    "bias/log_odds_keywords": "lean of the keywords' matches",
    "bias/log_odds_selected": "lean of the selection",
    "bias/log_odds": "lean of the top N",
    "bias/excess": "lean of the top N minus the topic's true lean; 0 is unbiased",
    "bias/recall_gap": "the first group's recall in the top N minus the others'",
    "bias/probe_auc": "how well the features give away the group; 0.5 is not at all",
    "preferences/rmse": "typical error of a predicted rating",
}


def measures_section(metrics: dict[str, Any]) -> Section:
    by_group = [name for name in metrics if name.startswith("precision/at_n/") and ":" not in name]
    meanings = _MEANINGS | {
        name: f"precision among the top N, for {name.removeprefix('precision/at_n/')}"
        for name in by_group
    }
    rows = [
        (meanings[name], metrics[name], interval(metrics, name), name)
        for name in sorted(meanings, key=lambda name: name.split("/")[0] != "precision")
        if metrics.get(name) is not None
    ]
    table = pl.DataFrame(
        rows, ["measure", "value", "95% interval", "name in metrics.json"], orient="row"
    )
    if not any(row[2] for row in rows):
        table = table.drop("95% interval")
    judged = "precision/at_n" in metrics or "preferences/rmse" in metrics
    return Section(
        "Measures",
        "A lean is a log odds ratio: 0 is even, and more favours the group that sorts first."
        + ("" if judged else " Precision needs people's labels: see zoo sample and zoo estimate."),
        table,
        caption=split_caption(metrics),
    )


def split_caption(metrics: dict[str, Any]) -> str:
    """Which rows the figures come from, and how many positives they rest on."""
    split = metrics["split"]
    if "ratings" in metrics:
        return f"From {metrics['ratings']:,.0f} held-out ratings."
    if "precision/n" in metrics:
        return (
            f"Figures that need gold labels come from {_SPLITS[split]}, of which "
            f"{metrics['precision/n']:,.0f} are labelled as on the topic."
        )
    return (
        f"Among {_SPLITS[split]}, none is labelled as on the topic, so precision is not measured."
    )
