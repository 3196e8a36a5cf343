"""Events to repeated elections. A plugin needs only the names below."""

from zoo.trending.crowd import Crowd, CycleCount, CycleRule, Pairs
from zoo.trending.preferences import Activity, PreferenceModel, Preferences, Vectors, places
from zoo.trending.ratings import ValueKind, as_ratings, with_events
from zoo.trending.trained_factors import TrainedFactors, load_factors

__all__ = [
    "Activity",
    "Crowd",
    "CycleCount",
    "CycleRule",
    "Pairs",
    "PreferenceModel",
    "Preferences",
    "TrainedFactors",
    "ValueKind",
    "Vectors",
    "as_ratings",
    "load_factors",
    "places",
    "with_events",
]
