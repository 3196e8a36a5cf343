"""Both halves in one LightningModule: every validation retrieves the topic and elects from it."""

from typing import Any

import polars as pl

from zoo.relevance.module import RelevanceModule
from zoo.tables import read_events, read_users
from zoo.trending.officer import ReturningOfficer
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import TrendStream
from zoo.trending.topic import with_topic


class JointModule(RelevanceModule):
    """Logs precision, bias and election metrics together. The posts need `user` and `time`.

    Args:
        preferences: the preference model, as a plugin.
        rules: the voting rules, as plugins.
        k: how many items to elect.
        every: the length of a cycle.
    """

    def __init__(
        self,
        preferences: str | dict[str, Any] = "neighbours",
        rules: list[str | dict[str, Any]] = ["weighted", "plurality", "stv"],  # noqa: B006
        k: int = 10,
        every: str = "7d",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.settings = TrendSettings(k=k, every=every, rules=rules, model=preferences)
        self.stream: TrendStream | None = None  # of the latest validation

    def setup(self, stage: str) -> None:
        if stage != "predict":  # before training, so that a mistake in the log shows at once
            self._events = read_events(self.data.posts, self.data.layout)
            self._officer = ReturningOfficer(self.settings, self._users())
        super().setup(stage)

    def evaluation(self) -> dict[str, float]:
        def score(texts: list[str]) -> Any:
            represented = self.scorer.represent(self.encode_together(texts))
            return self.scorer.score(texts, represented).cpu().numpy()

        self.stream = TrendStream(self._officer)
        self.stream.update(with_topic(self._events, score, float(self.scorer.cut_off)))
        return super().evaluation() | self.stream.ledger.metrics()

    def _users(self) -> pl.DataFrame:
        if self.data.users is not None:
            return read_users(self.data.users, self.data.layout)
        posts = self.data.corpus.posts  # they say which group each author is in
        return read_users(
            posts.using(posts.frame.group_by("user").agg(pl.col("group").max())).read()
        )
