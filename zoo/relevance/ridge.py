"""Ridge regression in closed form, for frozen features."""

import torch
from torch import Tensor


class Ridge:
    """Decomposes the features once; each solve is then a product.

    `strength` is in units of the features' mean variance, so it suits any encoder's scale.
    """

    def __init__(self, features: Tensor, weights: Tensor | None = None) -> None:
        weights = torch.ones_like(features[:, 0]) if weights is None else weights
        self._shares = weights / weights.sum()
        self.mean = self._shares @ features
        self._centred = features - self.mean
        alike = bool((weights == weights[0]).all())  # which spares a copy of the features
        scaled = (
            self._centred if alike else self._centred * (weights / weights.mean()).sqrt()[:, None]
        )
        if scaled.is_cpu and not scaled.requires_grad:  # NumPy computes only one triangle
            covariance = torch.from_numpy(scaled.numpy().T @ scaled.numpy())
        else:
            covariance = scaled.T @ scaled
        # A GPU's solver is slow to load.
        variances, axes = torch.linalg.eigh(covariance.double().cpu() / len(features))
        self.variances, self.axes = (
            variances.clamp(min=0).to(features.device),
            axes.to(features.device),
        )

    def covariance_with(self, targets: Tensor) -> Tensor:
        """For a vector of targets, or a matrix with a column for each."""
        return self._centred.T @ (self._shares * targets.t()).t()

    def whiten(self, direction: Tensor, strength: float) -> Tensor:
        damped = self.variances + strength * self.variances.mean() + 1e-30
        return (self.axes / damped @ (self.axes.T @ direction.double())).float()

    def likeness(self, direction: Tensor, strength: float) -> Tensor:
        """Each row's projection on the whitened direction, in standard deviations from the mean."""
        scores = self._centred @ self.whiten(direction, strength)
        return scores / scores.std().clamp(min=1e-20)

    def fit(self, targets: Tensor, strength: float) -> tuple[Tensor, Tensor]:
        """Coefficients and intercept."""
        coefficients = self.whiten(self.covariance_with(targets), strength)
        return coefficients, self._shares @ targets - self.mean @ coefficients
