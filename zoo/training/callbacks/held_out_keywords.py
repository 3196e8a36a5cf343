"""A trial that needs no gold labels: does the model find posts whose keywords it never saw?"""

from collections import Counter
from dataclasses import replace
from typing import Any

import torch
from lightning import Callback, Trainer

from zoo.relevance.fitting import calibrate

_METRIC = "precision/held_out_recall"
_TRIAL_POSTS, _TRIAL_MATCHES = 12_000, 30  # the first examples, which are random, that hold both


class HeldOutKeywords(Callback):
    """Logs `precision/held_out_recall`, from a trial fit of a `RelevanceModule` on fewer keywords.

    The trial runs only where it is cheap, because every head is solved outright. `PostsData`'s
    option `held_out` gives the same metric for any module, and then takes its place.

    Args:
        every: withhold one keyword in this many, by frequency. 0 turns the trial off.

    Examples:
        >>> from zoo.simulation import Platform
        >>> module = zoo.RelevanceModule(encoder="ngram:trainable=false,bits=12,dim=64")
        >>> trainer = Trainer(callbacks=[HeldOutKeywords(every=2)])
        >>> trainer.fit(module, zoo.PostsData(Platform().posts, Platform.keywords))
        >>> 0 <= module.findings["precision/held_out_recall"] <= 1
        True
    """

    def __init__(self, every: int = 3) -> None:
        self.every = every

    @torch.no_grad()
    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        if not self.every or getattr(pl_module, "needs_descent", True):
            return
        if getattr(data, "held_out", None):
            return
        examples = pl_module.examples
        counts = Counter(word for words in examples.matches for word in words)
        used = [word for word in examples.topic.keywords if counts[word]]
        commonest = sorted(used, key=lambda word: -counts[word])
        trial = examples.without_keywords(set(commonest[1 :: self.every]))
        unseen = (examples.label & ~trial.label).nonzero().flatten()
        matches = trial.label.nonzero().flatten()
        if not len(unseen) or not len(matches):
            return
        enough = max(_TRIAL_POSTS, int(matches[:_TRIAL_MATCHES][-1]) + 1)
        trial, unseen = trial.take(torch.arange(len(trial))[:enough]), examples.take(unseen)
        scorer = pl_module.scorer.with_own_heads().eval()
        scorer.correction.clear()
        trial = pl_module.fit_outright(scorer, replace(trial, weight=torch.ones_like(trial.weight)))
        calibrate(scorer, trial)
        features = unseen.to(scorer.device).features
        scores = scorer.score(unseen.texts, scorer.represent(unseen.texts, features))
        pl_module.findings[_METRIC] = float((scores >= scorer.threshold).float().mean())
        pl_module.log(_METRIC, pl_module.findings[_METRIC])
