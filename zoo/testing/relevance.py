"""What encoders, heads and labellers must do."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo import registry
from zoo.relevance.batch import UNKNOWN, Batch, Topic
from zoo.relevance.head import overrides
from zoo.relevance.saved import load_scorer, save_scorer
from zoo.relevance.scorer import Scorer
from zoo.testing.problems import unless

_TEXTS = [
    "The rent is too high",
    "",
    "Öffentlicher Nahverkehr 住宅 #housing",
    "a",
    "we won the cup " * 6,
]
_FROZEN = "ngram:bits=8,trainable=false"


def _examples(groups: list[int]) -> Batch:
    """Forty posts, of which those about the rent match a keyword."""
    texts = [f"{text} {number}" for number in range(8) for text in _TEXTS]
    matches = [["rent"] if "rent" in text else [] for text in texts]
    return Batch.of(
        texts,
        [bool(words) for words in matches],
        row=torch.arange(len(texts)),
        group=torch.tensor(groups * 8),
        matches=matches,
        groups=("blue", "red") if max(groups) != UNKNOWN else (),
        topic=Topic(("rent",)),
    )


class _ScorerChecks:
    def __init__(self, encoder: registry.Spec, heads: list[registry.Spec]) -> None:
        self.scorer = Scorer(encoder, heads)
        self.encoder = self.scorer.encoder
        self.encoder.adapt(_TEXTS)
        self.scorer.set_groups(["blue", "red"])
        self.scorer.eval()

    def _survives_saving(self) -> str | None:
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            save_scorer(self.scorer, Path(folder, "saved"))
            loaded = load_scorer(Path(folder, "saved").rename(Path(folder, "moved")))
            before, after = (s.represent(_TEXTS, s.encoder(_TEXTS)) for s in (self.scorer, loaded))
            same = torch.allclose(before, after, atol=1e-6)
            same &= torch.allclose(self.scorer.score(_TEXTS, before), loaded.score(_TEXTS, after))
        return unless(same, "the loaded model gives other values")

    def _without_gradient(self, module: Any) -> str | None:
        unused = [
            name for name, p in module.named_parameters() if p.requires_grad and p.grad is None
        ]
        return unless(not unused, f"no gradient reaches {', '.join(unused)}, which breaks DDP")


class EncoderChecks(_ScorerChecks):
    def __init__(self, spec: registry.Spec) -> None:
        super().__init__(spec, ["relevance"])

    def must_give_a_float32_row_a_text(self) -> str | None:
        features = self.encoder(_TEXTS)
        wanted = ((len(_TEXTS), self.encoder.dim), torch.float32)
        return unless(
            (features.shape, features.dtype) == wanted, f"got {features.shape}, {features.dtype}"
        )

    def must_take_empty_text(self) -> str | None:
        return unless(self.encoder([""]).isfinite().all(), "the features hold NaN")

    def must_read_long_text_to_its_end(self) -> str | None:
        with torch.no_grad():
            plain, ending = self.encoder(["the cup " * 400, "the cup " * 400 + "rent is too high"])
        return unless(plain.isfinite().all() and (plain != ending).any(), "the end is ignored")

    def must_not_depend_on_the_batch(self) -> str | None:
        together, alone = (
            self.encoder(_TEXTS),
            torch.cat([self.encoder([text]) for text in _TEXTS]),
        )
        exact = self.encoder.settled_options().get("precision", "float32") == "float32"
        error = float(
            (together - alone).detach().abs().max() / alone.detach().abs().max().clamp(min=1)
        )
        return unless(error <= (1e-5 if exact else 2e-2), f"features differ by {error:.1e}")

    def must_pass_gradients(self) -> str | None:
        if not self.encoder.frozen:
            self.encoder(_TEXTS).square().sum().backward()
        return self._without_gradient(self.encoder)

    def must_save_and_load(self) -> str | None:
        return self._survives_saving()


class HeadChecks(_ScorerChecks):
    def __init__(self, spec: registry.Spec) -> None:
        scores = overrides(registry.create("heads", spec), "score")
        super().__init__(_FROZEN, [spec] if scores else [spec, "relevance"])
        self.head = self.scorer.heads[0]

    def _loss_on(self, groups: list[int]) -> Tensor | None:
        batch = replace(_examples(groups), features=torch.randn(40, self.encoder.dim))
        with torch.no_grad():
            self.head.adapt(batch)
            batch = replace(batch, columns=self.scorer.columns(batch.texts))
            if batch.groups:
                self.scorer.prepare(batch)
        represented = self.scorer.represent(batch.texts, batch.features, batch.columns)
        return self.scorer.losses(represented, batch, 0.5).get(self.scorer.head_names[0])

    def must_pass_gradients(self) -> str | None:
        if (loss := self._loss_on([0, 1, 1, UNKNOWN, 0])) is not None:
            loss.backward()
        return self._without_gradient(self.head)

    def must_do_without_groups(self) -> str | None:
        loss = self._loss_on([UNKNOWN] * 5)
        return unless(loss is None or loss.isfinite(), "the loss is NaN")

    def must_save_and_load(self) -> str | None:
        return self._survives_saving()


class LabellerChecks:
    def __init__(self, spec: registry.Spec) -> None:
        self.labeller = registry.create("labellers", spec)
        self.encoder = registry.create("encoders", f"{_FROZEN},dim=32")

    def _examples(self, groups: list[int]) -> Batch:
        examples = _examples(groups)
        features = self.encoder(examples.texts) if self.labeller.needs_features else None
        return replace(examples, features=features)

    def _targets_problem(self, groups: list[int]) -> str | None:
        examples = self._examples(groups)
        targets = self.labeller.targets(examples, self.encoder)
        if targets.shape != (len(examples),) or not ((targets >= 0) & (targets <= 1)).all():
            return "it does not give a number from 0 to 1 for each post"
        favoured = targets[examples.label].float().mean() > targets[~examples.label].float().mean()
        return unless(favoured, "the keywords' matches get no higher targets than other posts")

    def must_give_each_post_a_target(self) -> str | None:
        return self._targets_problem([0, 1, 1, UNKNOWN, 0])

    def must_do_without_groups(self) -> str | None:
        return self._targets_problem([UNKNOWN] * 5)

    def must_be_deterministic_and_leave_the_examples_alone(self) -> str | None:
        examples, untouched = self._examples([0, 1, 1, 0, 0]), self._examples([0, 1, 1, 0, 0])
        first, again = (self.labeller.targets(examples, self.encoder).clone() for _ in range(2))
        tensors = {name: value for name, value in vars(examples).items() if torch.is_tensor(value)}
        if changed := [n for n, value in tensors.items() if not value.equal(vars(untouched)[n])]:
            return f"it changes the examples' {', '.join(changed)}"
        return unless(first.equal(again), "two calls give different targets")
