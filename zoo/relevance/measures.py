"""Precision and bias of a ranking. Precision comes from gold labels, never from keywords."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from zoo.hashing import counter_keys

_RESAMPLES = 500
_MOST_RESAMPLED = 200_000


@dataclass(frozen=True)
class Ranking:
    """An array a field, a place a post. `group` and `gold` hold -1 where they are unknown."""

    row: np.ndarray
    score: np.ndarray
    selected: np.ndarray
    matched: np.ndarray
    held_out: np.ndarray
    group: np.ndarray
    gold: np.ndarray

    def take(self, index: np.ndarray) -> "Ranking":
        return Ranking(*(getattr(self, field.name)[index] for field in fields(self)))


def best_first(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Equal scores fall in a fixed random order, so that a file sorted by group favours none."""
    return np.lexsort((counter_keys(rows), -scores))


def log_odds(chosen: np.ndarray, everyone: np.ndarray) -> np.ndarray:
    """From counts by group: each group's odds of being chosen over the others', 0.5 added."""
    passed = everyone - chosen
    own = (chosen + 0.5) / (passed + 0.5)
    return np.log(own * (passed.sum() - passed + 0.5) / (chosen.sum() - chosen + 0.5))


def measure(ranking: Ranking, groups: Sequence[str], intervals: bool = False) -> dict[str, float]:
    """N is the number of gold positives or, without gold labels, of keyword matches."""
    ranking = ranking.take(best_first(ranking.score, ranking.row))
    metrics = {"posts": float(len(ranking.row)), "selected": float(ranking.selected.sum())}
    metrics["matches"] = float(ranking.matched.sum())
    everyone = _by_group(ranking.group, np.ones(len(ranking.row), bool), groups)
    if len(groups) > 1:
        sets = {"log_odds_selected": ranking.selected}
        if ranking.matched.any():
            top = np.arange(len(ranking.row)) < ranking.matched.sum()
            sets |= {"log_odds": top, "log_odds_keywords": ranking.matched}
        for name, chosen in sets.items():
            ratios = log_odds(_by_group(ranking.group, chosen, groups), everyone)
            metrics |= _named(f"bias/{name}", ratios, groups)
    if ranking.held_out.any():
        metrics["precision/held_out_recall"] = float(ranking.selected[ranking.held_out].mean())

    judged = ranking.take(np.flatnonzero(ranking.gold >= 0))
    if not judged.gold.any():
        return metrics
    found = _against_gold(judged, np.ones(len(judged.row)), groups)
    if intervals:
        found |= _bootstrap(judged, groups, found)
    return metrics | found


def _against_gold(ranking: Ranking, weights: np.ndarray, groups: Sequence[str]) -> dict[str, float]:
    """`weights` says how often each post, already in rank order, is counted."""
    relevant = weights * ranking.gold
    n, depth = relevant.sum(), weights.cumsum()
    top = np.clip(n - (depth - weights), 0, weights)
    hits, selected, matched = (
        top * ranking.gold,
        weights * ranking.selected,
        weights * ranking.matched,
    )
    with np.errstate(all="ignore"):
        metrics = {
            "precision/n": n,
            "precision/at_n": hits.sum() / n,
            "precision/average": (relevant * relevant.cumsum() / depth.clip(min=1)).sum() / n,
            "precision/selected": (selected @ ranking.gold) / selected.sum(),
            "precision/recall_selected": (selected @ ranking.gold) / n,
            "precision/f1_selected": 2 * (selected @ ranking.gold) / (selected.sum() + n),
        }
        if matched.any():  # the baseline: matches first, then the rest, each in random order
            caught, spare = matched @ ranking.gold, max(n - matched.sum(), 0)
            filled = spare * (n - caught) / max(weights.sum() - matched.sum(), 1)
            metrics["precision/keywords_at_n"] = (caught * min(1, n / matched.sum()) + filled) / n
        if len(groups) > 1:
            in_hits, in_top, in_gold, in_all = (
                _by_group(ranking.group, amounts, groups)
                for amounts in (hits, top, relevant, weights)
            )
            for name, precision, recall in zip(groups, in_hits / in_top, in_hits / in_gold):
                metrics |= {f"precision/at_n/{name}": precision, f"precision/recall/{name}": recall}
            others = (in_hits.sum() - in_hits) / (in_gold.sum() - in_gold)
            ratios = log_odds(in_top, in_all)
            metrics |= _named("bias/recall_gap", in_hits / in_gold - others, groups)
            metrics |= _named("bias/log_odds", ratios, groups)
            metrics |= _named("bias/excess", ratios - log_odds(in_gold, in_all), groups)
    return {name: float(value) for name, value in metrics.items()}


def _bootstrap(
    ranking: Ranking, groups: Sequence[str], found: dict[str, float]
) -> dict[str, float]:
    """95% percentile intervals, from a Poisson bootstrap over posts."""
    rng = np.random.default_rng(0)
    resamples = max(100, min(_RESAMPLES, _RESAMPLES * _MOST_RESAMPLED // len(ranking.row) // 10))
    draws = [
        _against_gold(ranking, rng.poisson(size=len(ranking.row)).astype(float), groups)
        for _ in range(resamples)
    ]
    bounds = {}
    for name in found.keys() - {"precision/n"}:
        values = [draw[name] for draw in draws if np.isfinite(draw.get(name, np.nan))]
        if values:
            bounds[f"{name}:low"], bounds[f"{name}:high"] = np.percentile(
                values, [2.5, 97.5]
            ).tolist()
    return dict(sorted(bounds.items()))


def _by_group(group: np.ndarray, amounts: np.ndarray, groups: Sequence[str]) -> np.ndarray:
    return np.bincount(group + 1, amounts, len(groups) + 1)[1:]


def _named(name: str, values: np.ndarray, groups: Sequence[str]) -> dict[str, float]:
    """The bare name is the first group against the rest, which with two groups says it all."""
    each = dict(zip(groups, values.tolist())) if len(groups) > 2 else {}
    return {name: float(values[0])} | {f"{name}/{group}": value for group, value in each.items()}
