"""What answers teach beyond the posts that they are about."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from zoo.relevance.answers import comparable
from zoo.relevance.ngrams import ngram_keys
from zoo.relevance.ridge import Ridge
from zoo.relevance.weights import resize_on_load
from zoo.support.hashing import text_keys


def answer_keys(texts: Sequence[str]) -> Tensor:
    """A hash of each cleaned post, or 0 for one without a word."""
    words = pl.select(comparable(pl.lit(pl.Series(texts, dtype=pl.String)))).to_series()
    return torch.from_numpy(text_keys(words).view(np.int64) * (words != "").to_numpy())


class Correction(nn.Module):
    """A linear term in a post's features and phrases, added to the logit of its score.

    It is the posterior mode of a Gaussian process whose prior mean is the model's own logit, and
    whose kernel is the sum of two cosines: of whitened features, and of TF-IDF vectors. A post that
    was itself answered gets exactly that answer.
    """

    weights: Tensor
    bias: Tensor
    phrases: Tensor  # their hashes, sorted
    phrase_weights: Tensor
    answered: Tensor  # the posts' `answer_keys`, sorted
    answers: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("weights", "phrase_weights", "answers"):
            self.register_buffer(name, torch.zeros(0))
        for name in ("phrases", "answered"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.int64))
        self.register_buffer("bias", torch.zeros(()))
        resize_on_load(self)

    def forward(self, texts: Sequence[str], features: Tensor, logits: Tensor) -> Tensor:
        if len(self.weights):
            posts, keys, norms = _phrases_of(texts)
            at, known = _find(keys, self.phrases.cpu())
            by_phrases = torch.bincount(
                posts[known], self.phrase_weights.cpu()[at[known]], len(texts)
            )
            by_features = (normalize(features.float()) * self.weights).sum(dim=1)
            logits = logits + by_features + self.bias + (by_phrases / norms).to(logits)
        if len(self.answered):
            at, known = _find(answer_keys(texts).to(logits.device), self.answered)
            logits = torch.where(known, (2 * self.answers[at] - 1) * torch.inf, logits)
        return logits

    def clear(self) -> None:
        self.load_state_dict(Correction().state_dict())

    def was_answered(self, texts: Sequence[str]) -> Tensor:
        return torch.isin(answer_keys(texts), self.answered.cpu())

    def remember(self, texts: Sequence[str], labels: Tensor) -> None:
        """Copies of a post that were answered differently take their majority's answer."""
        keys = answer_keys(texts)
        distinct, which = keys[keys != 0].unique(return_inverse=True)
        votes = torch.bincount(which, 2.0 * labels.cpu()[keys != 0] - 1, len(distinct))
        self.answered, self.answers = distinct.to(self.answered), (votes > 0).to(self.answers)

    def fit(
        self,
        texts: Sequence[str],
        features: Tensor,
        logits: Tensor,
        targets: Tensor,
        weights: Tensor,
        variances: tuple[float, float, float],
    ) -> None:
        """`variances` are the prior's, in logits: of the features', phrases' and constant terms."""
        from scipy import optimize, sparse, special  # slow to import

        ridge = Ridge(normalize(features.float().cpu()))
        whitening = (ridge.axes / (ridge.variances + ridge.variances.mean() + 1e-30).sqrt()).numpy()
        dense = (normalize(features.float().cpu()) - ridge.mean).numpy() @ whitening
        dense_scale = (variances[0] / max(np.square(dense).sum(axis=1).mean(), 1e-30)) ** 0.5

        posts, keys, norms = _phrases_of(texts)
        phrases, columns, counts = keys.unique(return_inverse=True, return_counts=True)
        rarity = (len(texts) / counts).log()
        rarity *= (variances[1] / rarity[columns].square().mean().clamp(min=1e-30)).sqrt()
        values = (rarity[columns] / norms[posts]).double().numpy()
        words = sparse.csr_array(
            (values, (posts.numpy(), columns.numpy())), (len(texts), len(phrases))
        )

        dense = np.column_stack([dense * dense_scale, np.full(len(texts), variances[2] ** 0.5)])
        prior, target, weight = (part.double().cpu().numpy() for part in (logits, targets, weights))
        dim = dense.shape[1]

        def loss_and_gradient(solution: np.ndarray) -> tuple[float, np.ndarray]:
            logit = prior + dense @ solution[:dim] + words @ solution[dim:]
            loss = weight @ (np.logaddexp(0, logit) - target * logit) + solution @ solution / 2
            slope = weight * (special.expit(logit) - target)
            return loss, np.concatenate([slope @ dense, words.T @ slope]) + solution

        start = np.zeros(dim + len(phrases))
        options = {"maxiter": 100, "ftol": 1e-7}
        solution = optimize.minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options
        ).x
        direction = torch.from_numpy(whitening @ solution[: dim - 1] * dense_scale).float()
        self.weights = direction.to(self.weights)
        self.bias.fill_(solution[dim - 1] * variances[2] ** 0.5 - ridge.mean @ direction)
        self.phrases = phrases.to(self.phrases)
        self.phrase_weights = (torch.from_numpy(solution[dim:]) * rarity).to(self.phrase_weights)


def _phrases_of(texts: Sequence[str]) -> tuple[Tensor, Tensor, Tensor]:
    """Each (post, phrase) once, and the square root of each post's count of phrases."""
    keys, offsets = ngram_keys(texts)
    posts = np.repeat(np.arange(len(texts)), np.diff(offsets))
    pairs = pl.DataFrame({"post": posts, "key": keys}).unique(maintain_order=True)
    post, key = (torch.tensor(column.to_numpy()) for column in pairs)
    return post, key, torch.bincount(post, minlength=len(texts)).clamp(min=1).sqrt()


def _find(keys: Tensor, among: Tensor) -> tuple[Tensor, Tensor]:
    """Each key's index in a sorted tensor, and whether it is there."""
    at = torch.searchsorted(among, keys).clamp(max=max(len(among) - 1, 0))
    return at, among[at] == keys if len(among) else torch.zeros_like(keys, dtype=torch.bool)
