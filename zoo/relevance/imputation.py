"""Features for a large training sample, of which only the posts that matter are encoded.

Training needs every post that may be on the topic, but of the ordinary posts only their words and
how their features are spread. So an ordinary post borrows the features of a random one.
"""

from dataclasses import replace

import numpy as np
import torch

from zoo.relevance.batch import Batch
from zoo.relevance.fitting import encode_together, targets_of
from zoo.relevance.labeller import Labeller
from zoo.relevance.ridge import Ridge
from zoo.relevance.scorer import Scorer
from zoo.relevance.word_model import WordModel, best_of

_PER_LIKELY_POST = 2  # how many posts the search encodes in a group, beyond the next two
_SEARCHED, _MIN_GROUP_SEARCHED = 1000, 100
_SETTLED = 0.4  # a round that adds no more than this share of the searched posts is the last
_STEPS = 2  # fits of the word model for each of the labeller
_DIRECTION_RIDGE = 1.3


@torch.no_grad()
def with_features(scorer: Scorer, labeller: Labeller, examples: Batch, pilot: int) -> Batch:
    """Encode the first `pilot` examples, which are random, the labelled and the likely ones."""
    group = examples.group.numpy()
    groups = [group == index for index in np.unique(group)]
    searched = (examples.label | examples.answered | examples.excluded).numpy()
    in_pilot = np.arange(len(examples)) < pilot
    features = torch.zeros(len(examples), scorer.encoder.dim, device=scorer.device)
    examples = replace(examples, features=features, imputed=torch.ones_like(examples.label))
    encode_rows(scorer, examples, np.flatnonzero(searched | in_pilot))
    model, ridge, targets = WordModel(examples.texts), Ridge(features[:pilot]), examples.target
    while True:
        centre = (targets / targets.sum()).to(features) @ features
        direction, before = ridge.whiten(centre - ridge.mean, _DIRECTION_RIDGE), searched.sum()
        for steps_left in range(_STEPS, 0, -1):
            likeness = (features @ direction - ridge.mean @ direction).cpu().numpy()
            guesses = model.guesses(searched | in_pilot, likeness)
            for members in groups:
                quota = _PER_LIKELY_POST * float(targets[members].sum())
                quota += max(_SEARCHED * members.mean(), _MIN_GROUP_SEARCHED)
                count = int(quota - searched[members].sum()) // steps_left
                searched[best_of(guesses, members & ~searched, count)] = True
            encode_rows(scorer, examples, np.flatnonzero(searched))
        _impute(scorer, examples, in_pilot & ~searched & (targets == 0).numpy(), groups)
        if targets is not examples.target and searched.sum() - before <= _SETTLED * searched.sum():
            return examples
        # The labeller finds more of the other side now that more of its posts are encoded.
        targets = targets_of(scorer, labeller, examples.to(scorer.device)).cpu()
        targets = targets.maximum(examples.target)


def encode_rows(scorer: Scorer, examples: Batch, rows: np.ndarray) -> None:
    """Give these examples their own features, in place."""
    assert examples.features is not None
    assert examples.imputed is not None
    rows = rows[examples.imputed.numpy()[rows]]
    features = encode_together(scorer, [examples.texts[row] for row in rows])
    examples.features[rows], examples.imputed[rows] = features.to(examples.features), False


def _impute(
    scorer: Scorer, examples: Batch, ordinary: np.ndarray, groups: list[np.ndarray]
) -> None:
    """Each post that is not encoded borrows from an ordinary one of its own group, in turn."""
    assert examples.features is not None
    assert examples.imputed is not None
    for members in groups:
        rows = np.flatnonzero(members & examples.imputed.numpy())
        if len(donors := np.flatnonzero(members & ordinary)):
            examples.features[rows] = examples.features[np.resize(donors, len(rows))]
        else:
            encode_rows(scorer, examples, rows)
