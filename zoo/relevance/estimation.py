"""Precision and recall from a labelled sample, stratified by score."""

from collections.abc import Sequence

import numpy as np

from zoo.support.hashing import counter_keys

# Strata end at these multiples of the number selected, where on-topic posts thin out.
_EDGES = (0.5, 1, 2, 4, 12)
_SAMPLE_SHARES = (0.14, 0.2, 0.18, 0.14, 0.14, 0.2)
_DRAWS = 20_000
_MIX_PRIOR = 4  # posts, for a stratum's on-topic posts having the same groups as its others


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
) -> dict[str, float]:
    """Point estimates that weigh each stratum up to its size, and 95% intervals.

    The intervals come from simulating the unlabelled posts of each stratum from a Beta posterior.
    The prior is Jeffreys's, halved in the two vast last strata, where it would otherwise stand for
    hundreds of missed posts.
    """
    rng, size = np.random.default_rng(0), len(groups) + 1  # the last is "unknown"
    totals = np.zeros((1 + _DRAWS, len(_SAMPLE_SHARES), size))  # the first is the point estimate
    for number in np.unique(stratum):
        everyone = np.bincount(group[stratum == number] % size, minlength=size)
        inside = stratum[sampled] == number
        found = np.bincount(group[sampled][inside] % size, on_topic[inside], size)
        labelled, hits, mix = inside.sum(), found.sum(), everyone / everyone.sum()
        unseen = everyone.sum() - labelled
        prior = 0.5 if number < 4 else 0.25
        rate = rng.beta(hits + prior, labelled - hits + 0.5, _DRAWS)
        shares = rng.dirichlet(found + _MIX_PRIOR * mix + 1e-9, _DRAWS)
        totals[0, number] = found * everyone.sum() / max(labelled, 1)
        totals[1:, number] = found + rng.multinomial(rng.binomial(unseen, rate), shares)

    topic, in_selection = totals.sum(axis=(1, 2)), totals[:, :2].sum(axis=(1, 2))
    by_group = totals.sum(axis=1)[:, :-1]
    with np.errstate(all="ignore"):
        draws = {
            "precision/selected": in_selection / (stratum < 2).sum(),
            "precision/recall_selected": in_selection / topic,
            "topic/posts": topic,
        } | {
            f"topic/share/{name}": by_group[:, at] / by_group.sum(axis=1)
            for at, name in enumerate(groups)
        }
    metrics: dict[str, float] = {}
    for name, values in draws.items():
        if np.isfinite(values[0]):
            low, high = np.nanpercentile(values[1:], [2.5, 97.5])
            bounds = {f"{name}:low": min(low, values[0]), f"{name}:high": max(high, values[0])}
            metrics |= {key: float(value) for key, value in ({name: values[0]} | bounds).items()}
    return metrics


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
