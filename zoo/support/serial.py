"""Results and settings as JSON and YAML."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from zoo.errors import ZooError

MAX_YAML_VALUES = 1_000_000


def plain(value: Any) -> Any:
    """As JSON and YAML can hold it: no NumPy, paths or tuples, and null for NaN."""
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def to_yaml(value: Any) -> str:
    return yaml.safe_dump(plain(value), sort_keys=False, allow_unicode=True)


def read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    content = parse_yaml(Path(path).read_bytes(), path) or {}
    if not isinstance(content, dict):
        raise ZooError(f"{path} should hold settings, as lines of NAME: VALUE.")
    return content


def parse_yaml(text: str | bytes, name: str | os.PathLike[str], as_text: bool = False) -> Any:
    """With `as_text`, every scalar stays a string, so that no and null are words."""
    try:
        loader = yaml.BaseLoader if as_text else yaml.SafeLoader
        # A few lines of aliases to aliases can stand for billions of values.
        if _size(yaml.compose(text, loader), {}) > MAX_YAML_VALUES:
            raise ZooError(
                f"{name} stands for over {MAX_YAML_VALUES:,} values. Remove its aliases."
            )
        return yaml.load(text, loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ZooError(f"{name} is not valid YAML: {error}") from None


def _size(node: Any, sizes: dict[int, int]) -> int:
    if not isinstance(node, yaml.CollectionNode):
        return 1
    if id(node) not in sizes:
        inner = (
            [n for pair in node.value for n in pair]
            if isinstance(node, yaml.MappingNode)
            else node.value
        )
        sizes[id(node)] = 1 + sum(_size(child, sizes) for child in inner)
    return sizes[id(node)]


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=1) + "\n"


def read_json(path: Path) -> Any:
    """A file that a run wrote."""
    try:
        return json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise ZooError(f"{path} is damaged ({error}). Run it again.") from None
