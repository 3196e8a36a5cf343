"""A whole `zoo retrieve` with an empty cache, beside a peer that merely encodes the posts."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import zoo
from benchmarks.common import in_child, real_data, run_parts, seconds, show, spliced_tweets
from benchmarks.peers import tuned_peers
from benchmarks.selection import NAMES, Cell, cells, tweets
from zoo.support import cleaned

_TIMED_SAMPLE = 4000


def _congress() -> Path:
    return real_data() / "text/congress_tweets.parquet"


def _peers_timer(posts: Path) -> Callable[[], float]:
    """It times the fastest peer on a random sample, and scales that to the distinct posts."""
    texts = pl.read_parquet(posts).select(cleaned(pl.col("text"))).to_series().unique().sort()
    sample = texts.sample(_TIMED_SAMPLE, seed=0).to_list()
    peers = tuned_peers(sample[:256], int8_only=True)
    name = min(peers, key=lambda name: seconds(lambda: peers[name](sample[:1000])))
    print(f"The fastest peer is {name}.", flush=True)
    return lambda: seconds(lambda: peers[name](sample)) * len(texts) / len(sample)


def _timed(posts: Path, cell: Cell, peer: Callable[[], float]) -> dict[str, float | str]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ZOO_CACHE"] = f"{folder}/cache"
        command = ["retrieve", posts, "--keywords", cell.keywords, "--out", f"{folder}/out"]
        taken, peak = in_child("-m", "zoo", *command)
        metrics = json.loads(Path(folder, "out/metrics.json").read_text())
    del os.environ["ZOO_CACHE"]
    row = cell._asdict() | {name: metrics[name] for name in ("selected", "screen/encoded")}
    row |= {"seconds": taken, "peak GB": peak, "peer": (theirs := peer()), "ratio": theirs / taken}
    print(row, flush=True)
    return row


def speed() -> None:
    peer = _peers_timer(_congress())
    rows = pl.DataFrame([_timed(_congress(), Cell(topic, "blue"), peer) for topic in NAMES])
    show(f"The congress tweets: {np.exp(rows['ratio'].log().mean()):.1f} times the peer", rows)


def million() -> None:
    with tempfile.TemporaryDirectory() as folder:
        spliced_tweets(1_000_000).sink_parquet(posts := Path(folder, "posts.parquet"))
        peer = _peers_timer(posts)
        topics = ("immigration", "health")  # the grid's rarest and its most common
        show("A million posts", [_timed(posts, Cell(topic, "blue"), peer) for topic in topics])


def kept() -> None:
    """How much of the unscreened selection the screen keeps, and what its own check estimated."""
    posts, rows = pl.read_parquet(_congress()).with_row_index("row"), []
    first = posts.unique(["text", "group"], keep="first")
    labelled = tweets().join(first, on=["text", "group"], how="left", maintain_order="left")["row"]
    for cell in cells():
        selected, metrics = {}, {}
        for screen in (False, True):
            with tempfile.TemporaryDirectory() as out:
                result = zoo.retrieve(_congress(), cell.keywords, screen=screen, out=out)
                selected[screen], metrics = result.scores["selected"].to_numpy(), result.metrics
        shares = posts.with_columns(kept=selected[True]).filter(selected[False])
        with_it, without = (cell.measures(selected[screen][labelled]) for screen in (True, False))
        row = cell._asdict() | {
            "encoded": metrics["screen/encoded"] / len(posts),
            "kept": shares["kept"].mean(),
            "worst group": shares.group_by("group").agg(pl.mean("kept"))["kept"].min(),
            "missed": int((~shares["kept"]).sum()),
            "estimated": metrics["screen/missed"],
            "F1": with_it["F1"],
        }
        rows.append(row | {f"change of {n}": with_it[n] - without[n] for n in ("F1", "excess")})
        print(rows[-1], flush=True)
    show("The screen, beside --no-screen", rows)


if __name__ == "__main__":
    run_parts(speed, million, kept)
