"""Both halves in one LightningModule: every validation retrieves the topic and elects from it."""

from collections.abc import Sequence
from typing import Any

from lightning import Callback

from zoo import registry
from zoo.training.callbacks.elections import TopicElections
from zoo.training.relevance_module import RelevanceModule


class JointModule(RelevanceModule):
    """A `RelevanceModule` with `TopicElections`. The posts need `user` and `time`.

    Args:
        preferences: the preference model, as a plugin.
        rules: the voting rules, as plugins.
        k: how many items to elect.
        every: the length of a cycle.
        **kwargs: the options of `RelevanceModule`.

    Examples:
        >>> from lightning import Trainer
        >>> from zoo.simulation import Platform
        >>> trainer = Trainer(max_epochs=1)
        >>> data = zoo.PostsData(Platform().posts, ["rent", "tenant"])
        >>> trainer.fit(JointModule(encoder="ngram", rules=["stv"], k=3), data)
        >>> {"precision/at_n", "election/stv/satisfaction"} <= trainer.callback_metrics.keys()
        True
    """

    def __init__(
        self,
        preferences: registry.Spec = "neighbours",
        rules: Sequence[registry.Spec] = ("weighted", "plurality", "stv"),
        k: int = 10,
        every: str = "7d",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.save_hyperparameters()
        self.elections = TopicElections(preferences, rules, k, every)

    def default_callbacks(self) -> list[Callback]:
        return [*super().default_callbacks(), self.elections]
