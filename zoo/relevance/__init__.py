"""Posts and keywords to scores. A plugin needs only the names below."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.relevance.encoder import Encoder
    from zoo.relevance.head import Batch, Head, Setting

__all__ = ["Batch", "Encoder", "Head", "Setting"]


def __getattr__(name: str) -> Any:
    """Lazily, because they import torch and the audit does not need it."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{'encoder' if name == 'Encoder' else 'head'}"), name)
