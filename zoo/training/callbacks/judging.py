"""Asking a judge about the posts that the model can learn most from."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from lightning import Callback, Trainer

from zoo.relevance.answers import FOUND, AnswerLog
from zoo.relevance.batch import Batch
from zoo.relevance.correction import answer_keys
from zoo.relevance.fitting import encode_together
from zoo.relevance.imputation import encode_rows
from zoo.relevance.judge import Judge
from zoo.relevance.questions import doubt_of, most_uncertain
from zoo.relevance.scorer import Scorer
from zoo.relevance.word_model import best_of
from zoo.support.progress import note
from zoo.training.posts_data import PostsData

_ROUNDS, _MIN_ROUND, _MAX_ROUND = 5, 10, 20  # questions between two refits
_ENCODED = 300  # more posts before each round, where training has not encoded them all


class AskJudge(Callback):
    """When a `RelevanceModule` has been fitted: ask, refit, and ask again, up to `questions` posts.

    Attributes:
        answers: those given here, in the form of `PostsData.answers`.
    """

    def __init__(self, judge: Judge, questions: int, log: AnswerLog) -> None:
        self.judge, self.questions, self.log_file = judge, questions, log
        self._given: dict[int, tuple[str | None, str, bool | None]] = {}  # id, text, label by row

    @property
    def answers(self) -> pl.DataFrame:
        rows = [
            (row, id_, label, self.judge.source) for row, (id_, _, label) in self._given.items()
        ]
        return pl.DataFrame(rows, FOUND.schema, orient="row")

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        data, scorer = trainer.datamodule, pl_module.to(trainer.strategy.root_device).scorer  # type: ignore[attr-defined]
        scorer.eval()
        posts = data.train_set.to("cpu")
        tuned = (
            encode_together(scorer, posts.texts) if pl_module.examples.features is None else None
        )
        unasked = ~np.isin(posts.row.numpy(), data.answers["row"].to_numpy())
        size = min(max(self.questions // _ROUNDS, _MIN_ROUND), _MAX_ROUND)
        copies, left = answer_keys(posts.texts).numpy(), self.questions
        while left > 0:
            scores, examples = _scores(scorer, pl_module.examples, tuned), pl_module.examples
            if examples.imputed is not None:  # the answers may point to posts not yet encoded
                encode_rows(scorer, examples, best_of(scores, examples.imputed.numpy(), _ENCODED))
                scores = _scores(scorer, examples, tuned)
            may_ask = unasked & examples.has_own_features.numpy()
            doubt = np.where(may_ask, doubt_of(scores, scorer.threshold), -np.inf)
            chosen = most_uncertain(doubt, posts.group.numpy(), copies, min(size, left))
            chosen = trainer.strategy.broadcast(chosen)
            if not len(chosen):
                break
            unasked &= ~np.isin(copies, copies[chosen])
            rows = posts.row.numpy()[chosen]
            if trainer.is_global_zero:
                self._ask(data, posts, rows)
            self._given = trainer.strategy.broadcast(self._given)
            pl_module.refit(self._with_answers(posts))
            left = left - len(rows) if self._given.keys() >= set(rows.tolist()) else 0
        if trainer.is_global_zero:
            labels = self.answers["label"]
            note(
                f"The judge said yes to {labels.sum():,} posts and no to {(~labels).sum():,}, and "
                f"left {labels.null_count():,} open. The answers are in {self.log_file.path}."
            )

    def _ask(self, data: PostsData, posts: Batch, rows: np.ndarray) -> None:
        table = data.corpus.posts.at_rows(rows.astype(np.uint32)).read().select("row", "id", "text")
        # Not by group or score, either of which would tell a person something.
        table = table.sort(pl.col("text").hash())
        asked = {row: (id_, text) for row, id_, text in table.rows()}
        asked |= {row: (id_, text) for row, (id_, text, _) in self._given.items()}
        for row, label in self.judge.answer(table, posts.topic):
            self.log_file.add(*asked[row], label, self.judge.source)
            self._given[row] = (*asked[row], label)

    def _with_answers(self, posts: Batch) -> Batch:
        labels = {row: label for row, (*_, label) in self._given.items() if label is not None}
        rows = posts.row.tolist()
        answered = torch.tensor([row in labels for row in rows])
        label = torch.tensor([labels.get(row, False) for row in rows]).where(answered, posts.label)
        changes = {"label": label, "target": label.float(), "answered": posts.answered | answered}
        return replace(posts, **changes)  # type: ignore[arg-type]


@torch.no_grad()
def _scores(scorer: Scorer, examples: Batch, tuned: torch.Tensor | None) -> np.ndarray:
    """`tuned` are the features of an encoder that was trained, which the examples lack."""
    examples = examples.to(scorer.device)
    features = examples.features if tuned is None else tuned
    represented = scorer.represent(examples.texts, features, examples.columns)
    return scorer.score(examples.texts, represented).cpu().numpy()
