"""What a judge must do. The check puts three invented posts to it."""

import polars as pl

from zoo import registry
from zoo.relevance.batch import Topic
from zoo.testing.problems import unless

_POSTS = pl.DataFrame(
    {
        "row": [7, 3, 5],
        "id": ["a", "b", None],
        "text": ["Housing costs too much", "We won the cup", "Öffentlicher Nahverkehr 住宅"],
    }
)


class JudgeChecks:
    def __init__(self, spec: registry.Spec) -> None:
        self.judge = registry.create("judges", spec)

    def must_answer_each_post_by_its_row(self) -> str | None:
        topic = Topic(("rent",), "housing")
        self.judge.begin(topic, len(_POSTS))
        answers = dict(self.judge.answer(_POSTS, topic))
        if answers.keys() != set(_POSTS["row"]):
            return f"it answered the rows {list(answers)}, not {_POSTS['row'].to_list()}"
        plain = all(answer is None or isinstance(answer, bool) for answer in answers.values())
        return unless(plain, "an answer is not True, False or None")

    def must_name_its_source(self) -> str | None:
        return unless(isinstance(self.judge.source, str) and self.judge.source, "it has none")
