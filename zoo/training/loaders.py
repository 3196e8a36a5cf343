"""Batches of posts, from the zoo's own data loaders or from a user's plain ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import torch
from lightning import Trainer
from torch import Tensor
from torch.utils.data import DataLoader

from zoo.errors import ZooError
from zoo.relevance.batch import UNKNOWN, Batch
from zoo.support.hashing import text_keys
from zoo.support.text import cleaned

_POST_FIELDS = ("text", "label", "group")


class RowNumbers(torch.utils.data.Dataset[int]):
    """Stands for a table of examples, so that a batch is gathered in one step and not by row."""

    def __init__(self, examples: Any) -> None:
        self.examples = examples

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> int:
        return index

    def __getitems__(self, indexes: list[int]) -> list[int]:
        return indexes


def loader_of(examples: Any, batch_size: int, shuffle: bool = False) -> DataLoader[Any]:
    """`examples` has a length, and a `take` method that gathers rows."""
    return DataLoader(RowNumbers(examples), batch_size, shuffle=shuffle, collate_fn=examples.take)


def training_loader(trainer: Trainer) -> Any:
    """As the user gave it, before it is shared among processes. Lightning has no public way."""
    return trainer.fit_loop._data_source.dataloader()


def columns_of(batch: Any, names: Sequence[str]) -> dict[str, list[Any]]:
    """A collated dict or tuple, or a bare list of texts, as named lists."""
    if isinstance(batch, Batch):
        batch = torch.utils.data.default_collate([batch[at] for at in range(len(batch))])
    if not isinstance(batch, Mapping):
        batch = {names[0]: batch} if isinstance(batch[0], str) else dict(zip(names, batch))
    return {
        name: values.tolist() if isinstance(values, Tensor) else list(values)
        for name, values in batch.items()
    }


def all_columns(loader: Iterable[Any], names: Sequence[str], needed: int) -> dict[str, list[Any]]:
    """Every row of a plain loader. It must give the first `needed` of the named fields."""
    if isinstance(loader, DataLoader) and loader.batch_size:  # each row once, whatever its sampler
        loader = DataLoader(loader.dataset, 1024, collate_fn=loader.collate_fn)
    columns: dict[str, list[Any]] = defaultdict(list)
    for batch in loader:
        for name, values in columns_of(batch, names).items():
            columns[name] += values
    if not columns.keys() >= set(names[:needed]):
        raise ZooError(
            f"The training data must give ({', '.join(names[:needed])}) tuples, or dicts with "
            f"those keys. It gives {list(columns)}."
        )
    return columns


def training_examples(trainer: Trainer) -> Batch:
    """All the posts that the Trainer is about to train on."""
    loader = training_loader(trainer)
    dataset = getattr(loader, "dataset", None)
    if isinstance(examples := getattr(dataset, "examples", dataset), Batch):
        return examples
    columns = all_columns(loader, _POST_FIELDS, needed=2)
    examples = as_batch(columns)
    if examples.label.all() or not examples.label.any():
        raise ZooError("Training needs posts on the topic and off it. Give both labels.")
    # A random order that is the same in every process, so that the first rows are a sample.
    return examples.take(np.argsort(text_keys(examples.texts), kind="stable"))


def as_batch(batch: Any) -> Batch:
    """From (text, label, group) tuples, or dicts that may also have `gold`. Only text is needed."""
    if isinstance(batch, Batch):
        return batch
    columns = columns_of(batch, _POST_FIELDS)
    texts = pl.select(cleaned(pl.lit(pl.Series(columns["text"], dtype=pl.String)))).to_series()
    labels = columns.get("label", [False] * len(texts))
    if wrong := set(labels) - {0, 1}:
        raise ZooError(f"A label is True, False, 1 or 0, not {wrong.pop()!r}.")
    names = [str(name) for name in columns.get("group", [""] * len(texts))]
    groups = sorted(set(names) - {"", str(UNKNOWN)})
    index = {name: at for at, name in enumerate(groups)}
    known = {"group": torch.tensor([index.get(name, UNKNOWN) for name in names])}
    if "gold" in columns:
        known["gold"] = torch.tensor(columns["gold"]).long()
    return Batch.of(texts.to_list(), labels, groups=tuple(groups), **known)
