"""Posts and keywords as Lightning's data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import polars as pl
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from zoo.errors import ZooError, choices_hint
from zoo.relevance.answers import answers_of
from zoo.relevance.audit import audit_keywords
from zoo.relevance.batch import UNKNOWN, Batch, Topic
from zoo.relevance.corpus import Corpus, post_keys, sampled_rows
from zoo.relevance.keywords import Keywords, read_exclusions
from zoo.support.text import cleaned
from zoo.tables import Layout, Source, scan_posts
from zoo.tables.frames import as_table
from zoo.tables.sources import located
from zoo.training.loaders import loader_of
from zoo.training.parts import Parts

_EVALUATED_AT_ONCE = 2048
_MAX_VALIDATED = 20_000
_POSTS_PER_MATCH, _MIN_MATCHES = 150, 50


class PostsData(LightningDataModule):
    """Weak labels from keywords, on a sample of bounded size.

    Args:
        posts: a table with a `text` column, as a path or a data frame, or a list of strings. A
            recipe without it is simulated.
        keywords: a file with a keyword on each line, a shipped list's name, or a list.
        about: the topic's name.
        exclude: phrases or example posts of what the topic is not, given as keywords are.
        labels: one or more tables of answers: a `label`, with the post's `id` or `text`.
        users: a table that gives each `user` a `group`.
        columns: other names for columns, as in {text: body, gold: on_topic}, and `encoding`.
        substring: match keywords inside words too.
        leaning: train only on the keywords that the audit finds to lean to this group.
        held_out: keywords to keep out of training, to measure the recall of their posts.
        negatives: `equal` draws as many posts without keywords as with, as Guo et al. do.
        use_gold: train on the gold labels of training rows, where they have one.
        val_share: the share of posts for validation, unless a `split` column names some.
        test_share: the share of posts for testing, unless there is a `split` column.
        max_examples: the most random posts to train on.
        sample: use only this many random posts, for a quick look.
        batch_size: examples in a training step, on each device.
        seed: for the samples and the split.
        keep_copies: train on every copy of a post. Otherwise copies and retweets count once.
        max_matches: where the random posts hold fewer matches, others join them up to this many.
            By default it is one for every 150 of max_examples, since self-training would take more
            for a common topic. Under `negatives="equal"` it is half of max_examples.

    Examples:
        >>> posts = pl.DataFrame({"text": ["Rents are up", "We won", "New bridge", "Rent strike"]})
        >>> examples = PostsData(posts, ["rent"], val_share=0, test_share=0).train_set
        >>> sorted(text for text, label in zip(examples.texts, examples.label) if label)
        ['Rent strike', 'Rents are up']
    """

    def __init__(
        self,
        posts: str | Source = None,
        keywords: str | list[str] | None = None,
        users: str | Source = None,
        columns: dict[str, str] | None = None,
        substring: bool = False,
        leaning: str | None = None,
        held_out: list[str] | None = None,
        negatives: Literal["all", "equal"] = "all",
        use_gold: bool = False,
        val_share: float = 0.1,
        test_share: float = 0.1,
        max_examples: int = 50_000,
        sample: int | None = None,
        batch_size: int = 256,
        seed: int = 0,
        about: str | None = None,
        exclude: str | list[str] | None = None,
        labels: str | Source = None,
        keep_copies: bool = False,
        max_matches: int | None = None,
    ) -> None:
        super().__init__()
        # A checkpoint holds plain values, and no posts.
        self.save_hyperparameters(
            ignore=["posts", "users", "keywords", "exclude", "labels"], logger=False
        )
        if min(val_share, test_share) < 0 or val_share + test_share >= 1:
            raise ZooError("val_share and test_share must leave some posts to train on.")
        if min(max_examples, batch_size, 1 if sample is None else sample) < 1:
            raise ZooError("max_examples, batch_size and sample must be at least 1.")
        self.posts, self.keywords, self.users = as_table(posts), keywords, users
        self.layout = cast(Layout, columns or {})
        self.substring, self.leaning, self.held_out = substring, leaning, held_out or []
        self.negatives, self.use_gold = negatives, use_gold
        self.val_share, self.test_share = val_share, test_share
        self.max_examples, self.max_matches, self.sample = max_examples, max_matches, sample
        self.batch_size, self.seed, self.keep_copies = batch_size, seed, keep_copies
        self.about, self.exclude = (about or "").strip(), exclude
        self.labels = labels if isinstance(labels, list) else [] if labels is None else [labels]
        self.earlier_answers: pl.DataFrame | None = None  # a judge's, in the run's folder

    @cached_property
    def corpus(self) -> Corpus:
        keywords = None
        if self.keywords is not None:
            keywords = Keywords.read(self.keywords, self.substring, self.layout.get("encoding"))
        posts = scan_posts(self.posts, self.users, self.layout)
        answers = answers_of(posts, self.labels, self.layout, self.earlier_answers)
        corpus = Corpus(posts, keywords, self.seed, answers)
        if self.sample and self.sample < len(corpus):
            rows = np.union1d(sampled_rows(len(corpus), self.sample, self.seed), answers["row"])
            corpus = Corpus(
                posts.using(posts.at_rows(rows).read().lazy()), keywords, self.seed, answers
            )
        return corpus

    @property
    def answers(self) -> pl.DataFrame:
        """`row`, `id`, `label` and `source` of each post that was asked about."""
        return self.corpus.answers

    @cached_property
    def topic(self) -> Topic:
        listed = self.corpus.keywords
        keywords = [listed.words[at] for at in self.trained_keywords] if listed else []
        exclude = [] if self._exclusions is None else self._exclusions.words
        plain = pl.select(cleaned(pl.lit(pl.Series(exclude, dtype=pl.String)))).to_series()
        return Topic(tuple(keywords), self.about, tuple(plain.str.strip_chars('"')))

    @cached_property
    def _exclusions(self) -> Keywords | None:
        if self.exclude is None:
            return None
        return read_exclusions(self.exclude, self.layout.get("encoding"))

    @cached_property
    def trained_keywords(self) -> list[int]:
        """Indexes of the keywords that label the training posts."""
        keywords = self.corpus.keywords
        if keywords is None:
            raise ZooError("Training needs keywords. Name a file with --data.keywords.")
        words = [word.lower() for word in keywords.words]
        if unknown := [word for word in self.held_out if word.lower() not in words]:
            hint = choices_hint(unknown[0], words)
            raise ZooError(f"held_out: {unknown[0]!r} is not a keyword. {hint}")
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
        half = self.max_examples // 2 + 1
        usual = max(self.max_examples // _POSTS_PER_MATCH, _MIN_MATCHES)
        matches = self.max_matches or (half if self.negatives == "equal" else usual)
        rows = self.corpus.sample(self.max_examples, matches, half if self.use_gold else 0)
        return self.corpus.with_splits(rows, self.val_share, self.test_share)

    @cached_property
    def train_rows(self) -> pl.DataFrame:
        positive = self._label(self.trained_keywords, self.use_gold)
        rows = self._rows.filter(split="train")
        if not self.keep_copies:
            kind = pl.struct(
                pl.lit(post_keys(rows["text"])).alias("key"),
                positive.alias("label"),
                self._answer(self.use_gold),
            )
            rows = rows.filter(kind.is_first_distinct())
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
            answered = self._answer(self.use_gold).is_not_null()
            rows = rows.filter(positive | answered | (blank & (blank.cum_sum() <= positives)))
        return rows

    @cached_property
    def train_set(self) -> Batch:
        examples = self._examples(self.train_rows, self.use_gold)
        if not examples.label.any():
            raise ZooError("The exclusions take back every match. Narrow them, or add keywords.")
        # A split column may put copies of a post on both sides. That is the user's choice.
        others = post_keys(self._rows.filter(pl.col("split") != "train")["text"]).view(np.int64)
        return replace(examples, key=examples.key * ~torch.isin(examples.key, torch.tensor(others)))

    @cached_property
    def val_set(self) -> Batch:
        return self._examples(self._rows.filter("uniform", split="val").head(_MAX_VALIDATED))

    @cached_property
    def test_set(self) -> Batch:
        parts = (self.corpus.with_splits(b, 0, self.test_share) for b in self.corpus.batches())
        rows = pl.concat(part.filter(split="test") for part in parts)
        if rows.is_empty():
            raise ZooError(
                f"{self.corpus.posts.name} has no test rows. Train with zoo fit and a "
                "data.test_share above 0, or give other posts with one."
            )
        return self._examples(rows)

    def resolved_options(self) -> dict[str, Any]:
        """The options, with paths made absolute and the keywords written out."""
        keywords = self.corpus.keywords and self.corpus.keywords.words
        tables = {"posts": located(self.posts), "keywords": keywords, "users": located(self.users)}
        labels = [*map(located, self.labels)] or None
        return tables | dict(self.hparams) | {"exclude": located(self.exclude), "labels": labels}

    def train_dataloader(self) -> DataLoader[Any]:
        return loader_of(self.train_set, self.batch_size, shuffle=True)

    def val_dataloader(self) -> Any:
        return loader_of(self.val_set, _EVALUATED_AT_ONCE) if len(self.val_set) else []

    def test_dataloader(self) -> DataLoader[Any]:
        return loader_of(self.test_set, _EVALUATED_AT_ONCE)

    def predict_dataloader(self) -> Parts:
        return Parts(self.corpus)

    def _examples(self, rows: pl.DataFrame, use_gold: bool = False) -> Batch:
        listed = self.corpus.keywords.words if self.corpus.keywords else []
        words = {at: listed[at] for at in self.trained_keywords} if listed else {}
        matches = [
            [words[at] for at in found if at in words] for found in rows["keywords"].to_list()
        ]
        matched = torch.tensor([bool(found) for found in matches], dtype=torch.bool)
        excluded = torch.zeros_like(matched)
        if self._exclusions is not None:
            for at, phrases in (
                self._exclusions.find(rows["text"]).group_by("at").agg("keyword").rows()
            ):
                # "ice cream" takes back the match of "ice". Another keyword outweighs an exclusion.
                held = " ".join(self.topic.exclude[phrase].lower() for phrase in phrases)
                excluded[at] = all(word.strip('"').lower() in held for word in matches[at])
        answer = _tensor(rows, self._answer(use_gold).cast(pl.Int8).fill_null(UNKNOWN))
        answered = answer != UNKNOWN
        return Batch.of(
            rows["text"].to_list(),
            torch.where(answered, answer == 1, matched & ~excluded),
            row=_tensor(rows, pl.col("row").cast(pl.Int64)),
            answered=answered,
            excluded=excluded,
            group=_tensor(rows, pl.col("group").cast(pl.Int64)),
            gold=_tensor(rows, pl.col("gold")),
            held_out=_tensor(rows, pl.col("keywords").list.len() > 0) & ~matched,
            key=torch.tensor(post_keys(rows["text"]).view(np.int64)),
            matches=matches,
            groups=tuple(self.corpus.groups),
            topic=self.topic,
        )

    @staticmethod
    def _answer(use_gold: bool) -> pl.Expr:
        """An answer that was given or, with `use_gold`, else the gold label."""
        gold = pl.when(pl.lit(use_gold) & (pl.col("gold") != UNKNOWN)).then(pl.col("gold") == 1)
        return pl.col("answer").fill_null(gold)

    @classmethod
    def _label(cls, keywords: Sequence[int], use_gold: bool) -> pl.Expr:
        wanted = pl.lit(list(keywords), pl.List(pl.Int32))
        matched = pl.col("keywords").list.set_intersection(wanted).list.len() > 0
        return cls._answer(use_gold).fill_null(matched)


def _tensor(rows: pl.DataFrame, column: pl.Expr) -> Tensor:
    return torch.tensor(rows.with_columns(value=column)["value"].to_numpy())
