"""The model that scores posts: an encoder, its heads and a cut-off."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import polars as pl
import torch
from torch import Tensor, nn

from zoo import registry
from zoo.errors import ZooError
from zoo.relevance.batch import Batch
from zoo.relevance.correction import Correction
from zoo.relevance.cut_off import CutOff
from zoo.relevance.encoder import Encoder, in_batches
from zoo.relevance.feature_cache import FeatureCache
from zoo.relevance.head import Head, HeadShape, overrides
from zoo.relevance.weights import resize_on_load, reuse_parameters
from zoo.support.text import cleaned

_USUAL_GROUPS = 2  # what the heads are built for until the training posts say otherwise


class Scorer(nn.Module):
    """Gives each post a score from 0 to 1. A post is selected from `threshold` up.

    Args:
        encoder: an encoder plugin.
        heads: head plugins, of which at least one scores.
        cut_off: options of `CutOff`.

    Attributes:
        groups: the groups of the training posts, or None before training.
        findings: metrics that only training can measure.
        trained_on: the `Batch.key` of each training post, so that none is reported as held out.
    """

    head_scales: Tensor  # the origin and the span of each head's scores
    trained_on: Tensor

    def __init__(
        self,
        encoder: registry.Spec,
        heads: Sequence[registry.Spec],
        cut_off: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._head_choices = [registry.resolve("heads", head) for head in heads]
        self._encoder_choice = registry.resolve("encoders", encoder)
        self.heads: Sequence[Head] = nn.ModuleList(registry.create("heads", h) for h in heads)  # type: ignore[assignment]
        self.encoder: Encoder = registry.create("encoders", encoder)
        self.use_cut_off(cut_off or {})
        self.correction = Correction()
        self.head_names = _distinct_names(choice.name for choice in self._head_choices)
        self.shares = _shares(self.heads)
        self._exposed_dim, self._parts = _lay_out(self.encoder.dim, self.heads)
        self._build_heads(_USUAL_GROUPS)
        self.shared = self._shared_layer()
        self._cache = FeatureCache(self.encoder, self._encoder_choice)
        self.groups: list[str] | None = None
        self.findings: dict[str, float] = {}
        self.register_buffer("head_scales", torch.tensor([[0.0, 1.0]] * len(heads)))
        self.register_buffer("trained_on", torch.zeros(0, dtype=torch.int64))
        resize_on_load(self)

    @property
    def device(self) -> torch.device:
        return self.head_scales.device

    @property
    def threshold(self) -> float:
        return float(self.cut_off.threshold)

    @property
    def needs_descent(self) -> bool:
        return not self.encoder.frozen or any(head.needs_descent for head in self.heads)

    @property
    def scoring_heads(self) -> list[str]:
        return [self.head_names[at] for at in self.shares]

    def use_cut_off(self, options: Mapping[str, Any]) -> None:
        self._cut_off_options = registry.checked_options(CutOff, options, "The cut-off")
        self.cut_off = CutOff(**self._cut_off_options)

    def options(self) -> dict[str, Any]:
        """The arguments that build this model again, with every default written out."""
        return {
            "encoder": self._encoder_choice.as_spec() | self.encoder.settled_options(),
            "heads": [choice.as_spec() for choice in self._head_choices],
            "cut_off": dict(self._cut_off_options),
        }

    def forward(self, texts: Iterable[str | None]) -> Tensor:
        """The scores of raw posts, on the CPU, without dropout or gradients."""
        posts = pl.Series([texts] if isinstance(texts, str) else list(texts), dtype=pl.String)
        posts = pl.select(cleaned(pl.lit(posts).fill_null(""))).to_series()
        return self.score_cleaned(posts.to_list())

    def score_cleaned(self, texts: list[str]) -> Tensor:
        """`forward`, for posts that are cleaned already."""
        if self.groups is None:
            raise ZooError("This model has not been trained. Fit it, or load a trained one.")
        if not texts:
            return torch.zeros(0, dtype=torch.float64)
        with self.evaluating():
            return in_batches(
                lambda some: self.score(some, self.represent(some)), texts, "Scoring posts"
            )

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        was_training = self.training
        self.eval()
        try:
            yield
        finally:
            self.train(was_training)

    def encode(self, texts: Sequence[str]) -> Tensor:
        if not self.encoder.frozen:
            return self.encoder(texts)
        with torch.autocast(self.device.type, enabled=False):  # it has its own precision
            return self._cache(texts).to(self.device)

    def cached_share(self, texts: Sequence[str]) -> float:
        return self._cache.share_of(texts) if self.encoder.frozen else 0.0

    def columns(self, texts: Sequence[str]) -> Tensor:
        """The heads' own features, in the order in which they follow the encoder's."""
        own = [head.columns(texts).to(self.device) for head in _with_columns(self.heads)]
        return torch.cat([torch.empty(len(texts), 0, device=self.device), *own], dim=1)

    def represent(
        self, texts: Sequence[str], features: Tensor | None = None, columns: Tensor | None = None
    ) -> Tensor:
        """All that the heads see of these posts. What is given is not computed again."""
        features = self.encode(texts) if features is None else features
        columns = self.columns(texts) if columns is None else columns
        joined = torch.cat([features, columns], dim=1)
        exposed = joined[:, : self._exposed_dim]
        for head in self.heads:
            exposed = head.transform(exposed)
        return torch.cat([self.shared(exposed), joined[:, self._exposed_dim :]], dim=1)

    def losses(self, represented: Tensor, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Each head's loss, if it has one, under the head's name."""
        found = {
            name: head.loss(represented[:, part], batch, progress)
            for name, head, part in zip(self.head_names, self.heads, self._parts)
        }
        return {name: loss for name, loss in found.items() if loss is not None}

    def logits(self, represented: Tensor) -> Tensor:
        """Before the correction that answers and exclusions bring."""
        return self.cut_off(self._blend(represented))

    def score(self, texts: Sequence[str], represented: Tensor) -> Tensor:
        features = represented[:, : self.encoder.dim]
        scores = self.correction(texts, features, self.logits(represented)).sigmoid()
        return scores * scores.new_tensor([bool(text) for text in texts])  # empty is off-topic

    def set_groups(self, groups: Sequence[str]) -> None:
        """Size the heads for these groups, keeping the parameters that an optimizer may hold."""
        if len(groups) != self._built_for:
            earlier = [dict(head.named_parameters()) for head in self.heads]
            self._build_heads(len(groups))
            for head, parameters in zip(self.heads, earlier):
                reuse_parameters(head.to(self.device), parameters)
        self.groups = list(groups)

    def prepare(self, examples: Batch) -> None:
        """All the fitting that needs no gradients. Heads that transform go first."""
        joined = None
        if examples.features is not None and examples.columns is not None:
            joined = torch.cat([examples.features, examples.columns], dim=1)
        turns = sorted(zip(self.heads, self._parts), key=lambda t: not overrides(t[0], "transform"))
        for head, part in turns:
            head.prepare(examples, None if joined is None else joined[:, part])
            if joined is not None and overrides(head, "transform"):
                joined[:, part] = head.transform(joined[:, part])

    def calibrate(self, represented: Tensor, examples: Batch) -> None:
        """Pin the scale of the scores, and with it the cut-off, to these training examples."""
        for at in self.shares:
            if not self.heads[at].bounded:
                self.head_scales[at] = self.cut_off.scale_of(self._raw(at, represented), examples)
        self.cut_off.fit(self._blend(represented), examples)

    def record_training(self, examples: Batch) -> None:
        """Gradient descent keeps what it learned before; heads solved outright start afresh."""
        keys = examples.key[examples.key != 0].to(self.device)
        self.trained_on = (
            torch.cat([self.trained_on, keys]) if self.needs_descent else keys
        ).unique()
        self.findings = {"training_matches": int(examples.label.sum())}

    def with_own_heads(self) -> Self:
        """A copy for a trial fit. It shares the encoder, which is large."""
        return copy.deepcopy(self, {id(self.encoder): self.encoder, id(self._cache): self._cache})

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.encoder.frozen)
        return self

    def get_extra_state(self) -> dict[str, Any]:
        return {"groups": self.groups, "findings": dict(self.findings)}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Torch calls this before it loads the heads, which then have the saved shapes."""
        if state["groups"] is not None:
            self.set_groups(state["groups"])
        self.findings = dict(state["findings"])
        self._cache = FeatureCache(self.encoder, self._encoder_choice)  # the weights may change

    def _build_heads(self, groups: int) -> None:
        for head, part in zip(self.heads, self._parts):
            head.build(HeadShape(part.stop - part.start, groups, self.encoder.frozen))
        self._built_for = groups

    def _shared_layer(self) -> nn.Module:
        """An adversary can only change what has weights, which a head's own columns have not."""
        has_fixed_features = self.encoder.frozen or self._exposed_dim > self.encoder.dim
        if not (has_fixed_features and any(head.needs_shared_layer for head in self.heads)):
            return nn.Identity()
        layer = nn.Linear(self._exposed_dim, self._exposed_dim, bias=False)
        nn.init.eye_(layer.weight)
        return layer

    def _raw(self, at: int, represented: Tensor) -> Tensor:
        with torch.autocast(represented.device.type, enabled=False):  # bfloat16 would tie scores
            return self.heads[at].score(represented[:, self._parts[at]].float())  # type: ignore[return-value]

    def _blend(self, represented: Tensor) -> Tensor:
        blended = represented.new_zeros(len(represented), dtype=torch.float32)
        for at, share in self.shares.items():
            origin, span = self.head_scales[at]
            blended += share * (self._raw(at, represented) - origin) / span
        return blended


