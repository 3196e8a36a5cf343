"""The contract for a judge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from zoo.errors import ZooError
from zoo.relevance.batch import Topic

JudgeFunction = Callable[[pl.DataFrame], Sequence[bool | None]]


class Judge(ABC):
    """Says whether posts are on the topic. Its options are its typed `__init__` arguments.

    Attributes:
        source: who answers. It is saved beside each answer.
    """

    source = "judge"

    def begin(self, topic: Topic, questions: int) -> None:  # noqa: B027 - it is optional
        """Before any training: refuse what cannot work, and say where posts will go."""

    @abstractmethod
    def answer(self, posts: pl.DataFrame, topic: Topic) -> Iterator[tuple[int, bool | None]]:
        """Yield each post's `row` and its answer, or None for no answer, as soon as it is known.

        `posts` has `row`, `id` and raw `text`. Yielding a row again changes its answer. If a post
        is left without a yield, no more are asked.
        """


class FunctionJudge(Judge):
    """A function from a frame of `id` and `text` to a list of True, False or None."""

    def __init__(self, function: JudgeFunction) -> None:
        self.function = function
        self.source = f"the function {getattr(function, '__name__', type(function).__name__)}"

    def answer(self, posts: pl.DataFrame, topic: Topic) -> Iterator[tuple[int, bool | None]]:
        answers = list(self.function(posts.select("id", "text")))
        if len(answers) != len(posts) or any(a not in (True, False, None) for a in answers):
            raise ZooError(
                f"The judge must return True, False or None for each of the {len(posts)} posts, "
                f"not {answers!r:.80}."
            )
        for row, answer in zip(posts["row"], answers):
            yield row, None if answer is None else bool(answer)
