"""Posts and keywords as Lightning's data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, cast

import polars as pl
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from zoo.errors import ZooError, choices_hint
from zoo.hashing import luckiest
from zoo.relevance.audit import audit_keywords
from zoo.relevance.corpus import Corpus
from zoo.relevance.head import UNKNOWN, Batch
from zoo.relevance.keywords import Keywords
from zoo.tables import Layout, Source, scan_posts

PREDICT_ROWS = 8192
_EVALUATED_AT_ONCE = 2048
_MOST_VALIDATED = 20_000


class PostsData(LightningDataModule):
    """Weak labels from keywords, on a sample of bounded size.

    Args:
        posts: a table with a `text` column. Left out, it is the simulated platform's.
        keywords: a file with a keyword on each line, a shipped list's name, or a list.
        users: a table that gives each `user` a `group`.
        columns: other names for columns, as in {text: body, gold: on_topic}, and `encoding`.
        substring: match keywords inside words too.
        leaning: train only on the keywords that the audit finds to lean to this group.
        held_out: keywords to keep out of training, to measure the recall of their posts.
        negatives: `equal` draws as many posts without keywords as there are with, like the paper.
        balance_groups: weigh examples so that each group counts the same on and off the topic.
        use_gold: train on the gold labels of training rows, where they have one.
        val_share: the share of posts for validation, unless a `split` column names some.
        test_share: the share of posts for testing, unless there is a `split` column.
        max_examples: the most random posts to train on; up to half as many matches join them.
        sample: use only this many random posts, for a quick look.
        batch_size: examples in a training step, on each device.
        seed: for the samples and the split.
    """

    def __init__(
        self,
        posts: str | None = None,
        keywords: str | list[str] | None = None,
        users: str | None = None,
        columns: dict[str, str] | None = None,
        substring: bool = False,
        leaning: str | None = None,
        held_out: list[str] | None = None,
        negatives: Literal["all", "equal"] = "all",
        balance_groups: bool = False,
        use_gold: bool = False,
        val_share: float = 0.1,
        test_share: float = 0.1,
        max_examples: int = 50_000,
        sample: int | None = None,
        batch_size: int = 256,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if min(val_share, test_share) < 0 or val_share + test_share >= 1:
            raise ZooError("val_share and test_share must leave some posts to train on.")
        if min(max_examples, batch_size, 1 if sample is None else sample) < 1:
            raise ZooError("max_examples, batch_size and sample must be at least 1.")
        self.posts: Source = posts
        self.users: Source = users
        self.keywords = keywords
        self.layout = cast(Layout, columns or {})
        self.substring, self.leaning, self.held_out = substring, leaning, held_out or []
        self.negatives, self.balance_groups, self.use_gold = negatives, balance_groups, use_gold
        self.val_share, self.test_share = val_share, test_share
        self.max_examples, self.sample = max_examples, sample
        self.batch_size, self.seed = batch_size, seed
        self.skipped_batches: set[int] = set()  # of prediction, which an earlier run has scored

    @cached_property
    def corpus(self) -> Corpus:
        keywords = None
        if self.keywords is not None:
            keywords = Keywords.read(self.keywords, self.substring, self.layout.get("encoding"))
        posts = scan_posts(self.posts, self.users, self.layout)
        corpus = Corpus(posts, keywords, self.seed)
        if self.sample and self.sample < len(corpus):
            chosen = posts.at_rows(luckiest(len(corpus), self.sample, self.seed)).read()
            corpus = Corpus(posts.using(chosen.lazy()), keywords, self.seed)
        return corpus

    @cached_property
    def trained_keywords(self) -> list[int]:
        """Indexes of the keywords that label the training posts."""
        keywords = self.corpus.keywords
        if keywords is None:
            raise ZooError("Training needs keywords. Name a file with --data.keywords.")
        words = [word.lower() for word in keywords.words]
        for word in {word.lower() for word in self.held_out}.difference(words):
            raise ZooError(f"held_out: {word!r} is not a keyword. {choices_hint(word, words)}")
        chosen = [at for at, word in enumerate(words) if word not in map(str.lower, self.held_out)]
        if self.leaning is not None:
            leans = audit_keywords(self.corpus.posts, keywords).keywords
            chosen = [at for at in chosen if leans[at].leaning.lower() == self.leaning.lower()]
        if not chosen:
            raise ZooError(
                f"No keyword of {keywords.name} is left by leaning={self.leaning} and "
                f"held_out={self.held_out}. zoo audit shows how each one leans."
            )
        return chosen

    @cached_property
    def _rows(self) -> pl.DataFrame:
        rows = self.corpus.sample(self.max_examples, self.max_examples // 2 + 1, self.use_gold)
        return self.corpus.with_splits(rows, self.val_share, self.test_share)

    @cached_property
    def train_rows(self) -> pl.DataFrame:
        positive = self._label(self.trained_keywords, self.use_gold)
        rows = self._rows.filter(split="train")
        positives, name = rows.select(positive.sum()).item(), self.corpus.posts.name
        if not positives:
            assert self.corpus.keywords
            anywhere = self._rows.select(positive.any()).item()
            raise self.corpus.keywords.no_match(
                f"the training rows of {name}" if anywhere else name
            )
        if positives == len(rows):
            raise ZooError(
                f"The keywords match every training post in {name}, so nothing shows what is off "
                "the topic. Add posts on other topics, or narrow the list."
            )
        if self.negatives == "equal":
            blank = ~positive & (pl.col("keywords").list.len() == 0)
            judged = pl.lit(self.use_gold) & (pl.col("gold") != UNKNOWN)
            rows = rows.filter(positive | judged | (blank & (blank.cum_sum() <= positives)))
        return rows

    @cached_property
    def train_set(self) -> Batch:
        return self.labelled(self.train_rows, self.trained_keywords, self.use_gold)

    @cached_property
    def val_set(self) -> Batch:
        rows = self._rows.filter("uniform", split="val").head(_MOST_VALIDATED)
        return self.labelled(rows, self.trained_keywords)

    @cached_property
    def test_set(self) -> Batch:
        parts = (self.corpus.with_splits(b, 0, self.test_share) for b in self.corpus.batches())
        rows = pl.concat(part.filter(split="test") for part in parts)
        if rows.is_empty():
            raise ZooError(f"{self.corpus.posts.name} has no test rows. Raise data.test_share.")
        return self.labelled(rows, self.trained_keywords if self.keywords is not None else [])

    def labelled(
        self, rows: pl.DataFrame, keywords: Sequence[int], use_gold: bool = False
    ) -> Batch:
        label = _tensor(rows, self._label(keywords, use_gold))
        matched = _tensor(rows, pl.col("keywords").list.len() > 0)
        return Batch(
            rows["text"].to_list(),
            row=_tensor(rows, pl.col("row").cast(pl.Int64)),
            target=label.float(),
            label=label,
            weight=torch.ones(len(rows)),
            group=_tensor(rows, pl.col("group").cast(pl.Int64)),
            gold=_tensor(rows, pl.col("gold")),
            held_out=matched & ~_tensor(rows, self._label(keywords, False)),
        )

    def balanced(self, examples: Batch) -> Batch:
        """With `balance_groups`, reweigh so that the group says nothing about the target."""
        if not self.balance_groups:
            return examples
        if len(self.corpus.groups) < 2:
            raise ZooError("balance_groups needs groups. Give a group column, or data.users.")
        members = examples.group[:, None] == torch.arange(len(self.corpus.groups)).to(
            examples.group
        )
        weight = torch.zeros_like(examples.weight)
        for share in (examples.target, 1 - examples.target):
            mass = share @ members.float()
            fair = mass.sum() / (mass > 0).sum().clamp(min=1) / mass.clamp(min=1)
            weight += share * torch.where(examples.group == UNKNOWN, 1, fair[examples.group])
        return replace(examples, weight=weight)

    def train_dataloader(self) -> DataLoader[Any]:
        return _loader(self.train_set, self.batch_size, shuffle=True)

    def val_dataloader(self) -> Any:
        return _loader(self.val_set, _EVALUATED_AT_ONCE) if len(self.val_set) else []

    def test_dataloader(self) -> DataLoader[Any]:
        return _loader(self.test_set, _EVALUATED_AT_ONCE)

    def predict_dataloader(self) -> Iterator[tuple[int, pl.DataFrame]]:
        """Numbered batches, dealt to the processes in turn, so that none is padded or repeated."""
        assert self.trainer
        for number, batch in enumerate(self.corpus.batches(PREDICT_ROWS)):
            mine = number % self.trainer.world_size == self.trainer.global_rank
            if mine and number not in self.skipped_batches:
                yield number, batch

    @staticmethod
    def _label(keywords: Sequence[int], use_gold: bool) -> pl.Expr:
        wanted = pl.lit(list(keywords), pl.List(pl.Int32))
        matched = pl.col("keywords").list.set_intersection(wanted).list.len() > 0
        judged = pl.lit(use_gold) & (pl.col("gold") != UNKNOWN)
        return pl.when(judged).then(pl.col("gold") == 1).otherwise(matched)


def _tensor(rows: pl.DataFrame, column: pl.Expr) -> Tensor:
    return torch.tensor(rows.with_columns(value=column)["value"].to_numpy())


def _loader(examples: Batch, batch_size: int, shuffle: bool = False) -> DataLoader[Any]:
    indexes: Any = range(len(examples))
    return DataLoader(indexes, batch_size=batch_size, shuffle=shuffle, collate_fn=examples.take)
