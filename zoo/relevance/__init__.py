"""Posts and a topic to scores. A plugin needs only the names in `__init__.pyi`."""

from zoo.support.imports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
