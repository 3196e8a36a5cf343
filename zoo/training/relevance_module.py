"""The LightningModule that trains an encoder and its heads."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning import Callback
from torch import Tensor

from zoo import registry
from zoo.errors import ZooError
from zoo.relevance import fitting
from zoo.relevance.batch import UNKNOWN, Batch
from zoo.relevance.imputation import with_features
from zoo.relevance.labeller import Labeller
from zoo.relevance.saved import load_scorer, save_scorer, upgraded_state
from zoo.relevance.scorer import Scorer
from zoo.relevance.screen import is_worthwhile
from zoo.runs.atomic import replacing
from zoo.runs.folder import MODEL
from zoo.training.base_module import BaseModule
from zoo.training.callbacks.group_probe import GroupProbe
from zoo.training.callbacks.held_out_keywords import HeldOutKeywords
from zoo.training.callbacks.retrieval_metrics import RetrievalMetrics
from zoo.training.callbacks.stopping import StopWhenSolved
from zoo.training.loaders import as_batch, training_examples
from zoo.training.parts import Part
from zoo.training.posts_data import PostsData

_MIN_PILOT = 1000
_REFERENCE_POSTS = 256  # of each label, that a trainable encoder scores to set its scale


class RelevanceModule(BaseModule):
    """Learns which posts are on a topic. Call it on raw strings for their scores.

    Args:
        encoder: a plugin's name, NAME:OPTION=VALUE, or {name: NAME, OPTION: VALUE}.
        heads: plugins likewise. `relevance` and `lexicon` score; `group` and `leace` debias.
        labeller: the plugin that sets the targets. By default it is `self_training` over a frozen
            encoder, and `keywords`, as in Guo et al., over a trainable one.
        cut_off: where the selection ends, as in {position: 0.45}.
        balance_groups: weigh examples so that each group counts the same on and off the topic.
        learning_rate: Adam's; by default the encoder's own suggestion.
        pretrained: a saved model's folder, to take the place of encoder, heads and cut_off.
        pilot: of 20,000 training posts or more, a frozen encoder reads this many random ones, and
            those that may be on the topic. The rest borrow the random ones' features. With None it
            reads them all.

    Examples:
        >>> from lightning import Trainer
        >>> from zoo.simulation import Platform
        >>> module = RelevanceModule(encoder="ngram", labeller="keywords")
        >>> data = PostsData(Platform().posts, ["rent", "tenant"])
        >>> Trainer(max_epochs=2).fit(module, data)
        >>> (module(["Tenants need rent control", "We won the cup"]) >= module.threshold).tolist()
        [True, False]
    """

    monitor = "loss/held_out"
    data_class = PostsData

    def __init__(
        self,
        encoder: registry.Spec = "minilm",
        heads: Sequence[registry.Spec] = ("relevance", "lexicon"),
        labeller: registry.Spec | None = None,
        cut_off: dict[str, Any] | None = None,
        balance_groups: bool = False,
        learning_rate: float | None = None,
        pretrained: str | None = None,
        pilot: int | None = 3000,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.scorer = load_scorer(pretrained) if pretrained else Scorer(encoder, heads, cut_off)
        self.scorer.train()  # pretrained backbones arrive in evaluation mode
        frozen = self.scorer.encoder.frozen
        usual = "self_training" if frozen else "keywords"
        self._labeller_choice = registry.resolve("labellers", labeller or usual)
        self.labeller: Labeller = registry.create("labellers", labeller or usual)
        if not pretrained:
            self.scorer.use_cut_off({**self.labeller.cut_off, **(cut_off or {})})
        if self.labeller.needs_features and not frozen:
            raise ZooError(
                f"The labeller {self._labeller_choice.name} needs a frozen encoder. Freeze it, "
                "as in trainable=false, or use the labeller keywords."
            )
        if pilot is not None and pilot < _MIN_PILOT:
            raise ZooError(f"pilot is a number of posts, at least {_MIN_PILOT}, or null for all.")
        self.balance_groups, self.learning_rate, self.pilot = balance_groups, learning_rate, pilot
        self.examples: Batch | None = None  # the training posts, with their targets, during a fit
        self._index: dict[Any, int] = {}
        self._calibrated: tuple[int, Batch, Tensor] | None = None  # at which step, and on what

    @property
    def threshold(self) -> float:
        """Posts are selected from this score up."""
        return self.scorer.threshold

    @property
    def findings(self) -> dict[str, float]:
        """Metrics that only training can measure. They are saved with the model."""
        return self.scorer.findings

    @property
    def trained_on(self) -> Tensor:
        return self.scorer.trained_on

    @property
    def needs_descent(self) -> bool:
        """False where every head is solved outright, and a subclass has added nothing to train."""
        own = set(self.scorer.parameters())
        return (
            self.scorer.needs_descent
            or any(weights.requires_grad and weights not in own for weights in self.parameters())
            or type(self).configure_optimizers is not RelevanceModule.configure_optimizers
        )

    def forward(self, texts: Iterable[str | None]) -> Tensor:
        """A score from 0 to 1 for each raw post."""
        return self.scorer(texts)

    def setup(self, stage: str) -> None:
        """Before a fit: read every training post, label it, and solve what can be solved."""
        super().setup(stage)
        if stage != "fit":
            return
        # The Lightning CLI passes on --optimizer and --lr_scheduler by replacing this method.
        if not self.needs_descent and (self.learning_rate or "configure_optimizers" in vars(self)):
            raise ZooError(
                "These heads are solved outright over a frozen encoder, so an optimizer, a "
                "scheduler or a learning rate can have no effect. Leave it out, or train by "
                "gradient descent, as with the head relevance:loss=logistic."
            )
        scorer, examples = self.scorer, training_examples(self.trainer)
        if scorer.groups is None:
            scorer.encoder.adapt(examples.texts)
        scorer.set_groups(examples.groups)
        self.announce_device()
        scorer.to(self.trainer.strategy.root_device).eval()
        if scorer.encoder.frozen and self.pilot and is_worthwhile(scorer, len(examples)):
            examples = with_features(scorer, self.labeller, examples, self.pilot)
        elif scorer.encoder.frozen:
            examples = replace(examples, features=fitting.encode_together(scorer, examples.texts))
        self.examples = self.fit_outright(scorer, examples).to("cpu")
        scorer.record_training(examples)
        self._index, self._calibrated = {}, None
        scorer.train()

    def fit_outright(self, scorer: Scorer, examples: Batch) -> Batch:
        """Label the examples and prepare the heads, of this module's scorer or of a trial copy."""
        return fitting.fit_outright(scorer, self.labeller, examples, self.balance_groups)

    def refit(self, examples: Batch) -> None:
        """Before a fit ends: take the same training posts again, with more of them answered."""
        assert self.examples is not None
        if self.needs_descent:  # only the correction is quick enough
            changes = {name: getattr(examples, name) for name in ("label", "answered")}
            self.examples = replace(self.examples, **changes)
            fitting.correct(self.scorer, self.examples)
            return
        examples = replace(examples, features=self.examples.features, imputed=self.examples.imputed)
        self.examples, self._calibrated = self.fit_outright(self.scorer, examples).to("cpu"), None
        self.training_features()

    def configure_optimizers(self) -> Any:
        if not self.needs_descent:
            return None
        return self.adam(self.learning_rate or self.scorer.encoder.learning_rate)

    def default_callbacks(self) -> list[Callback]:
        return [RetrievalMetrics(), GroupProbe(), HeldOutKeywords(), StopWhenSolved()]

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        """Make a `Batch` of whatever the loader gives. In training, add the labeller's targets."""
        if isinstance(batch, Part):
            return batch
        batch = as_batch(batch)
        return self._as_labelled(batch) if self.trainer.training else batch

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        represented = self.scorer.represent(batch.texts, batch.features, batch.columns)
        progress = self.global_step / self.trainer.estimated_stepping_batches
        losses = self.scorer.losses(represented, batch, progress)
        self.log_dict(
            {f"loss/{name}": loss for name, loss in losses.items()}, batch_size=len(batch)
        )
        return sum(losses.values(), torch.zeros((), device=self.device, requires_grad=True))

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        represented = self.scorer.represent(batch.texts)
        scores = self.scorer.score(batch.texts, represented)
        losses = self.scorer.losses(represented, batch.in_groups(self.scorer.groups or ()), 1.0)
        logged = {f"{self.monitor}_{name}": loss for name, loss in losses.items()}
        # An adversary's loss is no sign of a better model, so only the scoring heads' count.
        scoring = [losses[name] for name in self.scorer.scoring_heads if name in losses]
        squared_error = (scores - batch.target).square().mean().float()
        logged[self.monitor] = torch.stack(scoring).sum() if scoring else squared_error
        self.log_dict(logged, batch_size=len(batch), sync_dist=True)
        return scores

    def test_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        return self.scorer.score_cleaned(batch.texts)

    def predict_step(self, batch: Batch | Part, batch_idx: int = 0) -> Tensor:
        if isinstance(batch, Part) and batch.screen_at is not None:
            return batch.screened(self.scorer)
        return self.scorer.score_cleaned(batch.texts)

    def training_features(self) -> tuple[Batch, Tensor]:
        """Training posts, and all that the heads now see of them. It also sets the scores' scale.

        A trainable encoder reads only a few posts of each label.
        """
        if self._calibrated is None or self._calibrated[0] != self.global_step:
            assert self.examples is not None, "only during a fit"
            examples = self.examples
            if examples.features is None:
                each = [(examples.label == label).nonzero()[:_REFERENCE_POSTS] for label in (0, 1)]
                examples = examples.take(torch.cat(each).flatten())
            with self.scorer.evaluating():
                represented = fitting.calibrate(self.scorer, examples)
                fitting.correct(self.scorer, self.examples)
            self._calibrated = (self.global_step, examples, represented)
        return self._calibrated[1:]

    def on_validation_start(self) -> None:
        super().on_validation_start()
        self._calibrate()

    def on_train_end(self) -> None:
        self._calibrate()

    def teardown(self, stage: str) -> None:
        self.examples, self._index, self._calibrated = None, {}, None

    def resolved_options(self) -> dict[str, Any]:
        labeller = {"labeller": self._labeller_choice.as_spec()}
        return super().resolved_options() | self.scorer.options() | labeller

    def save(self, folder: Path) -> None:
        shutil.rmtree(folder / MODEL, ignore_errors=True)  # a killed run's
        with replacing(folder / MODEL) as scratch:
            save_scorer(self.scorer, scratch)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        self._calibrate()  # in place, so the checkpoint's tensors change too

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "scorer.scales" in (state := checkpoint["state_dict"]):  # format 1
            old = {name.removeprefix("scorer."): value for name, value in state.items()}
            new = upgraded_state(self.scorer, old, checkpoint["groups"])
            checkpoint["state_dict"] = {f"scorer.{name}": value for name, value in new.items()}

    def _calibrate(self) -> None:
        if self.examples is not None and not self.trainer.interrupted:
            self.training_features()

    def _as_labelled(self, batch: Batch) -> Batch:
        assert self.examples is not None
        batch = batch.in_groups(self.examples.groups)
        by_row = bool((batch.row != UNKNOWN).all())

        def identities(posts: Batch) -> Iterable[Any]:
            if by_row:
                return posts.row.tolist()
            return zip(posts.texts, posts.label.tolist(), posts.group.tolist())

        if not self._index:
            self._index = {identity: at for at, identity in enumerate(identities(self.examples))}
        found = torch.tensor([self._index.get(identity, UNKNOWN) for identity in identities(batch)])
        labelled, known = self.examples.take(found), found != UNKNOWN
        if known.all():
            return labelled
        # A loader that alters its texts at each epoch gives posts that the labeller has not seen.
        target = labelled.target.where(known, batch.target)
        return replace(batch, target=target, weight=labelled.weight.where(known, batch.weight))
