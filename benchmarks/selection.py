"""The tweet grid: what `zoo retrieve` selects from one-sided keywords, against a model's labels."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch

import zoo
from benchmarks.common import real_data, run_parts, show
from zoo.relevance.evaluation import log_odds
from zoo.relevance.keywords import Keywords
from zoo.support import cleaned

NAMES = {
    "health": "health care policy",
    "policing": "policing and criminal justice",
    "energy": "energy and climate",
    "immigration": "immigration",
    "taxes": "taxes",
}


def tweets() -> pl.DataFrame:
    table = pl.read_parquet(real_data() / "text/tweet_topics.parquet")
    return table.with_columns(id=pl.row_index().cast(pl.String))


class Cell(NamedTuple):
    topic: str
    side: str

    @property
    def keywords(self) -> str:
        return str(real_data() / f"keywords/tweets/{self.topic}_{self.side}.txt")

    @property
    def gold(self) -> np.ndarray:
        return tweets()[f"gold_{self.topic}"].to_numpy().astype(bool)

    def retrieve(self, columns: Sequence[str] = ("id", "text", "group"), **options: Any) -> Any:
        """The selection's measures. Posts that were answered are left out of them."""
        with tempfile.TemporaryDirectory() as out:
            result = zoo.retrieve(tweets().select(columns), self.keywords, out=out, **options)
            asked = result.answers["id"].cast(int).to_list()
            return self.measures(result.scores["selected"].to_numpy(), asked)

    def judge(self, wrong: float = 0.0) -> Callable[[pl.DataFrame], list[bool]]:
        """It answers from the gold labels, but for a seeded share of the posts."""
        answers = self.gold ^ (np.random.default_rng(0).random(len(self.gold)) < wrong)
        return lambda posts: answers[posts["id"].cast(int)].tolist()

    def random_labels(self, count: int) -> pl.DataFrame:
        rows = np.random.default_rng(0).choice(len(self.gold), count, replace=False)
        return pl.DataFrame({"id": rows, "label": self.gold[rows]})

    def measures(self, selected: np.ndarray, asked: Sequence[int] = ()) -> dict[str, float]:
        kept = ~np.isin(np.arange(len(selected)), asked)
        red = (tweets()["group"] == "red").to_numpy()[kept].astype(int)
        selected, gold = selected[kept], self.gold[kept]
        everyone, chosen, true, hits = (
            np.bincount(red, among, 2) for among in (None, selected, gold, selected & gold)
        )
        return {
            "F1": 2 * hits.sum() / (chosen.sum() + true.sum()),
            "excess": log_odds(chosen, everyone)[0] - log_odds(true, everyone)[0],
            "recall gap": hits[0] / true[0] - hits[1] / true[1],
        }


def cells(topics: Sequence[str] = tuple(NAMES)) -> Iterator[Cell]:
    return map(Cell._make, product(topics, ("blue", "red")))


def compare(
    title: str, methods: dict[str, Callable[[Cell], Any]], topics: Sequence[str] = tuple(NAMES)
) -> None:
    rows = []
    for (name, method), cell in product(methods.items(), cells(topics)):
        rows.append({"method": name} | cell._asdict() | method(cell))
        print(rows[-1], flush=True)
    sizes = pl.col("F1", "excess", "recall gap").abs().mean()
    show(title, pl.DataFrame(rows).group_by("method", maintain_order=True).agg(sizes))


def default() -> None:
    one_round = {
        "model": {"labeller": "one_round", "heads": ["relevance:ridge=1.5", "lexicon:share=0.4"]},
        "data": {"keep_copies": True},
    }
    methods = {
        "the matches alone": _matches,
        "one_round": lambda cell: cell.retrieve(settings=one_round),
        "default, without groups": lambda cell: cell.retrieve(("id", "text")),
        "default": Cell.retrieve,
        "with --about": lambda cell: cell.retrieve(about=NAMES[cell.topic]),
    }
    compare("Without answers", methods)


def _matches(cell: Cell) -> dict[str, float]:
    texts = tweets().select(cleaned(pl.col("text"))).to_series()
    return cell.measures(
        np.isin(np.arange(len(texts)), Keywords.read(cell.keywords).find(texts)["at"])
    )


def answers() -> None:
    methods: dict[str, Callable[[Cell], Any]] = {}
    for n in (20, 40, 100, 200):
        methods[f"{n} asked"] = lambda cell, n=n: cell.retrieve(judge=cell.judge(), ask=n)
        methods[f"{n} random"] = lambda cell, n=n: cell.retrieve(labels=cell.random_labels(n))
    methods["100 asked, a tenth wrong"] = lambda cell: cell.retrieve(judge=cell.judge(0.1), ask=100)
    methods["100 asked, with --about"] = lambda cell: cell.retrieve(
        judge=cell.judge(), ask=100, about=NAMES[cell.topic]
    )
    compare("With answers", methods)


def rivals() -> None:
    methods = {
        recipe: lambda cell, recipe=recipe: cell.retrieve(recipe=recipe)
        for recipe in ("balanced", "leace", "adversary")
    }
    compare("Other debiasing, on top of the default", methods)


def mpnet() -> None:
    encoder = "transformer:model=sentence-transformers/all-mpnet-base-v2"
    methods = {
        "mpnet": lambda cell: cell.retrieve(encoder=encoder),
        "with --about": lambda cell: cell.retrieve(encoder=encoder, about=NAMES[cell.topic]),
    }
    compare("all-mpnet-base-v2", methods)


def bert() -> None:
    methods = {
        recipe: lambda cell, recipe=recipe: cell.retrieve(recipe=recipe)
        for recipe in ("bert", "bert_adversary")
    }
    compare("Guo et al.'s BERT", methods, ("immigration", "energy"))


def setfit() -> None:
    """100 random labels and no keywords, so a topic's two cells are one. It takes `setfit`."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    texts, rows = tweets().select(cleaned(pl.col("text"))).to_series(), []
    for seed, topic in enumerate(NAMES):
        cell = Cell(topic, "blue")
        asked = np.random.default_rng(seed).choice(len(texts), 100, replace=False)
        labels, selected = cell.gold[asked].astype(int), np.zeros(len(texts), bool)
        if labels.any():  # with no positive there is nothing to train, and nothing is selected
            model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
            examples = Dataset.from_dict({"text": texts[asked].to_list(), "label": labels})
            with tempfile.TemporaryDirectory() as out:
                # Its paper's 20 pairs for each example; the default of all pairs takes hours here.
                arguments = TrainingArguments(out, num_iterations=20, report_to="none")
                with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):  # as ours runs
                    Trainer(model, arguments, train_dataset=examples).train()
                    selected = model.predict(texts.to_list(), as_numpy=True) == 1
        rows.append({"topic": topic, "positives": labels.sum()} | cell.measures(selected, asked))
        print(rows[-1], flush=True)
    show("SetFit", pl.DataFrame(rows).select(pl.col("F1", "excess", "recall gap").abs().mean()))


if __name__ == "__main__":
    run_parts(default, answers, rivals, mpnet, bert, setfit)
