"""The run folder, and caches. Plugins may use the names in `__init__.pyi`."""

from zoo.support.imports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
