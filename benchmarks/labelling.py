"""How often the intervals of zoo estimate hold the truth. Gold labels stand in for people."""

import tempfile

import numpy as np
import polars as pl

import zoo
from benchmarks.common import real_data, show
from zoo.relevance import estimation
from zoo.relevance.evaluation import best_first

SHEETS = 400


def main() -> None:
    posts, rows = pl.read_parquet(real_data() / "text/bills.parquet"), []
    group = (posts["group"] == "red").to_numpy().astype(int)
    for topic in ("immigration", "guns"):
        with tempfile.TemporaryDirectory() as out:
            scores = zoo.retrieve(posts.select("text"), f"{topic}_blue", out=out).scores
        gold, selected = posts[f"gold_{topic}"].to_numpy(), scores["selected"].to_numpy()
        stratum = estimation.strata(
            best_first(scores["score"].to_numpy(), np.arange(len(gold))), selected.sum()
        )
        truth = {
            "precision/selected": gold[selected].mean(),
            "precision/recall_selected": selected[gold].mean(),
            "precision/recall_selected/red": selected[gold & (group == 1)].mean(),
            "topic/share/blue": 1 - group[gold].mean(),
        }
        samples = (estimation.draw_sample(stratum, 400, seed) for seed in range(SHEETS))
        found = pl.DataFrame(
            estimation.estimate(stratum, group, ["blue", "red"], at, gold[at]) for at in samples
        )
        for name, value in truth.items():
            low, high = found.select(f"{name}:low", f"{name}:high").to_numpy().T
            covered = ((low <= value) & (value <= high)).mean()
            rows.append(
                {
                    "topic": topic,
                    "measure": name,
                    "truth": value,
                    "covered": covered,
                    "width": np.median(high - low),
                }
            )
    show(f"{SHEETS} sheets of 400 bills", rows)


if __name__ == "__main__":
    main()
