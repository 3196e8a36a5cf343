from typing import Annotated, Any

import numpy as np
import polars as pl
import torch
from annotated_types import Gt
from scipy import sparse

from zoo import registry
from zoo.relevance import FeatureCache
from zoo.support import Keys, announce, best_device, cleaned, slices
from zoo.trending import Activity, PreferenceModel, Preferences, Vectors, places

_FORGOTTEN = 0.01


class Content(PreferenceModel):
    """Users and items are the mean of their posts' embeddings, so a new tag has a place at once.

    Args:
        encoder: any encoder plugin. It is used as it comes, without training.
        half_life: days after which a post counts half as much.
    """

    needs_text = True
    _announced = False

    def __init__(
        self, encoder: str | dict[str, Any] = "minilm", half_life: Annotated[float, Gt(0)] = 14.0
    ) -> None:
        self.device = device = best_device()
        with torch.random.fork_rng():
            torch.manual_seed(0)  # an untrained encoder must be the same one after --resume
            model = registry.create("encoders", encoder).requires_grad_(False).eval().to(device)
        self.encode = FeatureCache(model, registry.resolve("encoders", encoder))
        self.dim, self.half_life = model.dim, half_life

    def update(self, cycle: Activity) -> None:
        if not self._announced:
            announce(self.device)
            self._announced = True
        events = cycle.uses.with_columns(cleaned(pl.col("text").fill_null("")))
        texts = events["text"].unique(maintain_order=True)
        events = events.with_columns(post=pl.col("text").cast(pl.Enum(texts)).to_physical())
        posts = np.ones((len(texts), self.dim + 1), np.float32)  # the last column counts them
        for part in slices(len(texts), 4096):
            posts[part, :-1] = torch.nn.functional.normalize(self.encode(texts[part].to_list()))
        # An account counts once in what an item is about, however much it posts.
        by_item = events.with_columns(weight=cycle.trust_of(events["user"])).drop_nulls("item")
        by_item = by_item.with_columns(pl.col("weight") / pl.len().over("user", "item"))
        by_user = events.unique(["user", "post"], maintain_order=True).with_columns(weight=1.0)
        decay = 0.5 ** (cycle.days_passed / self.half_life)
        for side, uses in (("user", by_user), ("item", by_item)):
            earlier = Vectors.load(self.state.get(side), self.dim + 1)
            keys = np.union1d(earlier.keys[earlier.rows[:, -1] * decay > _FORGOTTEN], uses[side])
            cells = (places(uses[side], keys), uses["post"].to_numpy())
            added = (
                sparse.csr_array((uses["weight"].to_numpy(), cells), (len(keys), len(texts)))
                @ posts
            )
            self.state[side] = Vectors(keys, decay * earlier.of(keys) + added).frame()

    def forget(self, users: Keys, items: Keys) -> None:
        """One user's posts cannot be taken out of a mean, so their items start afresh."""
        for side, keys in (("user", users), ("item", items)):
            self.state[side] = (
                Vectors.load(self.state.get(side), self.dim + 1).without(keys).frame()
            )

    def infer(self, votes: Activity, voters: Keys, candidates: Keys) -> Preferences:
        users, items = (Vectors.load(self.state[side], self.dim + 1) for side in ("user", "item"))
        tastes, subjects = users.of(voters)[:, :-1], items.of(candidates)
        # Taking away what all the candidates share leaves what tells them apart.
        centre = subjects[:, :-1].sum(axis=0) / subjects[:, -1].sum().clip(min=1e-6)
        subjects = subjects[:, :-1] - subjects[:, -1:] * centre
        return Preferences(
            tastes, subjects / np.linalg.norm(subjects, axis=1, keepdims=True).clip(min=1e-6)
        )
