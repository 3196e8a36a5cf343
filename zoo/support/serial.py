"""Results and settings as JSON and YAML."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from zoo.errors import ZooError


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
    try:
        content = yaml.safe_load(Path(path).read_text("utf-8-sig")) or {}
    except (yaml.YAMLError, UnicodeError) as error:
        raise ZooError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise ZooError(f"{path} should hold settings, as lines of NAME: VALUE.")
    return content


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=1) + "\n"


def read_json(path: Path) -> Any:
    """A file that a run wrote."""
    try:
        return json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise ZooError(f"{path} is damaged ({error}). Run it again.") from None
