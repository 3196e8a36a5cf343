"""Events to repeated elections. A preference model needs only the names below."""

from zoo.trending.preferences import Activity, PreferenceModel, Preferences, Vectors, places
from zoo.trending.ratings import ValueKind, as_ratings, with_events
from zoo.trending.trained_factors import TrainedFactors, load_factors

__all__ = [
    "Activity",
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
