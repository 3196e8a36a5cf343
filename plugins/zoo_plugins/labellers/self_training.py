from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import Annotated

import torch
from annotated_types import Ge, Gt, Interval
from torch import Tensor

from zoo.relevance import Batch, Labeller, Ridge, commonness, top_anchors
from zoo_plugins.labellers.signals import Neighbours, seed_weights

Share = Annotated[float, Interval(ge=0, le=1)]
Weight = Annotated[float, Ge(0)]
Positive = Annotated[float, Gt(0)]

_MIN_EXPECTED_POSTS = 5  # a group that should have fewer on the topic is too small to lift
_MIN_GROUP_MASS = 0.1  # of all likely posts; a smaller group's few posts must not become the topic


class SelfTraining(Labeller):
    """Soft targets that go beyond the keywords, with every group's wording given equal weight.

    Keyword labels call every on-topic post in other words a negative, and those are mostly the
    other group's. So this scores the posts by their likeness to the matches, and lifts each group's
    scores until its best posts are level with the best group's. It then scores them again, by
    their likeness to the mean of the groups' likely posts.

    Args:
        rounds: how often to score again. More rounds drift into neighbouring topics.
        common_rounds: further rounds for a common topic, of which the first finds only a part.
        ridge: the penalty of the regressions, in units of the features' mean variance.
        text_ridge: the penalty with which the keywords' and the name's embeddings are whitened.
        common_ridge: added to both for a common topic, which whitening would otherwise suppress.
        rare_keyword_power: a match weighs its keyword's count to the minus this power.
        keyword_weight: of the keywords' own embedding, beside that of the posts they match.
        name_weight: of the embedding of the topic's name. In later rounds it is half of this.
        neighbours: how many nearest posts vote on a post's score.
        neighbour_weight: their part of its new score.
        max_smoothed: how many of the best posts get that vote.
        position: where the target is 0.5, between an ordinary post (0) and a clear one (1).
        margin: standard deviations of the ordinary posts' scores that are added to that.
        softness: how far, as a share of that threshold, the target's odds grow by a factor e.
        lift: a group's scores are multiplied by its shortfall to this power. 0 lifts no group.
        lift_share: the share of the likely posts by which a group's best are measured.
        max_lift: the most that a group's scores are multiplied by.
        min_target: a lower target counts as 0, since thousands of them would add up.
        min_match_target: the least target of a post that a keyword matches.
    """

    needs_features = True
    reads_name = True
    cut_off = MappingProxyType({"anchor": "top", "position": 0.41, "quantile": 0.85})

    def __init__(
        self,
        rounds: Annotated[int, Ge(0)] = 1,
        common_rounds: Annotated[int, Ge(0)] = 3,
        ridge: Positive = 1.3,
        text_ridge: Positive = 6.0,
        common_ridge: Weight = 60.0,
        rare_keyword_power: Weight = 0.3,
        keyword_weight: Weight = 0.5,
        name_weight: Weight = 1.1,
        neighbours: Annotated[int, Ge(1)] = 20,
        neighbour_weight: Share = 0.4,
        max_smoothed: Annotated[int, Ge(1)] = 4000,
        position: Positive = 0.47,
        margin: Weight = 0.9,
        softness: Positive = 0.1,
        lift: Weight = 1.2,
        lift_share: Share = 0.15,
        max_lift: Annotated[float, Ge(1)] = 2.2,
        min_target: Share = 0.15,
        min_match_target: Share = 0.7,
    ) -> None:
        self.rounds, self.common_rounds = rounds, common_rounds
        self.ridge, self.text_ridge, self.common_ridge = ridge, text_ridge, common_ridge
        self.rare_keyword_power = rare_keyword_power
        self.keyword_weight, self.name_weight = keyword_weight, name_weight
        self.neighbours, self.neighbour_weight = neighbours, neighbour_weight
        self.max_smoothed = max_smoothed
        self.position, self.margin, self.softness = position, margin, softness
        self.lift, self.lift_share, self.max_lift = lift, lift_share, max_lift
        self.min_target, self.min_match_target = min_target, min_match_target

    def targets(self, examples: Batch, encode: Callable[[Sequence[str]], Tensor]) -> Tensor:
        assert examples.features is not None
        ridge, topic = Ridge(examples.features), examples.topic
        # In a small corpus, many neighbours would reach beyond the topic.
        voters = Neighbours(examples, min(self.neighbours, int(examples.label.sum())))
        keywords = encode(topic.plain_keywords).mean(dim=0) if topic.keywords else None
        name = encode([topic.about])[0] if topic.about else None
        targets, weights = examples.target, seed_weights(examples, self.rare_keyword_power)
        for number in range(1 + self.rounds + self.common_rounds):
            common = commonness(targets)
            if number > self.rounds and common < 1:
                break
            extra = self.common_ridge * common
            scores = ridge.likeness(ridge.covariance_with(weights), self.ridge + extra)
            # The keywords carry their side's wording, so after the first round they count only
            # where a common topic needs holding in place.
            for text, weight in (
                (keywords, self.keyword_weight * (common if number else 1)),
                (name, self.name_weight * (0.5 if number else 1)),
            ):
                if text is not None:
                    scores += weight * ridge.likeness(text, self.text_ridge + extra)
            scores = voters.smooth(scores, self.neighbour_weight, self.max_smoothed)
            targets = self._soft_targets(scores, examples, common)
            weights = _equal_by_group(targets, examples.group)
        return targets

    def _soft_targets(self, scores: Tensor, examples: Batch, common: float) -> Tensor:
        matches = int(examples.label.sum())
        ordinary, _, threshold = top_anchors(scores, matches, self.position, self.margin, common)
        ratios = (scores - ordinary) / threshold * ~examples.excluded
        ratios = self._lifted(ratios, examples.group)
        targets = torch.sigmoid((ratios - 1) / self.softness)
        targets = targets * (targets > self.min_target)
        targets = targets.maximum(self.min_match_target * examples.label)
        return targets.where(~examples.answered, examples.target)

    def _lifted(self, ratios: Tensor, group: Tensor) -> Tensor:
        """Bring each group's best posts level. How many posts each group has is left free."""
        likely = float(torch.sigmoid((ratios - 1) / self.softness).sum())
        tops = {}
        for index in group[group >= 0].unique().tolist():
            members = ratios[group == index]
            share = len(members) / len(ratios)
            if share * likely >= _MIN_EXPECTED_POSTS:
                count = max(3, int(self.lift_share * likely * min(1, 3 * share)))
                tops[index] = max(float(members.topk(min(count, len(members)))[0].mean()), 1e-3)
        factors = torch.ones_like(ratios)
        for index, top in tops.items():
            factors[group == index] = min((max(tops.values()) / top) ** self.lift, self.max_lift)
        return ratios * factors


def _equal_by_group(targets: Tensor, group: Tensor) -> Tensor:
    """Weights under which each group's likely posts count the same. Unknown is one more group."""
    mass = torch.stack([targets[group == index].sum() for index in range(-1, int(group.max()) + 1)])
    return targets / mass.clamp(min=_MIN_GROUP_MASS * float(targets.sum()))[group + 1]
