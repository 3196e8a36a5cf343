"""The steps of training that need no gradients: targets, weights and heads solved outright."""

from dataclasses import replace

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.relevance.batch import UNKNOWN, Batch
from zoo.relevance.encoder import in_batches
from zoo.relevance.labeller import Labeller
from zoo.relevance.scorer import Scorer
from zoo.support.parallel import all_gather, own_share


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
    blind = replace(examples, gold=torch.full_like(examples.gold, UNKNOWN))
    targets = labeller.targets(blind, scorer.encode).to(examples.target)
    if targets.shape != examples.target.shape or not ((targets >= 0) & (targets <= 1)).all():
        raise ZooError(
            f"The labeller {type(labeller).__name__} must return a number from 0 to 1 for each "
            "post. Report this to its author."
        )
    examples = replace(examples, target=torch.where(examples.answered, examples.target, targets))
    if balance:
        examples = replace(examples, weight=_balancing_weights(examples))
    for head in scorer.heads:
        head.adapt(examples)
    examples = replace(examples, columns=scorer.columns(examples.texts))
    scorer.prepare(examples)
    return examples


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
    scorer.calibrate(represented, examples.label)
    return represented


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
