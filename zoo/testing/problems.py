"""How a check reports."""

from typing import Any


def unless(holds: Any, problem: str) -> str | None:
    return None if holds else problem
