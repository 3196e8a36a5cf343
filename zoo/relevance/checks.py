"""Inputs on which a selection would be nonsense. Each is refused, with its remedy."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zoo.errors import ZooError
from zoo.relevance.batch import Batch
from zoo.relevance.ridge import Ridge
from zoo.relevance.scorer import Scorer
from zoo.support.progress import note

_MIN_MATCHES = 4
_SAMPLED_POSTS = 300
_MAX_UNREADABLE, _NOTABLE_UNREADABLE = 0.5, 0.1
_MIN_COHERENCE = 1.5  # standard deviations; one-sided lists on real topics reach 2.8 to 6.7
_MIN_COHERENCE_IN_OTHER_SENSES = 2.8
_MIN_KEYWORD_COSINE = 0.3  # of the best matches; on real topics it is 0.32 to 0.6
_MAX_RARE_SHARE = 0.025  # of the posts; the matches of a common topic cannot stand out
_MIN_BROAD_SHARE = 0.2
_MIN_BROAD_CORRELATION = 0.5  # it is mostly 0.65 to 0.92 for common topics, and to 0.4 for absent
_MAX_REST_SIMILARITY = 0.45  # on real tweets it is 0.21 to 0.36 where half are on the topic


def check_examples(scorer: Scorer, examples: Batch) -> None:
    """Before any post is encoded."""
    positives = examples.take(examples.label.nonzero().flatten()[:_SAMPLED_POSTS]).texts
    for texts, kind in ((positives, "matches"), (examples.texts[:_SAMPLED_POSTS], "posts")):
        share = sum(scorer.encoder.unreadable(texts)) / len(texts)
        if share > _MAX_UNREADABLE:
            raise ZooError(
                f"The encoder cannot read {share:.0%} of the {kind}: their script is not in its "
                "vocabulary. Use --recipe multilingual."
            )
    if share > _NOTABLE_UNREADABLE:
        note(f"The encoder cannot read {share:.0%} of the posts. --recipe multilingual may.")
    if len(positives) < _MIN_MATCHES:
        raise ZooError(
            f"Only {len(positives)} distinct posts match, and a topic cannot be learned from fewer "
            f"than {_MIN_MATCHES}. Add keywords, or give posts that are on the topic as --labels. "
            "If none can be found, the topic may be absent."
        )


def check_topic(scorer: Scorer, examples: Batch, selected: Tensor) -> None:
    """After training. The limits hold only for an encoder on which they were measured."""
    if examples.features is None or not scorer.encoder.has_calibrated_cosines:
        return
    features, matched = examples.features.to(scorer.device), examples.label.to(scorer.device)
    has_answers = bool((examples.answered & examples.label).sum() >= _MIN_MATCHES)
    is_rare = (
        matched.float().mean() < _MAX_RARE_SHARE and selected.float().mean() < _MIN_BROAD_SHARE
    )
    words, least = None, _MIN_COHERENCE
    if examples.topic.keywords:
        words = scorer.encode(examples.topic.plain_keywords).mean(dim=0)
        cosines = normalize(features[matched]) @ normalize(words, dim=0)
        if cosines.quantile(0.9) < _MIN_KEYWORD_COSINE:  # they use the words in other senses
            least = _MIN_COHERENCE_IN_OTHER_SENSES
    if is_rare and not has_answers and _coherence(scorer, examples) < least:
        subject = f" or with {examples.topic.about!r}" if examples.topic.about else ""
        raise ZooError(
            f"The {int(matched.sum()):,} posts that match have little in common with each other"
            f"{subject}, so the topic seems to be absent. Read them, and choose other keywords or "
            "give posts that are on the topic as --labels."
        )
    has_noes = bool((examples.answered & ~examples.label).sum() >= _MIN_MATCHES)
    if selected.float().mean() > _MIN_BROAD_SHARE and words is not None and not has_noes:
        _check_broad_selection(normalize(features), words, matched, selected)


def _check_broad_selection(posts: Tensor, words: Tensor, matched: Tensor, selected: Tensor) -> None:
    """It may be a common topic. Or self-training has run away, or has nothing to contrast with."""
    cosines, rest = posts @ words, selected if selected.all() else ~selected
    divide = posts @ (posts[selected].mean(dim=0) - posts[rest].mean(dim=0))
    ran_away = torch.corrcoef(torch.stack([cosines, divide]))[0, 1] < _MIN_BROAD_CORRELATION
    all_alike = cosines[rest].median() > _MAX_REST_SIMILARITY * cosines[matched].median()
    if ran_away and (not all_alike or matched.float().mean() < _MAX_RARE_SHARE):
        raise ZooError(
            f"The model would select {selected.float().mean():.0%} of the posts, by something that "
            "has little to do with the keywords, so the topic seems to be absent. Read the "
            f"{int(matched.sum()):,} posts that match, and choose other keywords or give some "
            "answers as --labels."
        )
    if all_alike:
        raise ZooError(
            "Even the posts that would be left out are close to the keywords, so most of the "
            "corpus seems to be on the topic, as when it was collected by keywords. The model "
            "needs to see what is off it: add at least as many posts on other topics, or give "
            "some as --labels. To apply a model trained on a broad corpus, use --run."
        )


def _coherence(scorer: Scorer, examples: Batch) -> float:
    """How far the median match stands out, by the other matches or, if lower, by the name."""
    assert examples.features is not None
    ridge, matched = Ridge(examples.features.to(scorer.device)), examples.label.to(scorer.device)
    matches = examples.features.to(scorer.device)[matched] - ridge.mean
    whitened = ridge.whiten(matches.T, 2.0).T
    direction = whitened.sum(dim=0)
    spread = (examples.features.to(scorer.device) @ direction).std()
    found = [(matches @ direction - (matches * whitened).sum(dim=1)).median() / spread]
    if examples.topic.about:
        found.append(
            ridge.likeness(scorer.encode([examples.topic.about])[0], 6.0)[matched].quantile(0.75)
        )
    return float(torch.stack(found).min())
