"""A report, described once for the terminal, the HTML page and W&B."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Section:
    title: str
    explanation: str  # in plain words
    table: pl.DataFrame | None = None
    plot: Callable[[Any], None] | None = None  # draws on a Matplotlib Axes
    private: bool = False  # holds posts' text, which never goes to W&B
    brief: bool = True  # otherwise the page folds it away, and the terminal leaves it out
    caption: str = ""  # which rows the table's figures come from

    def __getstate__(self) -> dict[str, Any]:
        """A plot is a closure, which cannot pass to another process."""
        return vars(self) | {"plot": None}


@dataclass(frozen=True)
class Report:
    """It opens with the `finding`, which is the answer, then the `next_step` and the `notes`."""

    title: str
    finding: str
    sections: list[Section] = field(default_factory=list)
    simulated: bool = False
    notes: list[str] = field(default_factory=list)  # what qualifies the finding
    next_step: str = ""
    is_comparison: bool = False  # its tables are also saved as LaTeX


def cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return (
            f"{value:,.0f}"
            if value.is_integer() and abs(value) > 1
            else f"{value:,.{3 if abs(value) < 10 else 1}f}"
        )
    return f"{value:,}" if isinstance(value, int) else str(value)


def interval(metrics: dict[str, Any], name: str) -> str:
    low, high = metrics.get(f"{name}:low"), metrics.get(f"{name}:high")
    return "" if low is None or high is None else f"{cell(low)} to {cell(high)}"


def side_by_side(lists: dict[str, list[str]]) -> pl.DataFrame:
    longest = max(map(len, lists.values()), default=0)
    padded = {name: [*items, *[""] * (longest - len(items))] for name, items in lists.items()}
    return pl.DataFrame({"rank": range(1, longest + 1), **padded})
