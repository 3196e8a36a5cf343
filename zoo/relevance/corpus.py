"""A table of posts read as labelled rows: cleaned, matched, split and, if large, sampled."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from zoo.relevance.answers import FOUND
from zoo.relevance.keywords import Keywords
from zoo.support.hashing import Keys, counter_keys, random_rows, text_keys
from zoo.support.progress import progress
from zoo.support.text import cleaned
from zoo.tables import Table
from zoo.tables.posts import census
from zoo.tables.values import in_order, parse_labels, refuse_unread

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_MAX_KEPT_BYTES = 2**28
_SAME_POST = 80  # characters; a retweet is often cut short after them


def post_keys(texts: pl.Series, seed: int = 0) -> Keys:
    """A key for each cleaned post, which its copies and retweets share."""
    gist = texts.str.to_lowercase().str.replace(r"^(rt\b\W*)+", "")
    return text_keys(gist.str.replace_all(r"\W+", "").str.head(_SAME_POST), seed)


def sampled_rows(rows: int, sample: int | None, seed: int) -> np.ndarray:
    """Those that a quick look at `sample` posts takes, in order."""
    return np.sort(random_rows(rows, sample, seed)) if sample else np.arange(rows)


@dataclass
class Corpus:
    posts: Table
    keywords: Keywords | None
    seed: int = 0
    answers: pl.DataFrame = field(default_factory=lambda: FOUND)  # `row` and `label`
    _kept: pl.DataFrame | None = field(default=None, init=False, repr=False)

    @cached_property
    def _census(self) -> pl.DataFrame:
        return census(self.posts, pl.col("group"))

    @cached_property
    def groups(self) -> list[str]:
        return in_order(self._census["group"])

    def __len__(self) -> int:
        return int(self._census["posts"].sum())

    def batches(self, rows: int = 50_000) -> Iterator[pl.DataFrame]:
        """`row`, `id`, cleaned `text`, `group` as an index, `gold`, `split`, matched `keywords`,
        and the `answer`, if there is one. A corpus that fits in memory is prepared only once."""
        if self._kept is not None:
            yield from self._kept.iter_slices(rows)
            return
        kept, size = list[pl.DataFrame](), 0.0
        for batch in self._prepared(rows):
            size += batch.estimated_size()
            kept = [*kept, batch] if size <= _MAX_KEPT_BYTES else []
            yield batch
        self._kept = pl.concat(kept) if kept else None

    def _prepared(self, rows: int) -> Iterator[pl.DataFrame]:
        group = pl.col("group").cast(pl.Enum(self.groups)).to_physical().cast(pl.Int32)
        frame = self.posts.frame.with_columns(cleaned(pl.col("text")), group.fill_null(-1))
        answer = pl.col("row").replace_strict(
            self.answers["row"], self.answers["label"], default=None, return_dtype=pl.Boolean
        )
        absent = [name for name in ("gold", "split") if name not in self.posts.columns]
        frame = frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
        for batch in self.posts.using(frame).batches(rows):

            def place(at: int, rows: pl.Series = batch["row"]) -> str:
                return self.posts.place(rows[at])

            gold = parse_labels(batch["gold"], place).cast(pl.Int8).fill_null(-1)
            split = batch["split"].replace_strict(_SPLITS, default=None, return_dtype=pl.String)
            remedy = "Write train, val or test, or rename the column."
            split = refuse_unread(batch["split"], split, place, remedy)
            yield batch.select("row", "id", "text", "group").with_columns(
                gold, split, self._matches(batch["text"]), answer=answer
            )

    def sample(self, ordinary: int, matches: int, gold: int) -> pl.DataFrame:
        """A random `ordinary` posts of each split, and up to so many `matches` and `gold` labels.

        `uniform` marks the first kind, among which the topic is as common as in the corpus.
        """
        matched, has_gold = pl.col("keywords").list.len() > 0, pl.col("gold") >= 0
        place = pl.col("draw").rank("ordinal")
        uniform = place.over("split") <= ordinary
        wanted = uniform | pl.col("answer").is_not_null()
        for kind, most in ((matched, matches), (has_gold, gold)):
            wanted |= kind & (place.over("split", kind) <= most)
        kept = pl.DataFrame()
        with progress("Matching keywords", len(self)) as advance:
            for batch in self.batches():
                draw = counter_keys(batch["row"].to_numpy(), self.seed << 32)
                batch = batch.drop("id").with_columns(draw=draw).filter(pl.col("text") != "")
                kept = (
                    pl.concat([kept, batch]).filter(wanted) if len(kept) else batch.filter(wanted)
                )
                # Copying lets go of the buffers of all the rows that were dropped.
                kept = kept.with_columns(pl.col("text") + "")
                advance(len(draw))
        return kept.with_columns(uniform=uniform).sort("draw")

    def with_splits(self, rows: pl.DataFrame, val_share: float, test_share: float) -> pl.DataFrame:
        """Keep a supplied split. Otherwise draw one by text, so that copies stay together.

        A post with an answer is always trained on.
        """
        supplied = "split" in self.posts.columns
        draw = pl.lit(post_keys(rows["text"], self.seed) / 2**64)
        test = pl.col("split") == "test" if supplied else draw < test_share
        val = draw >= 1 - val_share
        if supplied:
            val = (pl.col("split") == "val") | (val & pl.lit(not self._has_val))
        answered = pl.when(pl.col("answer").is_not_null()).then(pl.lit("train"))
        split = answered.when(test).then(pl.lit("test")).when(val).then(pl.lit("val"))
        return rows.with_columns(split=split.otherwise(pl.lit("train")))

    @cached_property
    def _has_val(self) -> bool:
        named = pl.col("split").is_in([name for name, split in _SPLITS.items() if split == "val"])
        return bool(self.posts.using(self.posts.frame.select(named.any())).read().item())

    def _matches(self, texts: pl.Series) -> pl.Series:
        none = pl.lit([], pl.List(pl.Int32))
        rows = pl.select(at=pl.int_range(len(texts), dtype=pl.UInt32))
        if self.keywords is None:
            return rows.with_columns(keywords=none)["keywords"]
        found = self.keywords.find(texts).group_by("at").agg(keywords=pl.col("keyword").sort())
        rows = rows.join(found, on="at", how="left", maintain_order="left")
        return rows.select(pl.col("keywords").fill_null(none)).to_series()
