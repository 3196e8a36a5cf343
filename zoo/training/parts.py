"""The numbered batches in which a whole corpus is scored."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl
import torch
from torch import Tensor

from zoo.relevance.corpus import Corpus
from zoo.relevance.scorer import Scorer
from zoo.relevance.screen import part_size, screen
from zoo.support.parallel import process_rank

PREDICT_ROWS = 8192


@dataclass
class Part:
    number: int
    posts: pl.DataFrame
    screen_at: float | None = None  # encode only the posts that may reach this score
    seed: int = 0

    @property
    def texts(self) -> list[str]:
        return self.posts["text"].to_list()

    def screened(self, scorer: Scorer) -> Tensor:
        """The scores. What else the screen found joins `posts`."""
        assert self.screen_at is not None
        wanted = (pl.col("keywords").list.len() > 0) | pl.col("answer").is_not_null()
        found = screen(scorer, self.posts.with_columns(wanted=wanted), self.screen_at, self.seed)
        self.posts = self.posts.with_columns(**found._asdict())
        return torch.from_numpy(found.score)


@dataclass
class Parts:
    """They are dealt to the processes in turn, so that none is padded or repeated.

    Under a screen they are large, and every process gets each one and encodes a share of it.
    """

    corpus: Corpus
    screen_at: float | None = None
    done: Collection[int] = ()  # the numbers of those that an earlier run has scored

    @property
    def rows(self) -> int:
        return PREDICT_ROWS if self.screen_at is None else part_size(len(self.corpus))

    def __iter__(self) -> Iterator[Part]:
        rank, processes = process_rank() if self.screen_at is None else (0, 1)
        for number, posts in enumerate(self.corpus.batches(self.rows)):
            if number % processes == rank and number not in self.done:
                yield Part(number, posts, self.screen_at, self.corpus.seed)
