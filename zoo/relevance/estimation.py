"""Precision and recall from a labelled sample, stratified by score."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from zoo.support.hashing import counter_keys

# Strata end at these multiples of the number selected, where on-topic posts thin out.
_EDGES = (0.5, 1, 2, 4, 12)
_SAMPLE_SHARES = (0.14, 0.2, 0.18, 0.14, 0.14, 0.2)
_DRAWS = 20_000
_VAST_PRIOR = 0.15  # this and the next were set by the intervals' coverage on tweets and bills
_POOLED_POSTS = 2  # imagined, for a stratum's groups having one rate


def strata(order: np.ndarray, selected: int) -> np.ndarray:
    """Each post's stratum, given the posts from best to worst. The first two are the selected."""
    stratum = np.empty(len(order), int)
    edges = np.ceil(np.array(_EDGES) * selected)
    stratum[order] = np.searchsorted(edges, np.arange(len(order)), "right")
    return stratum


def draw_sample(stratum: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Indexes of posts, shuffled. What a small stratum cannot supply comes from the others."""
    draw = counter_keys(np.arange(len(stratum)), seed << 32)
    turn = np.empty(len(stratum))
    for number, share in enumerate(_SAMPLE_SHARES):
        members = np.flatnonzero(stratum == number)
        turn[members[draw[members].argsort()]] = np.arange(len(members)) / share
    return np.random.default_rng(seed % 2**64).permutation(turn.argsort(kind="stable")[:size])


def estimate(
    stratum: np.ndarray,
    group: np.ndarray,
    groups: Sequence[str],
    sampled: np.ndarray,
    on_topic: np.ndarray,
    chosen: np.ndarray | None = None,
) -> dict[str, float]:
    """How well some posts cover the topic, with 95% intervals.

    `chosen` marks the posts to judge, by default the selection that the strata were made from.
    Each stratum is split into its chosen posts and its others, and each part is weighed up to its
    size.
    """
    chosen = stratum < 2 if chosen is None else chosen
    rng, size = np.random.default_rng(0), len(groups) + 1  # the last is "unknown"
    group = group % size
    totals = np.zeros((1 + _DRAWS, 2, size))  # the first is the point estimate
    for number, is_chosen in product(np.unique(stratum), (False, True)):
        part = (stratum == number) & (chosen == is_chosen)
        if not part.any():
            continue
        everyone = np.bincount(group[part], minlength=size)
        labelled, found = (
            np.bincount(group[sampled], counted * part[sampled], size) for counted in (1, on_topic)
        )
        # A part that the sample missed takes its stratum's rate, with the prior's whole width.
        basis = part[sampled] if labelled.any() else stratum[sampled] == number
        # Jeffreys's prior would stand for hundreds of missed posts in the vast last strata.
        prior = 0.5 if number < 4 or is_chosen else _VAST_PRIOR
        totals[:, int(is_chosen)] += _on_topic_by_group(
            everyone, labelled, found, on_topic[basis].mean(), prior, rng
        )

    by_group, hits = totals.sum(axis=1), totals[:, 1]
    topic = by_group.sum(axis=1)
    with np.errstate(all="ignore"):
        draws = {
            "precision/selected": hits.sum(axis=1) / chosen.sum(),
            "precision/recall_selected": hits.sum(axis=1) / topic,
            "topic/posts": topic,
        }
        for at, name in enumerate(groups):
            draws[f"topic/share/{name}"] = by_group[:, at] / by_group[:, :-1].sum(axis=1)
            draws[f"precision/recall_selected/{name}"] = hits[:, at] / by_group[:, at]
    metrics: dict[str, float] = {}
    for name, values in draws.items():
        if np.isfinite(values[0]):
            low, high = np.nanpercentile(values[1:], [2.5, 97.5])
            bounds = {f"{name}:low": min(low, values[0]), f"{name}:high": max(high, values[0])}
            metrics |= {key: float(value) for key, value in ({name: values[0]} | bounds).items()}
    return metrics


def _on_topic_by_group(
    everyone: np.ndarray,
    labelled: np.ndarray,
    found: np.ndarray,
    rate: float,
    prior: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """One part's on-topic posts in each group: the point estimate, and then the posterior's draws.

    The groups' sizes are known, so only their rates are estimated, each pulled a little towards
    the rate of the whole part.
    """
    unseen, mix = (everyone - labelled).astype(int), everyone / everyone.sum()
    pull = _POOLED_POSTS * mix * bool(labelled.any()) + 1e-9
    yes, no = found + pull * rate, labelled - found + pull * (1 - rate)
    point = found + unseen * yes / (yes + no)
    point *= rate * everyone.sum() / max(point.sum(), 1e-9)
    rates = rng.beta(yes + 1e-9, no + 0.5 * mix + 1e-9, (_DRAWS, len(mix)))
    # The posts that the prior imagines belong to all groups alike, and so move no group's share.
    rates += (1 - rates) * rng.beta(prior, labelled.sum() + 0.5, (_DRAWS, 1))
    return np.vstack([point, found + rng.binomial(unseen, rates)])


def composition(group: np.ndarray, groups: Sequence[str]) -> dict[str, float]:
    """How many these posts are, and each group's share of those that have one."""
    counts = np.bincount(group[group >= 0], minlength=len(groups))
    shares = counts / max(counts.sum(), 1)
    named = {f"selected/share/{name}": float(share) for name, share in zip(groups, shares)}
    return {"selected/posts": len(group)} | named


def agreement(yes: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """From each post's yeses and labels: the share of agreeing pairs, and Krippendorff's alpha."""
    yes, labels = yes[labels > 1].astype(float), labels[labels > 1].astype(float)
    if not len(labels):
        return {}
    total, all_yes = labels.sum(), yes.sum()
    observed = (2 * yes * (labels - yes) / (labels - 1)).sum() / total
    expected = 2 * all_yes * (total - all_yes) / (total * (total - 1))
    found = {"labellers/agreement": float(1 - observed)}
    return found | ({"labellers/alpha": float(1 - observed / expected)} if expected else {})
