"""Precision and bias of a ranking. Precision comes from gold labels, never from keywords."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from zoo.support.hashing import counter_keys

_RESAMPLES = 500
_MAX_RESAMPLED = 200_000


@dataclass(frozen=True)
class Ranking:
    """One array for each field, indexed by post. An unknown `group` or `gold` is -1."""

    row: np.ndarray
    score: np.ndarray
    selected: np.ndarray
    matched: np.ndarray
    held_out: np.ndarray
    group: np.ndarray
    gold: np.ndarray

    @classmethod
    def of(cls, scored: pl.DataFrame, selected: np.ndarray) -> "Ranking":
        """From a table of scored posts, of which none is held out."""
        names = ("row", "score", "matched", "group", "gold")
        columns = {name: scored[name].to_numpy() for name in names}
        return cls(**columns, selected=selected, held_out=np.zeros_like(selected))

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
        for name, chosen in (("selected", ranking.selected), ("matches", ranking.matched)):
            counts = _by_group(ranking.group, chosen, groups).tolist()
            metrics |= {f"{name}/{group}": count for group, count in zip(groups, counts)}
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
            sets = {"": selected} | ({"keywords/": matched} if matched.any() else {})
            for start, chosen in sets.items():
                recalls = _by_group(ranking.group, chosen * ranking.gold, groups) / in_gold
                metrics |= {
                    f"{start}precision/recall_selected/{g}": r for g, r in zip(groups, recalls)
                }
            others = (in_hits.sum() - in_hits) / (in_gold.sum() - in_gold)
            ratios = log_odds(in_top, in_all)
            metrics |= _named("bias/recall_gap", in_hits / in_gold - others, groups)
            metrics |= _named("bias/log_odds", ratios, groups)
            metrics |= _named("bias/excess", ratios - log_odds(in_gold, in_all), groups)
    return {name: float(value) for name, value in metrics.items()}


def _bootstrap(
    ranking: Ranking, groups: Sequence[str], found: dict[str, float]
) -> dict[str, float]:
    """95% percentile intervals, from a Poisson bootstrap over posts.

    Resampling cannot show a mistake that the sample lacks, so eight hits in eight would give an
    interval of no width. As in Jeffreys's prior, imagined posts join the sample: half a hit, half
    a false alarm and half a miss, each shared among the groups.
    """
    rng, kinds = np.random.default_rng(0), max(len(groups), 1)
    resamples = max(100, min(_RESAMPLES, _RESAMPLES * _MAX_RESAMPLED // len(ranking.row) // 10))
    padded = _with_imagined_posts(ranking, np.arange(kinds) if groups else np.array([-1]))
    rates = np.concatenate(
        [np.full(2 * kinds, 0.5 / kinds), np.ones(len(ranking.row)), np.full(kinds, 0.5 / kinds)]
    )
    draws = [
        _against_gold(padded, rng.poisson(rates).astype(float), groups) for _ in range(resamples)
    ]
    bounds = {}
    for name in sorted(found.keys() - {"precision/n"}):
        values = [draw[name] for draw in draws if np.isfinite(draw.get(name, np.nan))]
        if values and np.isfinite(found[name]):
            low, high = np.percentile(values, [2.5, 97.5]).tolist()
            bounds[f"{name}:low"] = min(low, found[name])
            bounds[f"{name}:high"] = max(high, found[name])
    return bounds


def _with_imagined_posts(ranking: Ranking, groups: np.ndarray) -> Ranking:
    """For each group, a hit and a false alarm at the top of the ranking, and a miss at its end."""

    def post(group: int, found: bool, gold: int) -> tuple[Any, ...]:
        return 0, 0.0, found, found and ranking.matched.any(), False, group, gold

    top = zip(*(post(group, True, gold) for gold in (1, 0) for group in groups))
    end = zip(*(post(group, False, 1) for group in groups))
    real = (getattr(ranking, field.name) for field in fields(ranking))
    return Ranking(*map(np.concatenate, zip(top, real, end)))


def _by_group(group: np.ndarray, amounts: np.ndarray, groups: Sequence[str]) -> np.ndarray:
    return np.bincount(group + 1, amounts, len(groups) + 1)[1:]


def _named(name: str, values: np.ndarray, groups: Sequence[str]) -> dict[str, float]:
    """The bare name is the first group against the rest, which with two groups says it all."""
    each = dict(zip(groups, values.tolist())) if len(groups) > 2 else {}
    return {name: float(values[0])} | {f"{name}/{group}": value for group, value in each.items()}
