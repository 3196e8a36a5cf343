"""The steps of training that need no gradients: targets, weights and heads solved outright."""

from dataclasses import replace

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.relevance.batch import UNKNOWN, Batch
from zoo.relevance.encoder import in_batches
from zoo.relevance.labeller import Labeller
from zoo.relevance.ridge import Ridge
from zoo.relevance.scorer import Scorer
from zoo.support.parallel import all_gather, own_share

_HOLDING_POSTS, _HOLDING_MATCHES, _HOLDING_WEIGHT = 1000, 200, 0.03
_MAX_EXCLUDED, _EXCLUDED_WEIGHT, _FIRM_WEIGHT = 2000, 1.0, 0.3  # an answer weighs 1
_MATCHES_RIDGE, _EXCLUSION_RIDGE = 1.3, 6.0
_MIN_EXCLUDED_LIKENESS = 4.0  # standard deviations
_GROWING_CERTAINTY = 0.6  # an ordinary post's odds become 1 to 30,000, from 1 to 30
_GROWING_WITHOUT_ANSWERS = 0.3  # exclusions lie near the topic, and say little of ordinary posts


def encode_together(scorer: Scorer, texts: list[str]) -> Tensor:
    """Every process encodes a share of the texts, and all get the whole."""
    mine = texts[own_share(len(texts))]
    features = torch.empty(0, scorer.encoder.dim)
    if mine:
        features = in_batches(scorer.encode, mine, "Encoding posts").float()
    return torch.cat(all_gather(features)).to(scorer.device)


@torch.no_grad()
def fit_outright(scorer: Scorer, labeller: Labeller, examples: Batch, balance: bool) -> Batch:
    """Label the examples and prepare the heads. Returns the examples as they are to be learned."""
    examples = examples.to(scorer.device)
    examples = _with_exclusions(scorer, examples)
    examples = replace(examples, target=targets_of(scorer, labeller, examples))
    if balance:
        examples = replace(examples, weight=_balancing_weights(examples))
    for head in scorer.heads:
        head.adapt(examples)
    examples = replace(examples, columns=scorer.columns(examples.texts))
    scorer.prepare(examples)
    return examples


def targets_of(scorer: Scorer, labeller: Labeller, examples: Batch) -> Tensor:
    blind = replace(examples, gold=torch.full_like(examples.gold, UNKNOWN))
    targets = labeller.targets(blind, scorer.encode).to(examples.target)
    if targets.shape != examples.target.shape or not ((targets >= 0) & (targets <= 1)).all():
        raise ZooError(
            f"The labeller {type(labeller).__name__} must return a number from 0 to 1 for each "
            "post. Report this to its author."
        )
    settled = examples.answered | examples.excluded | ~examples.has_own_features
    return torch.where(settled, examples.label.float(), targets)


@torch.no_grad()
def calibrate(scorer: Scorer, examples: Batch) -> Tensor:
    """Set the scale of the scores for the weights as they stand. Returns the representation."""
    examples = examples.to(scorer.device)
    features = examples.features
    if features is None:
        features = encode_together(scorer, examples.texts)
    represented = scorer.represent(examples.texts, features, examples.columns)
    if not represented.isfinite().all():
        raise ZooError("Training diverged: the features hold NaN. Lower model.learning_rate.")
    scorer.calibrate(represented, examples)
    return represented


@torch.no_grad()
def correct(scorer: Scorer, examples: Batch) -> None:
    """Learn from the answers and exclusions, on top of the calibrated model."""
    scorer.correction.clear()
    taught = examples.answered | examples.excluded
    if not taught.any():
        return
    # Other posts hold their scores lightly, or answers that are all yes would lift every post.
    holding = torch.zeros_like(taught)
    holding[:_HOLDING_POSTS] = True
    holding[examples.label.nonzero()[:_HOLDING_MATCHES]] = True
    # Exclusions say only no, and lie beside the topic, so its likely posts must push back.
    likely = (examples.target > 0.5) & examples.excluded.any()
    holding |= likely & (likely.cumsum(0) <= _MAX_EXCLUDED)
    firmness = _HOLDING_WEIGHT if examples.answered.any() else _FIRM_WEIGHT
    excluded = examples.excluded & (examples.excluded.cumsum(0) <= _MAX_EXCLUDED)
    some = examples.take((examples.answered | excluded | holding).nonzero().flatten().cpu())
    some = some.to(scorer.device)
    features = encode_together(scorer, some.texts) if some.features is None else some.features
    represented = scorer.represent(some.texts, features, some.columns)
    logits, taught = scorer.logits(represented), some.answered | some.excluded
    # A score understates how sure the model is far from the cut-off. Taken as a probability, it
    # would make each no about an ordinary post a small surprise, and many would lower every score.
    growth = _GROWING_CERTAINTY if some.answered.any() else _GROWING_WITHOUT_ANSWERS
    logits = logits * (1 + growth * logits.abs())
    scorer.correction.fit(
        some.texts,
        represented[:, : scorer.encoder.dim],
        logits,
        torch.where(taught, some.label.double(), logits.sigmoid()),
        torch.where(some.answered, 1.0, torch.where(taught, _EXCLUDED_WEIGHT, firmness)),
        scorer.cut_off.answer_variances,
    )
    answered = some.take(some.answered.nonzero().flatten().cpu())
    scorer.correction.remember(answered.texts, answered.label)


def _with_exclusions(scorer: Scorer, examples: Batch) -> Batch:
    """Also exclude the posts that are clearly more like an exclusion than like the matches."""
    excluded = examples.excluded
    if examples.topic.exclude and examples.features is not None:
        ridge = Ridge(examples.features)
        least = ridge.likeness(ridge.covariance_with(examples.label.float()), _MATCHES_RIDGE)
        least = least.clamp(min=_MIN_EXCLUDED_LIKENESS)
        for exclusion in scorer.encode(examples.topic.exclude):
            is_alike = ridge.likeness(exclusion, _EXCLUSION_RIDGE) > least
            excluded = excluded | (is_alike & examples.has_own_features)
    return replace(examples, excluded=excluded & ~examples.label & ~examples.answered)


def _balancing_weights(examples: Batch) -> Tensor:
    """Weights under which the group says nothing about the target."""
    if len(examples.groups) < 2:
        raise ZooError("balance_groups needs groups. Give a group column, or data.users.")
    members = examples.group[:, None] == torch.arange(len(examples.groups)).to(examples.group)
    weight = torch.zeros_like(examples.weight)
    for share in (examples.target, 1 - examples.target):
        mass = share @ members.float()
        fair = mass.sum() / (mass > 0).sum().clamp(min=1) / mass.clamp(min=1)
        weight += share * torch.where(examples.group == UNKNOWN, 1, fair[examples.group])
    return weight
