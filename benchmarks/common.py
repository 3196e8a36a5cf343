"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from zoo.reports.markdown import to_markdown

# A child's peak memory starts at its parent's, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def real_data() -> Path:
    if not os.environ.get("ZOO_DATA"):
        sys.exit("Set ZOO_DATA to the folder of real data; see docs/benchmarks.md.")
    return Path(os.environ["ZOO_DATA"])


def spliced_tweets(count: int) -> pl.LazyFrame:
    """Distinct posts. Each joins the halves of two real tweets, and has a number of its own."""
    tweets = pl.read_parquet(real_data() / "text/congress_tweets.parquet")
    text, half = pl.col("text"), pl.col("text").str.len_chars() // 2
    copies = (
        tweets.lazy().select(
            "group",
            id=pl.format(f"{copy}-{{}}", "id"),
            user=pl.format(f"{copy}-{{}}", "user"),
            text=pl.format(
                f"{{}} {{}} {copy}-{{}}",
                text.str.head(half),
                text.str.tail(half).shuffle(copy),
                pl.row_index(),
            ),
        )
        for copy in range(count // len(tweets) + 1)
    )
    return pl.concat(copies).head(count)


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
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    taken, kilobytes = subprocess.check_output(command).split()
    return float(taken), int(kilobytes) / 1e6


def show(title: str, rows: list[dict[str, Any]] | pl.DataFrame) -> None:
    print(f"\n### {title}\n\n{to_markdown(pl.DataFrame(rows))}", flush=True)


def run_parts(*parts: Callable[[], None]) -> None:
    """Those named on the command line, or all."""
    known = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or known:
        known[name]()
