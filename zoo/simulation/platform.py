"""A town's social platform, in which everyone's true preferences are known."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import polars as pl

from zoo.elections import FactorProfile
from zoo.simulation.wording import CLOSINGS, DISLIKED, ENDINGS, FOCUS, KEYWORDS, OPENINGS, TOPICS
from zoo.support.parallel import slices

START = datetime(2024, 3, 4, tzinfo=UTC)
_DAY = 86_400
_QUIRKS = 6  # dimensions of taste that no topic or group explains
_OWN_WORDS = 0.7


@dataclass(frozen=True)
class Platform:
    """Most users post on few days. A user picks hashtags by a softmax of their true scores.

    `pushers` more accounts each post a hashtag that everyone else ranks last, `pushes` times a day
    on the last `push_days` days. If they `imitate`, they also behave as ordinary users throughout.
    """

    size: int = 2000
    days: int = 14
    active_share: float = 0.2  # of the users, on an average day
    extra_tags: int = 0
    pushers: int = 6
    pushes: int = 25
    push_days: int = 3
    imitate: bool = False
    seed: int = 0

    keywords = KEYWORDS

    @cached_property
    def users(self) -> pl.DataFrame:
        rng, count = self._rng(0), self.size + self.pushers
        blue = rng.random(count) < 0.55
        return pl.select(
            user=pl.format("u{}", pl.int_range(count)),
            group=pl.Series(["red", "blue"]).gather(blue.astype(int)),
            gender=pl.Series(["man", "woman"]).gather((rng.random(count) < 0.4 + 0.2 * blue) * 1),
            age=pl.Series(["under 35", "35 to 59", "60 and over"]).gather(rng.choice(3, count)),
        )

    @cached_property
    def tags(self) -> pl.DataFrame:
        """`item` and `topic`. The last is the disliked one."""
        named = [
            (f"#{stem}{ending}", name)
            for name, topic in TOPICS.items()
            for stem in topic.stems
            for ending in ENDINGS
        ]
        extra = [(f"#tag{n}", list(TOPICS)[n % len(TOPICS)]) for n in range(self.extra_tags)]
        return pl.DataFrame([*named, *extra, (DISLIKED, FOCUS)], ["item", "topic"], orient="row")

    @cached_property
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Users' and hashtags' factors: topics, political lean, quirks, appeal, and the dislike."""
        rng, people, tags = self._rng(1), len(self.users), len(self.tags)
        side = np.where(self.users["group"] == "blue", 1.0, -1.0)
        interests = 6 * rng.dirichlet(np.full(len(TOPICS), 0.6), people)
        pushing = np.where(np.arange(people) < self.size, -1.0, 1.0)
        quirks = rng.normal(size=(people, _QUIRKS))
        voters = np.column_stack([interests, side, quirks, np.ones(people), pushing])
        topic = self.tags["topic"].to_numpy()[:, None] == np.array(list(TOPICS))
        lean, appeal, dislike = rng.normal(size=tags), rng.normal(size=tags), np.zeros(tags)
        dislike[-1] = 50
        items = np.column_stack(
            [topic, lean, 0.4 * rng.normal(size=(tags, _QUIRKS)), appeal, dislike]
        )
        return voters.astype(np.float32), items.astype(np.float32)

    def true_profile(self) -> FactorProfile:
        return FactorProfile(*self.factors, self.tags["item"].to_list())

    def true_rankings(self, users: int = 100) -> pl.DataFrame:
        """`user`, `item` and `rank` for the first users."""
        ranks = (-self.factors[0][:users] @ self.factors[1].T).argsort().argsort() + 1
        pairs = (
            self.users.head(users)
            .select("user")
            .join(self.tags.select("item"), how="cross", maintain_order="left_right")
        )
        return pairs.with_columns(rank=ranks.ravel())

    @cached_property
    def events(self) -> pl.DataFrame:
        """`user`, `item` and `time`, in order of time."""
        rng, ordinary = self._rng(2), self.size + self.pushers * self.imitate
        keenness = rng.beta(0.7, 0.7 * (1 - self.active_share) / self.active_share, ordinary)
        days = []
        for day in range(self.days):
            active = np.flatnonzero(rng.random(ordinary) < keenness)
            users = active.repeat(rng.geometric(0.6, len(active)))
            items = self._choose(users, rng)
            if day >= self.days - self.push_days:
                pushed = np.arange(self.size, len(self.users)).repeat(self.pushes)
                users = np.concatenate([users, pushed])
                items = np.concatenate([items, np.full(len(pushed), len(self.tags) - 1)])
            seconds = day * _DAY + rng.integers(_DAY, size=len(users))
            days.append(pl.DataFrame({"user": users, "item": items, "second": seconds}))
        return (
            pl.concat(days)
            .sort("second", maintain_order=True)
            .select(
                user=pl.lit(self.users["user"]).gather(pl.col("user")),
                item=pl.lit(self.tags["item"]).gather(pl.col("item")),
                time=pl.lit(START) + pl.duration(seconds="second"),
            )
        )

    @cached_property
    def posts(self) -> pl.DataFrame:
        """The events as `id`, `text`, `group`, `user`, `time`, and `gold`: whether on the topic."""
        rng = self._rng(3)
        rows = self.events.join(self.users, on="user", maintain_order="left")
        rows = rows.join(self.tags, on="item", maintain_order="left")

        def pick(phrases: tuple[str, ...]) -> str:
            return phrases[rng.integers(len(phrases))]

        def write(group: str, topic: str, tag: str) -> str:
            words = TOPICS[topic]._asdict()
            first, second = (
                pick(words[group if rng.random() < _OWN_WORDS else "shared"]) for _ in "12"
            )
            subject = first if first == second or rng.random() < 0.5 else f"{first} and {second}"
            return " ".join(filter(None, [pick(OPENINGS), f"{subject}.", pick(CLOSINGS), tag]))

        texts = [write(*row) for row in rows.select("group", "topic", "item").rows()]
        return rows.select(
            pl.format("p{}", pl.row_index()).alias("id"),
            pl.Series("text", texts),
            *("group", "user", "time"),
            gold=pl.col("topic") == FOCUS,
        )

    def _choose(self, users: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        voters, items = self.factors
        chosen = np.empty(len(users), int)
        for part in slices(len(users), 2**20 // len(items)):
            odds = np.exp(voters[users[part]] @ items[:-1].T).cumsum(axis=1)
            chosen[part] = (odds < rng.random((len(odds), 1)) * odds[:, -1:]).sum(axis=1)
        return chosen

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])
