"""Simulated ratings of low rank."""

import numpy as np
import polars as pl

from zoo.simulation.platform import START
from zoo.support.parallel import slices

_RANK = 8


def simulate_ratings(
    users: int = 500, items: int = 200, ratings: int = 20_000, days: int = 1, seed: int = 0
) -> pl.DataFrame:
    """`user`, `item`, `time` and a `value` of 1 to 5. Popular items get most of the ratings."""
    rng = np.random.default_rng(seed)
    tastes, traits = rng.normal(size=(users, _RANK)), rng.normal(size=(items, _RANK)) / _RANK**0.5
    user, item = rng.integers(users, size=ratings), (items * rng.random(ratings) ** 2).astype(int)
    value = 3.4 + rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.4, items)[item]
    value += rng.normal(0, 0.6, ratings)
    for part in slices(ratings, 2**20):
        value[part] += 0.6 * (tastes[user[part]] * traits[item[part]]).sum(axis=1)
    return pl.select(
        user=pl.format("u{}", pl.Series(user)),
        item=pl.format("i{}", pl.Series(item)),
        time=pl.lit(START) + pl.duration(seconds=pl.lit(rng.integers(days * 86_400, size=ratings))),
        value=pl.Series(value.round().clip(1, 5)),
    ).unique(["user", "item"], keep="first", maintain_order=True)
