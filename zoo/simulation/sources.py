"""Simulated tables in place of a user's."""

from collections.abc import Collection, Mapping
from typing import Any

from zoo.simulation.platform import Platform
from zoo.simulation.ratings import simulate_ratings
from zoo.tables import Source
from zoo.tables.sources import is_simulated


def or_simulated(posts: Source) -> Source:
    """The source itself or, for the word "simulated", the simulated platform's posts."""
    return Platform().posts if is_simulated(posts) else posts


def stand_ins(given: Mapping[str, Any], options: Collection[str]) -> dict[str, Any]:
    """For a data module with these options, what to simulate because no table is given."""

    def lacks(name: str) -> bool:
        return name in options and (given.get(name) is None or is_simulated(given[name]))

    if lacks("posts"):
        keywords = {"keywords": list(Platform.keywords)} if lacks("keywords") else {}
        return {"posts": Platform().posts} | keywords
    return {"events": simulate_ratings()} if lacks("events") else {}
