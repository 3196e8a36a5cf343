"""The model that scores posts: an encoder, its heads, a lexicon and a scale."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn

from zoo import registry
from zoo.errors import ZooError
from zoo.relevance.encoder import Encoder
from zoo.relevance.features import FeatureCache, fingerprint
from zoo.relevance.head import Batch, Head, Setting
from zoo.relevance.lexicon import Lexicon
from zoo.relevance.teacher import anchors

_CUT = 0.45  # of the way from an ordinary post to a clearly on-topic one; it scores 0.5
_MOST_SPREADS = 18
_TEMPERATURE = 0.12


class Scorer(nn.Module):
    """Scores run from 0 to 1, and a post is selected from `cut_off` up."""

    scales: Tensor
    cut_off: Tensor

    def __init__(
        self, encoder: registry.Spec, heads: Sequence[registry.Spec], lexicon: float
    ) -> None:
        super().__init__()
        if not 0 <= lexicon <= 1:
            raise ZooError(f"lexicon is a share of the score, from 0 to 1, not {lexicon}.")
        self.head_choices = [registry.resolve("heads", head) for head in heads]
        self.heads: Sequence[Head] = nn.ModuleList(registry.create("heads", head) for head in heads)  # type: ignore[assignment]
        self.encoder: Encoder = registry.create("encoders", encoder)
        chosen = registry.resolve("encoders", encoder)
        self.choice = registry.Choice(chosen.name, chosen.options | self.encoder.settled_options())
        self.lexicon_share = lexicon
        self.lexicon = Lexicon()
        self.groups: list[str] = []
        self.shared: nn.Module = nn.Identity()
        # (origin, span) of the head's scores, then of their blend with the lexicon's
        self.register_buffer("scales", torch.tensor([[0.0, 1.0], [0.0, 1.0]]))
        self.register_buffer("cut_off", torch.tensor(0.5, dtype=torch.float64))

    def build(self, groups: Sequence[str]) -> None:
        self.groups, dim = list(groups), self.encoder.dim
        for head in self.heads:
            head.build(Setting(dim, len(groups), self.encoder.frozen))
        if self.encoder.frozen and any(head.needs_shared_layer for head in self.heads):
            self.shared = nn.Linear(dim, dim, bias=False)
            nn.init.eye_(self.shared.weight)
        scoring = [head for head in self.heads if type(head).score is not Head.score]
        if len(scoring) != 1:
            raise ZooError(f"One head must score posts, not {len(scoring)}. List relevance once.")
        self._score = scoring[0].score

    def train(self, mode: bool = True) -> "Scorer":
        super().train(mode)
        self.encoder.train(mode and not self.encoder.frozen)
        return self

    @property
    def needs_descent(self) -> bool:
        return not self.encoder.frozen or any(head.needs_descent for head in self.heads)

    def encode(self, texts: Sequence[str]) -> Tensor:
        if not self.encoder.frozen:
            return self.encoder(texts)
        with torch.autocast(self.scales.device.type, enabled=False):  # it has its own precision
            return self._cache(texts).to(self.scales.device)

    def represent(self, features: Tensor) -> Tensor:
        """The encoder's features as the heads see them."""
        for head in self.heads:
            features = head.transform(features)
        return self.shared(features)

    def prepare(self, examples: Batch) -> None:
        """All the fitting that needs no gradients."""
        features = examples.features
        for head in sorted(self.heads, key=lambda head: type(head).transform is Head.transform):
            head.prepare(examples, features)
            features = None if features is None else head.transform(features)
        if self.lexicon_share:
            self.lexicon.fit(examples.texts, examples.target)

    def calibrate(self, texts: Sequence[str], represented: Tensor, matched: Tensor) -> None:
        """Pin the scale to these training examples, and with it the default cut-off."""
        self.scales[0] = torch.stack(anchors(self._raw(represented), matched))
        self.scales[1] = torch.stack(
            anchors(self._blend(texts, represented), matched, _MOST_SPREADS)
        )

    def score(self, texts: Sequence[str], represented: Tensor) -> Tensor:
        origin, span = self.scales[1]
        way = (self._blend(texts, represented) - origin) / span
        scores = torch.sigmoid((way.double() - _CUT) / _TEMPERATURE)
        return scores * scores.new_tensor([bool(text) for text in texts])  # empty is off-topic

    def forward(self, texts: Sequence[str]) -> Tensor:
        """Takes cleaned texts."""
        return self.score(texts, self.represent(self.encode(texts)))

    def _raw(self, represented: Tensor) -> Tensor:
        with torch.autocast(represented.device.type, enabled=False):  # bfloat16 would tie scores
            return self._score(represented.float())  # type: ignore[return-value]

    def _blend(self, texts: Sequence[str], represented: Tensor) -> Tensor:
        origin, span = self.scales[0]
        scores = (self._raw(represented) - origin) / span
        return (
            scores.lerp(self.lexicon(texts), self.lexicon_share) if self.lexicon_share else scores
        )

    @cached_property
    def _cache(self) -> FeatureCache:
        self.encoder.eval()
        return FeatureCache(
            self.encoder, fingerprint(self.encoder, self.choice, self.scales.device)
        )
