from collections.abc import Callable, Sequence

from torch import Tensor

from zoo.relevance import Batch, Labeller


class KeywordLabels(Labeller):
    """A post is on the topic if a keyword matches it, and off the topic otherwise.

    Guo, Hwa, Lin and Chung, "Inflating Topic Relevance with Ideology".
    """

    def targets(self, examples: Batch, encode: Callable[[Sequence[str]], Tensor]) -> Tensor:
        return examples.target
