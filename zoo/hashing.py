"""The keys that stand for users and items, as preference plugins import them."""

from zoo.support.hashing import Keys, text_keys

__all__ = ["Keys", "text_keys"]
