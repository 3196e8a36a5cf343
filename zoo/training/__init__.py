"""All that imports Lightning. `__init__.pyi` lists the callbacks, which serve any module."""

from zoo.support.imports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
