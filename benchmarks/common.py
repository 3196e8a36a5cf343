"""What the benchmarks share."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from zoo.reports.sheets import to_markdown


def real_data() -> Path:
    if not os.environ.get("ZOO_DATA"):
        sys.exit("Set ZOO_DATA to the folder of real data; see docs/benchmarks.md.")
    return Path(os.environ["ZOO_DATA"])


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The least of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_child(*arguments: str | Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of `python ARGUMENTS`, start-up included."""
    silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    child = os.posix_spawn(
        sys.executable, [sys.executable, *map(str, arguments)], os.environ, file_actions=silent
    )
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def show(title: str, rows: list[dict[str, Any]] | pl.DataFrame) -> None:
    print(f"\n### {title}\n\n{to_markdown(pl.DataFrame(rows))}", flush=True)


def run_parts(*parts: Callable[[], None]) -> None:
    """Those named on the command line, or all."""
    known = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or known:
        known[name]()
