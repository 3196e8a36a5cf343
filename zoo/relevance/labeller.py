"""The contract for a labeller."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from torch import Tensor

from zoo.relevance.batch import Batch


class Labeller(ABC):
    """Decides what a model is trained to predict. Its options are its typed `__init__` arguments.

    Attributes:
        needs_features: True if it reads `examples.features`, which only a frozen encoder gives.
        reads_name: True if it uses `examples.topic.about`.
        cut_off: the options of the cut-off that suit its targets, unless the recipe names others.
    """

    needs_features = False
    reads_name = False
    cut_off: Mapping[str, Any] = MappingProxyType({})

    @abstractmethod
    def targets(self, examples: Batch, encode: Callable[[Sequence[str]], Tensor]) -> Tensor:
        """How likely each post is to be on the topic, from 0 to 1.

        `encode` gives the features of other texts, such as the keywords. Gold labels are hidden,
        and a post that is `answered` or `excluded` keeps its label whatever is returned for it.
        """
