"""Summarise what a crowd says without silencing part of it. Each command has its twin here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zoo.errors import ZooError
from zoo.imports import collector_paused

if TYPE_CHECKING:
    from zoo.workflows.audit import audit
    from zoo.workflows.compare import compare
    from zoo.workflows.demo import demo
    from zoo.workflows.elect import elect
    from zoo.workflows.labelling import estimate, sample
    from zoo.workflows.plugins import check_plugin, new_plugin, plugins
    from zoo.workflows.repeat import repeat
    from zoo.workflows.retrieve import predict, retrieve
    from zoo.workflows.study import study
    from zoo.workflows.training import fit, test, validate
    from zoo.workflows.trends import trends
    from zoo.workflows.why import why

__all__ = [
    "ZooError",
    "audit",
    "check_plugin",
    "compare",
    "demo",
    "elect",
    "estimate",
    "fit",
    "new_plugin",
    "plugins",
    "predict",
    "repeat",
    "retrieve",
    "sample",
    "study",
    "test",
    "trends",
    "validate",
    "why",
]

_ELSEWHERE = {
    **dict.fromkeys(("fit", "validate", "test"), "training"),
    **dict.fromkeys(("sample", "estimate"), "labelling"),
    **dict.fromkeys(("check_plugin", "new_plugin"), "plugins"),
    "predict": "retrieve",
}


def __getattr__(name: str) -> Any:
    """Lazily, because importing Lightning takes seconds and most commands do not need it."""
    if name not in __all__:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    with collector_paused():
        return getattr(import_module(f"zoo.workflows.{_ELSEWHERE.get(name, name)}"), name)
