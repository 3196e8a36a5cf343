"""The relevance grid: train on `train` rows without gold labels, and rank the `test` rows."""

import os
import tempfile
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import stats
from sklearn.linear_model import LogisticRegression

import zoo
from benchmarks.common import real_data, run_parts, show
from zoo.relevance.corpus import Corpus
from zoo.relevance.evaluation import Ranking, log_odds, measure
from zoo.relevance.keywords import Keywords
from zoo.relevance.scorer import Scorer
from zoo.tables import scan_posts


class Cell(NamedTuple):
    corpus: str
    topic: str
    side: str

    @property
    def posts(self) -> str:
        return str(real_data() / f"text/{self.corpus}.parquet")

    @property
    def keywords(self) -> str:
        return f"{self.topic}_{self.side}"

    def rows(self, words: Any = None) -> pl.DataFrame:
        table = scan_posts(self.posts, layout={"gold": f"gold_{self.topic}"})
        rows = pl.concat(Corpus(table, Keywords.read(words or self.keywords)).batches())
        return rows.with_columns(matched=pl.col("keywords").list.len() > 0)

    def train(self, *recipes: Any) -> dict[str, Any]:
        data = {
            "posts": self.posts,
            "keywords": self.keywords,
            "columns": {"gold": f"gold_{self.topic}"},
        }
        with tempfile.TemporaryDirectory() as out:
            return zoo.fit(*recipes, data=data, out=out, test=True).metrics


def cells(sides: tuple[str, ...] = ("all", "blue", "red")) -> Iterator[Cell]:
    return map(Cell._make, product(("bills", "headlines"), ("immigration", "guns"), sides))


def frozen_baseline(cell: Cell) -> dict[str, float]:
    """A strongly regularised logistic regression on the same features, with all negatives."""
    rows = cell.rows()
    features = Scorer("minilm", ["relevance"]).encode(rows["text"].to_list()).numpy()
    train = (rows["split"] == "train").to_numpy()
    model = LogisticRegression(C=0.01, class_weight="balanced").fit(
        features[train], rows["matched"].filter(train)
    )
    scores, test = model.decision_function(features[~train]), rows.filter(~train)
    row, matched, group, gold = (
        test[name].to_numpy() for name in ("row", "matched", "group", "gold")
    )
    return measure(
        Ranking(row, scores, scores > 0, matched, matched & False, group, gold), ["blue", "red"]
    )


def summary(metrics: dict[str, Any]) -> dict[str, float]:
    names = {"P@N": "precision/at_n", "excess": "bias/excess", "F1": "precision/f1_selected"}
    return {short: metrics[name] for short, name in names.items()}


def means(rows: list[dict[str, Any]]) -> pl.DataFrame:
    precision = pl.col("P@N")
    return (
        pl.DataFrame(rows)
        .group_by("method", maintain_order=True)
        .agg(
            precision.mean(),
            precision.min().alias("worst cell"),
            pl.col("excess").abs().mean(),
            pl.col("F1").mean(),
        )
    )


def default() -> None:
    rows = []
    for cell in cells():
        ours, theirs = cell.train("default", {"data": {"val_share": 0}}), frozen_baseline(cell)
        extra = {"keywords": ours["precision/keywords_at_n"], "baseline": theirs["precision/at_n"]}
        rows.append(
            cell._asdict() | summary(ours) | extra | {"baseline excess": theirs["bias/excess"]}
        )
    show("The default recipe", rows)
    table = pl.DataFrame(rows).with_columns(pl.col("excess", "baseline excess").abs())
    show("Means, of absolute excess", table.select(pl.col(pl.Float64).mean()))
    low, high = stats.ttest_rel(table["P@N"], table["baseline"]).confidence_interval()
    print(f"Paired gain over the baseline: {(low + high) / 2:.3f} ({low:.3f} to {high:.3f})")


def rivals() -> None:
    recipes = ("balanced", "leace", "adversary", "ngram")
    whole = {"data": {"val_share": 0}}
    show(
        "Other recipes",
        means([{"method": r} | summary(cell.train(r, whole)) for r in recipes for cell in cells()]),
    )


def _paper(family: str, sides: tuple[str, ...], *changes: Any) -> None:
    rows = []
    for cell, recipe in product(cells(sides), (family, f"{family}_adversary")):
        rows.append(cell._asdict() | {"method": recipe} | summary(cell.train(recipe, *changes)))
        print(rows[-1], flush=True)
    show(f"Guo et al.'s {family}", rows)
    show("Means", means(rows))


def glove() -> None:
    """GLOVE names the vectors: an official set, or a file."""
    encoder = {"name": "glove", "vectors": os.environ.get("GLOVE", "840B.300d")}
    _paper("glove", ("blue",), {"model": {"encoder": encoder}, "trainer": {"limit_val_batches": 1}})


def bert() -> None:
    _paper("bert", ("blue",), {"data": {"val_share": 0}})


def suggestions() -> None:
    """Suggestions come from the `train` rows; the lists are judged on the `test` rows."""
    rows = []
    for cell in cells(("blue",)):
        listed = Keywords.read(cell.keywords).words
        found = zoo.audit(
            pl.read_parquet(cell.posts).filter(split="train"), listed, suggest=True
        ).suggestions
        added = found["keyword"].head(10).to_list()
        row: dict[str, Any] = {"corpus": cell.corpus, "topic": cell.topic}
        for when, words in (("before", listed), ("after", listed + added)):
            test = cell.rows(words).filter(split="test")
            group, gold, matched = (test[name].to_numpy() for name in ("group", "gold", "matched"))
            lean = [
                log_odds(np.bincount(group, chosen), np.bincount(group))[0]
                for chosen in (matched, gold)
            ]
            row |= {
                f"recall {when}": matched[gold == 1].mean(),
                f"excess {when}": lean[0] - lean[1],
            }
        rows.append(row | {"added": ", ".join(added)})
    show("Adding the top ten suggestions", rows)


if __name__ == "__main__":
    run_parts(default, rivals, suggestions, glove, bert)
