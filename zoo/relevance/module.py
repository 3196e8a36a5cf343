"""The LightningModule that trains an encoder and its heads."""

from dataclasses import replace
from typing import Any

import polars as pl
import torch
from lightning import LightningModule
from torch import Tensor

from zoo.errors import ZooError
from zoo.parallel import all_gather
from zoo.relevance import teacher
from zoo.relevance.data import PostsData
from zoo.relevance.devices import in_batches
from zoo.relevance.head import UNKNOWN, Batch
from zoo.relevance.metrics import RetrievalMetrics, probe_auc
from zoo.relevance.scorer import Scorer

_REFERENCE_POSTS = 256  # of each label, that a trainable encoder scores to set its scale
_PROBED_POSTS = 4000
_RARE_KEYWORD_BOOST = 0.3  # a keyword's posts weigh its count to the minus this


class RelevanceModule(LightningModule):
    """Learns which posts are on a topic.

    Args:
        encoder: a plugin's name, NAME:OPTION=VALUE, or {name: NAME, OPTION: VALUE}.
        heads: plugins likewise. `relevance` scores; `group` and `leace` debias.
        lexicon: the share of the score that comes from a post's most telling words.
        self_train: over a frozen encoder, train on targets that go beyond the keywords.
        learning_rate: Adam's; by default the encoder's own suggestion.
    """

    def __init__(
        self,
        encoder: str | dict[str, Any] = "minilm",
        heads: list[str | dict[str, Any]] = ["relevance"],  # noqa: B006
        lexicon: float = 0.4,
        self_train: bool = True,
        learning_rate: float | None = None,
    ) -> None:
        super().__init__()
        self._blueprint = (encoder, heads, lexicon)
        self.self_train = self_train
        self.learning_rate = learning_rate
        self.findings: dict[str, float] = {}  # about the training itself
        self.scorer: Scorer
        self._ready = False

    @property
    def data(self) -> PostsData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def load(self, scorer: Scorer | None = None) -> Scorer:
        """Adopt a trained scorer, or else create this module's own if it has none yet."""
        if scorer is not None:
            self.scorer, self._ready = scorer, True
        elif not hasattr(self, "scorer"):
            self.scorer = Scorer(*self._blueprint)
        return self.scorer

    def setup(self, stage: str) -> None:
        self.metrics = RetrievalMetrics(self.data.corpus.groups, intervals=stage == "test")
        if stage != "fit":
            return
        data, scorer = self.data, self.load()
        scorer.encoder.adapt(data.train_set.texts)
        scorer.build(data.corpus.groups)
        scorer.to(self.trainer.strategy.root_device).eval()
        with torch.no_grad():
            features = self.encode_together(data.train_set.texts) if scorer.encoder.frozen else None
            if not scorer.needs_descent and not data.held_out:
                self._try_without_some_keywords(features)
            examples = self._prepare(data.train_set, features, data.trained_keywords)
        data.train_set = examples.to(torch.device("cpu"))
        if not scorer.needs_descent and self.trainer.val_check_interval == 1:
            self.trainer.limit_train_batches = 1  # the heads are solved; one step logs their loss
        self._ready = True
        scorer.train()  # pretrained backbones arrive in evaluation mode

    def configure_optimizers(self) -> torch.optim.Optimizer | None:
        if not self.scorer.needs_descent:
            return None
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        rate = self.learning_rate or self.scorer.encoder.learning_rate
        # The fused step unscales gradients itself, which rules out clipping them.
        return torch.optim.Adam(trainable, rate, fused=not self.trainer.gradient_clip_val)

    def losses(self, batch: Batch, progress: float) -> tuple[Tensor, dict[str, Tensor]]:
        """The features as the heads see them, and each head's loss."""
        features = self.scorer.encode(batch.texts) if batch.features is None else batch.features
        represented = self.scorer.represent(features)
        named = zip(self.scorer.head_choices, self.scorer.heads)
        losses = {choice.name: head.loss(represented, batch, progress) for choice, head in named}
        return represented, {name: loss for name, loss in losses.items() if loss is not None}

    def training_step(self, batch: Batch) -> Tensor:
        _, losses = self.losses(batch, self.global_step / self.trainer.estimated_stepping_batches)
        self.log_dict(
            {f"loss/{name}": loss for name, loss in losses.items()}, batch_size=len(batch)
        )
        return torch.stack(list(losses.values())).sum()

    def on_train_epoch_end(self) -> None:
        self.trainer.should_stop |= not self.scorer.needs_descent

    def on_validation_start(self) -> None:
        if self.trainer.state.fn == "fit":
            self._calibrate(self.data.train_set)

    def on_train_end(self) -> None:
        self.finish_training()

    def finish_training(self) -> None:
        """Set the scale for the weights as they now stand, and probe the features."""
        self.scorer.eval()
        examples, represented = self._calibrate(self.data.train_set)
        auc = probe_auc(represented[:_PROBED_POSTS], examples.group[:_PROBED_POSTS])
        self.findings |= {} if auc is None else {"bias/probe_auc": auc}

    def validation_step(self, batch: Batch) -> None:
        represented, losses = self.losses(batch, progress=1.0)
        scores = self.scorer.score(batch.texts, represented)
        self.metrics.update(scores, scores >= self.scorer.cut_off, batch)
        held_out = {f"loss/held_out_{name}": loss for name, loss in losses.items()}
        self.log_dict(held_out, batch_size=len(batch), sync_dist=True)

    def test_step(self, batch: Batch) -> None:
        scores = self.scorer(batch.texts)
        self.metrics.update(scores, scores >= self.scorer.cut_off, batch)

    def evaluation(self) -> dict[str, float]:
        """What is logged after each validation or test."""
        return self.metrics.compute()

    def on_validation_epoch_end(self) -> None:
        self.log_dict(self.evaluation())
        self.metrics.reset()

    on_test_epoch_end = on_validation_epoch_end

    def predict_step(self, batch: tuple[int, pl.DataFrame]) -> tuple[int, pl.DataFrame]:
        number, posts = batch
        scores = self.scorer(posts["text"].to_list())
        return number, posts.with_columns(score=scores.cpu().numpy())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["groups"] = self.scorer.groups

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not self._ready:
            self.load().build(checkpoint["groups"])
            self._ready = True

    def _prepare(self, examples: Batch, features: Tensor | None, keywords: list[int]) -> Batch:
        examples = replace(examples, features=features).to(self.scorer.scales.device)
        if features is not None and self.self_train:
            examples = replace(examples, target=self._teach(examples, features, keywords))
        examples = self.data.balanced(examples)
        self.scorer.prepare(examples)
        return examples

    def _teach(self, examples: Batch, features: Tensor, keywords: list[int]) -> Tensor:
        uses = self._keyword_uses(keywords)
        boost = pl.len().over("keywords") ** -_RARE_KEYWORD_BOOST
        boosts = uses.with_columns(boost=boost).group_by("at").agg(pl.col("boost").max())
        seeds = torch.ones_like(examples.target)
        seeds[boosts["at"].to_list()] = seeds.new_tensor(boosts["boost"].to_list())
        assert self.data.corpus.keywords
        words = self.scorer.encode([self.data.corpus.keywords.words[at] for at in keywords])
        targets = teacher.soft_targets(features, examples.label, seeds * examples.label, words)
        judged = (examples.gold != UNKNOWN) & self.data.use_gold
        return torch.where(judged, examples.target, targets)

    def _keyword_uses(self, keywords: list[int]) -> pl.DataFrame:
        uses = self.data.train_rows.select("keywords").with_row_index("at").explode("keywords")
        return uses.filter(pl.col("keywords").is_in(keywords))

    def _try_without_some_keywords(self, features: Tensor | None) -> None:
        """Fit without every third keyword, and see how many of their posts are still found."""
        counts = self._keyword_uses(self.data.trained_keywords)["keywords"].value_counts()
        commonest = counts.sort(["count", "keywords"], descending=[True, False])["keywords"]
        kept = sorted(set(self.data.trained_keywords) - set(commonest[1::3]))
        examples = self.data.labelled(self.data.train_rows, kept, self.data.use_gold)
        unseen = torch.nonzero(self.data.train_set.label & ~examples.label).flatten()
        if len(unseen):
            examples = self._prepare(examples, features, kept)
            _, represented = self._calibrate(examples)
            scores = self.scorer.score(examples.take(unseen).texts, represented[unseen])
            recall = (scores >= self.scorer.cut_off).float().mean()
            self.findings["precision/held_out_recall"] = float(recall)

    @torch.no_grad()
    def _calibrate(self, examples: Batch) -> tuple[Batch, Tensor]:
        features, device = examples.features, self.scorer.scales.device
        if features is None:
            each = [torch.nonzero(examples.label == label)[:_REFERENCE_POSTS] for label in (0, 1)]
            examples = examples.take(torch.cat(each).flatten())
            features = self.encode_together(examples.texts)
        represented = self.scorer.represent(features.to(device))
        if not represented.isfinite().all():
            raise ZooError("Training diverged: the features hold NaN. Lower model.learning_rate.")
        self.scorer.calibrate(examples.texts, represented, examples.label.to(device))
        return examples, represented

    def encode_together(self, texts: list[str]) -> Tensor:
        """Every process encodes a share, and all get the whole."""
        rank, processes = self.trainer.global_rank, self.trainer.world_size
        mine = texts[len(texts) * rank // processes : len(texts) * (rank + 1) // processes]
        features = torch.empty(0, self.scorer.encoder.dim)
        if mine:
            features = in_batches(self.scorer.encode, mine, "Encoding posts").float()
        return torch.cat(all_gather(features)).to(self.scorer.scales.device)
