"""Election metrics after each validation and test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import torch
from lightning import Callback, Trainer

from zoo import registry
from zoo.elections.election import hold_election
from zoo.elections.metrics import flat_metrics, measure
from zoo.errors import ZooError
from zoo.support.parallel import all_gather, own_share
from zoo.tables import read_events, read_users
from zoo.training.posts_data import PostsData
from zoo.trending.cycle import CycleRunner, Tables
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import TrendStream
from zoo.trending.topic import with_topic


class TopicElections(Callback):
    """Elects trends from the posts that a module selects, and logs the election metrics.

    It serves any module that, called on texts, gives their scores. The Trainer's data module must
    be a `PostsData` whose posts have `user` and `time`.

    Args:
        preferences: the preference model, as a plugin.
        rules: the voting rules, as plugins.
        k: how many items to elect.
        every: the length of a cycle.

    Examples:
        >>> from zoo.simulation import Platform
        >>> elections = TopicElections(rules=["stv"], k=3)
        >>> trainer = Trainer(max_epochs=1, callbacks=[elections])
        >>> data = PostsData(Platform().posts, ["rent", "tenant"])
        >>> trainer.fit(zoo.RelevanceModule(encoder="ngram"), data)
        >>> elections.stream.ledger.winners["rank"].max()
        3
    """

    def __init__(
        self,
        preferences: registry.Spec = "neighbours",
        rules: Sequence[registry.Spec] = ("weighted", "plurality", "stv"),
        k: int = 10,
        every: str = "7d",
    ) -> None:
        self.settings = TrendSettings(k=k, every=every, rules=rules, model=preferences)
        self.stream: TrendStream | None = None  # of the latest validation or test

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        """Reads the log before training, so that a mistake in it shows at once."""
        if stage == "predict":
            return
        data = trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, PostsData):
            raise ZooError("Elections need the posts' authors and times. Give a zoo.PostsData.")
        self._events = read_events(data.posts, data.layout)
        self._runner = CycleRunner(self.settings, Tables(_users(data)))

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        def score(posts: pl.DataFrame) -> np.ndarray:
            mine = posts["text"][own_share(len(posts))].to_list()
            scores = torch.as_tensor(pl_module(mine) if mine else []).double().cpu()
            return torch.cat(all_gather(scores)).numpy()

        if not trainer.sanity_checking:
            self.stream = TrendStream(self._runner)
            threshold = getattr(pl_module, "threshold", 0.5)
            self.stream.update(with_topic(self._events, score, threshold))
            metrics = self.stream.ledger.metrics().items()
            pl_module.log_dict({name: float(value) for name, value in metrics})

    on_test_epoch_end = on_validation_epoch_end


class ProfileElections(Callback):
    """Counts the ballots that a module's method `profile()` returns, and logs the metrics.

    Args:
        rules: the voting rules, as plugins.
        k: how many items to elect.

    Examples:
        >>> from zoo.simulation import simulate_ratings
        >>> elections = ProfileElections(["borda"], k=2)
        >>> trainer = Trainer(max_epochs=1, callbacks=[elections])
        >>> trainer.fit(zoo.FactorModule(rank=4), zoo.RatingsData(simulate_ratings()))
        >>> len(elections.winners["borda"])
        2
    """

    def __init__(self, rules: Sequence[registry.Spec] = ("stv",), k: int = 10) -> None:
        self.rules, self.k = registry.create_all("rules", rules), k
        self.winners: dict[str, list[str]] = {}  # of the latest validation or test, by rule

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        profile = pl_module.profile().shard()
        lists = {
            name: hold_election(rule, profile, self.k).winners for name, rule in self.rules.items()
        }
        self.winners = {name: [profile.names[i] for i in items] for name, items in lists.items()}
        for name, served in measure(profile, lists).items():
            metrics = flat_metrics(served).items()
            pl_module.log_dict({f"election/{name}/{key}": value for key, value in metrics})

    on_test_epoch_end = on_validation_epoch_end


def _users(data: PostsData) -> pl.DataFrame:
    if data.users is not None:
        return read_users(data.users, data.layout)
    posts = data.corpus.posts  # they say which group each author is in
    return read_users(posts.using(posts.frame.group_by("user").agg(pl.col("group").max())).read())
