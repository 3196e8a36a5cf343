"""Summarise what a crowd says without silencing part of it. Each command has its twin here.

`__init__.pyi` lists the names. Each is imported when first used, because importing Lightning takes
seconds and most commands do not need it.
"""

from zoo.support.imports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