def _distinct_names(names: Iterable[str]) -> list[str]:
    """A second head of one name becomes NAME_2."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return distinct


def _shares(heads: Sequence[Head]) -> dict[int, float]:
    """Each scoring head's part of the score, by its index."""
    stated = {at: head.share for at, head in enumerate(heads) if overrides(head, "score")}
    if not stated:
        raise ZooError("No head scores posts. Add one that does, such as relevance.")
    total, unstated = sum(share or 0 for share in stated.values()), [*stated.values()].count(None)
    if not unstated:
        return {at: (share or 0) / total for at, share in stated.items()}
    if total > 1:
        raise ZooError(f"The heads' shares of the score add up to {total:g}. Keep them within 1.")
    return {at: (1 - total) / unstated if share is None else share for at, share in stated.items()}


def _with_columns(heads: Sequence[Head]) -> list[Head]:
    return sorted((head for head in heads if head.width), key=lambda head: not head.exposed)


def _lay_out(dim: int, heads: Sequence[Head]) -> tuple[int, list[slice]]:
    """How many features are exposed to every head, and which features each head is given."""
    own, end = {}, dim
    for head in _with_columns(heads):
        own[head] = slice(end, end + head.width)
        end += head.width
    exposed = dim + sum(head.width for head in heads if head.exposed)
    parts = [
        own.get(head, slice(0, dim))
        if overrides(head, "score") and not overrides(head, "transform")
        else slice(0, exposed)
        for head in heads
    ]
    return exposed, parts
