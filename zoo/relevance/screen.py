"""Finding a model's selection among many posts while encoding few of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy.special import expit, logit

from zoo.relevance.scorer import Scorer
from zoo.relevance.word_model import WordModel, best_of
from zoo.support.hashing import counter_keys, mix
from zoo.support.parallel import all_gather, own_share

MIN_POSTS = 20_000  # with fewer, a screen saves little
_POSTS_AT_ONCE = 524_288

_PILOT = 1200  # random posts
_MANY_COPIES = 10  # such a post is always encoded, since missing it would cost as many
_MIN_BATCH, _MIN_GROUP_BATCH, _GROWTH = 650, 50, 0.08  # the last is a share of those encoded
_DRY = 0.006  # of a group's selected posts: a batch that adds no more than this ends its search
_CHECKED, _MIN_GROUP_CHECKED = 450, 40
_CHECK_FALL = 1.5  # the power of a post's rank by which its chance of being checked falls
_MAX_MISSED = 0.015  # of a group's selected posts, by the check's estimate
_LOGIT_RANGE = (-9.0, 4.0)  # about the cut-off; how far beyond it a post lies matters little


class Screened(NamedTuple):
    """One array for each field, indexed by post."""

    score: np.ndarray  # where not `encoded`, a guess that lies below the cut-off
    encoded: np.ndarray
    checked: np.ndarray  # whether it was in the random check of the posts that were passed over
    missed: np.ndarray  # how many selected posts that are still not encoded it stands for


def is_worthwhile(scorer: Scorer, posts: int) -> bool:
    return posts >= MIN_POSTS and scorer.encoder.is_costly


def part_size(posts: int) -> int:
    """How many to screen at once. The parts are equal, as a short last one would learn little."""
    return math.ceil(posts / math.ceil(posts / _POSTS_AT_ONCE))


def screen(scorer: Scorer, posts: pl.DataFrame, threshold: float, seed: int = 0) -> Screened:
    """Score the posts that may reach the threshold. All processes must call it, and share the work.

    `posts` has `row`, cleaned `text`, `group` as an index, and `wanted`, to encode in any case.
    """
    text = pl.col("text")
    wanted = pl.col("wanted").any() | (pl.len() >= _MANY_COPIES) | (text.first() == "")
    distinct = (
        posts.with_row_index("at")
        .group_by(key=text, maintain_order=True)
        .agg("at", pl.col("row", "group").first(), wanted=wanted)
    )
    copies = distinct["at"].list.len().to_numpy()
    found = _Search(scorer, distinct, threshold, seed).run()
    order = distinct["at"].explode().arg_sort().to_numpy()
    return Screened(*(np.repeat(values, copies)[order] for values in found))


def screen_metrics(scored: pl.DataFrame, groups: Sequence[str]) -> dict[str, float]:
    """From posts with `group` and the fields of `Screened`. There are none if all were encoded."""
    if scored["encoded"].all():
        return {}
    metrics = {f"screen/{name}": float(scored[name].sum()) for name in Screened._fields[1:]}
    missed = np.bincount(scored["group"] + 1, scored["missed"], len(groups) + 1)[1:]
    return metrics | {f"screen/missed/{name}": float(n) for name, n in zip(groups, missed)}


class _Search:
    def __init__(self, scorer: Scorer, posts: pl.DataFrame, threshold: float, seed: int) -> None:
        self.scorer, self.texts, self.threshold = scorer, posts["key"].to_list(), threshold
        self.draws = counter_keys(posts["row"].to_numpy(), seed << 32)
        group = posts["group"].to_numpy()
        self.groups = [group == index for index in np.unique(group)]
        self.scores, self.encoded = np.zeros(len(posts)), np.zeros(len(posts), bool)
        self.cut = logit(np.clip(threshold, 1e-12, 1 - 1e-12))
        with torch.no_grad():
            columns = scorer.columns(self.texts).cpu().numpy()
        self.model = WordModel(self.texts, columns)
        self.first = posts["wanted"].to_numpy().copy()
        self.first[np.argsort(self.draws)[:_PILOT]] = True  # those that training took, too
        if len(scorer.correction.answered):
            self.first |= scorer.correction.was_answered(self.texts).numpy()

    def run(self) -> Screened:
        self._encode([np.flatnonzero(self.first)])
        checked, missed = np.zeros_like(self.encoded), np.zeros(len(self.texts))
        unsettled = self.groups
        while unsettled:
            self._search_until_dry(unsettled)
            for group, sample, stands_for in self._check(unsettled):
                checked[sample], missed[group] = True, 0
                missed[sample] = stands_for * (self.scores[sample] >= self.threshold)
            unsettled = [g for g in unsettled if missed[g].sum() > _MAX_MISSED * self._found(g)]
        below = expit(self.cut - np.logaddexp(0, -self._guesses()))
        below = below.clip(max=np.nextafter(self.threshold, 0))
        return Screened(np.where(self.encoded, self.scores, below), self.encoded, checked, missed)

    def _search_until_dry(self, groups: list[np.ndarray]) -> None:
        """Each group has its own search, or the one whose wording is learned first would end it."""
        while groups:
            guesses = self._guesses()
            batches = [best_of(guesses, g & ~self.encoded, self._batch_size(g)) for g in groups]
            self._encode(batches)
            groups = [g for g, b in zip(groups, batches) if self._found(b) > _DRY * self._found(g)]

    def _check(self, groups: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Encode a random sample of each group's other posts, and say how many each stands for.

        Misses are rare and lie mostly near the top, so a post's chance falls with its rank. Every
        post has some chance, which keeps the estimate unbiased.
        """
        self.draws, guesses, samples = mix(self.draws), self._guesses(), []
        for group in groups:
            ranked = best_of(guesses, group & ~self.encoded, len(group))
            odds = (np.arange(len(ranked)) + self._batch_size(group)) ** -_CHECK_FALL
            size = max(_CHECKED * group.mean(), _MIN_GROUP_CHECKED)
            chances = np.minimum(size * odds / odds.sum(), 1)
            drawn = self.draws[ranked] / 2**64 < chances
            samples.append((group, ranked[drawn], 1 / chances[drawn] - 1))
        self._encode([sample for _, sample, _ in samples])
        return samples

    def _batch_size(self, group: np.ndarray) -> int:
        usual = max(_MIN_BATCH * group.mean(), _GROWTH * self.encoded[group].sum())
        return max(int(usual), _MIN_GROUP_BATCH)

    def _found(self, among: np.ndarray) -> int:
        return int((self.encoded[among] & (self.scores[among] >= self.threshold)).sum())

    def _guesses(self) -> np.ndarray:
        """Of each post's logit, less the cut-off's."""
        logits = np.clip(logit(self.scores) - self.cut, *_LOGIT_RANGE)
        return self.model.guesses(self.encoded, logits)

    def _encode(self, batches: list[np.ndarray]) -> None:
        indexes = np.concatenate(batches)
        mine = [self.texts[at] for at in indexes[own_share(len(indexes))]]
        self.scores[indexes] = np.concatenate(all_gather(self.scorer.score_cleaned(mine).numpy()))
        self.encoded[indexes] = True
