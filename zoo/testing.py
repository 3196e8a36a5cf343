"""Conformance checks for plugin authors. Inherit `PluginTests`, or run `zoo plugins check NAME`."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo import registry
from zoo.elections import FactorProfile, RankedProfile, axioms
from zoo.elections.election import hold_election

_TEXTS = [
    "The rent is too high",
    "",
    "Öffentlicher Nahverkehr 住宅 #housing",
    "a",
    "we won the cup " * 6,
]
_ELECTIONS = 40


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    required: bool  # an axiom is reported, not demanded
    detail: str


class PluginTests:
    """For pytest: `class TestMine(PluginTests): kind, spec = "rules", "mine"`."""

    kind: registry.Kind
    spec: registry.Spec

    def test_keeps_the_contract(self) -> None:
        broken = [c for c in run_checks(self.kind, self.spec) if c.required and not c.passed]
        assert not broken, "\n".join(f"{check.name}: {check.detail}" for check in broken)


def run_checks(kind: registry.Kind, spec: registry.Spec) -> list[Check]:
    suite = _SUITES[kind](spec)
    checks = []
    for name in [name for name in vars(type(suite)) if name.startswith(("must_", "may_"))]:
        force, _, title = name.partition("_")
        try:
            problem = getattr(suite, name)()
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        checks.append(
            Check(title.replace("_", " "), not problem, force == "must", str(problem or ""))
        )
    return checks


def _unless(holds: Any, problem: str) -> str | None:
    return None if holds else problem


class _RuleChecks:
    """Each method returns what is wrong, if anything."""

    def __init__(self, spec: registry.Spec) -> None:
        self.rule = registry.create("rules", spec)

    def _elect(self, profile: Any, seats: int) -> list[int]:
        return hold_election(self.rule, profile, seats).winners

    def _on_every_election(self, problem_with: Callable[[np.ndarray, int], Any]) -> str | None:
        """Three camps with their own favourites, where proportional rules stand apart."""
        for seed in range(_ELECTIONS):
            rng = np.random.default_rng(seed)
            camps = rng.normal(size=(3, 12))[rng.choice(3, 61, p=[0.5, 0.3, 0.2])]
            rankings = np.argsort(camps + rng.choice([0.05, 0.5]) * rng.normal(size=camps.shape))
            if problem := problem_with(rankings, int(rng.integers(1, 7))):
                return f"election {seed}: {problem}"
        return None

    def must_elect_k_distinct_winners(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: _unless(len(set(self._elect(_ranked(rankings), k))) == k, "too few")
        )

    def must_count_short_ballots(self) -> str | None:
        profile = RankedProfile.from_rankings([[1], [], [1, 0]], "abcd", [3, 1, 2])
        return _unless(1 in self._elect(profile, 3), "everyone's first choice lost")

    def must_be_deterministic(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: _unless(
                self._elect(_ranked(rankings), k) == self._elect(_ranked(rankings), k),
                "two counts differ",
            )
        )

    def must_be_anonymous(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: _unless(
                set(self._elect(_ranked(rankings), k))
                == set(self._elect(_ranked(rankings[::-1]), k)),
                "the order of the ballots changes the winners",
            )
        )

    def must_count_factors(self) -> str | None:
        rng = np.random.default_rng(0)
        profile = FactorProfile(rng.normal(size=(300, 4)), rng.normal(size=(20, 4)))
        return _unless(len(set(self._elect(profile, 5))) == 5, "too few winners")

    def may_serve_solid_coalitions(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: axioms.solid_coalitions(p := _ranked(rankings), self._elect(p, k))
        )

    def may_give_justified_representation(self) -> str | None:
        return self._on_every_election(
            lambda rankings, k: axioms.justified_representation(
                p := _ranked(rankings), self._elect(p, k)
            )
        )


def _ranked(rankings: np.ndarray) -> RankedProfile:
    return RankedProfile.from_rankings(rankings)


class _ScorerChecks:
    def __init__(self, encoder: registry.Spec, heads: list[registry.Spec]) -> None:
        import torch

        from zoo.relevance.scorer import Scorer

        self.torch = torch
        self.scorer = Scorer(encoder, heads, lexicon=0)
        self.encoder = self.scorer.encoder
        self.encoder.adapt(_TEXTS)
        self.scorer.build(["blue", "red"])
        self.scorer.eval()

    def _survives_saving(self) -> str | None:
        from zoo.relevance.saved import load_scorer, save_scorer

        with tempfile.TemporaryDirectory() as folder, self.torch.no_grad():
            save_scorer(self.scorer, Path(folder, "saved"), {})
            loaded = load_scorer(Path(folder, "saved").rename(Path(folder, "moved")))
            before, after = (s.represent(s.encoder(_TEXTS)) for s in (self.scorer, loaded))
            same = self.torch.allclose(before, after, atol=1e-6)
            same &= self.torch.allclose(
                self.scorer.score(_TEXTS, before), loaded.score(_TEXTS, after)
            )
        return _unless(same, "the loaded model gives other values")

    def _without_gradient(self, module: Any) -> str | None:
        unused = [
            name for name, p in module.named_parameters() if p.requires_grad and p.grad is None
        ]
        return _unless(not unused, f"no gradient reaches {', '.join(unused)}, which breaks DDP")


class _EncoderChecks(_ScorerChecks):
    def __init__(self, spec: registry.Spec) -> None:
        super().__init__(spec, ["relevance"])

    def must_give_a_float32_row_a_text(self) -> str | None:
        features = self.encoder(_TEXTS)
        wanted = ((len(_TEXTS), self.encoder.dim), self.torch.float32)
        return _unless(
            (features.shape, features.dtype) == wanted, f"got {features.shape}, {features.dtype}"
        )

    def must_take_empty_text(self) -> str | None:
        return _unless(self.encoder([""]).isfinite().all(), "the features hold NaN")

    def must_read_long_text_to_its_end(self) -> str | None:
        with self.torch.no_grad():
            plain, ending = self.encoder(["the cup " * 400, "the cup " * 400 + "rent is too high"])
        return _unless(plain.isfinite().all() and (plain != ending).any(), "the end is ignored")

    def must_not_depend_on_the_batch(self) -> str | None:
        together, alone = (
            self.encoder(_TEXTS),
            self.torch.cat([self.encoder([text]) for text in _TEXTS]),
        )
        exact = self.encoder.settled_options().get("precision", "float32") == "float32"
        error = float(
            (together - alone).detach().abs().max() / alone.detach().abs().max().clamp(min=1)
        )
        return _unless(error <= (1e-5 if exact else 2e-2), f"features differ by {error:.1e}")

    def must_pass_gradients(self) -> str | None:
        if not self.encoder.frozen:
            self.encoder(_TEXTS).square().sum().backward()
        return self._without_gradient(self.encoder)

    def must_save_and_load(self) -> str | None:
        return self._survives_saving()


class _HeadChecks(_ScorerChecks):
    def __init__(self, spec: registry.Spec) -> None:
        from zoo.relevance import Head

        scores = registry.load("heads", registry.Choice.parse(spec).name).score is not Head.score
        super().__init__("ngram:bits=8,trainable=false", [spec] if scores else [spec, "relevance"])
        self.head = self.scorer.heads[0]

    def _loss_on(self, groups: list[int]) -> Any:
        from zoo.relevance import Batch

        tensor = self.torch.tensor
        label, features = tensor([True, False] * 20), self.torch.randn(40, self.encoder.dim)
        row, group = self.torch.arange(40), tensor(groups * 8)
        batch = Batch(
            _TEXTS * 8,
            row,
            label.float(),
            label,
            tensor([1.0] * 40),
            group,
            row * 0 - 1,
            label & False,
            features,
        )
        if max(groups) >= 0:
            with self.torch.no_grad():
                self.scorer.prepare(batch)
        return self.head.loss(self.scorer.represent(features), batch, 0.5)

    def must_pass_gradients(self) -> str | None:
        if (loss := self._loss_on([0, 1, 1, -1, 0])) is not None:
            loss.backward()
        return self._without_gradient(self.head)

    def must_do_without_groups(self) -> str | None:
        loss = self._loss_on([-1] * 5)
        return _unless(loss is None or loss.isfinite(), "the loss is NaN")

    def must_save_and_load(self) -> str | None:
        return self._survives_saving()


class _PreferenceChecks:
    def __init__(self, spec: registry.Spec) -> None:
        from zoo.simulation import Platform
        from zoo.trending.settings import TrendSettings

        self.settings = TrendSettings(k=3, rules=["stv"], model=spec)
        posts = Platform(size=120, days=4, active_share=0.5).posts
        self.events = posts.select(
            "user", "time", "text", value=posts["text"].str.len_chars() % 5 + 1.0
        )

    def _stream(self, *parts: Any) -> Any:
        from zoo.trending.officer import ReturningOfficer
        from zoo.trending.saved import FILE, load_stream, save_stream
        from zoo.trending.stream import TrendStream

        stream = TrendStream(ReturningOfficer(self.settings))
        for number, part in enumerate(parts):
            if number:
                with tempfile.TemporaryDirectory() as folder:
                    save_stream(stream, Path(folder, FILE))
                    stream = load_stream(Path(folder))
            stream.update(part)
        return stream

    def must_give_silent_users_a_ballot(self) -> str | None:
        last = self._stream(self.events).ledger.cycles.row(-1, named=True)
        return _unless(last["voters"] > last["active"], "only those who posted have a ballot")

    def must_keep_all_it_learns_in_its_state(self) -> str | None:
        half = len(self.events) * 5 // 8
        whole, resumed = (
            self._stream(self.events),
            self._stream(self.events[:half], self.events[half:]),
        )
        return _unless(whole.ledger.winners.equals(resumed.ledger.winners), "a resumed run differs")


_SUITES: dict[str, Callable[[registry.Spec], Any]] = {
    "rules": _RuleChecks,
    "encoders": _EncoderChecks,
    "heads": _HeadChecks,
    "preferences": _PreferenceChecks,
}
