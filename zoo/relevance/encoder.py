"""The contract for an encoder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from zoo.support.progress import progress

_WEIGHTS = "weights.safetensors"
_POSTS_AT_ONCE, _POSTS_AT_ONCE_ON_GPU = 2048, 16_384  # few enough for the bar to move


class Encoder(nn.Module):
    """Turns posts into vectors. Set `dim`, write `forward`, and take options in `__init__`.

    An encoder without trainable parameters is frozen: its features are computed once and cached.
    """

    dim: int
    learning_rate: float = 1e-3  # unless the recipe names one
    is_costly = True  # False if encoding every post is about as quick as screening them
    has_calibrated_cosines = False  # whether the limits in `checks.py` were measured on it

    def forward(self, texts: Sequence[str]) -> Tensor:
        """A float32 row for each text, of any length, that does not depend on the other texts."""
        raise NotImplementedError

    @property
    def frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.parameters())

    def adapt(self, texts: Sequence[str]) -> None:
        """See the training texts before training starts, to build a vocabulary for instance."""

    def unreadable(self, texts: Sequence[str]) -> list[bool]:
        """Which of these posts are mostly outside the encoder's vocabulary."""
        return [False] * len(texts)

    def settled_options(self) -> dict[str, Any]:
        """What options such as "auto" came to, for the saved config."""
        return {}

    def identity(self) -> str | None:
        """All that decides the features, besides weights and code. None stands for the options."""
        return None

    def save(self, folder: Path) -> dict[str, Any]:
        """Write all that is needed later. Returns the options to change, as paths in `folder`."""
        save_model(self, str(folder / _WEIGHTS))
        return {}

    def restore(self, folder: Path) -> None:
        """Read back what `save` wrote, after `__init__` has run with the changed options."""
        load_model(self, folder / _WEIGHTS)


@torch.no_grad()
def in_batches(model: Callable[[list[str]], Tensor], texts: list[str], label: str) -> Tensor:
    """The model's rows for at least one text, gathered on the CPU, under a progress bar."""
    parts: list[Tensor] = []
    start, size = 0, _POSTS_AT_ONCE
    with progress(label, len(texts)) as advance:
        while start < len(texts):
            rows = model(texts[start : start + size])
            parts.append(rows.cpu())
            advance(len(rows))
            start += size
            size = _POSTS_AT_ONCE if rows.is_cpu else _POSTS_AT_ONCE_ON_GPU
    return torch.cat(parts)
