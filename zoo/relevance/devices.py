"""Running a model outside a Trainer."""

from collections.abc import Callable

import torch
from torch import Tensor

from zoo.parallel import spans
from zoo.progress import progress

_POSTS_AT_ONCE = {"cpu": 2048, "cuda": 16_384}  # few enough for the bar to move


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@torch.no_grad()
def in_batches(model: Callable[[list[str]], Tensor], texts: list[str], label: str) -> Tensor:
    """The model's rows for at least one text, gathered on the CPU."""
    size = _POSTS_AT_ONCE[best_device().type]
    parts = []
    with progress(label, len(texts)) as advance:
        for part in spans(len(texts), size):
            parts.append(model(texts[part]).cpu())
            advance(len(parts[-1]))
    return torch.cat(parts)
