"""Training examples, as labellers, heads and callbacks are given them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

UNKNOWN = -1


@dataclass(frozen=True)
class Topic:
    """What the user has said that the topic is.

    Attributes:
        keywords: those that label the training posts, whether or not they match any.
        about: its name, or "".
        exclude: phrases or example posts of what it is not.
    """

    keywords: tuple[str, ...] = ()
    about: str = ""
    exclude: tuple[str, ...] = ()

    @property
    def plain_keywords(self) -> list[str]:
        """Without the quotes that ask for a whole word."""
        return [word.strip('"') for word in self.keywords]


@dataclass
class Batch:
    """Posts and what is known of them. Each list and tensor has one entry for each post.

    Attributes:
        texts: the posts, cleaned of links, emoji and user names.
        row: the post's place in its table, or UNKNOWN.
        target: how likely it is to be on the topic, from 0 to 1, as the labeller judged.
        label: whether a keyword, or an answer, says that it is on the topic.
        answered: whether `label` is an answer, such as a gold label used in training.
        excluded: whether it holds, or is most like, something that the topic is not.
        weight: its weight in a loss.
        group: its author's group, as an index into `groups`, or UNKNOWN.
        gold: 0, 1 or UNKNOWN. It is for metrics only.
        held_out: whether only keywords that are kept out of training match it.
        key: a hash that copies of the post share, or 0. It tells if a model has trained on it.
        matches: the topic's keywords that it holds.
        features: a frozen encoder's, where they were computed beforehand.
        columns: the heads' own features, likewise.
        groups: the groups' names.
        topic: the topic that the labels are about.
        imputed: in a large sample, whether it seemed so plainly off the topic that it was not
            encoded, and has the features of another ordinary post.
    """

    texts: list[str]
    row: Tensor
    target: Tensor
    label: Tensor
    answered: Tensor
    excluded: Tensor
    weight: Tensor
    group: Tensor
    gold: Tensor
    held_out: Tensor
    key: Tensor
    matches: list[list[str]]
    features: Tensor | None = None
    columns: Tensor | None = None
    groups: tuple[str, ...] = ()
    topic: Topic = Topic()
    imputed: Tensor | None = None

    @classmethod
    def of(cls, texts: Sequence[str], label: Any, **known: Any) -> Self:
        """Make a batch from the little that is known.

        Args:
            texts: cleaned posts.
            label: whether each is on the topic.
            **known: any other attributes. Those left out say that nothing is known.

        Returns:
            The batch, with the labels as its targets.

        Examples:
            >>> Batch.of(["rent is up", "we won"], [True, False]).target
            tensor([1., 0.])
        """
        label = torch.as_tensor(label, dtype=torch.bool)
        unknown = torch.full((len(texts),), UNKNOWN)
        blank = {
            **dict.fromkeys(("row", "group", "gold"), unknown),
            **dict.fromkeys(("answered", "excluded", "held_out"), torch.zeros_like(label)),
            "target": label.float(),
            "weight": torch.ones(len(texts)),
            "key": torch.zeros_like(unknown),
            "matches": [[] for _ in texts],
        }
        return cls(texts=list(texts), label=label, **blank | known)

    @property
    def has_own_features(self) -> Tensor:
        return torch.ones_like(self.label) if self.imputed is None else ~self.imputed

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One post, in a form that a plain DataLoader can collate."""
        group = int(self.group[index])
        return {
            "text": self.texts[index],
            "label": self.label[index],
            "group": "" if group == UNKNOWN else self.groups[group],
            "gold": self.gold[index],
        }

    def take(self, indexes: Any) -> Self:
        """The batch of these rows, given as a list or tensor of indexes."""
        rows = torch.as_tensor(indexes, dtype=torch.long)
        listed = rows.tolist()
        return replace(
            self._with_each(lambda tensor: tensor[rows]),
            texts=[self.texts[row] for row in listed],
            matches=[self.matches[row] for row in listed],
        )

    def to(self, device: torch.device | str) -> Self:
        """Lightning calls this, where it would otherwise search every text for tensors."""
        return self._with_each(lambda tensor: tensor.to(device))

    def in_groups(self, groups: Sequence[str]) -> Self:
        """The same posts, with `group` as an index into these names, or UNKNOWN."""
        index = {name: at for at, name in enumerate(groups)}
        renumbered = self.group.new_tensor([*(index.get(g, UNKNOWN) for g in self.groups), UNKNOWN])
        return replace(self, group=renumbered[self.group], groups=tuple(groups))

    def without_keywords(self, withheld: Collection[str]) -> Self:
        """The same posts, labelled as if these keywords were not on the list."""
        matches = [[word for word in words if word not in withheld] for words in self.matches]
        matched = self.label.new_tensor([bool(words) for words in matches])
        label = torch.where(self.answered, self.label, matched & self.label)
        kept = tuple(word for word in self.topic.keywords if word not in withheld)
        topic = replace(self.topic, keywords=kept)
        return replace(self, matches=matches, label=label, target=label.float(), topic=topic)

    def _with_each(self, change: Callable[[Tensor], Tensor]) -> Self:
        values = vars(self).items()
        changed: Any = {name: change(value) for name, value in values if isinstance(value, Tensor)}
        return replace(self, **changed)
