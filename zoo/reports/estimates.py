"""The report of zoo estimate."""

import polars as pl

from zoo.reports.report import Report, Section, cell, interval

Metrics = dict[str, float]

_MEANINGS = {
    "precision/selected": "precision: share of the selected posts that is on the topic",
    "precision/recall_selected": "recall: share of the topic that is selected",
    "topic/posts": "posts on the topic",
    "labellers/agreement": "share of pairs of labels that agree",
    "labellers/alpha": "Krippendorff's alpha: 1 is full agreement, 0 is chance",
}


def estimates_report(
    metrics: Metrics, judged: dict[str, Metrics], groups: list[str], on_topic: int
) -> Report:
    """`judged` holds the measures of the keywords' matches and of each selection, by name."""
    metrics = metrics | {n: round(v) for n, v in metrics.items() if n.startswith("topic/posts")}
    rows = [
        (meaning, metrics[name], interval(metrics, name))
        for name, meaning in _MEANINGS.items()
        if name in metrics
    ]
    caption = (
        f"From {metrics['labelled']:,} labelled posts among all that were scored and not trained "
        f"on as answers, of which {on_topic:,} are on the topic."
    )
    estimates = Section(
        "Estimates",
        "From a sample stratified by score. Recall is the least certain, because a few on-topic "
        "posts among the many low scores are easy to miss.",
        pl.DataFrame(rows, ["measure", "estimate", "95% interval"], orient="row"),
        caption=caption,
    )
    beside = Section(
        "Keywords, selection and truth",
        "A fair selection has the truth's shares, and finds as much of one group as of another. "
        "Figures with a 95% interval are estimates, and the others are counts.",
        _side_by_side(metrics, judged, groups),
        caption=caption,
    )
    finding = (
        f"By {metrics['labelled']:,} labelled posts, "
        f"{metrics['precision/selected']:.0%} of the selection is on the topic."
    )
    recalls = [
        f"{metrics[f'precision/recall_selected/{group}']:.0%} for {group}"
        for group in groups[:8]
        if f"precision/recall_selected/{group}" in metrics
    ]
    if len(recalls) > 1:
        finding += f" Its recall is {', '.join(recalls)}."
    next_step = (
        "Report these figures with their intervals, which more labels would narrow. To improve the "
        "selection, answer the questions from zoo sample --questions, and give them as --labels."
    )
    return Report("Estimates", finding, [estimates, beside], next_step=next_step)


def _side_by_side(truth: Metrics, judged: dict[str, Metrics], groups: list[str]) -> pl.DataFrame:
    # Each measure's name for a set of posts, and for the truth.
    measures = {"posts": ("selected/posts", "topic/posts")}
    measures |= {f"{g}'s share": (f"selected/share/{g}", f"topic/share/{g}") for g in groups}
    measures |= {
        "precision": ("precision/selected", ""),
        "recall": ("precision/recall_selected", ""),
    }
    measures |= {f"recall for {g}": (f"precision/recall_selected/{g}", "") for g in groups}
    table = {"measure": list(measures)}
    for title, metrics in judged.items():
        table[title] = [_shown(metrics, name) for name, _ in measures.values()]
    return pl.DataFrame(table | {"truth": [_shown(truth, name) for _, name in measures.values()]})


def _shown(metrics: Metrics, name: str) -> str:
    if name not in metrics:
        return ""
    bounds = interval(metrics, name)
    return f"{cell(metrics[name])} ({bounds})" if bounds else cell(metrics[name])
